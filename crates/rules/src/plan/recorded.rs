//! What the hashes that `record` stored say about code that can't be evaluated.

use std::collections::{BTreeMap, BTreeSet};

use tfcode::graph::{Graph, Kind};

use super::purity::impure;

/// Blocks by their addresses, with no instance keys.
#[derive(Default)]
pub struct SinceRecord {
    pub edited: BTreeSet<String>,
    pub as_applied: BTreeSet<String>,
}

impl SinceRecord {
    /// Unless the code at hand was given the apply's own variables, nothing is known of what uses one.
    pub fn of(graph: &Graph, applied: &BTreeMap<String, String>, has_same_inputs: bool) -> Self {
        // What changes at every plan is never quite applied.
        let restless = graph.with_dependants(impure(graph), |_| true);
        let is_unknown = |kind: Kind| kind == Kind::RootVariable && !has_same_inputs;
        let edited = graph.0.iter().filter(|(address, node)| match (node.kind, applied.get(*address)) {
            (kind, _) if is_unknown(kind) || kind == Kind::WholeModule => false,
            (_, Some(hash)) if hash.is_empty() => !restless.contains(address.as_str()),
            (_, hash) => hash != Some(&node.hash),
        });
        let edited = graph.with_dependants(edited.map(|(address, _)| address.as_str()), |node| {
            !matches!(node.kind, Kind::Resource | Kind::WholeModule)
        });
        let variables = graph.0.iter().filter(|(_, node)| is_unknown(node.kind)).map(|(address, _)| address.as_str());
        let doubtful = graph.with_dependants(variables.chain(edited.iter().copied()), |_| true);
        let is_as_applied =
            |address: &&String| !doubtful.contains(address.as_str()) && !restless.contains(address.as_str());
        SinceRecord {
            as_applied: graph.0.keys().filter(is_as_applied).cloned().collect(),
            edited: edited.into_iter().map(String::from).collect(),
        }
    }
}
