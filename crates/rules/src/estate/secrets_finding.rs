//! Words the one finding about a state's secrets.

use std::collections::{BTreeMap, BTreeSet};

use crate::finding::{Found, SecretPlace};
use crate::index::StateFacts;
use crate::steps::NextStep;
use crate::text::some_of;
use crate::{Finding, Kind, Location, Severity, counted};

/// With more, a state's record would not fit the table.
const DETAILS_KEPT: usize = 2000;

impl StateFacts {
    /// `known` are the details of the open finding, whose secrets have been told of already.
    pub fn secrets_finding(
        &self,
        state: &Location,
        known: Option<&BTreeSet<String>>,
        at: jiff::Timestamp,
    ) -> Option<Found> {
        let is_new = |(hash, _): &&(String, SecretPlace)| known.is_none_or(|known| !known.contains(hash));
        let (new, old): (Vec<_>, Vec<_>) = self.secrets.iter().take(DETAILS_KEPT).partition(is_new);
        let (shown, more) = if new.is_empty() { (&old, "") } else { (&new, if old.is_empty() { "" } else { "more " }) };
        let places: Vec<_> = shown.iter().map(|(_, place)| place.clone()).collect();
        let count = if more.is_empty() { self.secrets.len() } else { new.len() };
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
        let details = self.secrets.iter().take(DETAILS_KEPT).map(|(hash, _)| hash.clone()).collect();
        (!self.secrets.is_empty()).then(|| Found { details, ..Found::standing(finding.with_steps(steps), at) })
    }
}
