//! Whether the allow-list lets `revert` undo a difference.

use serde_json::Value;
use tfstate::{Object, Path, Segment, Step};

use crate::compare::difference::Difference;
use crate::compare::node::Node;
use crate::mask::Place;
use crate::resource_types::{RemovedBy, child_resource, may_create, may_update, revertible};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("A deleted object comes back under a new id, which the state and all that refers to it would lack.")]
    Deleted,
    #[error("It may be a secret, and the old one may have been replaced for a reason.")]
    Secret,
    #[error(
        "tfwarden does not support reverting this kind of change. That says nothing of whether it is safe to undo."
    )]
    NotAllowed,
    #[error("A key is never enabled again, since it may have leaked or been retired.")]
    EnablesAKey,
    #[error("With {0} enabled, the provider would replace it.")]
    Replaces(&'static str),
    #[error("It has other changes too, such as a new default version, and an update would keep those.")]
    NotAlone,
}

/// `is_alone` says that the object has no other difference.
pub fn obstacle(object: &Object, live: &Value, difference: &Difference, is_alone: bool) -> Option<Obstacle> {
    let type_name = object.type_name();
    if live.is_null() {
        return (!may_create(type_name)).then_some(Obstacle::Deleted);
    }
    let attribute = difference.path.attribute();
    let is_new = difference.path.segments().is_empty() && difference.before.normalised().is_null();
    if is_new && child_resource(type_name, attribute).is_some_and(|child| child.removed_by != RemovedBy::Parent) {
        return None;
    }
    let mut is_hidden = false;
    [&difference.before, &difference.after].iter().for_each(|side| side.each_secret(&mut |_| is_hidden = true));
    if is_hidden
        && !(revertible(type_name).any(|row| row.if_plain.has(attribute)) && is_plain(object, live, difference))
    {
        Some(Obstacle::Secret)
    } else if !may_update(type_name, &difference.path.without_indexes()) {
        Some(Obstacle::NotAllowed)
    } else if type_name == "aws_iam_access_key" && live["status"] != "Active" {
        Some(Obstacle::EnablesAKey)
    } else if !is_alone && attribute != "tags" && revertible(type_name).any(|row| row.alone) {
        Some(Obstacle::NotAlone)
    } else {
        obstacle_to_any_update(type_name, live)
    }
}

pub fn obstacle_to_any_update(type_name: &str, live: &Value) -> Option<Obstacle> {
    let mut blocks = revertible(type_name).filter_map(|row| row.not_with.as_deref());
    blocks.find(|block| live[block][0]["enabled"] == true).map(Obstacle::Replaces)
}

/// Whether nothing suggests that a parameter's value, or the variables that differ, are secrets.
fn is_plain(object: &Object, live: &Value, difference: &Difference) -> bool {
    let sides = [&difference.before, &difference.after].map(Node::plain);
    if object.type_name() == "aws_ssm_parameter" {
        let is_encrypted = [&object.attributes.value(), live].iter().any(|one| one["type"] == "SecureString");
        let name = live["name"].as_str().unwrap_or_default();
        return !is_encrypted && sides.iter().all(|value| is_a_plain_setting(name, value));
    }
    let variables: Vec<(&str, &Value)> = match difference.path.segments() {
        [_, _, Segment::Name(name)] => sides.iter().map(|value| (name.as_str(), value)).collect(),
        _ => {
            let maps = sides.iter().flat_map(|side| side[0]["variables"].as_object().or(side.as_object()));
            maps.flatten().map(|(name, value)| (name.as_str(), value)).collect()
        }
    };
    let marks = object.sensitive_paths();
    let is_marked = |variable: &str| {
        let path = [difference.path.attribute(), "variables", variable];
        marks.iter().any(|mark| {
            let names = mark.iter().filter_map(|step| if let Step::Name(name) = step { Some(name) } else { None });
            names.zip(path).all(|(name, wanted)| name == wanted)
        })
    };
    variables.iter().all(|(name, value)| !is_marked(name) && is_a_plain_setting(name, value))
}

/// It would be shown if it were a tag, and its name is not that of a key.
fn is_a_plain_setting(name: &str, value: &Value) -> bool {
    let as_a_tag = Place::of(&Path::new("tags").join(Segment::Name(name.into())));
    let lower_case = name.to_lowercase();
    as_a_tag.show(value) == *value
        && !["key", "keys", "salt", "seed", "dsn"].iter().any(|end| lower_case.ends_with(end))
}
