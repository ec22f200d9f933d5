//! An update as the provider is asked for it, and the check of the provider's plan before it is applied.

use serde_json::{Map, Value};
use tfstate::{Schema, Type};

use crate::compare::node::{Known, NodeBuilder};
use crate::compare::spelling::configuration;

/// It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Update {
    pub live: Value,
    /// The attributes to set, with their new values.
    pub changes: Map<String, Value>,
}

impl Update {
    pub fn wanted(&self) -> Value {
        let mut wanted = self.live.clone();
        self.changes.iter().for_each(|(name, value)| wanted[name] = value.clone());
        wanted
    }

    pub fn configuration(&self, schema: &Schema) -> Value {
        configuration(&self.wanted(), schema)
    }

    /// The same update for a newer read, or `None` if an attribute that it sets has changed again. Any other may have:
    /// putting back a role's policy changes the role's `inline_policy`.
    pub fn for_read(&self, fresh: Value, schema: &Schema) -> Option<Update> {
        let is_as_before = |name: &String| same(schema, name, &self.live[name], &fresh[name]);
        let holds = !fresh.is_null() && self.changes.keys().all(is_as_before);
        holds.then(|| Update { live: fresh, changes: self.changes.clone() })
    }
}

fn settable(schema: &Schema) -> impl Iterator<Item = &String> {
    let fields = if let Type::Object(fields) = &schema.root { Some(fields) } else { None };
    fields.into_iter().flatten().filter(|(name, field)| !field.read_only && *name != "timeouts").map(|(name, _)| name)
}

fn same(schema: &Schema, name: &str, a: &Value, b: &Value) -> bool {
    let known = Known::default();
    let normalised =
        |value| NodeBuilder::new("", &known, &[]).field(&schema.root, name, value).unwrap_or_default().normalised();
    a == b || normalised(a) == normalised(b)
}

/// An attribute that the plan would change although the update does not ask for that. `planned` gives `None` for a
/// value that is known only after the apply.
pub fn unexpected_change(update: &Update, schema: &Schema, planned: impl Fn(&str) -> Option<Value>) -> Option<String> {
    let is_unexpected = |name: &&String| match planned(name) {
        _ if update.changes.contains_key(*name) => false,
        Some(value) => !same(schema, name, &value, &update.live[name]),
        None => *name == "id" || schema.root.field(name).is_none_or(|field| !field.computed && !field.block),
    };
    settable(schema).find(is_unexpected).cloned()
}
