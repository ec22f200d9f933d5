//! Sorts a resource's differences into what can be put back and what can't.

use std::collections::BTreeMap;

use super::child_resource::Child;
use super::doubts::{Doubt, Doubts};
use super::guard::Update;
use super::patch::{Towards, patched};
use crate::Severity;
use crate::compare::comparison::Comparison;
use crate::compare::difference::Difference;
use crate::compare::siblings::has_managed_children;
use crate::drift::classify::{Classified, Context};
use crate::drift::revertible::{Obstacle, obstacle};
use crate::resource_types::{RemovedBy, may_update};

/// Who wants it reverted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asked {
    ByPerson,
    ByRule,
}

pub enum Action {
    Update(Update),
    /// Only ever of an object that no state manages.
    Remove(Child),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Refusal {
    #[error("A deleted object comes back under a new id, which the state and all that refers to it would lack.")]
    Deleted,
    #[error("It is a secret, and the old one may have been replaced for a reason.")]
    Secret,
    #[error("It is not among the changes that are known to be safe to undo.")]
    NotAllowed,
    #[error("The code ignores it, as last recorded.")]
    Ignored,
    #[error("Resources that Terraform manages would go with it.")]
    HasManagedChildren,
    #[error("It could not be put back afterwards, so a person has to remove it.")]
    Irreversible,
    #[error(transparent)]
    Doubt(Doubt),
}

/// Some differences, and what is done about them.
pub struct RevertStep {
    pub differences: Vec<Classified>,
    pub action: Result<Action, Refusal>,
}

/// What is only `info` is left alone, and is in no step.
pub fn steps(
    context: &Context,
    now: &Comparison,
    mut differences: Vec<Classified>,
    asked: Asked,
    doubts: &Doubts,
) -> Vec<RevertStep> {
    differences.retain(|one| one.severity > Severity::Info);
    let type_name = now.object.type_name();
    // An item that changed shows as one that went and one that came, and only an update can do both.
    let lost_in: Vec<_> = differences.iter().filter(|one| one.difference.is_lost_item()).cloned().collect();
    let needs_update = |one: &Difference| {
        lost_in.iter().any(|lost| lost.difference.path == one.path) && may_update(type_name, one.path.attribute())
    };
    let mut steps = Vec::new();
    let mut updated = Vec::new();
    let mut refused = BTreeMap::<_, Vec<_>>::new();
    for one in differences {
        let child = Child::of(now, &one.difference).filter(|child| child.row.removed_by != RemovedBy::Parent);
        let refusal = match (obstacle(type_name, &now.reading.live, &one.difference), &child) {
            (Some(Obstacle::Deleted), _) => Some(Refusal::Deleted),
            _ if context.any_code_ignores(now.object, &one.difference) => Some(Refusal::Ignored),
            (Some(Obstacle::Secret), _) => Some(Refusal::Secret),
            (Some(Obstacle::NotAllowed), _) => Some(Refusal::NotAllowed),
            (_, Some(child)) if child.row.removed_by == RemovedBy::People && asked == Asked::ByRule => {
                Some(Refusal::Irreversible)
            }
            (_, Some(child)) if has_managed_children(child.type_name(), &child.import_id, now.siblings) => {
                Some(Refusal::HasManagedChildren)
            }
            _ => doubts.against_reverting(context, now.object, &one).map(Refusal::Doubt),
        };
        match (refusal, child.filter(|_| !needs_update(&one.difference))) {
            (Some(refusal), _) => refused.entry(refusal).or_default().push(one),
            (_, Some(child)) => steps.push(RevertStep { differences: vec![one], action: Ok(Action::Remove(child)) }),
            _ => updated.push(one),
        }
    }
    if !updated.is_empty() {
        let mut changes = patched(now, &Vec::from_iter(updated.iter().map(|one| &one.difference)), Towards::State);
        if let Some(tags) = changes.get("tags").cloned().filter(|_| now.schema.root.field("tags_all").is_some()) {
            changes.insert("tags_all".into(), tags);
        }
        // It goes first, since a removal would change what it was worked out from.
        let update = Update { live: now.reading.live.clone(), changes };
        steps.insert(0, RevertStep { differences: updated, action: Ok(Action::Update(update)) });
    }
    steps.extend(refused.into_iter().map(|(refusal, differences)| RevertStep { differences, action: Err(refusal) }));
    steps
}
