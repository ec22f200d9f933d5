//! What a reference to a resource or a data source gives in a plan that refreshes nothing.

use std::collections::BTreeMap;

use serde_json::Value;
use tfstate::value::without_types;
use tfstate::{Object, Type};

use super::access::OTHER_ATTRIBUTES;
use super::policy;
use super::value::{Data, Val};
use crate::same::{as_text, items, same};

/// What these read may have changed with the code, so what they once gave says nothing.
const READ_THE_DISK: [&str; 3] = ["data.archive_", "data.local_", "data.external."];

/// `name` is that of the block.
pub(super) fn object(name: &str, stored: Option<&Object>, arguments: impl FnOnce() -> Val) -> Val {
    let stored = stored.map(|object| without_types(object.attributes.value()));
    match stored {
        Some(stored) if !name.starts_with("data.") => Val::of_json(&stored),
        _ if name.starts_with(policy::DATA_SOURCE) => policy_document(&arguments(), stored),
        _ if name.starts_with("data.") || name.starts_with("ephemeral.") => {
            let arguments = arguments();
            let is_current = |stored: &Value| {
                arguments.json().is_some_and(|given| is_within(&given, stored))
                    && !READ_THE_DISK.iter().any(|start| name.starts_with(start))
            };
            stored.filter(is_current).map_or_else(|| Val::unknown(name, [&arguments]), |stored| Val::of_json(&stored))
        }
        _ => left_to_the_apply(&arguments()),
    }
}

/// An object that only the apply makes or reads has what its code gives, and nothing else yet.
pub(super) fn left_to_the_apply(arguments: &Val) -> Val {
    let given = arguments.as_map().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let mut attributes: BTreeMap<_, _> = given.map(|(name, value)| (name.clone(), value.clone())).collect();
    attributes.insert(OTHER_ATTRIBUTES.into(), Val::after_apply());
    Val::computed(Data::Map(attributes))
}

/// The state has the provider's own spelling.
fn policy_document(arguments: &Val, stored: Option<Value>) -> Val {
    let document = policy::document(arguments);
    let text = document.get("json").json();
    match stored.filter(|stored| text.is_some_and(|text| same(&text, &stored["json"], &Type::String))) {
        Some(stored) => Val::of_json(&stored),
        None => document,
    }
}

/// Whether a data source was read with these arguments.
fn is_within(given: &Value, stored: &Value) -> bool {
    match given {
        Value::Null => true,
        Value::Object(entries) => entries.iter().all(|(name, one)| is_within(one, &stored[name])),
        Value::Array(all) => {
            all.len() == items(stored).len() && all.iter().all(|one| items(stored).iter().any(|it| is_within(one, it)))
        }
        _ => as_text(given) == as_text(stored),
    }
}
