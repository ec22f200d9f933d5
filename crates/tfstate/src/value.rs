//! Questions about any JSON value.

use serde_json::Value;

/// Null, false, zero or empty.
pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
    }
}

/// Every string within `value`, at any depth.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) if !text.is_empty() => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// A value of any type is stored with that type.
pub fn untyped(value: &Value) -> &Value {
    let is_typed = value.as_object().is_some_and(|parts| parts.len() == 2 && parts.contains_key("type"));
    value.get("value").filter(|_| is_typed).unwrap_or(value)
}

/// An object's attributes as code sees them.
pub fn without_types(mut attributes: Value) -> Value {
    for value in attributes.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        // A map of tags may have these two keys.
        let is_a_type =
            value["type"].is_array() || ["string", "number", "bool"].iter().any(|name| value["type"] == *name);
        if is_a_type {
            *value = untyped(value).clone();
        }
    }
    attributes
}

/// The values at a path such as `rule.filter.prefix`, in every element of each list on the way.
pub fn values_at<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(|item| values_at(item, path)).collect(),
        _ if path.is_empty() => vec![value],
        // A tag's key may have dots.
        _ if value.get(path).is_some() => values_at(&value[path], ""),
        _ => path.split_once('.').map_or(Vec::new(), |(name, rest)| values_at(&value[name], rest)),
    }
}
