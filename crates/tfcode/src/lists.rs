//! Sets the items that the code gives a list against those that the state has.

use std::cmp::Reverse;

use hcl_edit::structure::{Block, Body};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfstate::value::is_zero;

use crate::eval::Scope;
use crate::module::Layers;
use crate::same::as_text;

/// Of a list that the code sets as a whole. With neither flag, the code and the state have the same items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListFacts {
    pub code_has_more: bool,
    pub state_has_more: bool,
    /// What is known of the items that only the code has. They are values, so they are never stored.
    #[serde(skip)]
    only_in_code: Vec<Value>,
}

impl ListFacts {
    /// Whether an item that the state lacks may be one that the code has gained.
    pub fn may_ask_for(&self, item: &Value) -> bool {
        self.code_has_more
            && (self.only_in_code.is_empty() || self.only_in_code.iter().any(|written| may_include(written, item)))
    }
}

/// Whether what the code gives, as far as it is known, leaves room for this value.
pub fn may_include(written: &Value, value: &Value) -> bool {
    match (written, value) {
        (Value::Object(fields), _) => {
            let mut telling = fields.iter().filter(|(name, _)| !["protocol", "description"].contains(&name.as_str()));
            telling.all(|(name, field)| value[name].is_null() || may_include(field, &value[name]))
        }
        (Value::Array(items), _) => items.iter().any(|item| may_include(item, value)),
        (_, Value::Array(values)) => values.iter().any(|value| may_include(written, value)),
        _ => may_be(written, value),
    }
}

/// `None` unless the code is known to set the list. `stored` has the attributes of each instance.
pub(crate) fn list_facts(layers: &Layers, name: &str, stored: &[Value], scope: &Scope) -> Option<ListFacts> {
    let mut written = items_in_code(layers, name, scope)?;
    // An item of which little is known would take the place of any other, so it chooses last.
    written.sort_by_key(|item| Reverse(item.as_object().map_or(usize::from(!item.is_null()), |fields| fields.len())));
    let mut facts = ListFacts::default();
    for object in stored {
        let is_blank = |item: &&Value| item.as_object().is_some_and(|fields| fields.values().all(is_zero));
        let mut unmatched: Vec<_> =
            object[name].as_array().into_iter().flatten().filter(|one| !is_blank(one)).collect();
        for item in written.iter().filter(|item| item.as_object().is_none_or(|fields| !fields.is_empty())) {
            match unmatched.iter().position(|held| may_be(item, held)) {
                Some(position) => _ = unmatched.swap_remove(position),
                None => facts.only_in_code.push(item.clone()),
            }
        }
        facts.state_has_more |= !unmatched.is_empty();
    }
    facts.code_has_more = !facts.only_in_code.is_empty();
    Some(facts)
}

/// Null stands for what can't be worked out.
fn items_in_code(layers: &Layers, name: &str, scope: &Scope) -> Option<Vec<Value>> {
    let blocks = layers.nested(name);
    if blocks.is_empty() {
        let expression = &layers.attribute(name)?.1.value;
        return match expression.as_array() {
            Some(items) => Some(items.iter().map(|item| scope.value(item).json().unwrap_or_default()).collect()),
            None => scope.value(expression).json()?.as_array().cloned(),
        };
    }
    let each = blocks.into_iter().map(|block| match block.has_ident("dynamic") {
        true => expanded(block, name, scope),
        false => Some(vec![arguments(&block.body, scope)]),
    });
    // With no block at all, Terraform leaves the list to others.
    Some(each.collect::<Option<Vec<_>>>()?.concat()).filter(|items| !items.is_empty())
}

fn expanded(dynamic: &Block, name: &str, scope: &Scope) -> Option<Vec<Value>> {
    let content = &dynamic.body.get_blocks("content").next()?.body;
    let iterator = dynamic.body.get_attribute("iterator").and_then(|one| one.value.as_variable());
    let name = iterator.map_or(name, |iterator| iterator.as_str());
    let elements = scope.value(&dynamic.body.get_attribute("for_each")?.value).pairs()?;
    Some(elements.into_iter().map(|(key, value)| arguments(content, &scope.with_element(name, key, value))).collect())
}

pub(crate) fn arguments(body: &Body, scope: &Scope) -> Value {
    let given = body.attributes().map(|one| (one.key.as_str(), scope.value(&one.value).json().unwrap_or_default()));
    Value::Object(given.map(|(name, value)| (name.into(), value)).collect())
}

/// Providers respell protocols, documents and letter case, so those can't tell two items apart.
fn may_be(written: &Value, held: &Value) -> bool {
    match written {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(name, field)| name == "protocol" || may_be(field, &held[name])),
        Value::Array(items) => {
            let held = held.as_array().map_or(&[][..], Vec::as_slice);
            items.iter().all(|item| held.iter().any(|other| may_be(item, other)))
                && held.iter().all(|other| items.iter().any(|item| may_be(item, other)))
        }
        Value::String(text) if text.trim_start().starts_with('{') => true,
        _ if is_zero(written) && is_zero(held) => true,
        _ => as_text(written).zip(as_text(held)).is_some_and(|(a, b)| a.eq_ignore_ascii_case(&b)),
    }
}
