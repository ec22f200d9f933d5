//! Recognises objects that went from one state to another.

use jiff::Timestamp;
use tfstate::LockRecord;

use super::model::{Estate, Held};
use super::orphans::Existence;
use crate::finding::{FindingRecord, Related};
use crate::index::{Departure, Fate, Presence, Resource};
use crate::object::Identity;
use crate::{Cause, Kind, Location, Span};

/// A state that has had an object for longer than this is an old copy, and not where the object went.
pub const OLDEST_ARRIVAL: Span = Span::hours(7 * 24);

/// Where a finding's resource has gone.
pub struct Followed {
    pub state: Location,
    pub address: String,
    /// Its own state no longer has it.
    pub has_left: bool,
}

/// An object that has left one state, and that another has. Whether it moved is for [`judge_move`].
#[derive(Clone, Copy)]
pub struct Move<'a> {
    /// Where it was.
    pub address: &'a str,
    pub to: Held<'a>,
}

impl Move<'_> {
    pub fn related(&self) -> Related {
        Related { from: Some(self.address.into()), ..self.to.related() }
    }
}

/// What made the write that an object left with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WrittenBy {
    /// `terraform state rm` and its like, or the deletion of the state. None of those changes the cloud.
    StateCommand,
    Apply,
    Unknown,
}

impl WrittenBy {
    /// Times have whole seconds, so several locks may cover one write.
    pub fn of_locks(locks: &[LockRecord]) -> Self {
        match locks {
            _ if locks.iter().any(|lock| lock.command() == "apply") => WrittenBy::Apply,
            [_, ..] if locks.iter().all(|lock| lock.operation.starts_with("state-")) => WrittenBy::StateCommand,
            _ => WrittenBy::Unknown,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MoveVerdict {
    Moved,
    /// It was destroyed, or the other state had it first and this one was a copy.
    NotMoved,
    Unchecked(Cause, String),
}

/// `existence` is what the cloud says, if it has been asked. `None` means that only the cloud can tell.
pub fn judge_move(other_had_it_first: bool, by: WrittenBy, existence: Option<&Existence>) -> Option<MoveVerdict> {
    Some(match (by, existence) {
        _ if other_had_it_first => MoveVerdict::NotMoved,
        (WrittenBy::StateCommand, _) => MoveVerdict::Moved,
        (_, None) => return None,
        (_, Some(Existence::Exists(_))) => MoveVerdict::Moved,
        (_, Some(Existence::Gone)) | (WrittenBy::Apply, Some(Existence::NotRead)) => MoveVerdict::NotMoved,
        (WrittenBy::Unknown, Some(Existence::NotRead)) => MoveVerdict::Moved,
        (_, Some(Existence::Unchecked(cause, why))) => MoveVerdict::Unchecked(*cause, why.clone()),
    })
}

/// What has become of an open finding about a write that lost objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// They went to other states.
    Explained,
    Stands,
    /// The index does not have that write yet.
    NotSeenYet,
}

impl<'a> Estate<'a> {
    /// The other state that has taken in what left `from` at that time.
    pub fn destination(&self, from: &Location, identity: &Identity, left: Timestamp) -> Option<Held<'a>> {
        let is_known_now = self.index.states.get(from).is_some_and(|facts| facts.presence == Presence::State);
        let is_back = is_known_now && self.holders(identity).iter().any(|held| held.state == from);
        self.only_other_holder(from, identity, left).filter(|_| !is_back)
    }

    /// What is in several other states has been copied, and not moved.
    fn only_other_holder(&self, from: &Location, identity: &Identity, left: Timestamp) -> Option<Held<'a>> {
        let others: Vec<_> = self.holders(identity).into_iter().filter(|held| held.state != from).collect();
        let first = *others.first()?;
        let is_recent = self.index.states.get(first.state)?.written() >= OLDEST_ARRIVAL.before(left);
        (is_recent && others.iter().all(|held| held.state == first.state)).then_some(first)
    }

    pub fn possible_move(&self, from: &Location, departure: &'a Departure) -> Option<Move<'a>> {
        let to = self.destination(from, departure.resource.identity.as_ref()?, departure.left.at)?;
        Some(Move { address: &departure.resource.address, to })
    }

    /// `None` for a finding of another kind. `fate` is what is now known of a departure.
    pub fn removal(&self, record: &FindingRecord, fate: impl Fn(&Location, &Departure) -> Fate) -> Option<Removal> {
        let finding = &record.finding;
        if !matches!(finding.kind, Kind::MassRemoval | Kind::StateDeleted) {
            return None;
        }
        let (state, facts) = self.index.states.get_key_value(&finding.state.parse().ok()?)?;
        let is_that_write = |version: &String| Some(version) == finding.version.as_ref();
        let mut lost: Vec<_> = facts.departures.iter().filter(|one| is_that_write(&one.left.version)).collect();
        if lost.is_empty() && !facts.writes.iter().any(|write| is_that_write(&write.version)) {
            return Some(Removal::NotSeenYet);
        }
        // One that is not alerted yet would be no finding if only those that other states have had moved.
        if record.unconfirmed {
            lost.retain(|one| self.possible_move(state, one).is_some());
        }
        let all_moved = !lost.is_empty() && lost.iter().all(|one| fate(state, one) == Fate::Moved);
        Some(if all_moved { Removal::Explained } else { Removal::Stands })
    }

    /// `None` unless another state has the finding's resource.
    pub fn follow(&self, FindingRecord { finding, .. }: &FindingRecord, now: Timestamp) -> Option<Followed> {
        let (state, facts) = self.index.states.get_key_value(&finding.state.parse().ok()?)?;
        let is_it = |resource: &&Resource| Some(&resource.address) == finding.address.as_ref();
        let still_here = facts.resources.iter().find(is_it);
        let resource = still_here.or(facts.departures.iter().map(|one| &one.resource).find(is_it))?;
        let held = self.only_other_holder(state, resource.identity.as_ref()?, now)?;
        Some(Followed {
            state: held.state.clone(),
            address: held.resource.address.clone(),
            has_left: still_here.is_none(),
        })
    }
}
