//! The check of the provider's plan, before an update is applied.

use serde_json::Value;
use tfstate::{Schema, Type};

use super::action::Update;
use crate::compare::node::same;

fn settable(schema: &Schema) -> impl Iterator<Item = &String> {
    let fields = if let Type::Object(fields) = &schema.root { Some(fields) } else { None };
    fields.into_iter().flatten().filter(|(name, field)| !field.read_only && *name != "timeouts").map(|(name, _)| name)
}

/// An attribute that the plan would change although the update does not ask for that. `planned` gives `None` for a
/// value that is known only after the apply.
pub fn unexpected_change(update: &Update, schema: &Schema, planned: impl Fn(&str) -> Option<Value>) -> Option<String> {
    let is_unexpected = |name: &&String| match planned(name) {
        _ if update.changes.contains_key(*name) => false,
        // An empty block can mean something, so it must stay exactly as it is.
        value if update.omitted.contains(*name) => value.as_ref() != Some(&update.live[name]),
        Some(value) => !same(schema.root.member(name), &value, &update.live[name]),
        None => *name == "id" || schema.root.field(name).is_none_or(|field| !field.computed && !field.block),
    };
    settable(schema).find(is_unexpected).cloned()
}
