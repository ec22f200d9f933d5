//! Finds an inline list that fights another state's separate rules.
//!
//! A state does not say whether a list is in the code, or was only copied in by a refresh. It is taken to be in the code
//! if it has, and had from the first, an item that no separate resource has accounted for. A later one may be absorbed drift.

use std::collections::{HashMap, HashSet};

use super::model::Estate;
use crate::finding::Related;
use crate::index::Resource;
use crate::index::inline::{List, Sibling};
use crate::{Finding, Kind, Severity};

impl Estate<'_> {
    pub(super) fn fighting_lists(&self) -> Vec<Finding> {
        let mut siblings = HashMap::<&String, Vec<_>>::new();
        let mut former = HashSet::new();
        for (state, facts) in self.in_use() {
            former.extend(&facts.inline.former_items);
            for Sibling { resource, items, .. } in &facts.inline.siblings {
                let Some(resource) = facts.resources.get(*resource) else { continue };
                items.iter().for_each(|item| siblings.entry(item).or_default().push((state, resource)));
            }
        }
        let account = |resource: &Resource| resource.identity.as_ref()?.account.clone();
        let mut findings = Vec::new();
        for (state, facts) in self.in_use() {
            for List { resource, attribute, any, items, first_items } in &facts.inline.lists {
                let Some(parent) = facts.resources.get(*resource) else { continue };
                let is_beside =
                    |(_, sibling): &&(_, &Resource)| account(sibling).zip(account(parent)).is_none_or(|(a, b)| a == b);
                let beside = |item| siblings.get(item).into_iter().flatten().filter(is_beside);
                let rivals: Vec<_> = beside(any).collect();
                let is_its_own = |item| beside(item).next().is_none() && !former.contains(item);
                let is_in_code = items.iter().any(is_its_own) && first_items.iter().any(is_its_own);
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
