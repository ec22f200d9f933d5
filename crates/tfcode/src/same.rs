//! Whether two values are the same to Terraform.

use serde_json::Value;
use tfstate::Type;
use tfstate::value::is_zero;

pub fn document(value: &Value) -> Option<Value> {
    serde_json::from_str(value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?).ok()
}

pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// Within a document, whose type is `Dynamic`, AWS reorders lists and writes a list of one as its item.
pub fn same(a: &Value, b: &Value, ty: &Type) -> bool {
    match (a, b) {
        _ if a == b || (*ty != Type::Dynamic && is_zero(a) && is_zero(b)) => true,
        (Value::Array(_), _) | (_, Value::Array(_)) => {
            let (a, b, same) = (items(a), items(b), |a, b| same(a, b, ty.element(0)));
            match ty {
                _ if a.len() != b.len() => false,
                Type::List(_) | Type::Tuple(_) => a.iter().zip(b).all(|(a, b)| same(a, b)),
                _ => a.iter().all(|a| b.iter().any(|b| same(a, b))) && b.iter().all(|b| a.iter().any(|a| same(a, b))),
            }
        }
        (Value::Object(left), Value::Object(right)) => {
            (!matches!(ty, Type::Map(_)) || left.keys().eq(right.keys()))
                && left.keys().chain(right.keys()).all(|key| same(&a[key], &b[key], ty.member(key)))
        }
        _ => match document(a).zip(document(b)) {
            Some((a, b)) => same(&a, &b, &Type::Dynamic),
            None => as_text(a).is_some() && as_text(a) == as_text(b),
        },
    }
}

/// As Terraform converts a value where a string is wanted.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}
