//! The facts of every state together.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use crate::Location;
use crate::code::KnownCode;
use crate::config::{Config, StateSettings};
use crate::finding::Related;
use crate::index::{Departure, IndexedStates, Resource, StateFacts};
use crate::object::Identity;

pub struct Estate<'a> {
    pub config: &'a Config,
    pub index: &'a IndexedStates,
    /// What `record` stored, for the states that a finding's commands are about.
    pub recorded: OnceLock<HashMap<Location, KnownCode>>,
    pub(super) all_readable: bool,
    pub(super) by_hash: HashMap<&'a str, Vec<Held<'a>>>,
}

/// An object, in the state that has it.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub state: &'a Location,
    pub resource: &'a Resource,
    pub identity: &'a Identity,
}

impl Held<'_> {
    pub fn related(&self) -> Related {
        Related { state: self.state.to_string(), address: Some(self.resource.address.clone()), from: None }
    }
}

impl<'a> Estate<'a> {
    pub fn new(config: &'a Config, index: &'a IndexedStates) -> Self {
        let mut by_hash = HashMap::<_, Vec<_>>::new();
        for (state, facts) in index.in_use() {
            for resource in &facts.resources {
                let Some(identity) = &resource.identity else { continue };
                by_hash.entry(identity.hash.as_str()).or_default().push(Held { state, resource, identity });
            }
        }
        Estate { config, index, recorded: OnceLock::new(), all_readable: index.gaps().is_empty(), by_hash }
    }

    pub(super) fn settings(&self, state: &Location) -> StateSettings {
        let mut settings = self.config.settings(state);
        if let Some(code) = self.recorded.get().and_then(|recorded| recorded.get(state)) {
            settings.learn(code.clone(), "");
        }
        settings
    }

    /// The states that a finding may tell someone to run Terraform on.
    pub fn states_with_commands(&self) -> BTreeSet<&'a Location> {
        let sharing =
            self.by_hash.values().filter(|holders| holders.len() > 1 && holders[0].identity.surely().is_some());
        let sharing = sharing.flatten().map(|held| held.state);
        sharing.chain(self.stale_references().into_iter().map(|stale| stale.reader)).collect()
    }

    pub fn in_use(&self) -> impl Iterator<Item = (&'a Location, &'a StateFacts)> + use<'a> {
        self.index.in_use()
    }

    pub(super) fn departures(&self) -> impl Iterator<Item = (&'a Location, &'a Departure)> + use<'a> {
        self.in_use().flat_map(|(state, facts)| facts.departures.iter().map(move |one| (state, one)))
    }

    pub fn holders(&self, identity: &Identity) -> Vec<Held<'a>> {
        let same_hash = self.by_hash.get(identity.hash.as_str()).into_iter().flatten();
        same_hash.filter(|held| held.identity.may_be(identity)).copied().collect()
    }
}
