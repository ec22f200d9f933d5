//! Words the findings about objects that exist and are in no state.

use jiff::Timestamp;
use serde_json::Value;
use tfstate::quote;

use super::model::Estate;
use crate::index::Departure;
use crate::resource_types::{ESTATE, Whereabouts, named_id};
use crate::steps::{NextStep, Tool};
use crate::text::some_of;
use crate::{Cause, Finding, Kind, Location, LockFacts, Severity, counted};

/// With no sign of who made them, more objects than this are more likely someone else's.
const SUSPECTS_NAMED: usize = 10;

/// What the cloud says of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Existence {
    /// With what it is imported by.
    Exists(String),
    Gone,
    /// It stands for nothing in a cloud, it was deposed, or a rule ignores it.
    NotRead,
    Unchecked(Cause, String),
}

impl<'a> Estate<'a> {
    /// What has left a state, is in no other, and would have been deleted by a destroy.
    pub fn unowned_departures(&self) -> Vec<(&'a Location, &'a Departure)> {
        let is_unowned = |Departure { resource, .. }: &Departure| {
            resource.stands_alone
                && resource.identity.as_ref().is_some_and(|identity| self.holders(identity).is_empty())
        };
        let mut unowned: Vec<_> = self.departures().filter(|(_, departure)| is_unowned(departure)).collect();
        // What has passed through several states is the last one's.
        unowned.sort_by_key(|(_, departure)| (departure.hash(), std::cmp::Reverse(departure.left.at)));
        unowned.dedup_by(|(_, a), (_, b)| a.resource.identity == b.resource.identity);
        unowned
    }

    pub fn orphaned(
        &self,
        state: &Location,
        departure @ Departure { resource, left, version, .. }: &Departure,
        import_id: &str,
    ) -> Finding {
        let import = format!("import {{\n  to = {}\n  id = {}\n}}", resource.address, quote(import_id));
        let name = resource.arn.as_ref().or(resource.id.as_ref()).map_or("It", String::as_str);
        let doubt =
            if self.all_readable { "" } else { " Some states could not be read, and one of those may have it." };
        let message =
            format!("{name} left this state at {:.0}. It still exists, and no state manages it.{doubt}", left.at);
        Finding {
            address: Some(resource.address.clone()),
            import_block: Some(import.clone()),
            previous_version: Some(version.clone()),
            ..Finding::estate(Kind::Orphaned, Severity::Warning, state, &[departure.hash()], message)
        }
        .with_steps([
            NextStep::run("To manage it again, add to the code", Tool::Code, import),
            NextStep::by_hand(
                "If it is no longer needed, delete it. If it was let go on purpose, acknowledge this finding.",
            ),
        ])
    }
}

/// What `terraform import` takes for an object. For most types that is its id.
pub fn import_id(type_name: &str, attributes: &Value) -> String {
    let text = |name: &str| attributes[name].as_str();
    let named = named_id(type_name, attributes, Whereabouts::default());
    named.unwrap_or_else(|| text("id").or(text("arn")).unwrap_or_default().into())
}

pub fn created_at(attributes: &Value) -> Option<Timestamp> {
    ESTATE.creation_times.exact.iter().find_map(|name| attributes[name].as_str()?.parse().ok())
}

/// What is known of whether an apply made an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    ThisApply,
    Other,
    Unknown,
}

/// `called` is when Terraform last made something of this name, and `feed_is_alive` whether we would have heard.
pub fn origin(attributes: &Value, called: Option<Timestamp>, feed_is_alive: bool, locked: Timestamp) -> Origin {
    // Creation times have whole seconds.
    let is_since = |time: Timestamp| time.as_second() >= locked.as_second();
    match (called.filter(|time| is_since(*time)), created_at(attributes)) {
        (Some(_), _) => Origin::ThisApply,
        // Its record may be late.
        (_, Some(created)) if feed_is_alive && is_since(created) => Origin::Unknown,
        _ if feed_is_alive => Origin::Other,
        (_, Some(created)) if is_since(created) => Origin::ThisApply,
        (_, Some(_)) => Origin::Other,
        (None, None) => Origin::Unknown,
    }
}

/// An object that no state owns, after an apply that never finished.
pub struct Unowned {
    /// Of the kind `unmanaged`.
    pub finding: Finding,
    pub origin: Origin,
    pub state_has_its_type: bool,
}

pub fn never_recorded(state: &Location, lock: &LockFacts, unowned: &[Unowned]) -> Vec<Finding> {
    let who = if lock.who.is_empty() { "an unnamed run" } else { &lock.who };
    let orphan = |Unowned { finding, .. }: &Unowned, severity, how: &str| {
        let message = format!(
            "{} It {how} the apply of {who}, which never finished, and a new apply would make it again.",
            finding.message
        );
        Finding {
            address: finding.address.clone(),
            import_block: finding.import_block.clone(),
            next_steps: finding.next_steps.clone(),
            lock: Some(lock.clone()),
            ..Finding::estate(Kind::Orphaned, severity, state, &[&finding.id], message)
        }
    };
    let of_origin = |origin| unowned.iter().filter(move |one| one.origin == origin);
    let (likeliest, others) = worth_naming(of_origin(Origin::Unknown).collect());
    let mut findings: Vec<_> = of_origin(Origin::ThisApply)
        .map(|one| orphan(one, Severity::Warning, "was made during"))
        .chain(likeliest.iter().map(|one| orphan(one, Severity::Info, "may have been made by")))
        .collect();
    if !others.is_empty() {
        let addresses: Vec<_> = others.iter().filter_map(|one| one.finding.address.clone()).collect();
        let message = format!(
            "The apply of {who} never finished. Nothing says who made {} that no state owns: {}.",
            counted(addresses.len(), "object"),
            some_of(addresses.iter().cloned())
        );
        let finding = Finding::estate(Kind::Orphaned, Severity::Info, state, &[&lock.id], message);
        let step = NextStep::tfwarden("See them all", &["drift", &state.to_string(), "--unmanaged"]);
        findings.push(Finding { addresses, lock: Some(lock.clone()), ..finding }.with_steps([step]));
    }
    findings
}

/// Splits off the few that get a finding each. Most accounts hold much that no state owns, and an apply tends to add
/// more of what its state has.
fn worth_naming(mut suspects: Vec<&Unowned>) -> (Vec<&Unowned>, Vec<&Unowned>) {
    suspects.sort_by_key(|one| !one.state_has_its_type);
    let counts = [suspects.len(), suspects.partition_point(|one| one.state_has_its_type)];
    let others = suspects.split_off(counts.into_iter().find(|count| *count <= SUSPECTS_NAMED).unwrap_or(0));
    (suspects, others)
}
