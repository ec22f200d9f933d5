//! The module checks `var.settings` while planning, against lists of its own. They must be those of `Config`.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::Body;
use rules::config::Config;
use serde_json::{Value, json};

/// Evaluates an object, a `merge` of objects, or a local that holds one.
fn entries<'a>(locals: &'a Body, expression: &'a Expression) -> BTreeMap<String, &'a Expression> {
    let name = |key: &ObjectKey| {
        key.as_ident().map_or_else(|| key.as_expr().unwrap().as_str().unwrap().into(), |name| name.as_str().into())
    };
    match expression {
        Expression::Object(object) => object.iter().map(|(key, value)| (name(key), value.expr())).collect(),
        Expression::FuncCall(call) => call.args.iter().flat_map(|part| entries(locals, part)).collect(),
        other => entries(
            locals,
            &locals.get_attribute(other.to_string().trim().strip_prefix("local.").unwrap()).unwrap().value,
        ),
    }
}

fn document(section: &str, content: Value) -> Value {
    match section {
        "states.aliases" => json!({"states": [{"match": "*", "aliases": {"a": content}}]}),
        "states.locks" => json!({"states": [{"match": "*", "locks": content}]}),
        "providers" => json!({"providers": {"a/b": content}}),
        "locks" | "checks" | "drift" => json!({section: content}),
        _ => json!({section: [content]}),
    }
}

/// The error for an unknown key lists the known ones.
fn keys_in(document: &Value) -> BTreeSet<String> {
    let error = Config::parse(document.to_string().as_bytes()).unwrap_err();
    error.split_once("expected").unwrap().1.split('`').skip(1).step_by(2).map(String::from).collect()
}

fn example(kind: &str) -> Value {
    match kind {
        "text" | "prefix" | "patterns" | "role" | "secret" | "url" | "version" => json!("text"),
        "flag" => json!(true),
        "number" | "positive" | "percent" => json!(1),
        "time" => json!("1h"),
        "limit" => json!("never"),
        "level" => json!("info"),
        "roles" => json!("arn:aws:iam::{account}:role/r"),
        "account" | "accounts" => json!("111111111111"),
        "audits" => json!(["orphaned"]),
        "object" => json!({}),
        "texts" => json!({"a": "b"}),
        "counts" => json!({"a": 1}),
        other => panic!("no example of {other}"),
    }
}

#[test]
fn the_module_knows_the_same_keys_and_kinds_as_the_functions() {
    let file: Body = include_str!("../../../terraform/settings.tf").parse().unwrap();
    let locals = &file.get_blocks("locals").next().unwrap().body;
    let sections = entries(locals, &locals.get_attribute("known_settings").unwrap().value);
    // The module writes these itself, from its other variables.
    let given =
        sections.keys().filter(|name| !name.contains('.')).cloned().chain(["backends".into(), "deployment".into()]);
    assert_eq!(keys_in(&json!({"?": 1})), given.collect());
    for (section, keys) in sections {
        let keys = entries(locals, keys);
        let from_a_variable = (section == "drift").then(|| "interval".into());
        assert_eq!(
            keys_in(&document(&section, json!({"?": 1}))),
            keys.keys().cloned().chain(from_a_variable).collect(),
            "{section}"
        );
        let mut all =
            document(&section, keys.iter().map(|(key, kind)| (key, example(kind.as_str().unwrap()))).collect());
        if section == "states" {
            all["slack"] = json!([{"webhook": "w", "channel": "text"}]);
            all["drift"] = json!({"role_pattern": example("roles")});
        }
        assert_eq!(Config::parse(all.to_string().as_bytes()).err(), None, "{section}");
    }
}
