//! What is kept of one state for the checks across states: addresses, ids and keyed hashes, and no other value.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfstate::{Mode, Object, State};

use super::identity::{Identity, is_generated, is_setting, text};
use super::inline::InlineFacts;
use super::names::NameFilter;
use super::outputs::{Output, Reference, references};
use super::secrets::secrets_in;
use crate::config::StateSettings;
use crate::drift::Secrets;
use crate::drift::account_region::accounts_and_regions;
use crate::finding::SecretPlace;
use crate::resource_types::{ESTATE, ESTATE_TEXT, has_remote_object, tables_hash};
use crate::{KeyedHasher, Location, short_hash};

/// Raise the number when the facts gain a field or their hashes change. Edits to the tables count by themselves.
static BUILDER: LazyLock<String> = LazyLock::new(|| short_hash(["1", &tables_hash(), ESTATE_TEXT]));
const WRITES_KEPT: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateFacts {
    /// Changes with whatever the facts depend on, besides the state.
    builder: String,
    pub etag: String,
    /// Newest first.
    pub writes: Vec<Write>,
    pub presence: Presence,
    pub terraform_version: Option<String>,
    pub resources: Vec<Resource>,
    pub outputs: BTreeMap<String, Output>,
    pub references: Vec<Reference>,
    pub secrets: Vec<(String, SecretPlace)>,
    pub(super) inline: InlineFacts,
    pub departures: Vec<Departure>,
    /// Only the index has them.
    pub names: Option<NameFilter>,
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
    Unreadable(crate::Cause, String),
}

/// One version of a state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Write {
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
    pub left: Write,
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
    /// It has been told where it went.
    Moved,
}

impl Departure {
    pub fn hash(&self) -> &str {
        self.resource.identity.as_ref().map_or("", |identity| &identity.hash)
    }
}

fn managed(state: &State) -> impl Iterator<Item = (usize, &Object)> {
    state.objects.iter().enumerate().filter(|(_, object)| object.address.resource.mode == Mode::Managed)
}

fn resources(state: &State, values: &[Value], settings: &StateSettings, hasher: &KeyedHasher) -> Vec<Resource> {
    let (places, mut secrets) = (accounts_and_regions(state, settings), Secrets::default());
    secrets.add_outputs(state);
    state.objects.iter().zip(values).for_each(|(object, attributes)| secrets.add_marks(object, attributes));
    let resource = |(index, object): (usize, &Object)| {
        let (type_name, attributes, place) = (object.type_name(), &values[index], &places[index]);
        // The id of a random string is the string.
        let is_remote = has_remote_object(&object.provider);
        let [id, arn] = ["id", "arn"].map(|name| text(attributes, name).filter(|_| is_remote));
        let identity = Identity::of(object, attributes, hasher).map(|own| Identity {
            account: own.account.or_else(|| place.account.clone()),
            region: own.region.or_else(|| place.region.clone().filter(|_| !place.guessed)),
            ..own
        });
        let is_kept = ESTATE.outlives_destroy.has(type_name)
            || ["skip_destroy", "retain_on_delete"].iter().any(|name| attributes[name] == true);
        let has_own_name = arn.is_some() || id.is_some_and(is_generated) || object.provider.name != "aws";
        Resource {
            address: object.address.to_string(),
            type_name: type_name.into(),
            id: id.map(|id| secrets.hide_in_text(id)),
            arn: arn.map(|arn| secrets.hide_in_text(arn)),
            identity,
            deposed: object.deposed.is_some(),
            stands_alone: is_remote && has_own_name && !is_kept && !is_setting(type_name, attributes),
            may_overwrite: attributes["allow_overwrite"] == true,
        }
    };
    managed(state).map(resource).collect()
}

fn values(state: &State) -> Vec<Value> {
    state.objects.iter().map(|object| object.attributes.value()).collect()
}

fn inline_facts(state: &State, values: &[Value], hasher: &KeyedHasher) -> InlineFacts {
    InlineFacts::of(managed(state).map(|(index, object)| (&values[index], object.type_name())), hasher)
}

fn builder(settings: &StateSettings) -> String {
    short_hash([&*BUILDER, &format!("{:?} {:?} {:?}", settings.account, settings.region, settings.aliases)])
}

impl StateFacts {
    pub fn of(location: &Location, state: &State, settings: &StateSettings, hasher: &KeyedHasher) -> Self {
        let values = values(state);
        let resources = resources(state, &values, settings, hasher);
        StateFacts {
            presence: Presence::State,
            terraform_version: state.terraform_version.clone(),
            outputs: state.outputs.iter().map(|(name, one)| (name.clone(), Output::of(&one.value(), hasher))).collect(),
            references: references(location, state, &values, hasher),
            secrets: secrets_in(state, &values, hasher),
            inline: inline_facts(state, &values, hasher),
            resources,
            ..StateFacts::default()
        }
    }

    pub fn without_state(presence: Presence) -> Self {
        StateFacts { presence, ..StateFacts::default() }
    }

    /// Says which version these are the facts of.
    pub fn at(self, etag: &str, writes: Vec<Write>, settings: &StateSettings) -> Self {
        StateFacts { builder: builder(settings), etag: etag.into(), writes, ..self }
    }

    /// A state that could not be read may be readable now, with no new write.
    pub fn is_current(&self, etag: &str, settings: &StateSettings) -> bool {
        let may_pass = matches!(self.presence, Presence::Unreadable(cause, _) if cause != crate::Cause::Encrypted);
        self.etag == etag && self.builder == builder(settings) && !may_pass
    }

    pub fn written(&self) -> Timestamp {
        self.writes.first().map(|write| write.at).unwrap_or_default()
    }

    pub fn exists(&self) -> bool {
        matches!(self.presence, Presence::State | Presence::Unreadable(..))
    }

    /// Takes in an earlier version, which `left` replaced. Newer ones must come first.
    pub fn recall(
        &mut self,
        earlier: &State,
        version: &str,
        left: &Write,
        settings: &StateSettings,
        hasher: &KeyedHasher,
    ) {
        let values = values(earlier);
        let resources = resources(earlier, &values, settings, hasher);
        self.take_in_lists(&inline_facts(earlier, &values, hasher), &resources);
        if let Some(write) = self.writes.iter_mut().find(|write| write.version == version) {
            (write.serial, write.resources) = (Some(earlier.serial), Some(earlier.managed().count()));
        }
        let departure =
            |resource| Departure { resource, version: version.into(), left: left.clone(), fate: Fate::Unknown };
        self.add_departures(resources.into_iter().map(departure));
    }

    /// Takes over from the facts of an earlier version. `left` is the write that replaced that one.
    pub fn follow(&mut self, earlier: &StateFacts, left: &Write) {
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
