//! The targets with which a plan has the same changes as a full one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tfcode::graph::{Graph, Kind, Node};
use tfstate::{Mode, State};

use super::cache::EmptyValues;
use super::purity::{impure, is_settled_by_a_read, needs_no_read};
use crate::resource_types::has_remote_object;

/// Terraform compares each target with each resource, so more of them gain nothing.
const MOST_TARGETS: usize = 1000;

#[derive(Debug, PartialEq, Eq)]
pub enum Scope {
    Nothing,
    /// With none, an edit bears on no resource, and Terraform has only to say whether it is valid.
    Targets(BTreeSet<String>),
    Full(WhyFull),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WhyFull {
    #[error("the providers, their versions, the account, the region or the terraform block have changed")]
    Settings,
    #[error("the settings of {0} may have changed")]
    Provider(String),
    #[error("{0} may have changed, and no target reaches it")]
    Output(String),
    #[error("{0} has a condition that may fail now, and no target reaches it")]
    Guard(String),
    #[error("the moved or import block at {0} reaches into a module, or names no resource block")]
    Refactoring(String),
    #[error("it would take more than {MOST_TARGETS} targets")]
    TooManyTargets,
    #[error("every resource has changed, drifted or has no fresh scan")]
    Everything,
    /// The hashes can't be used, for this reason.
    #[error("{0}")]
    Unknown(String),
}

/// `applied` has the recorded hashes, and `clean` the instances that a fresh read found as stored.
pub fn scope(
    graph: &Graph,
    applied: &BTreeMap<String, String>,
    state: &State,
    clean: &HashMap<&str, &EmptyValues>,
) -> Scope {
    let is_edited = |address: &str| applied.get(address) != graph.0.get(address).map(|node| &node.hash);
    let gone: Vec<_> = applied.keys().filter(|address| !graph.0.contains_key(*address)).collect();
    if let Some(output) = gone.iter().find(|address| address.starts_with("output.")) {
        return Scope::Full(WhyFull::Output(output.to_string()));
    }
    let edited: Vec<_> = graph.0.keys().map(String::as_str).filter(|address| is_edited(address)).collect();
    let (unsettled, mut targets) = in_the_state(graph, state, clean);
    let affected = graph.with_dependants(edited.iter().copied().chain(unsettled).chain(impure(graph)), |_| true);
    // The resources of any other remote provider are always targets.
    let others =
        state.managed().map(|object| &object.provider).filter(|one| has_remote_object(one) && one.name != "aws");
    let others: BTreeSet<_> = others.map(|provider| &provider.name).collect();
    for (address, node) in affected.iter().filter_map(|address| graph.0.get_key_value(*address)) {
        match node.kind {
            Kind::Settings => return Scope::Full(WhyFull::Settings),
            Kind::Provider if !others.contains(&node.type_name) => {
                return Scope::Full(WhyFull::Provider(address.clone()));
            }
            Kind::WideRefactoring => return Scope::Full(WhyFull::Refactoring(node.at.to_string())),
            // An output is planned only if all that it is made from is.
            Kind::RootOutput => match &graph.resources_behind(address)[..] {
                [] => return Scope::Full(WhyFull::Output(address.clone())),
                sources => targets.extend(sources.iter().map(|source| source.target.clone())),
            },
            Kind::Resource | Kind::Call | Kind::Arguments => _ = targets.insert(node.target.clone()),
            // Its read may fail, or have to wait for the apply, whether or not anything uses it.
            Kind::Data => _ = targets.insert(node.target.clone()),
            Kind::Check => return Scope::Full(WhyFull::Guard(address.clone())),
            _ => {}
        }
    }
    let is_planned =
        |address: &&str| graph.0.get(*address).is_some_and(|node| matches!(node.kind, Kind::Resource | Kind::Data));
    let evaluated = graph.needed_by(affected.iter().copied().filter(is_planned));
    let is_left_out = |address: &&&str| {
        let is_a_guard = |node: &Node| node.is_a_guard && matches!(node.kind, Kind::Value | Kind::RootVariable);
        graph.0.get(**address).is_some_and(is_a_guard) && !evaluated.contains(**address)
    };
    if let Some(guard) = affected.iter().find(is_left_out) {
        return Scope::Full(WhyFull::Guard(guard.to_string()));
    }
    let targets: BTreeSet<_> = targets.iter().filter(|target| !is_within(target, &targets)).cloned().collect();
    let is_covered = |node: &Node| targets.contains(&node.target) || is_within(&node.target, &targets);
    match targets.len() {
        0 if edited.is_empty() && gone.is_empty() => Scope::Nothing,
        count if count > MOST_TARGETS => Scope::Full(WhyFull::TooManyTargets),
        // A few are more use to a reader than none.
        21.. if graph.0.values().filter(|node| node.kind == Kind::Resource).all(is_covered) => {
            Scope::Full(WhyFull::Everything)
        }
        _ => Scope::Targets(targets),
    }
}

/// Whether a module that holds it is a target.
fn is_within(address: &str, targets: &BTreeSet<String>) -> bool {
    address.match_indices(['.', '[']).any(|(end, _)| targets.contains(&address[..end]))
}

/// The nodes that a refresh could change, and the resources that no longer have a block.
fn in_the_state<'a>(
    graph: &'a Graph,
    state: &State,
    clean: &HashMap<&str, &EmptyValues>,
) -> (Vec<&'a str>, BTreeSet<String>) {
    let mut unsettled = Vec::new();
    let mut without_block = BTreeSet::new();
    let users = graph.users();
    for object in state.objects.iter().filter(|object| object.address.resource.mode == Mode::Managed) {
        let Some((address, _)) = graph.0.get_key_value(&object.address.resource.config_address()) else {
            without_block.insert(object.address.resource.to_string());
            continue;
        };
        match clean.get(object.address.to_string().as_str()).filter(|_| is_settled_by_a_read(object)) {
            _ if object.tainted || object.deposed.is_some() => unsettled.push(address.as_str()),
            // A refresh turns some nulls into empty values, which what uses them may tell apart.
            Some(refilled) => {
                let notices =
                    users.get(address.as_str()).into_iter().flatten().filter(|(user, used)| match &used.attribute {
                        Some(name) => refilled.contains_key(name),
                        None => {
                            !refilled.is_empty() && !matches!(graph.0[*user].kind, Kind::Resource | Kind::WholeModule)
                        }
                    });
                unsettled.extend(notices.map(|(user, _)| *user));
            }
            None if needs_no_read(object) => {}
            None => unsettled.push(address),
        }
    }
    (unsettled, without_block)
}
