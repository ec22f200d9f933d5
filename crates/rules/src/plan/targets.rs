//! Which resources to target to put drift right.

use std::collections::BTreeSet;

use tfstate::State;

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
