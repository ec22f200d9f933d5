//! Reads a value, and its parts.

use std::collections::BTreeMap;

use serde_json::Number;

use super::place::Step;
use super::value::{Data, Origin, Val, number};

/// In an object that is yet to be made, this key stands for each attribute that the code does not set.
pub(super) const OTHER_ATTRIBUTES: &str = "\0";

impl Val {
    pub fn is_unknown(&self) -> bool {
        matches!(self.data(), Data::Unknown(_))
    }

    pub fn is_error(&self) -> bool {
        matches!(self.data(), Data::Error)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data(), Data::Null)
    }

    pub fn as_text(&self) -> Option<String> {
        match self.data() {
            Data::Text(text) => Some(text.clone()),
            Data::Bool(flag) => Some(flag.to_string()),
            Data::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.data() {
            Data::Bool(flag) => Some(*flag),
            Data::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<Number> {
        match self.data() {
            Data::Number(number) => Some(number.clone()),
            Data::Text(text) => number(text),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i128> {
        self.as_number()?.as_i128()
    }

    pub fn as_map(&self) -> Option<&BTreeMap<String, Val>> {
        if let Data::Map(entries) = self.data() { Some(entries) } else { None }
    }

    pub fn as_slice(&self) -> Option<&[Val]> {
        if let Data::List(items) | Data::Set(items) = self.data() { Some(items) } else { None }
    }

    /// The part as it was made, with its own origin.
    pub fn child(&self, step: &Step) -> Option<&Val> {
        match step {
            Step::Name(name) => self.as_map()?.get(name),
            Step::Index(index) => self.as_slice()?.get(*index),
            Step::Document => None,
        }
    }

    /// An error if it is not there. That too has an origin, which says where it could be added.
    pub fn member(&self, key: Step) -> Val {
        let found = match self.child(&key) {
            Some(found) => found.clone(),
            None if self.is_unknown() => Val::unknown(&key, [self]),
            None => self.as_map().and_then(|map| map.get(OTHER_ATTRIBUTES)).map_or_else(Val::error, Val::clone),
        };
        found.from(Origin::Member { of: self.clone(), key })
    }

    pub fn get(&self, name: &str) -> Val {
        self.member(Step::Name(name.into()))
    }

    /// As `value[key]`.
    pub fn index(&self, key: &Val) -> Val {
        match self.data() {
            _ if key.is_error() || key.is_null() => Val::error(),
            Data::Error | Data::Null | Data::Set(_) if key.is_unknown() => Val::error(),
            _ if key.is_unknown() => Val::unknown("index", [self, key]),
            Data::Set(_) => Val::error(),
            Data::Map(_) => key.as_text().map_or_else(Val::error, |name| self.get(&name)),
            _ => match key.as_integer().and_then(|index| usize::try_from(index).ok()) {
                Some(index) => self.member(Step::Index(index)),
                None => key.as_text().map_or_else(Val::error, |name| self.get(&name)),
            },
        }
    }

    /// Of a list or a set.
    pub fn items(&self) -> Option<Vec<Val>> {
        Some((0..self.as_slice()?.len()).map(|index| self.member(Step::Index(index))).collect())
    }

    /// Keys and values, as `for` takes them.
    pub fn pairs(&self) -> Option<Vec<(Val, Val)>> {
        Some(match self.data() {
            Data::Map(entries) => entries.keys().map(|key| (Val::text(key), self.get(key))).collect(),
            Data::Set(_) => self.items()?.into_iter().map(|item| (item.clone(), item)).collect(),
            _ => (0..).map(Val::integer).zip(self.items()?).collect(),
        })
    }
}
