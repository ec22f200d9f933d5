//! Finds what an apply copied from the cloud into the state, from two versions of the state alone.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;
use tfstate::{Document, Mode, Object, Schema, Type};

use super::classify::{Classified, Context};
use super::describe::LiveObject;
use super::exposure::lets_outsiders_in;
use crate::arn::region_of_arn;
use crate::compare::OtherItems;
use crate::compare::comparison::Comparison;
use crate::compare::reading::Reading;
use crate::compare::siblings::{SiblingItems, Siblings, is_sibling, sibling_items_of};
use crate::finding::{Found, Nature};
use crate::mask::secrets::Secrets;
use crate::resource_types::{TYPES, judged_on_write};
use crate::{KeyedHasher, Kind, Severity};

/// As much of one version as is needed.
#[derive(Default)]
pub struct Written {
    serial: u64,
    lineage: String,
    parents: HashMap<String, Object>,
    sibling_items: SiblingItems,
}

impl Written {
    pub fn object(&self, address: &str) -> Option<&Object> {
        self.parents.get(address)
    }

    /// Keeps the objects at the addresses that are `wanted`. What is no state has nothing.
    pub fn of(bytes: &[u8], wanted: impl Fn(&str) -> bool, hasher: &KeyedHasher) -> Self {
        let mut written = Written::default();
        let document = tfstate::parse_each(bytes, |object| {
            if object.address.resource.mode == Mode::Managed && is_sibling(object.type_name()) {
                written.sibling_items.extend(sibling_items_of(object.type_name(), &object.attributes.value(), hasher));
            }
            let address = object.address.to_string();
            if object.is_current_managed() && wanted(&address) {
                written.parents.insert(address, object);
            }
        });
        if let Ok(Document::State(state)) = document {
            written.serial = state.serial;
            written.lineage = state.lineage;
        }
        written
    }
}

/// One write of a state.
pub struct StateWrite<'a> {
    pub old: &'a Written,
    pub new: &'a Written,
    /// The old and the new address of each object to look at.
    pub addresses: &'a [(String, String)],
    /// The ids of the old and the new version.
    pub versions: [&'a str; 2],
    pub at: Timestamp,
}

impl Context<'_> {
    pub fn absorbed(&self, write: &StateWrite, other_states: &OtherItems, secrets: &Secrets) -> Vec<Found> {
        // An apply refreshes before it destroys, so a sibling that has just gone still explains its item.
        let own = &(&write.old.sibling_items | &write.new.sibling_items);
        let former = &SiblingItems::new();
        let found = |(old, new): &(String, String)| {
            let object = write.new.parents.get(new)?;
            let reading = &Reading::new(judged_part(write.old.parents.get(old)?), judged_part(object));
            let account = self.account_of(&reading.live);
            let siblings = &Siblings { hasher: self.hasher, account, own, other_states, former };
            let differences =
                self.taken_in(&Comparison { object, schema: &schema_for(object, reading), reading, siblings });
            if differences.is_empty() {
                return None;
            }
            let region = reading.live["region"].as_str().or_else(|| region_of_arn(reading.live["arn"].as_str()?));
            let region = region.or(self.settings.region.as_deref()).unwrap_or_default();
            let read =
                LiveObject { object, lineage: &write.new.lineage, live: &reading.live, region, read_at: write.at };
            let mut found = self.describe_as(Kind::DriftAbsorbed, &read, &differences, secrets);
            found.finding = found.finding.absorbed_in(write.new.serial);
            [found.finding.previous_version, found.finding.version] = write.versions.map(|id| Some(id.into()));
            Some(Found { nature: Nature::Incident, ..found })
        };
        write.addresses.iter().filter_map(found).collect()
    }

    fn taken_in(&self, write: &Comparison) -> Vec<Classified> {
        let mut differences = write.differences();
        // Where the attribute had a value of its own, the code sets it, and this may be the code's change.
        let had_none = |name: &&&str| write.facts_beside(name, write.siblings)[0].is_empty();
        let unset: Vec<_> = judged_on_write(write.object.type_name()).iter().filter(had_none).collect();
        differences.retain(|one| !one.absorbed && unset.contains(&&one.path.attribute()));
        let (mut kept, _) = self.classify(write.object, write.reading, differences);
        // Code often gains a policy for a service or its own account.
        let account = self.account_of(&write.reading.live);
        kept.retain(|Classified { difference, severity, .. }| {
            *severity == Severity::Critical
                && (difference.item || lets_outsiders_in(&difference.after.plain(), account))
        });
        kept
    }
}

fn judged_part(object: &Object) -> Value {
    let attributes = object.attributes.value();
    let judged = judged_on_write(object.type_name());
    let names = judged.iter().copied().chain(TYPES.identifiers.exact.iter().map(String::as_str)).chain(["region"]);
    names.filter_map(|name| Some((name, attributes.get(name)?.clone()))).collect()
}

/// No provider is at hand. Every judged attribute is one that the code may leave out.
fn schema_for(object: &Object, Reading { stored, live, .. }: &Reading) -> Schema {
    let mut root = Type::like([stored, live]);
    if let Type::Object(fields) = &mut root {
        fields.values_mut().for_each(|field| field.computed = true);
    }
    Schema { version: object.schema_version, root }
}
