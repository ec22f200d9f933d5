//! Judges the states that read another's outputs: those that are behind, and those that a plan would leave behind.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tfstate::plan::OutputChange;

use super::model::Estate;
use crate::finding::Related;
use crate::index::outputs::{Output, ReadOutput, Reference};
use crate::text::some_of;
use crate::{Finding, KeyedHasher, Kind, Location, Severity, Span};

/// An output that a state holds, and that has since changed or gone.
pub struct Stale<'a> {
    pub reader: &'a Location,
    pub reference: &'a Reference,
    pub name: &'a str,
    pub held: &'a ReadOutput,
    now: Option<&'a Output>,
    state_exists: bool,
}

impl<'a> Estate<'a> {
    fn references(&self) -> impl Iterator<Item = (&'a Location, &'a Reference)> + use<'a> {
        self.in_use().flat_map(|(reader, facts)| facts.references.iter().map(move |reference| (reader, reference)))
    }

    pub fn stale_references(&self) -> Vec<Stale<'a>> {
        let mut stale = Vec::new();
        for (reader, reference) in self.references() {
            let source = &reference.state;
            let facts = self.index.states.get(source);
            let was_listed =
                self.index.listed.iter().any(|scope| scope.covers(source)) && self.config.may_be_state(source);
            if !was_listed || self.index.is_unread(source) {
                continue;
            }
            let state_exists = facts.is_some_and(|facts| facts.exists());
            for (name, held) in &reference.outputs {
                let now = facts.and_then(|facts| facts.outputs.get(name));
                if now.map_or(!held.is_default, |now| now.hash != held.hash) {
                    stale.push(Stale { reader, reference, name, held, now, state_exists });
                }
            }
        }
        stale
    }

    pub fn broken_readers(
        &self,
        state: &Location,
        changes: &BTreeMap<String, OutputChange>,
        hasher: &KeyedHasher,
    ) -> Vec<Finding> {
        let references: Vec<_> = self.references().filter(|(_, reference)| reference.state == *state).collect();
        let finding = |(name, change): (&String, &OutputChange)| {
            let after = match change {
                OutputChange::To(value) => Some(Output::of(value, hasher)),
                OutputChange::Removed | OutputChange::Unknown => None,
            };
            let holding = references.iter().filter_map(|(reader, one)| Some((*reader, *one, one.outputs.get(name)?)));
            let behind: Vec<_> =
                holding.filter(|(.., held)| after.as_ref().is_none_or(|new| new.hash != held.hash)).collect();
            let using: Vec<_> =
                behind.iter().filter(|(.., held)| held.use_is_affected(after.as_ref())).copied().collect();
            let (verb, effect) = match change {
                OutputChange::Removed => ("removes", "Their next plans will fail."),
                _ => ("changes", "They keep the old value until they are applied."),
            };
            let (severity, named, how, effect) = match using.is_empty() {
                true => (Severity::Info, &behind, "read", "None of them is known to use it."),
                false => (Severity::Warning, &using, "used", effect),
            };
            let readers: BTreeSet<_> = named.iter().map(|(reader, ..)| reader.to_string()).collect();
            let message = format!(
                "This plan {verb} the output {name}, which is {how} by {}. {effect}",
                some_of(readers.into_iter())
            );
            let related = |(reader, reference, _): &(&Location, &Reference, _)| Related {
                state: reader.to_string(),
                address: Some(reference.address.clone()),
                from: None,
            };
            (!behind.is_empty()).then(|| Finding {
                address: Some(format!("output.{name}")),
                output: Some(name.clone()),
                related: behind.iter().map(related).collect(),
                ..Finding::estate(Kind::PlanBreaksReader, severity, state, &[name], message)
            })
        };
        changes.iter().filter_map(finding).collect()
    }

    /// `since` is when the value that the reader holds was replaced, if that is known.
    pub fn stale_finding(&self, stale: &Stale, since: Option<Timestamp>, now: Timestamp) -> Finding {
        let Stale { reader, reference, name, held, .. } = *stale;
        let source = &reference.state;
        let is_used = held.use_is_affected(stale.now);
        let (what, advice) = match (stale.state_exists, stale.now) {
            (false, _) => {
                ("that state has gone", "Point the data source at the state that has the output now, and apply")
            }
            (_, None) => ("it was removed", "Take the output out of this code, or put it back there, and apply"),
            _ => ("it changed", "To take the new value"),
        };
        let when = since.map_or("since".into(), |since| format!("{} ago, at {since:.0}", Span::between(since, now)));
        let effect = match is_used {
            true => {
                format!("The old value is in {}, so this state needs an apply.", some_of(held.users.iter().cloned()))
            }
            false => "Nothing in this state is known to use what changed.".into(),
        };
        let message = format!("{reader} holds the output {name} of {source}, and {what} {when}. {effect}");
        let severity = if is_used { Severity::Warning } else { Severity::Info };
        let occurrence = [&reference.address, name, &held.hash];
        Finding {
            address: Some(reference.address.clone()),
            output: Some(name.into()),
            stale_since: since,
            related: vec![Related { state: source.to_string(), address: Some(format!("output.{name}")), from: None }],
            ..Finding::estate(Kind::StaleReference, severity, reader, &occurrence, message)
        }
        .with_steps([self.settings(reader).terraform_step(advice, &["apply"])])
    }
}
