//! Which blocks plan the same every time, given the same code and inputs.

use tfcode::graph::{Graph, Kind};
use tfstate::Object;

use crate::resource_types::{PLANS, has_remote_object};

pub(super) fn needs_no_read(object: &Object) -> bool {
    !has_remote_object(&object.provider) && PLANS.only_in_the_state.has(object.type_name())
}

/// Other providers may look at files or the clock while they plan, so that a clean read does not settle it.
pub(super) fn is_settled_by_a_read(object: &Object) -> bool {
    let is_set = |name: &String| object.attributes.value()[name].as_str().is_some_and(|time| !time.is_empty());
    object.provider.name == "aws" && !PLANS.timed_by.get(object.type_name()).is_some_and(is_set)
}

/// The nodes whose value may be new with no edit.
pub(super) fn impure(graph: &Graph) -> Vec<&str> {
    let users = graph.users();
    let is_pure_data = |address: &str, type_name: &str| match PLANS.pure_attributes.get(type_name) {
        None => PLANS.pure_data.has(type_name),
        Some(pure) => users.get(address).into_iter().flatten().all(|(user, used)| {
            graph.0[*user].kind == Kind::WholeModule || used.attribute.as_deref().is_some_and(|name| pure.has(name))
        }),
    };
    let nodes = graph.0.iter().filter(|(address, node)| {
        node.is_impure || (node.kind == Kind::Data && !is_pure_data(address, &node.type_name))
    });
    nodes.map(|(address, _)| address.as_str()).collect()
}
