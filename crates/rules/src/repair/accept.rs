//! Decides how the code can take in a resource's differences: by other values, or by a new resource.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tfcode::ResourceFacts;
use tfcode::edit::{NewResource, Update};
use tfstate::value::is_zero;
use tfstate::{Path, Schema};

use super::child_resource::Child;
use super::patch::{Towards, patched};
use super::unread::Unread;
use crate::compare::comparison::{Comparison, attribute};
use crate::compare::difference::{Difference, Undo};
use crate::compare::node::{Known, MASK, Node, NodeBuilder};
use crate::drift::classify::{Classified, Context};
use crate::mask::changes;
use crate::mask::secrets::Secrets;
use crate::{Gap, Severity};

pub enum Edit {
    Update(Update),
    /// The provider has to read it first.
    Add(Child),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Refusal {
    #[error("It was deleted. Take its block, and all that refers to it, out of the code.")]
    Deleted,
    #[error("The value may be a secret, so it is not written into the code. Set it where it is kept.")]
    Secret,
    #[error("The code can't set this.")]
    ReadOnly,
    #[error("It needs a resource of its own, of a kind that tfwarden does not write.")]
    NoSuchResource,
    #[error(
        "Such a change is routine, as an autoscaler's is, so it is not written. Add it to ignore_changes to keep it."
    )]
    Routine,
    #[error("The code ignores it.")]
    Ignored,
    #[error(transparent)]
    Unread(Unread),
}

pub struct AcceptStep {
    pub differences: Vec<Classified>,
    pub edit: Result<Edit, Refusal>,
    /// As far as can be told without a plan.
    pub next_apply_undoes: bool,
}

impl Refusal {
    /// Whether it is about a change that counts as no drift.
    pub fn is_of_no_drift(self) -> bool {
        matches!(self, Refusal::Routine | Refusal::Ignored)
    }
}

/// One for each attribute and each new resource.
pub fn steps(
    context: &Context,
    now: &Comparison,
    differences: Vec<Classified>,
    secrets: &Secrets,
    gaps: &[Gap],
) -> Vec<AcceptStep> {
    let facts = context.resource_facts(now.object);
    let twins = unreported_flags(now, &differences, facts);
    let mut steps = Vec::new();
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for one in differences {
        let difference = &one.difference;
        let name = one.difference.path.attribute();
        let is_inline = facts.is_some_and(|facts| facts.sets.contains(name));
        let edit = match Child::of(now, difference).filter(|_| !is_inline) {
            _ if one.is_ignored_by_code => Err(Refusal::Ignored),
            _ if one.severity == Severity::Info => Err(Refusal::Routine),
            _ if now.reading.live.is_null() => Err(Refusal::Deleted),
            _ if let Some(unread) = Unread::bearing_on(gaps, now.object, &one) => Err(Refusal::Unread(unread)),
            Some(child) => Ok(Some(child)),
            None if difference.extra_in.is_some() && !is_inline => Err(Refusal::NoSuchResource),
            None if now.schema.root.field(name).is_none_or(|field| field.read_only) => Err(Refusal::ReadOnly),
            None if hides_its_new_value(difference, secrets) => Err(Refusal::Secret),
            None => Ok(None),
        };
        match edit {
            Ok(Some(child)) => {
                steps.push(AcceptStep { differences: vec![one], edit: Ok(Edit::Add(child)), next_apply_undoes: false })
            }
            other => grouped.entry((name.to_string(), other.err())).or_default().push(one),
        }
    }
    let step = |((name, refusal), differences): ((String, Option<Refusal>), Vec<Classified>)| {
        let after = patched(now, &Vec::from_iter(differences.iter().map(|one| &one.difference)), Towards::Cloud);
        let is_undone = |one: &Classified| match one.difference.undo {
            Undo::Apply => !one.is_ignored_by_code,
            Undo::ApplyIfSet => !one.is_ignored_by_code && facts.is_some_and(|facts| facts.sets.contains(&name)),
            Undo::ByHand => false,
        };
        let next_apply_undoes = differences.iter().any(is_undone);
        let before = attribute(&now.reading.stored, &name);
        let twins = if facts.is_some_and(|facts| facts.sets.contains(&name)) { Vec::new() } else { twins.clone() };
        let update = Update { before, after: after.get(&name).cloned().unwrap_or_default(), attribute: name, twins };
        AcceptStep { differences, edit: refusal.map_or(Ok(Edit::Update(update)), Err), next_apply_undoes }
    };
    grouped.into_iter().map(step).chain(steps).collect()
}

/// Where a provider has two spellings of one setting, only one is reported, and the code may have the other.
fn unreported_flags(now: &Comparison, differences: &[Classified], facts: Option<&ResourceFacts>) -> Vec<Update> {
    let set = facts.into_iter().flat_map(|facts| facts.sets.iter().filter(|name| !facts.ignores(&Path::new(name))));
    let unreported = set.filter(|name| differences.iter().all(|one| one.attribute() != *name));
    let update = |name: &String| Update {
        attribute: name.clone(),
        before: now.reading.stored[name].clone(),
        after: now.reading.live[name].clone(),
        twins: Vec::new(),
    };
    unreported.map(update).filter(|one| one.after.is_boolean() && one.before != one.after).collect()
}

fn hides_its_new_value(difference: &Difference, secrets: &Secrets) -> bool {
    changes(difference, secrets).iter().any(|change| format!("{} {}", change.path, change.after).contains(MASK))
}

/// The code for a child. `read` is what the provider said of it.
pub fn new_resource(child: &Child, read: &Value, schema: &Schema, secrets: &Secrets) -> Result<NewResource, Refusal> {
    let mut arguments: Map<_, _> = child.arguments.clone();
    let from_read = read.as_object().into_iter().flatten().filter(|(name, _)| child.row.reads.has(name));
    arguments.extend(from_read.map(|(name, value)| (name.clone(), value.clone())));
    arguments.retain(|name, value| name != "id" && (!is_zero(value) || value.is_number()));
    let known = Known::default();
    let may_be_secret = |(name, value): (&String, &Value)| {
        let node = NodeBuilder::new(child.type_name(), &known, &[]).field(&schema.root, name, value);
        hides_its_new_value(&Difference::at(Path::new(name)).of(Node::Null, node.unwrap_or_default()), secrets)
    };
    let of_parent = |(name, template): (&String, &Value)| {
        let attribute = template.as_str()?.strip_prefix('{')?.strip_suffix('}')?;
        (!attribute.starts_with("item")).then(|| (name.clone(), attribute.to_string()))
    };
    let references: BTreeMap<_, _> = child.row.with.iter().filter_map(of_parent).collect();
    if arguments.iter().filter(|(name, _)| !references.contains_key(*name)).any(may_be_secret) {
        return Err(Refusal::Secret);
    }
    let telling = ["from_port", "rule_number", "port", "priority", "policy_arn", "name", "statement_id", "target_id"];
    let hint = telling.iter().find_map(|name| arguments.get(*name)).map(Value::to_string).unwrap_or_default();
    Ok(NewResource {
        type_name: child.type_name().into(),
        import_id: child.import_id.clone(),
        hint: hint.rsplit('/').next().unwrap_or_default().into(),
        arguments: arguments.into(),
        references,
        ignore_changes: child.row.not_imported.clone(),
    })
}
