//! What a state holds, in keyed hashes: enough to explain one state by another, and to match CloudTrail records.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tfstate::{Mode, State};

use crate::KeyedHasher;
use crate::cloudtrail::name_hashes;
use crate::drift::{SiblingItems, is_sibling, sibling_items_of};
use crate::resource_types::{has_remote_object, service, tables_hash};

/// Raise the number when an entry gains a field or its hashes change. Edits to the tables count by themselves.
static BUILDER: LazyLock<String> = LazyLock::new(|| format!("3-{}", tables_hash()));
const FORMER_ITEMS_KEPT: usize = 5000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Indexed {
    etag: String,
    role: Option<String>,
    #[serde(default)]
    builder: String,
    pub is_state: bool,
    pub objects: usize,
    /// That its role reads.
    #[serde(default)]
    pub account: String,
    #[serde(default)]
    pub reads_by_service: BTreeMap<String, u32>,
    #[serde(rename = "claims")]
    pub sibling_items: SiblingItems,
    /// The items of siblings that have left this state since we first indexed it.
    #[serde(rename = "former_claims")]
    pub former_items: Vec<String>,
    /// The name hashes of its objects, by the service that each object belongs to.
    #[serde(default)]
    names_by_service: BTreeMap<String, HashSet<String>>,
    /// The first release stored no services.
    #[serde(rename = "handles", default, skip_serializing_if = "HashSet::is_empty")]
    names_of_any_service: HashSet<String>,
}

/// What was found at a key.
pub enum Contents<'a> {
    /// With the account that the state's role reads.
    State(&'a State, &'a str),
    /// An encrypted or empty state.
    Opaque,
    NoState,
}

pub fn stored_sibling_items(state: &State, hasher: &KeyedHasher, account: &str) -> SiblingItems {
    let managed = state.objects.iter().filter(|object| object.address.resource.mode == Mode::Managed);
    let siblings = managed.filter(|object| is_sibling(object.type_name()));
    siblings.flat_map(|one| sibling_items_of(one.type_name(), &one.attributes.value(), hasher, account)).collect()
}

impl Indexed {
    pub fn is_current(&self, etag: &str, role: Option<&str>) -> bool {
        self.etag == etag && self.is_usable(role)
    }

    pub fn has_name(&self, hash: &str) -> bool {
        self.names_by_service.values().chain([&self.names_of_any_service]).any(|names| names.contains(hash))
    }

    pub fn has_name_in(&self, service: &str, hash: &str) -> bool {
        self.names_by_service.get(service).is_some_and(|names| names.contains(hash))
    }

    /// Whether it was built as it would be now, from whichever version of the state.
    pub fn is_usable(&self, role: Option<&str>) -> bool {
        self.role.as_deref() == role && self.builder == *BUILDER
    }

    /// The entry that follows this one.
    pub fn next(self, etag: &str, role: Option<&str>, contents: Contents, hasher: &KeyedHasher) -> Self {
        let mut next = Indexed {
            etag: etag.into(),
            role: role.map(String::from),
            builder: BUILDER.clone(),
            is_state: !matches!(contents, Contents::NoState),
            ..Indexed::default()
        };
        if let Contents::State(state, account) = contents {
            next.objects = state.objects.len();
            next.account = account.into();
            next.sibling_items = stored_sibling_items(state, hasher, account);
            for object in state.managed() {
                let (type_name, attributes) = (object.type_name(), object.attributes.value());
                let service = service(type_name, attributes["arn"].as_str());
                next.names_by_service.entry(service.into()).or_default().extend(name_hashes(
                    hasher,
                    type_name,
                    &attributes,
                ));
                *next.reads_by_service.entry(service.into()).or_default() +=
                    u32::from(has_remote_object(&object.provider));
            }
        }
        let earlier = self.sibling_items.into_iter().chain(self.former_items);
        next.former_items = earlier.filter(|item| !next.sibling_items.contains(item)).take(FORMER_ITEMS_KEPT).collect();
        next
    }

    /// For a state that can't be read now. It may be next time, with no new write, so this is never current.
    pub fn unreadable(self) -> Self {
        Indexed { builder: String::new(), is_state: true, ..self }
    }
}
