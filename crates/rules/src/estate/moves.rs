//! Recognises objects that went from one state to another.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::facts::{Departure, Presence, Resource};
use super::identity::Identity;
use super::model::{Estate, Held};
use crate::finding::{FindingRecord, Related};
use crate::text::some_of;
use crate::{Finding, Kind, Location, Severity, Span, counted};

/// A state that has had an object for longer than this is an old copy, and not where the object went.
pub const OLDEST_ARRIVAL: Span = Span::hours(7 * 24);

/// Where a finding's resource has gone.
pub struct Followed {
    pub state: Location,
    pub address: String,
    /// Its own state no longer has it.
    pub has_left: bool,
}

/// `moves` has each object's old address, and its new state and address. `version` is the write that let them go.
pub fn moved_out(state: &Location, version: &str, moves: Vec<Related>) -> Finding {
    let mut counts = BTreeMap::<&String, usize>::new();
    moves.iter().for_each(|one| *counts.entry(&one.state).or_default() += 1);
    let place = |(to, count): (&&String, &usize)| match **to == state.to_string() {
        true => format!("{} moved to other addresses in this state", counted(*count, "resource")),
        false => format!("{} moved to {to}", counted(*count, "resource")),
    };
    let message = format!("{}. Nothing was destroyed by that.", some_of(counts.iter().map(place)));
    let occurrence: Vec<_> = std::iter::once(version).chain(counts.keys().map(|to| to.as_str())).collect();
    let finding = Finding::estate(Kind::ResourcesMoved, Severity::Info, state, &occurrence, message);
    Finding { addresses: moves.iter().filter_map(|one| one.from.clone()).collect(), related: moves, ..finding }
}

impl<'a> Estate<'a> {
    /// The other state that has taken in what left `from` at that time.
    pub fn destination(&self, from: &Location, identity: &Identity, left: Timestamp) -> Option<Held<'a>> {
        let is_known_now = self.states.get(from).is_some_and(|facts| facts.presence == Presence::State);
        let is_back = is_known_now && self.holders(identity).iter().any(|held| held.state == from);
        self.only_other_holder(from, identity, left).filter(|_| !is_back)
    }

    /// What is in several other states has been copied, and not moved.
    fn only_other_holder(&self, from: &Location, identity: &Identity, left: Timestamp) -> Option<Held<'a>> {
        let others: Vec<_> = self.holders(identity).into_iter().filter(|held| held.state != from).collect();
        let first = *others.first()?;
        let is_recent = self.states.get(first.state)?.written() >= OLDEST_ARRIVAL.before(left);
        (is_recent && others.iter().all(|held| held.state == first.state)).then_some(first)
    }

    fn went_to(&self, from: &Location, departure: &Departure) -> Option<Held<'a>> {
        self.destination(from, departure.resource.identity.as_ref()?, departure.left.at)
    }

    pub fn moved(&self) -> impl Iterator<Item = (&'a Location, &'a Departure)> {
        self.departures().filter(|(state, departure)| self.went_to(state, departure).is_some())
    }

    /// One notice for each state that `wanted` departures have left for another.
    pub fn moves(&self, wanted: impl Fn(&Departure) -> bool) -> Vec<Finding> {
        let notice = |(state, facts): (&Location, &super::StateFacts)| {
            let (mut moves, mut versions) = (Vec::new(), BTreeSet::new());
            for departure @ Departure { resource, .. } in facts.departures.iter().filter(|one| wanted(one)) {
                let Some(held) = self.went_to(state, departure) else { continue };
                moves.push(Related { from: Some(resource.address.clone()), ..held.related() });
                versions.extend([departure.left.version.as_str(), &held.identity.hash]);
            }
            (!moves.is_empty()).then(|| moved_out(state, &crate::short_hash(versions), moves))
        };
        self.in_use().filter_map(notice).collect()
    }

    /// Whether everything that a write lost has turned up in other states.
    pub fn explains(&self, finding: &Finding) -> bool {
        let Some((state, facts)) = finding.state.parse().ok().and_then(|state| self.states.get_key_value(&state))
        else {
            return false;
        };
        let mut lost =
            facts.departures.iter().filter(|one| Some(&one.left.version) == finding.version.as_ref()).peekable();
        matches!(finding.kind, Kind::MassRemoval | Kind::StateDeleted)
            && lost.peek().is_some()
            && lost.all(|one| self.went_to(state, one).is_some())
    }

    /// `None` unless another state has the finding's resource.
    pub fn follow(&self, FindingRecord { finding, .. }: &FindingRecord, now: Timestamp) -> Option<Followed> {
        let (state, facts) = self.states.get_key_value(&finding.state.parse().ok()?)?;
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
