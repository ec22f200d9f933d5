//! A state's inline lists, and its resources that add items to one, as keyed hashes.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::KeyedHasher;
use crate::drift::{exclusive_lists, is_sibling, sibling_items_of};

const FORMER_ITEMS_KEPT: usize = 1000;

/// Resources are given by their place in the state's facts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct InlineFacts {
    pub lists: Vec<List>,
    pub siblings: Vec<(usize, Vec<String>)>,
    pub former_items: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct List {
    pub resource: usize,
    pub attribute: String,
    /// The item that every sibling of this list has.
    pub any: String,
    pub items: Vec<String>,
    /// Those of the oldest known version that has the resource.
    #[serde(default)]
    pub first_items: Vec<String>,
}

/// Accounts are compared apart, since a state of nothing but rules may not say which it is in.
fn sibling_items(type_name: &str, attributes: &Value, hasher: &KeyedHasher) -> Vec<String> {
    if is_sibling(type_name) { sibling_items_of(type_name, attributes, hasher, "") } else { Vec::new() }
}

impl InlineFacts {
    pub fn of<'a>(objects: impl Iterator<Item = (&'a Value, &'a str)>, hasher: &KeyedHasher) -> Self {
        let mut facts = InlineFacts::default();
        for (resource, (attributes, type_name)) in objects.enumerate() {
            let items = sibling_items(type_name, attributes, hasher);
            facts.siblings.extend((!items.is_empty()).then_some((resource, items)));
            let list = |(attribute, any, items): (&str, _, Vec<_>)| List {
                resource,
                attribute: attribute.into(),
                any,
                first_items: items.clone(),
                items,
            };
            facts.lists.extend(exclusive_lists(type_name, attributes, hasher).into_iter().map(list));
        }
        facts
    }

    /// Takes in the facts of an older version. `had` says whether that has a resource of this one.
    pub fn go_back_to(&mut self, earlier: &InlineFacts, had: impl Fn(usize) -> bool) {
        let lists: HashMap<_, _> = earlier.lists.iter().map(|list| (&list.any, &list.first_items)).collect();
        for list in self.lists.iter_mut().filter(|list| had(list.resource)) {
            list.first_items = lists.get(&list.any).map(|items| items.to_vec()).unwrap_or_default();
        }
        self.remember(earlier.all_items());
    }

    fn all_items(&self) -> Vec<String> {
        self.siblings.iter().flat_map(|(_, items)| items).chain(&self.former_items).cloned().collect()
    }

    fn remember(&mut self, items: Vec<String>) {
        let room = FORMER_ITEMS_KEPT.saturating_sub(self.former_items.len());
        self.former_items.extend(items.into_iter().take(room));
    }
}
