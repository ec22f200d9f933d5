//! Asks the provider's plan whether a stored value and a live one are two spellings of the same.

use serde_json::Value;
use tfstate::value::is_zero;
use tfstate::{Schema, Type};

use super::reading::Reading;

/// The live object with the stored values put back, as the provider would be asked to plan it.
pub struct Proposal {
    pub attributes: Vec<String>,
    pub proposed: Value,
    pub config: Value,
    /// The paths, in both of those, of the values that only an apply can tell.
    pub after_apply: Vec<Vec<String>>,
}

/// `None` if there is nothing to ask. An attribute that the state leaves empty may plan nothing whatever the cloud
/// holds, so it is never asked about.
pub fn proposal(schema: &Schema, Reading { stored, live, .. }: &Reading) -> Option<Proposal> {
    let is_in_question = |name: &&String| {
        let settable = schema.root.field(name).is_some_and(|field| !field.read_only);
        settable && !name.starts_with("tags") && !is_zero(&stored[name]) && stored[name] != live[name]
    };
    let attributes: Vec<_> = live.as_object()?.keys().filter(is_in_question).cloned().collect();
    let mut proposed = live.clone();
    attributes.iter().for_each(|name| proposed[name] = stored[name].clone());
    (!attributes.is_empty()).then_some(Proposal {
        attributes,
        config: configuration(&proposed, schema),
        proposed,
        after_apply: Vec::new(),
    })
}

/// The code that would give this object.
pub(crate) fn configuration(object: &Value, schema: &Schema) -> Value {
    let mut config = as_configured(object, &schema.root);
    if let Some(id) = config.get_mut("id") {
        *id = Value::Null;
    }
    config
}

pub(crate) fn as_configured(value: &Value, ty: &Type) -> Value {
    match value {
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| as_configured(item, ty.element(at))).collect(),
        Value::Object(entries) => {
            let entry = |(name, inner): (&String, &Value)| match ty.field(name) {
                Some(field) if field.read_only => (name.clone(), Value::Null),
                _ => (name.clone(), as_configured(inner, ty.member(name))),
            };
            entries.iter().map(entry).collect()
        }
        other => other.clone(),
    }
}
