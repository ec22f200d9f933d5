//! Words the one finding about a state's secrets.

use std::collections::{BTreeMap, BTreeSet};

use super::model::Estate;
use crate::finding::{Found, SecretPlace};
use crate::index::StateFacts;
use crate::steps::NextStep;
use crate::text::some_of;
use crate::{Finding, Kind, Location, Severity, counted, short_hash};

/// With more, a state's record would not fit the table.
const DETAILS_KEPT: usize = 2000;

impl Estate<'_> {
    /// A state's own, and the sensitive outputs that it has copied from others. Each comes with a lasting hash.
    pub(super) fn secrets_in(&self, facts: &StateFacts) -> Vec<(String, SecretPlace)> {
        let mut secrets = facts.secrets.clone();
        for reference in &facts.references {
            let source = self.index.states.get(&reference.state).map(|source| &source.outputs);
            let is_sensitive =
                |name: &&String| source.and_then(|outputs| outputs.get(*name)).is_some_and(|one| one.is_sensitive);
            for name in reference.outputs.keys().filter(is_sensitive) {
                let path = format!("outputs.value.{name}");
                let is_listed = |(_, place): &(String, SecretPlace)| {
                    place.address == reference.address && place.path.starts_with(&path)
                };
                if !facts.secrets.iter().any(is_listed) {
                    let instead = Some("a parameter or a secret that holds just what this state needs".into());
                    let hash = short_hash([&reference.address, &path]);
                    secrets.push((hash, SecretPlace { address: reference.address.clone(), path, instead }));
                }
            }
        }
        secrets
    }
}

pub(super) struct SecretsOfState(pub Vec<(String, SecretPlace)>);

impl SecretsOfState {
    /// `known` are the details of the open finding, whose secrets have been told of already.
    pub fn finding(&self, state: &Location, known: Option<&BTreeSet<String>>, at: jiff::Timestamp) -> Option<Found> {
        let is_new = |(hash, _): &&(String, SecretPlace)| known.is_none_or(|known| !known.contains(hash));
        let (new, old): (Vec<_>, Vec<_>) = self.0.iter().take(DETAILS_KEPT).partition(is_new);
        let (shown, more) = if new.is_empty() { (&old, "") } else { (&new, if old.is_empty() { "" } else { "more " }) };
        let places: Vec<_> = shown.iter().map(|(_, place)| place.clone()).collect();
        let count = if more.is_empty() { self.0.len() } else { new.len() };
        let verb = if places.len() == 1 { "lies" } else { "lie" };
        let message = format!(
            "{} {verb} in this state in plain text, and whoever can read the state or its old versions has {}.",
            counted(count, &format!("{more}secret")),
            if count == 1 { "it" } else { "them" }
        );
        let mut alternatives = BTreeMap::<_, BTreeSet<_>>::new();
        for place in &places {
            place.instead.iter().for_each(|instead| {
                _ = alternatives.entry(instead).or_default().insert(place.address.replace(": ", " "))
            });
        }
        let steps = alternatives.into_iter().map(|(instead, addresses)| {
            NextStep::by_hand(format!("For {}, use {instead}.", some_of(addresses.into_iter())))
        });
        let steps: Vec<_> =
            steps.chain(["Limit who can read this state, and change each secret once it is out.".into()]).collect();
        let addresses: BTreeSet<_> = places.iter().map(|place| place.address.clone()).collect();
        let finding = Finding {
            addresses: addresses.into_iter().collect(),
            secrets: places,
            ..Finding::estate(Kind::SecretInState, Severity::Warning, state, &[], message)
        };
        let details = self.0.iter().take(DETAILS_KEPT).map(|(hash, _)| hash.clone()).collect();
        (!self.0.is_empty()).then(|| Found { details, ..Found::standing(finding.with_steps(steps), at) })
    }
}
