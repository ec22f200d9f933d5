//! From a block's arguments to what Terraform would send to the provider's plan.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use tfcode::{DeclaredResource, IgnoredStep, Partial};
use tfstate::value::is_zero;
use tfstate::{Schema, Type};

use crate::compare::spelling::as_configured;

/// A block's arguments in the shape of its schema. Whatever is ignored or not known has the state's value.
pub struct Configuration<'a> {
    pub value: Value,
    /// The arguments of which some part could not be worked out.
    pub unknown: BTreeSet<String>,
    /// The path of each value that comes from an object that an apply would make or change.
    pub after_apply_paths: Vec<Vec<String>>,
    ignored: &'a [Vec<IgnoredStep>],
    path: Vec<IgnoredStep>,
}

impl<'a> Configuration<'a> {
    pub fn of(declared: &'a DeclaredResource, schema: &Schema, stored: &Value) -> Self {
        let mut configuration = Configuration {
            value: Value::Null,
            unknown: BTreeSet::new(),
            after_apply_paths: Vec::new(),
            ignored: &declared.ignore_changes,
            path: Vec::new(),
        };
        let mut arguments = declared.arguments.clone();
        // A write-only value is never stored, so it plans nothing, whatever it is.
        for (_, value) in arguments.iter_mut().filter(|(name, value)| name.ends_with("_wo") && value.known().is_none())
        {
            *value = Partial::Known("write-only".into());
        }
        configuration.value = configuration.shaped(&Partial::Map(arguments), &schema.root, stored);
        configuration
    }

    /// The arguments that hold a value which only an apply can give.
    pub fn after_apply(&self) -> BTreeSet<String> {
        self.after_apply_paths.iter().filter_map(|path| path.first().cloned()).collect()
    }

    fn within(&mut self, step: IgnoredStep, given: &Partial, ty: &Type, stored: &Value) -> Value {
        self.path.push(step);
        let value = self.shaped(given, ty, stored);
        self.path.pop();
        value
    }

    fn shaped(&mut self, given: &Partial, ty: &Type, stored: &Value) -> Value {
        if self.ignored.contains(&self.path) {
            return as_configured(stored, ty);
        }
        let shaped = match (given, ty) {
            (Partial::Unknown | Partial::AfterApply, _) => None,
            (_, Type::Map(element)) => self.map(given, element, stored),
            (Partial::Known(Value::Null), _) => Some(Value::Null),
            (_, Type::Object(_)) => self.object(given, ty, stored),
            (_, Type::List(_) | Type::Tuple(_) | Type::Set(_)) => self.list(given, ty, stored),
            (Partial::Known(value), _) => converted(value, ty),
            _ => None,
        };
        shaped.unwrap_or_else(|| {
            if given.waits_for_apply() {
                self.after_apply_paths.push(self.path.iter().map(step_as_text).collect());
            } else if let Some(IgnoredStep::Attribute(name)) = self.path.first() {
                self.unknown.insert(name.clone());
            }
            as_configured(stored, ty)
        })
    }

    fn list(&mut self, given: &Partial, ty: &Type, stored: &Value) -> Option<Value> {
        let is_a_set = matches!(ty, Type::Set(_));
        // An item of a set has no stored twin to fill its gaps from.
        let items = given.items().filter(|_| !is_a_set || given.known().is_some())?;
        let mut values = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let twin = if is_a_set { &Value::Null } else { &stored[index] };
            values.push(self.within(IgnoredStep::Index(index), item, ty.element(index), twin));
        }
        if is_a_set {
            values.sort_by_cached_key(Value::to_string);
            values.dedup();
        }
        Some(values.into())
    }

    fn map(&mut self, given: &Partial, element: &Type, stored: &Value) -> Option<Value> {
        let mut entries = given.entries()?;
        let ignored_here = self.ignored.iter().filter_map(|path| match path.split_last() {
            Some((IgnoredStep::Key(key), above)) if above == self.path => Some(key),
            _ => None,
        });
        entries.extend(ignored_here.map(|key| (key.clone(), Partial::NULL)));
        let mut values = Map::new();
        for (key, one) in entries {
            let value = self.within(IgnoredStep::Key(key.clone()), &one, element, &stored[&key]);
            values.extend((!value.is_null()).then_some((key, value)));
        }
        Some(if values.is_empty() && *given == Partial::NULL { Value::Null } else { values.into() })
    }

    fn object(&mut self, given: &Partial, ty: &Type, stored: &Value) -> Option<Value> {
        let Type::Object(fields) = ty else { return None };
        // A block that may not repeat is written as one that may.
        let entries: BTreeMap<_, _> = match given.items().as_deref() {
            Some([]) => return Some(Value::Null),
            Some([only]) => only.entries()?,
            _ => given.entries()?,
        };
        if let Some(extra) = entries.keys().find(|name| !fields.contains_key(*name)) {
            self.unknown.insert(extra.clone());
        }
        let mut values = Map::new();
        for (name, field) in fields {
            let given = entries.get(name).unwrap_or(&Partial::NULL);
            let value = match self.within(IgnoredStep::Attribute(name.clone()), given, &field.ty, &stored[name]) {
                _ if field.read_only => Value::Null,
                Value::Null if field.block && matches!(field.ty, Type::List(_) | Type::Set(_)) => {
                    Value::Array(Vec::new())
                }
                value => value,
            };
            values.insert(name.clone(), value);
        }
        Some(values.into())
    }
}

fn step_as_text(step: &IgnoredStep) -> String {
    match step {
        IgnoredStep::Attribute(name) | IgnoredStep::Key(name) => name.clone(),
        IgnoredStep::Index(index) => index.to_string(),
    }
}

fn converted(value: &Value, ty: &Type) -> Option<Value> {
    match (value, ty) {
        (Value::Bool(_) | Value::Number(_), Type::String) => Some(value.to_string().into()),
        (Value::String(text), Type::Number) => text.parse().ok().map(Value::Number),
        (Value::String(text), Type::Bool) => text.parse().ok().map(Value::Bool),
        (Value::String(_), Type::String) | (Value::Number(_), Type::Number) | (Value::Bool(_), Type::Bool) => {
            Some(value.clone())
        }
        (_, Type::Dynamic) => Some(value.clone()),
        _ => None,
    }
}

/// The configuration, with the stored value wherever it leaves out what the provider computes.
pub fn proposed(config: &Value, stored: &Value, ty: &Type) -> Value {
    match (config, ty) {
        (Value::Object(entries), Type::Object(fields)) if stored.is_object() => {
            let entry = |(name, value): (&String, &Value)| match fields.get(name) {
                _ if name.ends_with("_wo") => (name.clone(), Value::Null),
                Some(field) if field.computed && value.is_null() => (name.clone(), stored[name].clone()),
                _ => (name.clone(), proposed(value, &stored[name], ty.member(name))),
            };
            entries.iter().map(entry).collect()
        }
        (Value::Array(items), Type::List(element)) => {
            items.iter().enumerate().map(|(index, item)| proposed(item, &stored[index], element)).collect()
        }
        (Value::Array(items), Type::Set(element)) if matches!(**element, Type::Object(_)) => {
            let mut unpaired: Vec<_> = stored.as_array().into_iter().flatten().collect();
            let mut paired = |item: &Value| {
                let fits = |twin: &&Value| is_same(&proposed(item, twin, element), twin, element);
                unpaired
                    .iter()
                    .position(fits)
                    .map_or_else(|| item.clone(), |at| proposed(item, unpaired.remove(at), element))
            };
            items.iter().map(&mut paired).collect()
        }
        _ => config.clone(),
    }
}

/// Exactly, but for the order of sets, and null against an empty collection.
pub fn is_same(a: &Value, b: &Value, ty: &Type) -> bool {
    let is_empty = |value: &Value| is_zero(value) && matches!(value, Value::Null | Value::Array(_) | Value::Object(_));
    match (a, b) {
        _ if a == b || (is_empty(a) && is_empty(b)) => true,
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => match ty {
            Type::Set(element) => a.iter().all(|one| b.iter().any(|other| is_same(one, other, element))),
            _ => a.iter().zip(b).enumerate().all(|(index, (a, b))| is_same(a, b, ty.element(index))),
        },
        (Value::Object(left), Value::Object(right)) => {
            left.keys().chain(right.keys()).all(|name| is_same(&a[name], &b[name], ty.member(name)))
        }
        _ => false,
    }
}
