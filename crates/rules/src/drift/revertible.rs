//! Whether the allow-list lets `revert` undo a difference.

use serde_json::Value;

use crate::compare::difference::Difference;
use crate::resource_types::{RemovedBy, child_resource, may_update};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    Deleted,
    Secret,
    NotAllowed,
}

pub fn obstacle(type_name: &str, live: &Value, difference: &Difference) -> Option<Obstacle> {
    let is_new = difference.path.segments().is_empty() && difference.before.normalised().is_null();
    let child = child_resource(type_name, difference.path.attribute());
    let is_removable = is_new && child.is_some_and(|child| child.removed_by != RemovedBy::Parent);
    let mut has_secret = false;
    [&difference.before, &difference.after].iter().for_each(|side| side.each_secret(&mut |_| has_secret = true));
    if live.is_null() {
        Some(Obstacle::Deleted)
    } else if is_removable {
        None
    } else if has_secret {
        Some(Obstacle::Secret)
    } else {
        (!may_update(type_name, &difference.path.without_indexes())).then_some(Obstacle::NotAllowed)
    }
}
