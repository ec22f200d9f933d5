//! A state's inline lists, and its resources that add items to one, as keyed hashes.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::compare::{OtherItems, exclusive_lists, sibling_items_of};
use crate::{KeyedHasher, Location};

const FORMER_ITEMS_KEPT: usize = 5000;

/// Resources are given by their place in the state's facts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct InlineFacts {
    pub lists: Vec<List>,
    pub siblings: Vec<Sibling>,
    /// Of siblings that have left the state.
    pub former_items: BTreeSet<String>,
    /// The accounts that those were in.
    former_accounts: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sibling {
    pub resource: usize,
    pub items: Vec<String>,
    /// Empty if it is not known.
    #[serde(default)]
    account: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct List {
    pub resource: usize,
    pub attribute: String,
    /// The item that every sibling of this list has.
    pub any: String,
    pub items: Vec<String>,
    /// Those of the oldest known version that has the resource.
    #[serde(default)]
    pub first_items: Vec<String>,
}

impl InlineFacts {
    pub fn add(&mut self, resource: usize, type_name: &str, attributes: &Value, account: String, hasher: &KeyedHasher) {
        let items = sibling_items_of(type_name, attributes, hasher);
        if !items.is_empty() {
            self.siblings.push(Sibling { resource, items, account });
        }
        for (attribute, any, items) in exclusive_lists(type_name, attributes, hasher) {
            self.lists.push(List { resource, attribute: attribute.into(), any, first_items: items.clone(), items });
        }
    }

    pub fn add_items_to(&self, others: &mut OtherItems, state: &Location) {
        for sibling in &self.siblings {
            others.add(state, &sibling.account, &sibling.items);
        }
        if self.former_accounts.is_empty() {
            others.add_former(state, "", &self.former_items);
        }
        for account in &self.former_accounts {
            others.add_former(state, account, &self.former_items);
        }
    }

    /// Takes in the facts of an older version. `had` says whether that has a resource of this one.
    pub fn go_back_to(&mut self, earlier: &InlineFacts, had: impl Fn(usize) -> bool) {
        let lists: HashMap<_, _> = earlier.lists.iter().map(|list| (&list.any, &list.first_items)).collect();
        for list in self.lists.iter_mut().filter(|list| had(list.resource)) {
            list.first_items = lists.get(&list.any).map(|items| items.to_vec()).unwrap_or_default();
        }
        let current: HashSet<_> = self.siblings.iter().flat_map(|sibling| &sibling.items).collect();
        let items = earlier.siblings.iter().flat_map(|sibling| &sibling.items).chain(&earlier.former_items);
        let room = FORMER_ITEMS_KEPT.saturating_sub(self.former_items.len());
        self.former_items.extend(items.filter(|item| !current.contains(item)).take(room).cloned());
        let accounts = earlier.siblings.iter().map(|sibling| &sibling.account).chain(&earlier.former_accounts);
        self.former_accounts.extend(accounts.filter(|account| !account.is_empty()).cloned());
    }
}
