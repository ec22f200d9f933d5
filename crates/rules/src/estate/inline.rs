//! Finds an inline list that fights another state's separate rules.
//!
//! A state does not say whether a list is in the code, or was only copied in by a refresh. It is taken to be in the code
//! if it has an item that no separate resource has ever accounted for.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::facts::Resource;
use super::model::Estate;
use crate::drift::{exclusive_lists, is_sibling, sibling_items_of};
use crate::finding::Related;
use crate::{Finding, KeyedHasher, Kind, Severity};

const FORMER_ITEMS_KEPT: usize = 1000;

/// Resources are given by their place in the state's facts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct InlineFacts {
    lists: Vec<List>,
    siblings: Vec<(usize, Vec<String>)>,
    former_items: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct List {
    resource: usize,
    attribute: String,
    /// The item that every sibling of this list has.
    any: String,
    items: Vec<String>,
}

/// Accounts are compared apart, since a state of nothing but rules may not say which it is in.
pub(super) fn sibling_items(type_name: &str, attributes: &Value, hasher: &KeyedHasher) -> Vec<String> {
    if is_sibling(type_name) { sibling_items_of(type_name, attributes, hasher, "") } else { Vec::new() }
}

impl InlineFacts {
    pub fn of<'a>(objects: impl Iterator<Item = (&'a Value, &'a Resource)>, hasher: &KeyedHasher) -> Self {
        let mut facts = InlineFacts::default();
        for (resource, (attributes, Resource { type_name, .. })) in objects.enumerate() {
            let items = sibling_items(type_name, attributes, hasher);
            facts.siblings.extend((!items.is_empty()).then_some((resource, items)));
            let list =
                |(attribute, any, items): (&str, _, _)| List { resource, attribute: attribute.into(), any, items };
            facts.lists.extend(exclusive_lists(type_name, attributes, hasher).into_iter().map(list));
        }
        facts
    }

    pub fn all_items(&self) -> Vec<String> {
        self.siblings.iter().flat_map(|(_, items)| items).chain(&self.former_items).cloned().collect()
    }

    pub fn remember(&mut self, items: Vec<String>) {
        let room = FORMER_ITEMS_KEPT.saturating_sub(self.former_items.len());
        self.former_items.extend(items.into_iter().take(room));
    }
}

impl Estate<'_> {
    pub(super) fn fighting_lists(&self) -> Vec<Finding> {
        let (mut siblings, mut former) = (HashMap::<&String, Vec<_>>::new(), HashSet::new());
        for (state, facts) in self.in_use() {
            former.extend(&facts.inline.former_items);
            for (index, items) in &facts.inline.siblings {
                let Some(resource) = facts.resources.get(*index) else { continue };
                items.iter().for_each(|item| siblings.entry(item).or_default().push((state, resource)));
            }
        }
        let account = |resource: &Resource| resource.identity.as_ref()?.account.clone();
        let mut findings = Vec::new();
        for (state, facts) in self.in_use() {
            for List { resource, attribute, any, items } in &facts.inline.lists {
                let Some(parent) = facts.resources.get(*resource) else { continue };
                let is_beside =
                    |(_, sibling): &&(_, &Resource)| account(sibling).zip(account(parent)).is_none_or(|(a, b)| a == b);
                let beside = |item| siblings.get(item).into_iter().flatten().filter(is_beside);
                let rivals: Vec<_> = beside(any).collect();
                let is_in_code = items.iter().any(|item| beside(item).next().is_none() && !former.contains(item));
                if rivals.is_empty() || !is_in_code || rivals.iter().any(|(other, _)| *other == state) {
                    continue;
                }
                let named = rivals.iter().map(|(other, sibling)| format!("{} in {other}", sibling.address));
                let message = format!(
                    "Its {attribute} has items of its own, and others are added by {}. If the code sets {attribute}, each \
                     apply here removes those, and each apply there puts them back.",
                    crate::text::some_of(named)
                );
                let related = |(other, sibling): &&(&crate::Location, &Resource)| Related {
                    state: other.to_string(),
                    address: Some(sibling.address.clone()),
                    from: None,
                };
                let finding = Finding {
                    address: Some(parent.address.clone()),
                    related: rivals.iter().map(related).collect(),
                    ..Finding::estate(Kind::OwnedTwice, Severity::Warning, state, &[any], message)
                };
                findings.push(finding.with_steps(["Turn the inline items into separate resources, and import those."]));
            }
        }
        findings
    }
}
