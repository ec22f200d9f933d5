//! Compares two states: two versions of one, or the states of two environments.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tfstate::{Object, Path, Schema, State, Type};

use crate::Change;
use crate::compare::comparison::attribute;
use crate::compare::difference::Difference;
use crate::compare::node::{Known, MASK, Node, NodeBuilder};
use crate::mask::changes;
use crate::mask::secrets::Secrets;
use crate::version::{Movement, Outline};

#[derive(Debug, Default, Serialize)]
pub struct StateDiff {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// The same object under another address.
    pub moved: Vec<String>,
    pub changed: Vec<Changed>,
    /// Ids and computed values were left out.
    pub environments: bool,
}

#[derive(Debug, Serialize)]
pub struct Changed {
    pub address: String,
    pub changes: Vec<Change>,
}

pub fn diff(
    old: &State,
    new: &State,
    environments: bool,
    schema_of: impl Fn(&Object) -> Option<Arc<Schema>>,
) -> StateDiff {
    fn by_address(state: &State) -> BTreeMap<String, &Object> {
        state.managed().map(|object| (object.address.to_string(), object)).collect()
    }
    let before = by_address(old);
    let after = by_address(new);
    let only =
        |a: &BTreeMap<String, _>, b: &BTreeMap<String, _>| a.keys().filter(|k| !b.contains_key(*k)).cloned().collect();
    let mut diff = StateDiff {
        added: only(&after, &before),
        removed: only(&before, &after),
        environments,
        ..StateDiff::default()
    };
    if !environments {
        let Movement { added, removed, .. } = Movement::between(&Outline::of(old), &Outline::of(new));
        let arrived: BTreeSet<_> = added.iter().collect();
        diff.moved = diff.added.iter().filter(|address| !arrived.contains(address)).cloned().collect();
        (diff.added, diff.removed) = (added, removed);
    }
    let mut secrets = Secrets::default();
    for state in [old, new] {
        secrets.add_outputs(state);
        state
            .objects
            .iter()
            .for_each(|object| secrets.add(object, &object.attributes.value(), schema_of(object).as_deref()));
    }
    let names = [old, new].map(|state| if environments { References::of(state) } else { References::default() });
    for (address, (a, b)) in before.iter().filter_map(|(address, a)| Some((address, (a, after.get(address)?)))) {
        if a.attributes.same(&b.attributes) {
            continue;
        }
        let schema =
            schema_of(b).filter(|_| [a, b].iter().all(|o| matches!(o.attributes, tfstate::Attributes::Json(_))));
        let sides =
            [(a, &names[0]), (b, &names[1])].map(|(object, names)| names.replace(&object.attributes.value(), address));
        let found = differences(&[a, b], &sides, schema.as_deref(), environments);
        let changes: Vec<_> = found.iter().flat_map(|difference| changes(difference, &secrets)).collect();
        diff.changed.extend((!changes.is_empty()).then(|| Changed { address: address.clone(), changes }));
    }
    let outputs = old.outputs.keys().chain(new.outputs.keys()).collect::<BTreeSet<_>>();
    for name in outputs.into_iter().filter(|_| !environments) {
        // Nothing says that an output is free of secrets but its author's flag, and there is no schema to check it by.
        let [before, after] = [old, new].map(|state| state.outputs.get(name).map(|output| output.value()));
        if before != after {
            let [before, after] = [before, after].map(|value| value.map_or(Value::Null, |_| MASK.into()));
            diff.changed.push(Changed {
                address: format!("output.{name}"),
                changes: vec![Change { path: "value".into(), before, after, summary: None }],
            });
        }
    }
    diff
}

fn differences(
    objects: &[&&Object; 2],
    sides: &[Value; 2],
    schema: Option<&Schema>,
    environments: bool,
) -> Vec<Difference> {
    let marks: Vec<_> = objects.iter().flat_map(|object| object.sensitive_paths()).collect();
    let known = Known::default();
    let builder = NodeBuilder::new(objects[1].type_name(), &known, &marks);
    let builder = if environments { builder } else { builder.with_computed() };
    let names: BTreeSet<_> = sides.iter().filter_map(Value::as_object).flat_map(|side| side.keys()).collect();
    let is_identity = |name: &str| environments && (["id", "arn"].contains(&name) || name == "owner_id");
    let mut found = Vec::new();
    for name in names.into_iter().filter(|name| *name != "tags_all" && !is_identity(name)) {
        let [before, after] = sides.each_ref().map(|side| match schema {
            Some(schema) if schema.root.field(name).is_some() => {
                builder.field(&schema.root, name, &attribute(side, name)).unwrap_or_default()
            }
            // With no schema to say what is secret, even the keys of a map might be.
            _ if attribute(side, name).is_null() => Node::Null,
            _ => Node::Secret(Box::new(builder.build(&attribute(side, name), &Type::Dynamic))),
        });
        Difference::at(Path::new(name)).between(&before, &after, &mut found);
    }
    found
}

/// Replaces each environment's own ids and ARNs with the address that they stand for, so that references compare equal.
#[derive(Default)]
struct References(BTreeMap<String, String>);

impl References {
    fn of(state: &State) -> Self {
        let mut names = BTreeMap::new();
        for object in state.managed() {
            let attributes = object.attributes.value();
            for name in
                ["id", "arn"].iter().filter_map(|name| attributes[name].as_str()).filter(|name| !name.is_empty())
            {
                // Several resources share a bucket's id. The shortest type is the bucket itself.
                let address = object.address.to_string();
                let held: &mut String = names.entry(name.into()).or_insert_with(|| address.clone());
                if address.len() < held.len() {
                    *held = address;
                }
            }
        }
        References(names)
    }

    fn replace(&self, value: &Value, own: &str) -> Value {
        match value {
            _ if self.0.is_empty() => value.clone(),
            Value::String(text) => match serde_json::from_str(text) {
                Ok(document @ Value::Object(_)) => self.replace(&document, "").to_string().into(),
                _ => self.reference(text, own).map_or_else(|| value.clone(), Value::from),
            },
            Value::Array(items) => items.iter().map(|item| self.replace(item, own)).collect(),
            Value::Object(entries) => {
                entries.iter().map(|(key, value)| (key.clone(), self.replace(value, own))).collect()
            }
            other => other.clone(),
        }
    }

    fn reference(&self, text: &str, own: &str) -> Option<String> {
        let stem = text.trim_end_matches(['*', '/', ':']);
        let address = self.0.get(stem).filter(|address| *address != own)?;
        Some(format!("${{{address}}}{}", &text[stem.len()..]))
    }
}
