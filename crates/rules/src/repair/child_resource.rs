//! An extra item or child, as the resource that would manage it.

use serde_json::{Map, Value};
use tfstate::Schema;
use tfstate::value::is_zero;

use super::action::{Action, Creation};
use crate::arn::account_of_arn;
use crate::compare::comparison::Comparison;
use crate::compare::difference::Difference;
use crate::compare::node::Node;
use crate::dns::usual_name;
use crate::drift::{ChildQuery, Item};
use crate::resource_types::{ChildResource, RemovedBy, child_resource};

pub struct Child {
    pub(crate) row: &'static ChildResource,
    pub(crate) import_id: String,
    /// The provider reads it from these.
    pub(crate) arguments: Map<String, Value>,
}

/// What the provider says of a child. It holds secrets, so it has no `Debug`.
pub struct ChildRead {
    pub object: Value,
    /// The policy that it is or attaches, if any. An error if that could not be read.
    pub policy: Result<Option<String>, ()>,
}

impl Child {
    /// `None` unless the item is removed by itself, and not by an update of its parent.
    pub fn standing_for(now: &Comparison, item: &Item) -> Option<Self> {
        let [only] = &item.differences[..] else { return None };
        Child::of(now, &only.difference).filter(|child| child.row.removed_by != RemovedBy::Parent)
    }

    /// What would put it back, once it has been removed. `None` for what is never removed.
    pub fn creation(&self, object: &Value, schema: &Schema) -> Option<Action> {
        (self.row.removed_by != RemovedBy::Nobody).then(|| Action::Create(Creation::of_child(self.row, object, schema)))
    }

    /// For the policy that it attaches. Those of AWS's own that only deny are known by name.
    pub fn policy_query(&self) -> Option<ChildQuery> {
        let arn = self.arguments.get("policy_arn").filter(|arn| arn.as_str().and_then(account_of_arn).is_some())?;
        let arguments = Map::from_iter([("id".into(), arn.clone()), ("arn".into(), arn.clone())]);
        Some(ChildQuery::for_one(&self.row.attribute, "aws_iam_policy", arguments))
    }

    /// `None` unless the difference is something new, for which there is such a resource.
    pub(crate) fn of(now: &Comparison, difference: &Difference) -> Option<Self> {
        let is_new = difference.path.segments().is_empty() && difference.before.normalised().is_null();
        let row = child_resource(now.object.type_name(), difference.path.attribute()).filter(|_| is_new)?;
        let mut item = as_given(&difference.after);
        if let Some(Value::String(name)) = item.get_mut("name").filter(|_| row.type_name == "aws_route53_record") {
            // The provider finds a wildcard record by its star, and not by the code that Route 53 lists it under.
            *name = usual_name(name);
        }
        let fields = Fields { parent: &now.reading.live, item };
        let import_id = fields.text(&row.import).trim_end_matches('_').replace("._", "_");
        let mut arguments: Map<_, _> =
            row.with.iter().map(|(name, one)| (name.clone(), fields.value(name, one))).collect();
        arguments.entry("id").or_insert(import_id.clone().into());
        Some(Child { row, import_id, arguments })
    }

    pub fn type_name(&self) -> &'static str {
        &self.row.type_name
    }

    pub fn query(&self) -> ChildQuery {
        ChildQuery::for_one(&self.row.attribute, &self.row.type_name, self.arguments.clone())
    }
}

/// Unlike `plain`, it keeps a port of 0.
fn as_given(item: &Node) -> Value {
    match item {
        Node::Object(fields) => fields.iter().map(|(name, field)| (name.as_str(), field.plain())).collect(),
        other => other.plain(),
    }
}

struct Fields<'a> {
    parent: &'a Value,
    item: Value,
}

impl Fields<'_> {
    fn get(&self, name: &str) -> &Value {
        match name.strip_prefix("item.") {
            _ if name == "item" => &self.item,
            Some(field) => &self.item[field],
            None => &self.parent[name],
        }
    }

    /// A flag that is on stands for its own name, and a list for its first item.
    fn text(&self, template: &str) -> String {
        let piece = |piece: &str| {
            let Some((name, rest)) = piece.split_once('}') else { return piece.to_string() };
            let value = self.get(name).get(0).unwrap_or(self.get(name));
            match value {
                Value::String(text) => format!("{text}{rest}"),
                Value::Bool(true) => format!("{}{rest}", name.trim_start_matches("item.")),
                Value::Number(number) => format!("{number}{rest}"),
                _ => rest.into(),
            }
        };
        template.split('{').map(piece).collect()
    }

    /// A template that is one placeholder keeps the value's type, except that an id is never a list.
    fn value(&self, argument: &str, template: &Value) -> Value {
        let alone = template.as_str().and_then(|text| text.strip_prefix('{')?.strip_suffix('}'));
        match (template, alone.map(|name| self.get(name))) {
            (Value::Array(items), _) => items.iter().map(|item| self.value(argument, item)).collect(),
            (_, Some(value)) if is_zero(value) && !value.is_number() => Value::Null,
            (_, Some(value)) if argument.ends_with("_id") => value.get(0).unwrap_or(value).clone(),
            (_, Some(value)) => value.clone(),
            _ => template.clone(),
        }
    }
}
