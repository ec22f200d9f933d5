//! Turns the items of one resource that are to be reverted into what the provider is asked to do.

use serde_json::Value;

use super::action::{Action, Creation, Update};
use super::child_resource::Child;
use super::edits::edits_of;
use super::patch::{Towards, patched};
use super::undo::TakeBack;
use crate::Change;
use crate::compare::Comparison;
use crate::drift::Item;
use crate::drift::controllers::keeping_awss_statements;
use crate::mask::{Secrets, changes};
use crate::resource_types::{RemovedBy, is_gone};

/// An item that may be reverted.
pub struct Proved {
    pub item: Item,
    /// For a child: what stands for it, and what the provider read of it.
    pub child: Option<(Child, Value)>,
}

pub struct RevertStep {
    pub items: Vec<Item>,
    pub action: Action,
    pub take_back: TakeBack,
}

pub fn steps(now: &Comparison, proved: Vec<Proved>) -> Vec<RevertStep> {
    let mut own = Vec::new();
    let mut removals = Vec::new();
    for Proved { item, child } in proved {
        let Some((child, object)) = child else {
            own.push(item);
            continue;
        };
        let action = match child.row.removed_by {
            RemovedBy::Nobody => Action::Update(Update::of_access_key(&object, "Inactive")),
            _ => Action::Remove(child.query()),
        };
        let take_back = TakeBack::Child { attribute: child.row.attribute.clone(), object };
        removals.push(RevertStep { items: vec![item], action, take_back });
    }
    // The update goes first, since a removal would change what it was worked out from.
    (!own.is_empty()).then(|| of_the_object(now, own)).into_iter().chain(removals).collect()
}

fn of_the_object(now: &Comparison, items: Vec<Item>) -> RevertStep {
    let live = &now.reading.live;
    if live.is_null() {
        let creation = Creation::of(now.object.type_name(), &now.reading.stored, now.schema);
        return RevertStep { items, action: Action::Create(creation), take_back: TakeBack::Remove };
    }
    let differences: Vec<_> = items.iter().flat_map(|item| &item.differences).map(|one| &one.difference).collect();
    let mut changes = patched(now, &differences, Towards::State);
    for (name, value) in &mut changes {
        if let Some(policy) = keeping_awss_statements(value, &live[name], now.siblings.account) {
            *value = policy;
        }
    }
    let update = Update::of(now, changes);
    let take_back = match is_gone(now.object.type_name(), live) {
        true => TakeBack::Remove,
        false => TakeBack::Edits(edits_of(now, &update)),
    };
    RevertStep { items, take_back, action: Action::Update(update) }
}

/// What reverting an item would do, from the cloud's value to the state's.
pub fn changes_back(now: &Comparison, item: &Item, secrets: &Secrets) -> Vec<Change> {
    if let Some(key) = Child::standing_for(now, item).filter(|child| child.row.removed_by == RemovedBy::Nobody) {
        let path = format!("{}[{}].status", item.attribute(), secrets.hide_in_text(&key.import_id));
        return vec![Change { path, before: "Active".into(), after: "Inactive".into(), summary: None }];
    }
    item.differences.iter().flat_map(|one| changes(&one.difference.reversed(), secrets)).collect()
}
