//! What an update changes, in parts so small that they hold no neighbouring value. A function's other variables may
//! be secrets, and these are stored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tfstate::Type;

use super::action::Update;
use super::patch::Items;
use crate::compare::Comparison;
use crate::compare::comparison::attribute;
use crate::compare::node::same;
use crate::compare::siblings::inline_list_of;

#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    pub(super) attribute: String,
    /// Names and indexes within the attribute.
    path: Vec<String>,
    /// One item of an inline list came or went, so one side is null.
    pub(super) is_item: bool,
    before: Value,
    after: Value,
}

pub(super) fn edits_of(now: &Comparison, update: &Update) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (name, after) in update.changes.iter().filter(|(name, _)| *name != "tags_all") {
        let before = &attribute(&now.reading.live, name);
        let ty = now.schema.root.member(name);
        let whole = Edit {
            attribute: name.clone(),
            path: Vec::new(),
            is_item: false,
            before: before.clone(),
            after: after.clone(),
        };
        if matches!(ty, Type::Set(_)) && inline_list_of(now.object.type_name(), name).is_some() {
            whole.split_into_items(&Items::of(now, name), &mut edits);
        } else {
            whole.split(ty, &mut edits);
        }
    }
    edits
}

impl Edit {
    fn split_into_items(&self, items: &Items, edits: &mut Vec<Edit>) {
        let by_key = |side: &Value| -> BTreeMap<_, _> {
            items.parts(side).into_iter().map(|part| (items.key(&part), part)).collect()
        };
        let old = by_key(&self.before);
        let new = by_key(&self.after);
        for key in old.keys().chain(new.keys()).filter(|key| old.contains_key(*key) != new.contains_key(*key)) {
            let [before, after] = [&old, &new].map(|side| side.get(key).cloned().unwrap_or_default());
            edits.push(Edit { attribute: self.attribute.clone(), path: Vec::new(), is_item: true, before, after });
        }
    }

    fn split(self, ty: &Type, edits: &mut Vec<Edit>) {
        let inside = |step: String, before: &Value, after: &Value| Edit {
            attribute: self.attribute.clone(),
            path: self.path.iter().cloned().chain([step]).collect(),
            is_item: false,
            before: before.clone(),
            after: after.clone(),
        };
        let keys = || -> BTreeSet<&String> {
            [&self.before, &self.after].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect()
        };
        match (ty, &self.before, &self.after) {
            (_, before, after) if same(ty, before, after) => {}
            // A key with an empty value is still a key.
            (Type::Map(_), before, after) => {
                let changed = keys().into_iter().filter(|key| before[key] != after[key]);
                edits.extend(changed.map(|key| inside(key.clone(), &before[key], &after[key])));
            }
            (Type::Object(_), before @ Value::Object(_), after @ Value::Object(_)) => {
                for key in keys().into_iter().filter(|key| ty.field(key).is_some_and(|field| !field.read_only)) {
                    inside(key.clone(), &before[key], &after[key]).split(ty.member(key), edits);
                }
            }
            // A position says which block is meant only while there is one.
            (Type::List(element), Value::Array(before), Value::Array(after))
                if matches!(**element, Type::Object(_)) && before.len() == 1 && after.len() == 1 =>
            {
                inside("0".into(), &before[0], &after[0]).split(element, edits);
            }
            _ => edits.push(self),
        }
    }

    /// `None` if the value is neither as the edit left it nor as it was before.
    fn take_back(&self, path: &[String], value: &mut Value, ty: &Type) -> Option<()> {
        match (path, ty) {
            ([], _) if same(ty, value, &self.before) => {}
            ([], _) if same(ty, value, &self.after) => *value = self.before.clone(),
            ([], _) => return None,
            ([key], Type::Map(_)) if value[key] == self.before => {}
            ([key], Type::Map(_)) if value[key] != self.after => return None,
            ([key], Type::Map(_)) => {
                let mut entries = value.as_object().cloned().unwrap_or_default();
                entries.insert(key.clone(), self.before.clone());
                entries.retain(|_, entry| !entry.is_null());
                *value = entries.into();
            }
            ([_, rest @ ..], Type::List(element)) => {
                let [only] = &mut value.as_array_mut()?[..] else { return None };
                self.take_back(rest, only, element)?;
            }
            ([name, rest @ ..], _) => self.take_back(rest, value.get_mut(name)?, ty.member(name))?,
        }
        Some(())
    }
}

/// The attributes to set so that the live object is as it was before these edits. `None` if it has changed since.
pub(super) fn taken_back(now: &Comparison, edits: &[Edit]) -> Option<Map<String, Value>> {
    let mut changes = Map::new();
    for name in edits.iter().map(|edit| &edit.attribute).collect::<BTreeSet<_>>() {
        let live = attribute(&now.reading.live, name);
        let ty = now.schema.root.member(name);
        let own: Vec<_> = edits.iter().filter(|edit| edit.attribute == *name).collect();
        let mut value = live.clone();
        if own.iter().any(|edit| edit.is_item) {
            value = items_taken_back(&Items::of(now, name), &live, &own)?;
        }
        for edit in own.iter().filter(|edit| !edit.is_item) {
            edit.take_back(&edit.path, &mut value, ty)?;
        }
        if !same(ty, &value, &live) {
            changes.insert(name.clone(), value);
        }
    }
    Some(changes)
}

fn items_taken_back(items: &Items, live: &Value, edits: &[&Edit]) -> Option<Value> {
    let added = edits.iter().map(|edit| &edit.after).filter(|item| !item.is_null());
    let removed = edits.iter().map(|edit| edit.before.clone()).filter(|item| !item.is_null());
    let value = items.exchange(live, &added.clone().map(|item| items.key(item)).collect(), removed.clone().collect());
    // Another item may since have taken the place of one of these.
    let parts = items.parts(&value);
    let holders = |item: &Value| parts.iter().filter(|part| items.slot(part) == items.slot(item)).count();
    let expected = |item: &Value| removed.clone().filter(|other| items.slot(other) == items.slot(item)).count();
    added.cloned().chain(removed.clone()).all(|item| holders(&item) == expected(&item)).then_some(value)
}
