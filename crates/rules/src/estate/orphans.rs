//! Words the findings about objects that exist and are in no state.

use jiff::Timestamp;
use serde_json::Value;

use super::model::Estate;
use crate::index::Departure;
use crate::object::created_at;
use crate::steps::{NextStep, import_block};
use crate::text::some_of;
use crate::{Cause, Finding, Kind, Location, LockFacts, Severity, counted};

/// With no sign of who made them, more objects than this are more likely someone else's.
const SUSPECTS_NAMED: usize = 10;
/// Fewer objects than this get a finding each, even if they were all that their state had.
const LEAST_LOST: usize = 4;

/// What the cloud says of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Existence {
    /// With what it is imported by, if the provider can import it.
    Exists(Option<String>),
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
        import_id: Option<&str>,
    ) -> Finding {
        let import = import_id.map(|id| import_block(&resource.address, id));
        let name = resource.arn.as_ref().or(resource.id.as_ref()).map_or("It", String::as_str);
        let doubt =
            if self.all_readable { "" } else { " Some states could not be read, and one of those may have it." };
        let message =
            format!("{name} left this state at {:.0}. It still exists, and no state manages it.{doubt}", left.at);
        let finding = Finding {
            address: Some(resource.address.clone()),
            import_block: import.clone(),
            previous_version: Some(version.clone()),
            ..Finding::estate(Kind::Orphaned, Severity::Warning, state, &[departure.hash()], message)
        };
        let adopt = import.as_ref().map(|_| self.settings(state).adopt_step("To manage it again", Some(&finding.id)));
        let by_hand = import.map(|block| NextStep::code("Or add its resource to the code yourself, with", block));
        let let_go = "If it is no longer needed, delete it. If it was let go on purpose, acknowledge this finding.";
        finding.with_steps(adopt.into_iter().chain(by_hand).chain([let_go.into()]))
    }

    /// Whether one write took nearly all that the state had, as emptying or replacing it does.
    pub fn lost_everything(&self, state: &Location, version: &str) -> bool {
        let Some(facts) = self.index.states.get(state) else { return false };
        let departed: Vec<_> = facts.departures.iter().filter(|one| one.version == version).collect();
        let had = facts.writes.iter().find(|write| write.version == version).and_then(|write| write.resources);
        let has_nothing = departed.first().is_some_and(|one| one.left.size == 0 || one.left.resources == Some(0));
        departed.len() >= LEAST_LOST && (has_nothing || had.is_some_and(|had| departed.len() * 10 >= had * 9))
    }

    /// One finding for all the objects that such a write left behind.
    pub fn lost_state(&self, state: &Location, version: &str, addresses: Vec<String>) -> Finding {
        let message = format!(
            "The state was emptied or replaced, and {} that it had are still in the cloud, in no state.",
            counted(addresses.len(), "object")
        );
        let finding = Finding::estate(Kind::Orphaned, Severity::Warning, state, &["all of", version], message);
        let restore = NextStep::tfwarden(
            "To get them back, preview the restore",
            &["restore", &state.to_string(), "--version", version],
        );
        Finding { addresses, previous_version: Some(version.into()), ..finding }.with_steps([restore])
    }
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
        let orphaned = Finding::estate(Kind::Orphaned, severity, state, &[&finding.id], message);
        let with_its_id = |step: &NextStep| NextStep::parse(&step.to_string().replace(&finding.id, &orphaned.id));
        Finding {
            address: finding.address.clone(),
            import_block: finding.import_block.clone(),
            next_steps: finding.next_steps.iter().map(with_its_id).collect(),
            lock: Some(lock.clone()),
            ..orphaned.clone()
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
