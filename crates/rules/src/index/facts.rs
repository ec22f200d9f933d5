//! What is kept of one state for the checks across states: addresses, ids and keyed hashes, and no other value.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::inline::InlineFacts;
use super::names::NameFilter;
use super::outputs::{Output, Reference};
use crate::config::StateSettings;
use crate::finding::SecretPlace;
use crate::object::Identity;
use crate::resource_types::{ESTATE_TEXT, tables_hash};
use crate::{Cause, Gap, Location, Missing, short_hash};

/// Raise the number when the facts gain a field or their hashes change. Edits to the tables count by themselves.
static BUILDER: LazyLock<String> = LazyLock::new(|| short_hash(["3", &tables_hash(), ESTATE_TEXT]));
const WRITES_KEPT: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateFacts {
    /// Changes with whatever the facts depend on, besides the state.
    pub(super) builder: String,
    pub etag: String,
    /// Newest first.
    pub writes: Vec<VersionWritten>,
    pub presence: Presence,
    pub terraform_version: Option<String>,
    pub resources: Vec<Resource>,
    pub outputs: BTreeMap<String, Output>,
    pub references: Vec<Reference>,
    pub secrets: Vec<(String, SecretPlace)>,
    pub(crate) inline: InlineFacts,
    pub departures: Vec<Departure>,
    /// Why some of what has left it may be missing from `departures`.
    pub unread_versions: Option<Gap>,
    /// See [`crate::object::keys_for_listings`].
    pub listing_keys: BTreeSet<String>,
    /// Data sources and deposed objects included.
    pub objects: usize,
    /// The account that its role reads.
    pub account: String,
    pub reads_by_service: BTreeMap<String, u32>,
    /// Only a deployment's index has these two: for `owner`, and to match CloudTrail's records.
    pub names: Option<NameFilter>,
    pub(super) names_by_service: BTreeMap<String, HashSet<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    #[default]
    NoState,
    State,
    /// Deleted, or zero bytes.
    Gone,
    /// With the reason. The other facts are those of the last version that could be read.
    Unreadable(Cause, String),
}

/// One version of a state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionWritten {
    pub version: String,
    pub at: Timestamp,
    pub size: u64,
    /// Known for the versions that were read.
    pub serial: Option<u64>,
    pub resources: Option<usize>,
}

/// A managed object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resource {
    pub address: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub id: Option<String>,
    pub arn: Option<String>,
    pub identity: Option<Identity>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deposed: bool,
    /// A destroy deletes it, so if it exists after it has left, it was not destroyed.
    pub stands_alone: bool,
    /// Its code says that it may share its object, as records that validate a certificate do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_overwrite: bool,
}

/// An object that an earlier version had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Departure {
    pub resource: Resource,
    /// The last version that is known to have it.
    pub version: String,
    /// The write after that one.
    pub left: VersionWritten,
    #[serde(default)]
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    #[default]
    Unknown,
    /// It was in the cloud, and in no state, when it was last read.
    Exists,
    /// It went to another state, and that has been announced.
    Moved,
    /// It was destroyed, or never was this state's.
    Gone,
    /// It could not be looked for, and that will not pass by itself.
    Unchecked,
}

impl Departure {
    pub fn hash(&self) -> &str {
        self.resource.identity.as_ref().map_or("", |identity| &identity.hash)
    }
}

fn builder(settings: &StateSettings) -> String {
    let StateSettings { account, region, aliases, .. } = settings;
    short_hash([&*BUILDER, &format!("{account:?} {region:?} {aliases:?} {:?}", settings.reader())])
}

impl StateFacts {
    pub fn without_state(presence: Presence) -> Self {
        StateFacts { presence, ..StateFacts::default() }
    }

    /// Says which version these are the facts of.
    pub fn at(self, etag: &str, writes: Vec<VersionWritten>, settings: &StateSettings) -> Self {
        StateFacts { builder: builder(settings), etag: etag.into(), writes, ..self }
    }

    /// A state that could not be read may be readable now, with no new write.
    pub fn is_current(&self, etag: &str, settings: &StateSettings) -> bool {
        let may_pass = matches!(self.presence, Presence::Unreadable(cause, _) if cause != Cause::Encrypted)
            || self.unread_versions.as_ref().is_some_and(Gap::may_pass);
        self.etag == etag && self.is_built_as_now(settings) && !may_pass
    }

    pub fn is_built_as_now(&self, settings: &StateSettings) -> bool {
        self.builder == builder(settings)
    }

    pub fn gap(&self, state: &Location) -> Option<Gap> {
        let Presence::Unreadable(cause, detail) = &self.presence else { return None };
        Some(Gap { about: state.clone(), missing: Missing::State, cause: *cause, detail: detail.clone() })
    }

    pub fn has_name(&self, hash: &str) -> bool {
        self.names_by_service.values().any(|names| names.contains(hash))
    }

    pub fn has_name_in(&self, service: &str, hash: &str) -> bool {
        self.names_by_service.get(service).is_some_and(|names| names.contains(hash))
    }

    /// A state of zero bytes is still there to be scanned.
    pub fn is_an_object(&self) -> bool {
        self.exists() || (self.presence == Presence::Gone && !self.etag.is_empty())
    }

    pub fn written(&self) -> Timestamp {
        self.writes.first().map(|write| write.at).unwrap_or_default()
    }

    pub fn exists(&self) -> bool {
        matches!(self.presence, Presence::State | Presence::Unreadable(..))
    }

    /// Takes in the facts of an earlier version, which `left` replaced. Newer ones must come first.
    pub fn recall(&mut self, earlier: StateFacts, written: VersionWritten, left: &VersionWritten) {
        self.take_in_lists(&earlier.inline, &earlier.resources);
        let version = written.version.clone();
        if let Some(write) = self.writes.iter_mut().find(|write| write.version == version) {
            *write = written;
        }
        let departure =
            |resource| Departure { resource, version: version.clone(), left: left.clone(), fate: Fate::Unknown };
        self.add_departures(earlier.resources.into_iter().map(departure));
    }

    /// Keeps what had become of the objects that were known to have left, when the history is read again.
    pub fn keep_fates(&mut self, earlier: &StateFacts) {
        let fates: HashMap<_, _> =
            earlier.departures.iter().map(|one| ((one.hash(), &one.version), one.fate)).collect();
        for departure in &mut self.departures {
            departure.fate = fates.get(&(departure.hash(), &departure.version)).copied().unwrap_or(departure.fate);
        }
    }

    /// Takes over from the facts of an earlier version. `left` is the write that replaced that one.
    pub fn follow(&mut self, earlier: &StateFacts, left: &VersionWritten) {
        let version = earlier.writes.first().map(|write| write.version.clone()).unwrap_or_default();
        let departure = |resource: &Resource| Departure {
            resource: resource.clone(),
            version: version.clone(),
            left: left.clone(),
            fate: Fate::Unknown,
        };
        self.add_departures(earlier.resources.iter().map(departure).chain(earlier.departures.iter().cloned()));
        self.take_in_lists(&earlier.inline, &earlier.resources);
        let known: HashMap<_, _> = earlier.writes.iter().map(|write| (&write.version, write)).collect();
        for write in self.writes.iter_mut().filter(|write| write.serial.is_none()) {
            known.get(&write.version).into_iter().for_each(|known| write.clone_from(known));
        }
        let listed: BTreeSet<_> = self.writes.iter().map(|write| write.version.clone()).collect();
        self.writes.extend(earlier.writes.iter().filter(|write| !listed.contains(&write.version)).cloned());
    }

    pub fn finish(mut self) -> Self {
        self.writes.truncate(WRITES_KEPT);
        self
    }

    fn take_in_lists(&mut self, earlier: &InlineFacts, its_resources: &[Resource]) {
        let ids: HashSet<_> = its_resources.iter().map(|resource| (&resource.type_name, &resource.id)).collect();
        let had = |index: usize| self.resources.get(index).is_some_and(|one| ids.contains(&(&one.type_name, &one.id)));
        self.inline.go_back_to(earlier, had);
    }

    fn add_departures(&mut self, candidates: impl Iterator<Item = Departure>) {
        let known = self.resources.iter().chain(self.departures.iter().map(|departure| &departure.resource));
        let mut known: HashSet<_> =
            known.filter_map(|resource| Some(resource.identity.as_ref()?.hash.clone())).collect();
        let is_new = |one: &Departure| one.resource.identity.as_ref().is_some_and(|id| known.insert(id.hash.clone()));
        self.departures.extend(candidates.filter(is_new));
    }
}
