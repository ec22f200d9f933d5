//! A value reduced to what matters about it, so that two spellings of one value compare equal.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tfstate::value::is_zero;
use tfstate::{Step, Type};

use crate::compare::policy;
use crate::harmless::is_harmless_variable;
use crate::resource_types;

pub const MASK: &str = "(sensitive)";

/// It holds secrets in clear, so it has no `Debug`.
#[derive(Clone, Default)]
pub enum Node {
    #[default]
    Null,
    Scalar(Value),
    /// A string that holds JSON.
    Document(Value),
    Secret(Box<Node>),
    List(Vec<Node>),
    Set(Vec<Node>),
    Map(BTreeMap<String, Node>),
    Object(BTreeMap<String, Node>),
}

/// The attribute names, at every depth, that the provider which wrote a state knew. Empty means no evidence.
#[derive(Debug, Default)]
pub struct Known(BTreeMap<String, Known>);

static ANYTHING: Known = Known(BTreeMap::new());

impl Known {
    pub fn learn(&mut self, value: &Value) {
        match value {
            Value::Object(entries) => entries.iter().for_each(|(k, v)| self.0.entry(k.clone()).or_default().learn(v)),
            Value::Array(items) => items.iter().for_each(|item| self.learn(item)),
            _ => {}
        }
    }

    pub fn add(&mut self, name: &str) {
        self.0.entry(name.into()).or_default();
    }

    fn field(&self, name: &str) -> Option<&Known> {
        if self.0.is_empty() { Some(&ANYTHING) } else { self.0.get(name) }
    }
}

/// Where a builder stands within one resource.
#[derive(Clone)]
pub struct NodeBuilder<'a> {
    type_name: &'a str,
    computed: bool,
    path: String,
    known: &'a Known,
    marks: Vec<&'a [Step]>,
    /// Under a name where people keep secrets: the values are hidden, and the names are not.
    hidden: bool,
}

impl<'a> NodeBuilder<'a> {
    pub fn new(type_name: &'a str, known: &'a Known, marks: &'a [Vec<Step>]) -> Self {
        // A state can mark each of many elements, and here a mark on one is as good as on all.
        let names = |mark: &'a [Step]| -> Vec<_> {
            mark.iter().map(|step| if let Step::Name(name) = step { Some(name) } else { None }).collect()
        };
        let distinct: BTreeMap<_, _> = marks.iter().map(|mark| (names(mark), mark.as_slice())).collect();
        let marks = distinct.into_values().collect();
        NodeBuilder { type_name, computed: false, path: String::new(), known, marks, hidden: false }
    }

    pub fn with_computed(self) -> Self {
        NodeBuilder { computed: true, ..self }
    }

    /// A mark on one element covers them all, since the cloud may return them in another order.
    fn descend(&self, name: Option<&str>, known: &'a Known) -> Self {
        let marks = self.marks.iter().filter_map(|mark| match (mark.split_first(), name) {
            (None, _) => Some(*mark),
            (Some((Step::Name(step), rest)), Some(name)) => {
                (step == name || (step, name) == (&"tags_all".into(), "tags")).then_some(rest)
            }
            (Some((_, rest)), _) => Some(rest),
        });
        NodeBuilder { known, marks: marks.collect(), path: self.path.clone(), ..*self }
    }

    /// One field of an object, or `None` if it plays no part in a comparison.
    pub fn field(&self, object: &Type, name: &str, value: &Value) -> Option<Node> {
        let field = object.field(name)?;
        let mut inner = self.descend(Some(name), self.known.field(name)?);
        inner.path = if self.path.is_empty() { name.into() } else { format!("{}.{name}", self.path) };
        if field.read_only && !self.computed && !resource_types::is_watched(self.type_name, &inner.path) {
            return None;
        }
        inner.hidden |= resource_types::holds_secrets(self.type_name, &inner.path);
        inner.marks.extend(field.sensitive.then_some(&[][..]));
        Some(inner.build(value, &field.ty))
    }

    pub fn build(&self, value: &Value, ty: &Type) -> Node {
        let node = match (value, ty) {
            (Value::Null, _) => return Node::Null,
            (Value::Object(entries), Type::Object(_)) => Node::Object(
                entries.iter().filter_map(|(name, value)| Some((name.clone(), self.field(ty, name, value)?))).collect(),
            ),
            (Value::Object(entries), _) => {
                // A dynamic value is wrapped with its type, which the paths of marks leave out.
                if let (Type::Dynamic, Some(inner), Some(_), 2) =
                    (ty, entries.get("value"), entries.get("type"), entries.len())
                {
                    return self.build(inner, ty);
                }
                let entry = |(key, value): (&String, _)| {
                    let mut inner = self.descend(Some(key), &ANYTHING);
                    let is_a_variable = self.path.ends_with("variables") && matches!(ty, Type::Map(_));
                    inner.hidden &=
                        !(is_a_variable && Value::as_str(value).is_some_and(|text| is_harmless_variable(key, text)));
                    inner.hidden |= resource_types::sounds_secret(key)
                        || (*ty == Type::Dynamic && resource_types::holds_secrets("", key));
                    (key.clone(), inner.build(value, ty.member(key)))
                };
                Node::Map(entries.iter().map(entry).collect())
            }
            (Value::Array(items), _) => {
                let inner = self.descend(None, self.known);
                let items = items.iter().enumerate().map(|(index, item)| inner.build(item, ty.element(index)));
                if matches!(ty, Type::Set(_)) { Node::Set(items.collect()) } else { Node::List(items.collect()) }
            }
            (scalar, _) => {
                let node = document(scalar).map_or_else(|| Node::Scalar(scalar.clone()), Node::Document);
                // A mark that points inside a scalar can't be placed, so it covers all of it.
                return if self.hidden || !self.marks.is_empty() { Node::Secret(Box::new(node)) } else { node };
            }
        };
        if self.marks.iter().any(|mark| mark.is_empty()) { Node::Secret(Box::new(node)) } else { node }
    }
}

/// Whether two values of a type are spellings of the same.
pub fn same(ty: &Type, a: &Value, b: &Value) -> bool {
    let normalised = |value| NodeBuilder::new("", &ANYTHING, &[]).build(value, ty).normalised();
    a == b || normalised(a) == normalised(b)
}

fn document(scalar: &Value) -> Option<Value> {
    let text = scalar.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?;
    let parsed: Value = serde_json::from_str(text).ok()?;
    Some(policy::canonical(&parsed).unwrap_or(parsed))
}

impl Node {
    /// Equal for two spellings of one value. Null, empty, false and zero all give null.
    pub fn normalised(&self) -> Value {
        let value = match self {
            Node::Null => Value::Null,
            Node::Scalar(value) | Node::Document(value) => value.clone(),
            Node::Secret(inner) => inner.normalised(),
            Node::List(items) => (items.iter().map(|item| (item, item.normalised())))
                .filter(|(item, value)| !(value.is_null() && matches!(item, Node::Object(_) | Node::Null)))
                .map(|(_, value)| value)
                .collect(),
            Node::Set(_) => self.items().into_keys().collect(),
            Node::Map(entries) => entries.iter().map(|(key, node)| (key.as_str(), node.normalised())).collect(),
            Node::Object(fields) => fields
                .iter()
                .map(|(name, node)| (name.as_str(), node.normalised()))
                .filter(|(_, v)| !v.is_null())
                .collect(),
        };
        if is_zero(&value) { Value::Null } else { value }
    }

    /// The elements of a list or set, by their normalised value.
    pub fn items(&self) -> BTreeMap<String, &Node> {
        let (Node::List(items) | Node::Set(items)) = self else { return BTreeMap::new() };
        (items.iter().map(|item| (item.normalised(), item)))
            .filter(|(normalised, item)| !normalised.is_null() || matches!(item, Node::Scalar(_)))
            .map(|(normalised, item)| (normalised.to_string(), item))
            .collect()
    }

    /// With secrets in clear. For decisions only.
    pub fn plain(&self) -> Value {
        self.to_value(false)
    }

    /// Without what is marked as secret. The rest is not yet safe to show.
    pub fn masked(&self) -> Value {
        self.to_value(true)
    }

    fn to_value(&self, mask: bool) -> Value {
        let entry = |(name, node): (&String, &Node)| (name.clone(), node.to_value(mask));
        match self {
            Node::Null => Value::Null,
            // Whoever shows it must be able to tell the names in a document from those of attributes.
            Node::Document(value) if mask && !policy::is_policy(value) => value.to_string().into(),
            Node::Scalar(value) | Node::Document(value) => value.clone(),
            Node::Secret(inner) if mask && inner.plain() != "" => MASK.into(),
            Node::Secret(inner) => inner.plain(),
            Node::List(items) | Node::Set(items) => items.iter().map(|item| item.to_value(mask)).collect(),
            Node::Map(entries) => entries.iter().map(entry).collect(),
            Node::Object(fields) => {
                let says_something = |(_, node): &(_, &Node)| match node {
                    Node::Scalar(value) => value != "",
                    other => !other.normalised().is_null(),
                };
                fields.iter().filter(says_something).map(entry).collect()
            }
        }
    }

    /// Small true statements about the value, by which a change can be recognised later among other changes.
    pub fn facts(&self, path: &str, into: &mut BTreeSet<String>) {
        match self {
            Node::Secret(inner) => inner.facts(path, into),
            Node::Document(document) if policy::is_policy(document) => {
                into.extend(policy::statements(document).iter().map(|statement| format!("{path} has {statement}")));
            }
            Node::List(items) => items.iter().for_each(|item| item.facts(path, into)),
            Node::Set(_) => {
                for (normalised, item) in self.items() {
                    into.insert(format!("{path} has {normalised}"));
                    item.facts(path, into);
                }
            }
            Node::Map(entries) | Node::Object(entries) => {
                entries.iter().for_each(|(name, node)| node.facts(&format!("{path}.{name}"), into));
            }
            _ => into.extend(
                Some(self.normalised()).filter(|value| !value.is_null()).map(|value| format!("{path} is {value}")),
            ),
        }
    }

    pub fn each_secret(&self, visit: &mut impl FnMut(&Value)) {
        match self {
            Node::Secret(inner) => visit(&inner.plain()),
            Node::List(items) | Node::Set(items) => items.iter().for_each(|item| item.each_secret(visit)),
            Node::Map(entries) | Node::Object(entries) => entries.values().for_each(|node| node.each_secret(visit)),
            _ => {}
        }
    }
}
