//! What is saved before a revert, and what it takes to put that back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfstate::value::is_zero;
use tfstate::{Path, Schema};

use super::action::{Action, Creation, Update};
use super::edits::{Edit, taken_back};
use crate::compare::node::{Known, Node, NodeBuilder, same};
use crate::compare::{Comparison, Difference};
use crate::drift::revertible::obstacle_to_any_update;
use crate::drift::{ChildQuery, Obstacle};
use crate::mask::{Secrets, changes, hide_values_in};
use crate::resource_types::{ChildResource, RemovedBy, child_resource, is_gone, may_update, revertible};
use crate::{Change, Location};

/// It holds values from the cloud in clear, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct UndoRecord {
    pub state: Location,
    pub at: Timestamp,
    /// For a revert by `drift-revert`: the key of its attempts.
    pub change_key: Option<String>,
    /// In the order in which the revert meant to take them. It may not have taken all.
    pub steps: Vec<UndoStep>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct UndoStep {
    pub address: String,
    pub id: Option<String>,
    pub account: String,
    pub take_back: TakeBack,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TakeBack {
    /// The revert updated the object.
    Edits(Vec<Edit>),
    /// It removed or disabled this child, which is reported under that attribute.
    Child { attribute: String, object: Value },
    /// It created the object.
    Remove,
}

pub struct UndoPlan {
    pub action: Action,
    /// They come from the action, and never from stored text.
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CannotUndo {
    #[error("It has changed again since the revert.")]
    MovedOn,
    #[error("The state no longer has this object at this address.")]
    LeftState,
    #[error("The saved step is not one that a revert takes.")]
    NotAllowed,
    #[error(transparent)]
    Obstacle(Obstacle),
}

type Planned = Result<Option<UndoPlan>, CannotUndo>;

impl TakeBack {
    /// What must be read beside the object.
    pub fn child_query(&self, type_name: &str) -> Option<ChildQuery> {
        let TakeBack::Child { attribute, object } = self else { return None };
        let row = child_resource(type_name, attribute)?;
        Some(ChildQuery::for_one(&row.attribute, &row.type_name, object.as_object()?.clone()))
    }

    /// Such an update is worked out from the whole list, so no sibling may change the list meanwhile.
    pub fn edits_a_list(&self) -> bool {
        matches!(self, TakeBack::Edits(edits) if edits.iter().any(|edit| edit.is_item))
    }

    /// `text`, without those of the saved values that are never shown.
    pub fn hide_in(&self, text: &str) -> String {
        hide_values_in(text, &serde_json::to_value(self).unwrap_or_default())
    }

    /// `None` if the cloud is as it was before the revert. `child` answers [`Self::child_query`], with its schema.
    /// `has_drifted` says that the object differs from the state.
    pub fn plan(
        &self,
        now: &Comparison,
        child: Option<(&Value, &Schema)>,
        has_drifted: bool,
        secrets: &Secrets,
    ) -> Planned {
        let type_name = now.object.type_name();
        let live = &now.reading.live;
        match self {
            TakeBack::Remove if is_gone(type_name, live) => Ok(None),
            _ if live.is_null() => Err(CannotUndo::MovedOn),
            TakeBack::Remove if has_drifted => Err(CannotUndo::MovedOn),
            TakeBack::Remove => {
                let mut types = revertible(type_name)
                    .filter(|row| row.create || row.gone_without.is_some())
                    .flat_map(|row| &row.types.exact);
                let type_name = types.find(|name| *name == type_name).ok_or(CannotUndo::NotAllowed)?;
                let query = ChildQuery::for_one("id", type_name, live.as_object().cloned().unwrap_or_default());
                let changes = changes(&Difference::deletion(now.object), secrets);
                Ok(Some(UndoPlan { action: Action::Remove(query), changes }))
            }
            TakeBack::Edits(edits) => plan_edits(now, edits, secrets),
            TakeBack::Child { attribute, object } => {
                let row = child_resource(type_name, attribute).ok_or(CannotUndo::NotAllowed)?;
                let (fresh, schema) = child.ok_or(CannotUndo::NotAllowed)?;
                plan_child(row, schema, object, fresh, secrets)
            }
        }
    }
}

fn plan_edits(now: &Comparison, edits: &[Edit], secrets: &Secrets) -> Planned {
    let type_name = now.object.type_name();
    let live = &now.reading.live;
    if edits.iter().any(|edit| now.schema.root.field(&edit.attribute).is_none()) {
        return Err(CannotUndo::NotAllowed);
    }
    let wanted = taken_back(now, edits).ok_or(CannotUndo::MovedOn)?;
    if wanted.is_empty() {
        return Ok(None);
    }
    if let Some(obstacle) = obstacle_to_any_update(type_name, live) {
        return Err(CannotUndo::Obstacle(obstacle));
    }
    let update = Update::of(now, wanted);
    let mut differences = now.between(&update.live, &update.wanted());
    differences.retain(|one| update.changes.contains_key(one.path.attribute()));
    if !differences.iter().all(|one| may_update(type_name, &one.path.without_indexes())) {
        return Err(CannotUndo::NotAllowed);
    }
    let changes = differences.iter().flat_map(|one| changes(one, secrets)).collect();
    Ok(Some(UndoPlan { action: Action::Update(update), changes }))
}

fn plan_child(row: &ChildResource, schema: &Schema, saved: &Value, fresh: &Value, secrets: &Secrets) -> Planned {
    let is_argument = |name: &str| name != "id" && (row.reads.has(name) || row.with.contains_key(name));
    let arguments: Value = saved
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| is_argument(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    let names = arguments.as_object().into_iter().flat_map(|fields| fields.keys());
    let differing: Vec<_> = names.filter(|name| !same(schema.root.member(name), &saved[name], &fresh[name])).collect();
    if differing.is_empty() {
        return Ok(None);
    }
    if row.removed_by == RemovedBy::Nobody {
        if fresh.is_null() {
            return Err(CannotUndo::MovedOn);
        }
        let path = format!("{}[{}].status", row.attribute, saved["id"].as_str().unwrap_or_default());
        let change = Change { path, before: "Inactive".into(), after: "Active".into(), summary: None };
        return Ok(Some(UndoPlan {
            action: Action::Update(Update::of_access_key(fresh, "Active")),
            changes: vec![change],
        }));
    }
    // Some children are read back as empty, where others are not found.
    if !differing.iter().all(|name| is_zero(&fresh[name])) {
        return Err(CannotUndo::MovedOn);
    }
    let node = NodeBuilder::new(&row.type_name, &Known::default(), &[]).build(&arguments, &schema.root);
    let changes = changes(&Difference::at(Path::new(&row.attribute)).of(Node::Null, node), secrets);
    Ok(Some(UndoPlan { action: Action::Create(Creation::of_child(row, saved, schema)), changes }))
}
