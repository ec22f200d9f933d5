//! Finds code that was edited and never applied.

use std::collections::{BTreeMap, BTreeSet};

use tfcode::graph::{Graph, Kind as Block};
use tfstate::State;

use super::purity::impure;
use crate::config::StateSettings;
use crate::finding::CodePlace;
use crate::{Finding, Kind, Location, Severity};

/// What `record` stored for the current version of a state.
pub struct AppliedCode<'a> {
    pub location: &'a Location,
    pub state: &'a State,
    pub hashes: &'a BTreeMap<String, String>,
    /// The code at hand was given the same variables as the apply. Otherwise root variables are not compared.
    pub has_same_inputs: bool,
}

pub fn unapplied(graph: &Graph, code: &AppliedCode, settings: &StateSettings, directory: &str) -> Vec<Finding> {
    let AppliedCode { location, state, hashes: applied, has_same_inputs } = *code;
    // What changes at every plan is never quite applied.
    let restless = graph.with_dependants(impure(graph), |_| true);
    let edited = graph.0.iter().filter(|(address, node)| match (node.kind, applied.get(*address)) {
        (Block::RootVariable, _) if !has_same_inputs => false,
        (Block::WholeModule, _) => false,
        (_, Some(hash)) if hash.is_empty() => !restless.contains(address.as_str()),
        (_, hash) => hash != Some(&node.hash),
    });
    let affected = graph.with_dependants(edited.map(|(address, _)| address.as_str()), |node| {
        !matches!(node.kind, Block::Resource | Block::WholeModule)
    });
    let finding = |address: &str, message: &str| {
        let finding = Finding::estate(Kind::CodeUnapplied, Severity::Warning, location, &[address], message.into());
        Finding { address: Some(address.into()), ..finding }
            .with_steps([settings.terraform_step("See what it would do", &["plan"])])
    };
    let nodes = affected.into_iter().filter_map(|address| graph.0.get_key_value(address));
    let blocks =
        nodes.filter(|(_, node)| matches!(node.kind, Block::Resource | Block::RootOutput)).map(|(address, node)| {
            let message = match applied.contains_key(address) {
                true => "Its code, or a value that it uses, is not what was last applied.",
                false => "This block is new, and has not been applied.",
            };
            let file = tfcode::joined(directory, &node.at.file);
            let place = CodePlace { file, line: node.at.line, url: None, outdated: false, ignored: false };
            Finding { code: Some(place), ..finding(address, message) }
        });
    let stored: BTreeSet<_> = state.managed().map(|object| object.address.resource.config_address()).collect();
    let deleted = stored.iter().filter(|address| !graph.0.contains_key(*address));
    blocks
        .chain(deleted.map(|address| finding(address, "Its block has left the code, and the state still has it.")))
        .collect()
}
