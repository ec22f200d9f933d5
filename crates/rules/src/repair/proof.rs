//! Judges edits by two plans: one of the code as it was, and one of the edited code.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use tfcode::edit::{Edit, Request};
use tfstate::Address;
use tfstate::value::is_zero;

use super::adopt::Left;
use crate::compare::comparison::attribute;
use crate::compare::node::same;
use crate::resource_types::ADOPTION;

/// What `terraform show -json` says of a plan. It holds secrets, so it has no `Debug`.
#[derive(Default)]
pub struct Planned(BTreeMap<String, Change>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Vec<String>,
    before: Value,
    after: Value,
    after_unknown: Value,
    importing: Value,
}

/// One of Terraform's errors, without its detail, which may quote a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlanError {
    pub address: Option<String>,
    pub summary: String,
}

pub type PlanResult = Result<Planned, Vec<PlanError>>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Disproof {
    #[error("A plan fails even without the edit, so nothing can be proved: {0}")]
    NoPlan(String),
    #[error("The plan has another value for it than the state does, so an edit of the code has not been applied.")]
    Unapplied,
    #[error("The edit was taken back, since a plan then fails: {0}")]
    Fails(String),
    #[error("The edit was taken back, since a plan would then also change {0}.")]
    NewChange(String),
    #[error("The edit was taken back, since a plan would still undo the change, or replace the resource.")]
    DriftRemains,
}

/// The errors in the log of `plan -json`.
pub fn errors_in(log: &str) -> Vec<PlanError> {
    let messages = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let error = |message: Value| {
        let diagnostic = Some(&message["diagnostic"]).filter(|one| one["severity"] == "error")?;
        let summary = diagnostic["summary"].as_str()?.lines().next()?;
        Some(PlanError {
            address: diagnostic["address"].as_str().map(String::from),
            summary: format!("{}.", summary.trim_end_matches('.')),
        })
    };
    messages.filter_map(error).collect()
}

pub fn first_summary(errors: &[PlanError]) -> String {
    errors.first().map_or("it gave no reason.".into(), |error| error.summary.clone())
}

/// The smallest parts in which two values differ, each as its path and the value that it gets or loses.
fn differing(path: &str, before: &Value, after: &Value, found: &mut BTreeSet<String>) {
    match (before, after) {
        _ if before == after || (is_zero(before) && is_zero(after)) => {}
        (Value::Object(_), Value::Object(_) | Value::Null) | (Value::Null, Value::Object(_)) => {
            for key in [before, after].into_iter().filter_map(Value::as_object).flat_map(|side| side.keys()) {
                differing(&format!("{path}.{key}"), &before[key], &after[key], found);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == 1 && new.len() == 1 => {
            differing(path, &old[0], &new[0], found)
        }
        (Value::Array(old), Value::Array(new)) => {
            found.extend(old.iter().filter(|item| !new.contains(item)).map(|item| format!("{path} - {item}")));
            found.extend(new.iter().filter(|item| !old.contains(item)).map(|item| format!("{path} + {item}")));
        }
        _ => _ = found.insert(format!("{path} = {after}")),
    }
}

fn has_unknown(flags: &Value) -> bool {
    match flags {
        Value::Array(items) => items.iter().any(has_unknown),
        Value::Object(entries) => entries.values().any(has_unknown),
        flag => *flag == true,
    }
}

impl Change {
    fn is_empty(&self) -> bool {
        self.actions.iter().all(|action| action == "no-op" || action == "read")
    }

    fn is_update(&self) -> bool {
        self.actions == ["update"]
    }

    fn is_unknown(&self, name: &str) -> bool {
        has_unknown(&self.after_unknown[name])
    }

    fn within(&self, name: &str) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        differing(name, &attribute(&self.before, name), &attribute(&self.after, name), &mut found);
        found
    }

    fn changes(&self, name: &str) -> bool {
        !self.is_empty() && (self.is_unknown(name) || !self.within(name).is_empty())
    }

    fn names(&self) -> BTreeSet<&str> {
        let sides = [&self.before, &self.after, &self.after_unknown].into_iter().filter_map(Value::as_object);
        sides.flat_map(|side| side.keys()).map(String::as_str).collect()
    }

    /// Whether it does nothing that `earlier` did not. An import may only gain the provider's default tags.
    fn is_within(&self, earlier: Option<&Change>) -> bool {
        let is_old = |name: &str| match earlier {
            _ if !self.changes(name) => true,
            Some(earlier) => {
                earlier.is_unknown(name)
                    || (!self.is_unknown(name) && self.within(name).is_subset(&earlier.within(name)))
            }
            None => name == "tags_all" || (name == "tags" && is_zero(&self.after[name]) && is_zero(&self.before[name])),
        };
        let has_the_same_action = match earlier {
            Some(earlier) => self.actions == earlier.actions || (self.is_update() && !earlier.is_empty()),
            None => self.is_update() && !self.importing.is_null(),
        };
        self.is_empty() || (has_the_same_action && self.names().into_iter().all(is_old))
    }
}

impl Planned {
    pub fn from_json(bytes: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Entry {
            address: String,
            previous_address: Option<String>,
            change: Change,
        }
        #[derive(Deserialize)]
        struct Plan {
            #[serde(default)]
            resource_changes: Vec<Entry>,
        }
        let all = serde_json::from_slice::<Plan>(bytes)?.resource_changes.into_iter();
        Ok(Planned(all.map(|entry| (entry.previous_address.unwrap_or(entry.address), entry.change)).collect()))
    }

    /// Whether an apply would change this attribute of a resource, or create it again.
    pub fn undoes(&self, address: &str, name: &str) -> bool {
        self.0.get(address).is_some_and(|change| change.changes(name))
    }

    /// The addresses of what an apply would change, imports apart.
    pub fn changed(&self) -> Vec<&str> {
        self.0.iter().filter(|(_, change)| !change.is_empty()).map(|(address, _)| address.as_str()).collect()
    }

    /// Whether it imports the object at this address, and then changes nothing that AWS holds.
    pub fn only_imports(&self, address: &str) -> Result<(), Left> {
        let change = self.0.get(address).filter(|change| !change.importing.is_null());
        let change = change.ok_or_else(|| Left::PlanFails("it does not import it.".into()))?;
        if !change.is_empty() && !change.is_update() {
            return Err(Left::Replaced);
        }
        let Change { before, after, .. } = change;
        let differs = |name: &&str| match *name {
            "tags_all" => false,
            // An object that was made by hand gains the provider's default tags.
            "tags" => {
                let had = attribute(before, "tags");
                let has = attribute(after, "tags");
                let is_lost = had.as_object().into_iter().flatten().any(|(key, value)| has[key] != *value);
                let is_added = after["tags"].as_object().into_iter().flatten().any(|(key, _)| had[key].is_null());
                !change.is_unknown("tags") && (is_lost || is_added)
            }
            _ if before[name].is_null() || (is_zero(&before[name]) && ADOPTION.never_read.has(name)) => false,
            _ => !change.is_unknown(name) && !same(&tfstate::Type::Dynamic, &before[name], &after[name]),
        };
        let names: Vec<_> = change.names().into_iter().filter(|name| change.changes(name)).filter(differs).collect();
        if names.is_empty() { Ok(()) } else { Err(Left::Differs(names.join(", "))) }
    }

    pub fn imports(&self) -> usize {
        self.0.values().filter(|change| !change.importing.is_null()).count()
    }

    /// Of the code as it was: whether it gives a third value. Code that leaves an argument out shows that only here.
    pub fn has_an_unapplied_edit(&self, request: &Request) -> bool {
        let (Edit::Update(update), Some(change)) = (&request.edit, self.0.get(&request.address.to_string())) else {
            return false;
        };
        let planned = &change.after[&update.attribute];
        let ty = request.schema.root.member(&update.attribute);
        let is_plain = |value: &Value| value.is_number() || value.is_boolean() || value.is_null();
        [planned, &update.before, &update.after].into_iter().all(is_plain)
            && !change.is_unknown(&update.attribute)
            && change.changes(&update.attribute)
            && !same(ty, planned, &update.before)
    }

    /// Of the edited code: whether the drift has left it.
    pub fn has_taken_in(&self, request: &Request) -> bool {
        match &request.edit {
            Edit::Add(new) => {
                let is_of_its_type =
                    |address: &str| address.parse::<Address>().is_ok_and(|one| one.resource.type_name == new.type_name);
                let of_its_type = self.0.iter().filter(|(address, _)| is_of_its_type(address));
                let mut ids = of_its_type.filter_map(|(_, change)| change.importing["id"].as_str());
                ids.any(|id| {
                    id.strip_prefix(&new.import_id).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
                })
            }
            Edit::Update(update) => self.0.get(&request.address.to_string()).is_some_and(|change| {
                let name = &update.attribute;
                let is_met = || update.is_met_by(&attribute(&change.after, name), request.schema.root.member(name));
                let has_its_twins = update.twins.iter().all(|twin| !change.changes(&twin.attribute));
                let is_kept = change.is_empty() || change.is_update();
                is_kept && has_its_twins && (!change.changes(name) || (!change.is_unknown(name) && is_met()))
            }),
        }
    }

    /// The addresses at which it does something that the earlier plan did not.
    pub fn new_changes(&self, earlier: &Planned) -> Vec<&str> {
        let is_new = |(address, change): &(&String, &Change)| !change.is_within(earlier.0.get(*address));
        self.0.iter().filter(is_new).map(|(address, _)| address.as_str()).collect()
    }
}
