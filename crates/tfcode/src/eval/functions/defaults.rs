//! The functions that fall back on another value, and those that convert one.

use crate::eval::types::{collection, primitive, unified};
use crate::eval::{Data, Origin, Val};

fn taken_at(arguments: &[Val], at: usize) -> Val {
    arguments[at].from(Origin::Fallback { skipped: arguments[..at].to_vec(), taken: arguments[at].clone() })
}

/// The two that take errors.
pub fn catching(name: &str, arguments: &[Val]) -> Option<Val> {
    match (name, arguments) {
        ("try", _) => Some(match arguments.iter().position(|one| !one.is_error()) {
            Some(at) if arguments[at].is_known() => taken_at(arguments, at),
            // What is unknown may turn out to be an error.
            Some(at) => Val::unknown(name, arguments).from(Origin::follows(&taken_at(arguments, at))),
            None => Val::error().from(Origin::Either(arguments.to_vec())),
        }),
        ("can", [only]) if only.is_known() || only.is_error() => Some(Val::bool(only.is_known())),
        _ => None,
    }
}

pub fn call(name: &str, arguments: &[Val]) -> Option<Val> {
    let first_that = |arguments: &[Val], is_set: fn(&Val) -> bool| match arguments.iter().position(is_set) {
        Some(at) => (!arguments[at].is_unknown()).then(|| taken_at(arguments, at)),
        None => Some(Val::error().from(Origin::Either(arguments.to_vec()))),
    };
    match (name, arguments) {
        ("coalesce", _) => {
            first_that(&unified(arguments.to_vec()), |one| !one.is_null() && one.as_text().as_deref() != Some(""))
        }
        // An argument that is unknown to us may be an error to Terraform.
        ("coalescelist", _) if arguments.iter().any(Val::is_unknown) => None,
        ("coalescelist", _) => first_that(arguments, |one| one.as_slice().is_some_and(|items| !items.is_empty())),
        ("lookup", [map, key, default @ ..]) => {
            let found = map.index(key);
            Some(match default {
                _ if map.is_null() || key.is_null() => Val::error().from(Origin::follows(&found)),
                _ if map.is_unknown() || key.is_unknown() => {
                    Val::unknown(name, arguments).from(Origin::follows(&found))
                }
                [default] if found.is_error() => taken_at(&[found, default.clone()], 1),
                _ => found,
            })
        }
        ("sensitive" | "nonsensitive", [only]) => Some(only.clone()),
        ("tostring" | "tonumber" | "tobool", [only]) if !only.is_unknown() => Some(primitive(only, &name[2..])),
        ("tolist" | "toset" | "tomap", [only]) if only.is_null() => Some(only.clone()),
        ("tolist" | "toset" | "tomap", [only]) if !only.is_unknown() => {
            Some(collection(only, &name[2..], |item| item).unwrap_or_else(Val::error))
        }
        ("one", [list]) => Some(match &list.items()?[..] {
            [] => Val::computed(Data::Null),
            [only] => only.clone(),
            _ => Val::error(),
        }),
        _ => None,
    }
}
