//! The facts of every state together.

use std::collections::{BTreeMap, HashMap};

use super::facts::{Departure, Presence, Resource, StateFacts};
use super::identity::Identity;
use crate::config::Config;
use crate::finding::Related;
use crate::{Finding, Location};

pub struct Estate<'a> {
    pub config: &'a Config,
    pub states: &'a BTreeMap<Location, StateFacts>,
    /// The buckets and prefixes that were listed.
    pub scopes: &'a [Location],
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
    pub fn new(config: &'a Config, states: &'a BTreeMap<Location, StateFacts>, scopes: &'a [Location]) -> Self {
        let mut by_hash = HashMap::<_, Vec<_>>::new();
        for (state, facts) in states.iter().filter(|(state, _)| !state.is_named_as_backup()) {
            for resource in &facts.resources {
                let Some(identity) = &resource.identity else { continue };
                by_hash.entry(identity.hash.as_str()).or_default().push(Held { state, resource, identity });
            }
        }
        let all_readable = !states.values().any(|facts| matches!(facts.presence, Presence::Unreadable(..)));
        Estate { config, states, scopes, all_readable, by_hash }
    }

    /// Terraform works on no backup, so one owns nothing and reads nothing.
    pub fn in_use(&self) -> impl Iterator<Item = (&'a Location, &'a StateFacts)> + use<'a> {
        self.states.iter().filter(|(state, _)| !state.is_named_as_backup())
    }

    pub(super) fn departures(&self) -> impl Iterator<Item = (&'a Location, &'a Departure)> + use<'a> {
        self.in_use().flat_map(|(state, facts)| facts.departures.iter().map(move |one| (state, one)))
    }

    pub fn holders(&self, identity: &Identity) -> Vec<Held<'a>> {
        let same_hash = self.by_hash.get(identity.hash.as_str()).into_iter().flatten();
        same_hash.filter(|held| held.identity.may_be(identity)).copied().collect()
    }
}

/// One for each state that the checks have to leave out.
pub fn unreadable(states: &BTreeMap<Location, StateFacts>) -> Vec<Finding> {
    let finding = |(state, facts): (&Location, &StateFacts)| match &facts.presence {
        Presence::Unreadable(cause, why) => {
            Some(Finding::unchecked(state, "audit", *cause, format!("This state was left out. {why}")))
        }
        _ => None,
    };
    states.iter().filter_map(finding).collect()
}
