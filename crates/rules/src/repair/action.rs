//! What a provider is asked to do. These hold secrets, so they have no `Debug`.

use serde_json::{Map, Value};
use tfstate::Schema;
use tfstate::value::is_zero;

use crate::compare::Comparison;
use crate::compare::node::same;
use crate::compare::spelling::configuration;
use crate::drift::ChildQuery;
use crate::resource_types::{ChildResource, revertible};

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
    /// Blocks that are sent as if the code left them out.
    pub(super) omitted: Vec<String>,
}

pub struct Creation {
    pub type_name: String,
    /// The code that would give the object.
    pub configuration: Value,
    /// What an update must then set.
    pub afterwards: Map<String, Value>,
}

impl Creation {
    pub(super) fn of(type_name: &str, object: &Value, schema: &Schema) -> Self {
        let mut configuration = configuration(object, schema);
        if let Some(tags) = configuration.get_mut("tags_all") {
            *tags = Value::Null;
        }
        Creation { type_name: type_name.into(), configuration, afterwards: Map::new() }
    }

    /// `object` is what the provider read of the child before it was removed.
    pub(super) fn of_child(row: &ChildResource, object: &Value, schema: &Schema) -> Self {
        let mut creation = Creation::of(&row.type_name, object, schema);
        for (name, _) in row.only_with.iter().filter(|(_, needed)| is_zero(&object[needed])) {
            creation.configuration[name] = Value::Null;
        }
        for (name, first) in row.created_with.iter().filter(|(name, first)| object[name] != **first) {
            creation.configuration[name] = first.clone();
            creation.afterwards.insert(name.clone(), object[name].clone());
        }
        creation
    }

    /// `None` if the object that was created needs none.
    pub fn update_of(&self, created: &Value) -> Option<Update> {
        (!self.afterwards.is_empty()).then(|| Update::of_child(&self.type_name, created, self.afterwards.clone()))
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
        Update { type_name: type_name.into(), live, changes, private: now.object.private(), omitted: Vec::new() }
    }

    pub(super) fn of_access_key(key: &Value, status: &str) -> Self {
        Update::of_child("aws_iam_access_key", key, Map::from_iter([("status".into(), status.into())]))
    }

    fn of_child(type_name: &str, live: &Value, changes: Map<String, Value>) -> Self {
        Update { type_name: type_name.into(), live: live.clone(), changes, private: Vec::new(), omitted: Vec::new() }
    }

    /// The attributes that are sent otherwise than the cloud has them.
    pub fn proposed(&self) -> Map<String, Value> {
        self.changes.clone().into_iter().chain(self.omissions()).collect()
    }

    pub fn omissions(&self) -> Map<String, Value> {
        self.omitted.iter().map(|name| (name.clone(), Value::Array(Vec::new()))).collect()
    }

    pub(super) fn wanted(&self) -> Value {
        let mut wanted = self.live.clone();
        self.proposed().into_iter().for_each(|(name, value)| wanted[name] = value);
        wanted
    }

    /// Where the cloud says nothing of a block, the provider reads one with no values, and would plan to give that its
    /// defaults. False if this attribute is no such block.
    pub fn omit_if_blank(&mut self, name: &str, schema: &Schema) -> bool {
        let is_a_block = schema.root.field(name).is_some_and(|field| field.block) && self.live[name].is_array();
        let is_blank = is_a_block && same(schema.root.member(name), &self.live[name], &Value::Null);
        let is_new = is_blank && !self.omitted.iter().any(|other| other == name);
        self.omitted.extend(is_new.then(|| name.into()));
        is_new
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
