//! The table of import ids. `imports.toml` describes the fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::names::Names;
use super::tables::table;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportsTable {
    pub clash: Names,
    pub overwrite: BTreeMap<String, Names>,
    ids: BTreeMap<String, Names>,
}

pub static IMPORTS: LazyLock<ImportsTable> = LazyLock::new(|| table(include_str!("imports.toml")));

/// Where an object is, or would be made.
#[derive(Clone, Copy, Default)]
pub struct Whereabouts<'a> {
    pub account: &'a str,
    pub region: &'a str,
}

/// The import id that these attributes spell, if the type has such a form and they are all set.
pub fn named_id(type_name: &str, attributes: &Value, place: Whereabouts) -> Option<String> {
    let (forms, _) = IMPORTS.ids.iter().find(|(_, types)| types.has(type_name))?;
    forms.split(' ').find_map(|form| filled(form, attributes, place))
}

/// The attributes that a type's import id is spelt from.
pub fn id_attributes(type_name: &str) -> impl Iterator<Item = &'static str> {
    let forms = IMPORTS.ids.iter().find(|(_, types)| types.has(type_name)).map_or("", |(forms, _)| forms);
    let fields = forms.split('{').skip(1).filter_map(|part| part.split(['}', '=', '|', '/']).next());
    fields.flat_map(|names| names.split('+'))
}

/// The types that have such an id.
pub fn types_with_named_ids() -> impl Iterator<Item = &'static str> {
    IMPORTS.ids.values().flat_map(|types| &types.exact).map(String::as_str)
}

/// A flag that is on stands for its own name.
fn texts(name: &str, value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if !text.is_empty() => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Bool(true) => vec![if name == "self" { name.into() } else { "true".into() }],
        Value::Array(items) => items.iter().flat_map(|item| texts(name, item)).collect(),
        _ => Vec::new(),
    }
}

pub(crate) fn filled(form: &str, attributes: &Value, place: Whereabouts) -> Option<String> {
    let mut parts = form.split('{');
    let mut id = parts.next()?.to_string();
    for part in parts {
        let (field, after) = part.split_once('}')?;
        let (field, default) = field.split_once('=').unwrap_or((field, ""));
        let (names, separator) = field.split_once('|').unwrap_or((field, ""));
        let values = names.trim_end_matches('/').split('+').flat_map(|name| texts(name, &attributes[name]));
        let value = match names {
            "@account" => place.account.into(),
            "@region" => place.region.into(),
            "@partition" => crate::arn::partition_name(place.region).into(),
            _ => values.collect::<Vec<_>>().join(separator),
        };
        let value = if names.ends_with('/') { value.rsplit('/').next()? } else { &value };
        id += [value, default].into_iter().find(|text| !text.is_empty())?;
        id += after;
    }
    Some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_needs_every_part() {
        let id = |type_name, attributes| {
            named_id(type_name, &attributes, Whereabouts { account: "1", region: "us-gov-west-1" }).unwrap_or_default()
        };
        assert_eq!(id("aws_iam_policy", serde_json::json!({"name": "p"})), "arn:aws-us-gov:iam::1:policy/p");
        assert_eq!(id("aws_ecs_service", serde_json::json!({"name": "s", "cluster": "arn:x:cluster/c"})), "c/s");
        assert_eq!(id("aws_iam_role_policy", serde_json::json!({"name": "p", "role": null})), "");
    }
}
