//! The facts of all the states under some buckets and prefixes, and what could not be found out.

use std::collections::{BTreeMap, HashSet};
use std::sync::OnceLock;

use jiff::Timestamp;

use super::facts::StateFacts;
use crate::compare::OtherItems;
use crate::{Gap, Location};

#[derive(Clone, Default)]
pub struct IndexedStates {
    pub states: BTreeMap<Location, StateFacts>,
    /// The buckets and prefixes that could be listed.
    pub listed: Vec<Location>,
    /// The others. Their states stand as they were last known.
    pub unlisted: Vec<Gap>,
    /// Why the deployment's index, which alone remembers what left long ago, was not used.
    pub stored_unread: Option<Gap>,
    /// When the listing began.
    pub at: Timestamp,
    items: OnceLock<OtherItems>,
}

/// What the other states manage, as it bears on one.
#[derive(Clone, Default)]
pub struct OtherStates {
    pub items: OtherItems,
    /// Any of these may manage more.
    pub gaps: Vec<Gap>,
    /// Any of these may once have.
    pub history_gaps: Vec<Gap>,
}

impl IndexedStates {
    pub fn new(
        states: BTreeMap<Location, StateFacts>,
        listed: Vec<Location>,
        unlisted: Vec<Gap>,
        at: Timestamp,
    ) -> Self {
        IndexedStates { states, listed, unlisted, at, ..IndexedStates::default() }
    }

    /// Terraform works on no backup, so one owns nothing and reads nothing.
    pub fn in_use(&self) -> impl Iterator<Item = (&Location, &StateFacts)> {
        self.states.iter().filter(|(state, _)| !state.is_named_as_backup())
    }

    /// The keys that hold a state, backups included, or that did when their bucket could last be listed.
    pub fn to_scan(&self) -> impl Iterator<Item = (&Location, &StateFacts)> {
        self.states.iter().filter(|(_, facts)| facts.is_an_object())
    }

    pub fn holds(&self, state: &Location) -> bool {
        self.states.get(state).is_some_and(StateFacts::is_an_object)
    }

    pub fn is_unlisted(&self, state: &Location) -> bool {
        self.unlisted.iter().any(|gap| gap.about.covers(state))
    }

    /// Whether what is known of a state may not be what it holds.
    pub fn is_unread(&self, state: &Location) -> bool {
        self.is_unlisted(state) || self.states.get(state).is_some_and(|facts| facts.gap(state).is_some())
    }

    /// The listings and the states that could not be read.
    pub fn gaps(&self) -> Vec<Gap> {
        self.unlisted.iter().cloned().chain(self.in_use().filter_map(|(state, facts)| facts.gap(state))).collect()
    }

    pub fn history_gaps(&self) -> Vec<Gap> {
        let of_states = self.in_use().filter_map(|(_, facts)| facts.unread_versions.as_ref());
        of_states.chain(&self.stored_unread).cloned().collect()
    }

    pub fn around(&self, state: &Location) -> OtherStates {
        let items = self.items.get_or_init(|| {
            let mut items = OtherItems::default();
            self.states.iter().for_each(|(state, facts)| facts.inline.add_items_to(&mut items, state));
            items
        });
        let of_others = |gaps: Vec<Gap>| gaps.into_iter().filter(|gap| gap.about != *state).collect();
        OtherStates {
            items: items.apart_from(state),
            gaps: of_others(self.gaps()),
            history_gaps: of_others(self.history_gaps()),
        }
    }

    /// By which the objects of every state are known in a listing of the cloud.
    pub fn listing_keys(&self) -> HashSet<String> {
        self.in_use().flat_map(|(_, facts)| facts.listing_keys.iter().cloned()).collect()
    }
}
