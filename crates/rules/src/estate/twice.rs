//! Finds objects that two states, or two addresses, manage.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Estate, Held};
use crate::finding::Related;
use crate::{Finding, Kind, Location, Severity};

/// States that share more objects than this have one finding for them all, as after a state was copied.
const NAMED_ONE_BY_ONE: usize = 10;

impl Estate<'_> {
    pub fn owned_twice(&self) -> Vec<Finding> {
        let mut by_states = BTreeMap::<BTreeSet<&Location>, Vec<Vec<Held>>>::new();
        for holders in self.by_hash.values().filter(|holders| holders.len() > 1) {
            let mut objects = BTreeMap::<_, Vec<Held>>::new();
            for held in holders.iter().filter(|held| !held.resource.deposed) {
                objects.entry(held.identity.surely()).or_default().push(*held);
            }
            let is_fought_over =
                |same: &Vec<Held>| same.len() > 1 && !same.iter().all(|one| one.resource.may_overwrite);
            for same in objects.into_iter().filter_map(|(key, same)| key.map(|_| same)).filter(is_fought_over) {
                by_states.entry(same.iter().map(|held| held.state).collect()).or_default().push(same);
            }
        }
        let mut findings = self.fighting_lists();
        for (states, mut objects) in by_states {
            objects.sort_by_key(|same| &same[0].resource.address);
            match objects.len() > NAMED_ONE_BY_ONE && states.len() > 1 {
                true => findings.push(many_objects(&states, &objects)),
                false => findings.extend(objects.iter().map(|same| self.one_object(same))),
            }
        }
        findings
    }

    fn one_object(&self, same: &[Held]) -> Finding {
        let first = same[0];
        let others = &same[1..];
        let place = |held: &Held| match held.state == first.state {
            true => format!("{} in the same state", held.resource.address),
            false => format!("{} in {}", held.resource.address, held.state),
        };
        let name = first.resource.arn.as_ref().or(first.resource.id.as_ref()).map_or("This object", String::as_str);
        let message = format!(
            "{name} is also managed by {}. Each apply can undo the other's, and a destroy of either deletes it.",
            crate::text::some_of(others.iter().map(place))
        );
        let forget = |held: &Held| {
            let purpose =
                format!("If it should not be in {}, take it out of that code, and forget it there", short(held.state));
            self.settings(held.state).terraform_step(&purpose, &["state", "rm", &held.resource.address])
        };
        let states: Vec<_> = same.iter().map(|held| held.state.to_string()).collect();
        let occurrence: Vec<_> = states.iter().map(String::as_str).chain([first.identity.hash.as_str()]).collect();
        Finding {
            address: Some(first.resource.address.clone()),
            related: others.iter().map(Held::related).collect(),
            ..Finding::estate(Kind::OwnedTwice, Severity::Warning, first.state, &occurrence, message)
        }
        .with_steps(same.iter().take(3).map(forget))
    }
}

/// A step's words hold no colon before a space.
fn short(state: &Location) -> String {
    state.short().replace(": ", " ")
}

fn many_objects(states: &BTreeSet<&Location>, objects: &[Vec<Held>]) -> Finding {
    let names: Vec<_> = states.iter().map(ToString::to_string).collect();
    let message = format!(
        "{} objects of this state are also managed by {}. Each apply can undo the other's, and a destroy of either deletes them.",
        objects.len(),
        crate::text::some_of(names[1..].iter().cloned())
    );
    let occurrence: Vec<_> = names.iter().map(String::as_str).collect();
    let related: Vec<Related> = objects.iter().flat_map(|same| same[1..].iter().map(Held::related)).collect();
    Finding {
        addresses: objects.iter().map(|same| same[0].resource.address.clone()).collect(),
        related,
        ..Finding::estate(Kind::OwnedTwice, Severity::Warning, objects[0][0].state, &occurrence, message)
    }
    .with_steps(["If one state is a copy that is no longer used, delete it or exclude it. Do not destroy it."])
}
