//! Which resources to target to put drift right.

use std::collections::BTreeSet;

use tfcode::Code;
use tfstate::State;

use super::unapplied::Placed;

/// The drifted addresses, and every resource that depends on one of them.
pub fn with_dependants(state: &State, drifted: &BTreeSet<String>) -> BTreeSet<String> {
    let mut targets: BTreeSet<_> =
        state.managed().map(|object| object.address.to_string()).filter(|a| drifted.contains(a)).collect();
    loop {
        let chosen = state.managed().filter(|object| targets.contains(&object.address.to_string()));
        let needed: BTreeSet<_> = chosen.map(|object| object.address.resource.config_address()).collect();
        let dependants = state.managed().filter(|object| object.dependencies.iter().any(|name| needed.contains(name)));
        let before = targets.len();
        targets.extend(dependants.map(|object| object.address.to_string()));
        if targets.len() == before {
            return targets;
        }
    }
}

/// Both ends of each move that the state has not made yet. Terraform refuses a plan whose targets leave one out.
pub fn pending_moves(state: &State, code: &Code) -> Vec<String> {
    let placed = Placed::new(state, code).by_address().into_iter();
    let ends = placed.map(|(new, object)| [object.address.to_string(), new]);
    ends.filter(|[old, new]| old != new).flatten().collect()
}
