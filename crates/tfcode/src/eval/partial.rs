//! A value as others see it: with no origin, and perhaps not all known.

use std::collections::BTreeMap;

use serde_json::Value;

use super::value::{Data, Val};

/// It may be a secret, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub enum Partial {
    Known(Value),
    /// Some of its items are not known.
    List(Vec<Partial>),
    Map(BTreeMap<String, Partial>),
    /// It comes from an object that an apply would make or change.
    AfterApply,
    /// It could not be worked out.
    Unknown,
}

impl Partial {
    pub const NULL: Partial = Partial::Known(Value::Null);

    pub(crate) fn of(value: &Val) -> Self {
        if let Some(known) = value.is_known().then(|| value.json()).flatten() {
            return Partial::Known(known);
        }
        match value.data() {
            Data::List(items) | Data::Set(items) => Partial::List(items.iter().map(Partial::of).collect()),
            Data::Map(entries) => {
                Partial::Map(entries.iter().map(|(key, one)| (key.clone(), Partial::of(one))).collect())
            }
            _ if value.waits_for_apply() => Partial::AfterApply,
            _ => Partial::Unknown,
        }
    }

    pub(crate) fn value(&self) -> Val {
        match self {
            Partial::Known(known) => Val::of_json(known),
            Partial::List(items) => Val::computed(Data::List(items.iter().map(Partial::value).collect())),
            Partial::Map(entries) => {
                Val::computed(Data::Map(entries.iter().map(|(key, one)| (key.clone(), one.value())).collect()))
            }
            Partial::AfterApply => Val::after_apply(),
            Partial::Unknown => Val::unknown("not worked out", []),
        }
    }

    pub fn known(&self) -> Option<&Value> {
        if let Partial::Known(known) = self { Some(known) } else { None }
    }

    /// Those of a map, or of null. `None` if not even its keys are known.
    pub fn entries(&self) -> Option<BTreeMap<String, Partial>> {
        match self {
            Partial::Known(Value::Null) => Some(BTreeMap::new()),
            Partial::Known(Value::Object(entries)) => {
                Some(entries.iter().map(|(key, one)| (key.clone(), Partial::Known(one.clone()))).collect())
            }
            Partial::Map(entries) => Some(entries.clone()),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<Vec<Partial>> {
        match self {
            Partial::Known(Value::Array(items)) => Some(items.iter().cloned().map(Partial::Known).collect()),
            Partial::List(items) => Some(items.clone()),
            _ => None,
        }
    }

    pub fn waits_for_apply(&self) -> bool {
        match self {
            Partial::AfterApply => true,
            Partial::List(items) => items.iter().any(Partial::waits_for_apply),
            Partial::Map(entries) => entries.values().any(Partial::waits_for_apply),
            Partial::Known(_) | Partial::Unknown => false,
        }
    }
}
