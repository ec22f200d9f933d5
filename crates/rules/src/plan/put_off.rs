//! The data sources that a plan leaves for the apply to read, since something that they depend on is to change.

use std::collections::{BTreeMap, HashMap, HashSet};

use tfcode::graph::Graph;
use tfcode::{Declarations, Partial};
use tfstate::{Address, Mode};

use super::unapplied::Placed;

/// `changed` has the stored objects that the plan updates or replaces. `references` is called only where it is needed.
pub fn put_off_reads<'a>(
    placed: &Placed,
    declarations: &Declarations,
    changed: &BTreeMap<String, Partial>,
    references: impl Fn() -> &'a Graph,
) -> Vec<String> {
    let declared = declarations.resources.iter().map(|one| &one.address);
    let created = declared.filter(|address| placed.object(address).is_none());
    let pending = changed.keys().chain(created).chain(placed.left_the_code(declarations));
    // For each block, the module instances in which it has a change.
    let mut modules = HashMap::<_, HashSet<_>>::new();
    for Address { resource, .. } in pending.filter_map(|address| address.parse().ok()) {
        modules.entry(resource.config_address()).or_default().insert(resource.module.clone());
    }
    if modules.is_empty() {
        return Vec::new();
    }
    let mut awaited = HashMap::new();
    let mut is_put_off = |Address { resource, .. }: Address| {
        let block = resource.config_address();
        let blocks = awaited.entry(block.clone()).or_insert_with(|| references().awaited_by(&block));
        // A change in another instance of the data source's own module does not count.
        let is_beside_it = |other: &str| module_of(other) == module_of(&block);
        blocks.iter().any(|other| {
            modules
                .get(*other)
                .is_some_and(|with_a_change| !is_beside_it(other) || with_a_change.contains(&resource.module))
        })
    };
    placed.addresses(Mode::Data).filter(|address| address.parse().is_ok_and(&mut is_put_off)).cloned().collect()
}

fn module_of(block: &str) -> Option<String> {
    block.parse::<Address>().ok().map(|address| address.resource.module.clone())
}
