//! `aws_iam_policy_document`: from its blocks to a policy, and from a policy's statement back to a block.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};
use tfstate::Type;
use tfstate::value::is_zero;

use super::value::{Data, Origin, Val};
use crate::same::as_text;
use crate::same::items;

pub const DATA_SOURCE: &str = "data.aws_iam_policy_document.";

/// A statement's fields, each with its argument.
const LISTS: [(&str, &str); 4] =
    [("Action", "actions"), ("NotAction", "not_actions"), ("Resource", "resources"), ("NotResource", "not_resources")];
const PRINCIPALS: [(&str, &str); 2] = [("Principal", "principals"), ("NotPrincipal", "not_principals")];

pub static STATEMENT: LazyLock<Type> = LazyLock::new(|| {
    let texts = json!(["set", "string"]);
    let principals = json!(["set", ["object", {"type": "string", "identifiers": texts}]]);
    let fields = json!({"sid": "string", "effect": "string", "actions": texts, "not_actions": texts, "resources": texts,
        "not_resources": texts, "principals": principals, "not_principals": principals,
        "condition": ["set", ["object", {"test": "string", "variable": "string", "values": texts}]]});
    Type::from_expression(&json!(["object", fields])).unwrap_or_default()
});

/// The data source's attributes. Its text has the meaning of the provider's, but not always its spelling.
pub(super) fn document(arguments: &Val) -> Val {
    let text =
        policy(arguments).and_then(|policy| Some(Val::text(policy.json()?.to_string()).from(Origin::Encoded(policy))));
    let text = text.unwrap_or_else(|| Val::unknown("policy", [arguments]));
    Val::new(Data::Map([("json".into(), text.clone()), ("minified_json".into(), text)].into()), Origin::gathered(&[]))
}

fn policy(arguments: &Val) -> Option<Val> {
    let given = arguments.json()?;
    let blocks = arguments.get("statement");
    let mut statements = included(&arguments.get("source_policy_documents"))?;
    let own = blocks.items().unwrap_or_default().into_iter();
    let own = own.map(|block| Some(Val::of_json(&statement(&block.json()?)).from(Origin::Statement(block))));
    for later in
        own.collect::<Option<Vec<_>>>()?.into_iter().chain(included(&arguments.get("override_policy_documents"))?)
    {
        let sid = later.get("Sid").as_text().filter(|sid| !sid.is_empty());
        match statements.iter().position(|one| sid.is_some() && one.get("Sid").as_text() == sid) {
            Some(at) => statements[at] = later,
            None => statements.push(later),
        }
    }
    let room = Val::new(Data::List(Vec::new()), Origin::Statements(blocks));
    let mut fields = vec![
        ("Version".into(), Val::text(given["version"].as_str().unwrap_or("2012-10-17"))),
        ("Statement".into(), Val::new(Data::List(statements), Origin::gathered(&[room]))),
    ];
    fields.extend(given["policy_id"].as_str().map(|_| ("Id".into(), arguments.get("policy_id"))));
    Some(Val::new(Data::Map(fields.into_iter().collect()), Origin::gathered(&[])))
}

fn included(documents: &Val) -> Option<Vec<Val>> {
    let mut statements = Vec::new();
    for text in documents
        .items()
        .unwrap_or_default()
        .into_iter()
        .filter(|text| text.as_text().is_some_and(|text| !text.is_empty()))
    {
        let decoded = Val::of_json(&serde_json::from_str(&text.as_text()?).ok()?).from(Origin::Decoded(text));
        let inner = decoded.get("Statement");
        statements
            .extend(inner.items().unwrap_or_else(|| Vec::from_iter(Some(inner.clone()).filter(|one| !one.is_error()))));
    }
    Some(statements)
}

fn texts(value: &Value, from: &str, to: &str) -> Vec<Value> {
    items(value).iter().filter_map(as_text).map(|text| text.replace(from, to).into()).collect()
}

fn statement(block: &Value) -> Value {
    let written = |value: &Value| texts(value, "&{", "${");
    let append = |list: &mut Value, more: Vec<Value>| *list = items(list).iter().cloned().chain(more).collect();
    let mut fields = json!({"Sid": block["sid"], "Effect": block["effect"].as_str().unwrap_or("Allow")});
    for (field, argument) in LISTS {
        fields[field] = written(&block[argument]).into();
    }
    for (field, argument) in PRINCIPALS {
        match items(&block[argument]) {
            [only] if only["type"] == "*" => fields[field] = "*".into(),
            all => all.iter().for_each(|one| {
                append(&mut fields[field][one["type"].as_str().unwrap_or_default()], written(&one["identifiers"]))
            }),
        }
    }
    for condition in items(&block["condition"]) {
        let [test, variable] = ["test", "variable"].map(|name| condition[name].as_str().unwrap_or_default());
        append(&mut fields["Condition"][test][variable], written(&condition["values"]));
    }
    fields
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !is_zero(value))
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect()
}

/// The block that would give this statement.
pub fn block_for(statement: &Value) -> Value {
    let written = |value: &Value| texts(value, "${", "&{");
    let mut block = Map::new();
    block.insert("sid".into(), statement["Sid"].clone());
    block.insert("effect".into(), statement["Effect"].clone());
    block.extend(LISTS.map(|(field, argument)| (argument.into(), written(&statement[field]).into())));
    for (field, argument) in PRINCIPALS {
        let by_type = if statement[field] == "*" { &json!({"*": "*"}) } else { &statement[field] };
        let each = by_type.as_object().into_iter().flatten();
        block.insert(
            argument.into(),
            each.map(|(kind, all)| json!({"type": kind, "identifiers": written(all)})).collect(),
        );
    }
    let mut conditions = Vec::new();
    for (test, by_variable) in statement["Condition"].as_object().into_iter().flatten() {
        let each = by_variable.as_object().into_iter().flatten();
        conditions
            .extend(each.map(|(variable, all)| json!({"test": test, "variable": variable, "values": written(all)})));
    }
    block.insert("condition".into(), conditions.into());
    block.into()
}
