//! Groups a resource's differences into items: the smallest parts that can be reverted, each with an id for `--item`.

use std::collections::HashMap;

use serde_json::Value;
use tfstate::Object;

use super::classify::Classified;
use super::controllers::{has_a_deleted_principal, maker_of};
use crate::compare::node::Node;
use crate::compare::siblings::inline_list_of;
use crate::{Severity, short_hash};

#[derive(Clone)]
pub struct Item {
    /// It changes if the cloud's value does.
    pub id: String,
    /// Never empty, and all in one attribute.
    pub differences: Vec<Classified>,
}

/// `lineage` is the state's. Without it nobody can test a guess at a hidden value against an id.
pub fn items(object: &Object, lineage: &str, differences: Vec<Classified>) -> Vec<Item> {
    let mut groups = Vec::<Vec<Classified>>::new();
    let mut positions = HashMap::new();
    for one in differences {
        match group_of(object, &one).map(|group| *positions.entry(group).or_insert(groups.len())) {
            Some(position) if position < groups.len() => groups[position].push(one),
            _ => groups.push(vec![one]),
        }
    }
    let resource = [lineage.into(), object.address.to_string(), object.id().unwrap_or_default()];
    let item = |differences: Vec<Classified>| {
        let each = differences.iter().map(|Classified { difference, .. }| {
            let [before, after] = difference.facts();
            serde_json::json!([difference.path.to_string(), before, after]).to_string()
        });
        Item { id: short_hash(resource.iter().cloned().chain(each)), differences }
    };
    groups.into_iter().map(item).collect()
}

/// An element of a set that has changed shows as one that went and one that came, and half of that must not be undone.
fn group_of(object: &Object, Classified { difference, severity, .. }: &Classified) -> Option<String> {
    let path = &difference.path;
    let element = if matches!(difference.after, Node::Null) { &difference.before } else { &difference.after };
    match inline_list_of(object.type_name(), path.attribute()) {
        _ if !difference.item => None,
        Some(list) if list.firewall || list.key.exact.is_empty() || list.look_up.is_some() => None,
        Some(list) => Some(format!("{path} {}", list.key_of(element, ""))),
        None => Some(format!("{path} {severity}")),
    }
}

impl Item {
    pub fn attribute(&self) -> &str {
        self.differences.first().map_or("", Classified::attribute)
    }

    pub fn severity(&self) -> Severity {
        self.differences.iter().map(|one| one.severity).max().unwrap_or(Severity::Info)
    }

    /// What the cloud has in its place, with secrets in clear.
    pub(crate) fn in_the_cloud(&self) -> Value {
        let sides = self.differences.iter().map(|one| one.difference.after.plain());
        sides.into_iter().find(|value| !value.is_null()).unwrap_or_default()
    }

    pub(crate) fn maker(&self, type_name: &str) -> Option<&'static str> {
        let path = self.differences.first()?.difference.path.without_indexes();
        maker_of(type_name, &path, &self.in_the_cloud())
    }

    pub(crate) fn has_a_deleted_principal(&self) -> bool {
        let mut differences = self.differences.iter().map(|one| &one.difference);
        differences.any(|one| has_a_deleted_principal(&one.before.plain(), &one.after.plain()))
    }
}
