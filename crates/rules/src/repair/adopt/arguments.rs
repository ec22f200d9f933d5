//! The arguments that an object's code needs. They start as few as can be, and gain what the provider's plan misses.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use tfcode::{DeclaredProvider, DeclaredResource, IgnoredStep, Line, Partial};
use tfstate::value::is_zero;
use tfstate::{Field, Schema, Type};

use crate::compare::comparison::attribute;
use crate::plan::creates::is_a_default_policy;
use crate::resource_types::ADOPTION;

/// It holds secrets, so it has no `Debug`.
pub struct Arguments<'a> {
    type_name: &'a str,
    schema: &'a Schema,
    live: &'a Value,
    pub values: Map<String, Value>,
    /// Those that are given with their every false and zero.
    exact: BTreeSet<String>,
    /// No import can read these.
    pub ignored: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Zeros {
    LeftOut,
    Written,
}

/// Without what only the provider sets, and what is empty.
fn pruned(value: &Value, ty: &Type, zeros: Zeros) -> Value {
    match (value, ty) {
        (Value::Array(items), _) => items.iter().map(|item| pruned(item, ty.element(0), zeros)).collect(),
        (Value::Object(entries), Type::Object(fields)) => {
            let entry = |(name, inner): (&String, &Value)| {
                let field = fields.get(name).filter(|field| !field.read_only && name != "tags_all")?;
                let inner = pruned(inner, &field.ty, zeros);
                let is_plain = inner.is_boolean() || inner.is_number();
                let is_needed = field.required || name.ends_with("_port") || (zeros == Zeros::Written && is_plain);
                (!is_zero(&inner) || (is_needed && !inner.is_null())).then(|| (name.clone(), inner))
            };
            entries.iter().filter_map(entry).collect()
        }
        _ => value.clone(),
    }
}

fn says_nothing(value: &Value) -> bool {
    is_zero(value) || value.as_array().is_some_and(|items| items.iter().all(is_zero))
}

impl<'a> Arguments<'a> {
    pub fn new(type_name: &'a str, schema: &'a Schema, live: &'a Value) -> Self {
        let mut arguments =
            Arguments { type_name, schema, live, values: Map::new(), exact: BTreeSet::new(), ignored: BTreeSet::new() };
        arguments.add_where(|name, field| field.required || ADOPTION.kept.has(name));
        let placeholders = ADOPTION.placeholder.get(type_name).filter(|_| is_zero(&live["image_uri"]));
        for (name, value) in placeholders.into_iter().flatten() {
            arguments.values.insert(name.clone(), value.as_str().into());
            arguments.ignored.insert(name.clone());
        }
        let tags = attribute(live, "tags");
        arguments.values.extend((!is_zero(&tags)).then(|| ("tags".into(), tags)));
        arguments
    }

    fn add_where(&mut self, is_wanted: impl Fn(&str, &Field) -> bool) {
        let Type::Object(fields) = &self.schema.root else { return };
        let is_left_out = |name: &str| {
            ["id", "region", "tags", "tags_all"].contains(&name)
                || ADOPTION.left_out.get(self.type_name).is_some_and(|names| names.has(name))
        };
        for (name, field) in fields.iter().filter(|(name, field)| !field.read_only && !is_left_out(name)) {
            let value = pruned(&self.live[name], &field.ty, Zeros::LeftOut);
            let is_awss_own = name == "policy" && value.as_str().is_some_and(is_a_default_policy);
            if is_wanted(name, field) && (field.required || !(says_nothing(&value) || is_awss_own)) {
                self.ignored.extend(value.is_null().then(|| name.clone()));
                self.values.entry(name).or_insert(value);
            }
        }
    }

    /// For a plan that fails with so few.
    pub fn add_all(&mut self) {
        self.add_where(|_, field| !field.computed && !field.block);
    }

    /// Takes the attributes that a plan of these arguments would change. False if there is no more to try.
    pub fn add(&mut self, changed: &BTreeSet<String>) -> bool {
        let mut has_grown = false;
        for name in changed.iter().filter(|name| !name.starts_with("tags")) {
            let Some(field) = self.schema.root.field(name).filter(|field| !field.read_only) else { continue };
            let live = &self.live[name];
            let without_zeros = pruned(live, &field.ty, Zeros::LeftOut);
            has_grown |= if live.is_null() || (is_zero(live) && ADOPTION.never_read.has(name)) {
                self.ignored.insert(name.clone())
            } else if !self.values.contains_key(name) {
                self.values.insert(name.clone(), without_zeros).is_none()
            } else {
                self.values.insert(name.clone(), pruned(live, &field.ty, Zeros::Written));
                self.exact.insert(name.clone())
            };
        }
        has_grown
    }

    /// As a block with no provider settings would declare them.
    pub fn declared(&self) -> DeclaredResource {
        DeclaredResource {
            address: String::new(),
            type_name: self.type_name.into(),
            at: Line { file: String::new(), line: 0 },
            arguments: self.values.iter().map(|(name, value)| (name.clone(), Partial::Known(value.clone()))).collect(),
            provider: DeclaredProvider { name_in_root: None, settings: Partial::NULL },
            ignore_changes: self.ignored.iter().map(|name| vec![IgnoredStep::Attribute(name.clone())]).collect(),
            replace_triggered_by: Vec::new(),
        }
    }

    /// Leaves out the tags that the provider's block gives to everything.
    pub fn without_default_tags(&mut self, provider: &DeclaredProvider) {
        let defaults = provider.setting(&["default_tags", "tags"]).entries().unwrap_or_default();
        if let Some(Value::Object(tags)) = self.values.get_mut("tags") {
            tags.retain(|key, value| {
                defaults.get(key).and_then(Partial::known) != Some(value) && !key.starts_with("aws:")
            });
        }
        self.values.retain(|name, value| name != "tags" || !is_zero(value));
    }
}
