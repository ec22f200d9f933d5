//! The notice that resources have moved, within a state or to others.

use std::collections::BTreeMap;

use crate::finding::Related;
use crate::text::some_of;
use crate::{Finding, Kind, Location, Severity, counted};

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
