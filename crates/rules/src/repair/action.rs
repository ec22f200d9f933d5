//! What a provider is asked to do. These hold secrets, so they have no `Debug`.

use serde_json::{Map, Value};
use tfstate::Schema;

use crate::compare::Comparison;
use crate::compare::node::same;
use crate::compare::spelling::configuration;
use crate::drift::ChildQuery;
use crate::resource_types::revertible;

pub enum Action {
    Update(Update),
    Create(Creation),
    /// The query finds the object.
    Remove(ChildQuery),
}

#[derive(Clone)]
pub struct Update {
    pub type_name: String,
    pub live: Value,
    /// The attributes to set, with their new values.
    pub changes: Map<String, Value>,
    /// What the provider keeps in the state for itself.
    pub private: Vec<u8>,
}

pub struct Creation {
    pub type_name: String,
    /// The code that would give the object.
    pub configuration: Value,
}

impl Creation {
    pub(super) fn of(type_name: &str, object: &Value, schema: &Schema) -> Self {
        let mut configuration = configuration(object, schema);
        if let Some(tags) = configuration.get_mut("tags_all") {
            *tags = Value::Null;
        }
        Creation { type_name: type_name.into(), configuration }
    }
}

impl Update {
    /// Of a managed object. Both kinds of tags are under `tags`.
    pub(super) fn of(now: &Comparison, mut changes: Map<String, Value>) -> Self {
        let type_name = now.object.type_name();
        let has = |name: &str| now.schema.root.field(name).is_some();
        if let Some(tags) = changes.get("tags").cloned().filter(|_| has("tags_all")) {
            changes.insert("tags_all".into(), tags);
        }
        // No read sets these, so the provider sees them as they are given here.
        let mut live = now.reading.live.clone();
        for (name, value) in revertible(type_name).flat_map(|row| &row.send).filter(|(name, _)| has(name)) {
            live[name] = value.clone();
        }
        Update { type_name: type_name.into(), live, changes, private: now.object.private() }
    }

    pub(super) fn of_access_key(key: &Value, status: &str) -> Self {
        let changes = Map::from_iter([("status".into(), status.into())]);
        Update { type_name: "aws_iam_access_key".into(), live: key.clone(), changes, private: Vec::new() }
    }

    pub fn wanted(&self) -> Value {
        let mut wanted = self.live.clone();
        self.changes.iter().for_each(|(name, value)| wanted[name] = value.clone());
        wanted
    }

    pub fn configuration(&self, schema: &Schema) -> Value {
        configuration(&self.wanted(), schema)
    }

    /// The same update for a newer read, or `None` if an attribute that it sets has changed again. Any other may have:
    /// putting back a role's policy changes the role's `inline_policy`.
    pub fn for_read(&self, fresh: Value, schema: &Schema) -> Option<Update> {
        let is_as_before = |name: &String| same(schema.root.member(name), &self.live[name], &fresh[name]);
        let holds = !fresh.is_null() && self.changes.keys().all(is_as_before);
        holds.then(|| Update { live: fresh, ..self.clone() })
    }
}
