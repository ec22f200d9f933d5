//! Takes each secret out of an object's arguments, and puts a variable in its place.

use std::collections::BTreeMap;

use heck::ToSnakeCase;
use serde_json::Value;
use tfstate::Type;

use super::naming::slug;
use crate::compare::policy::is_policy;
use crate::harmless::{is_harmless_variable, looks_random};
use crate::mask::Secrets;
use crate::resource_types::{holds_secrets, sounds_secret};

const SHORTEST_TOKEN: usize = 7;

/// It holds secrets, so it has no `Debug`.
pub struct Variables<'a> {
    type_name: &'a str,
    /// What each name starts with.
    stem: &'a str,
    secrets: &'a Secrets,
    /// A value that stands for another resource is no secret.
    references: &'a BTreeMap<String, String>,
    /// By name.
    pub values: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Secrecy {
    Plain,
    /// People keep secrets here, among plain settings.
    Likely,
    Sure,
}

#[derive(Clone)]
struct Place<'a> {
    name: &'a str,
    /// Empty inside a map or a document.
    path: String,
    secrecy: Secrecy,
    is_in_a_policy: bool,
}

impl Place<'_> {
    /// A token can stand anywhere, as in a command or a description.
    fn would_mask_as_random(&self, text: &str) -> bool {
        let shown = || crate::mask::Place::of(&tfstate::Path::new(self.name)).show(&text.into());
        let classes = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase];
        let is_mixed =
            |word: &str| word.len() >= SHORTEST_TOKEN && classes.iter().all(|is| word.as_bytes().iter().any(is));
        let has_a_token = looks_random(text) || text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_mixed);
        !self.is_in_a_policy && has_a_token && shown() != text
    }
}

impl<'a> Variables<'a> {
    pub fn new(
        type_name: &'a str,
        stem: &'a str,
        secrets: &'a Secrets,
        references: &'a BTreeMap<String, String>,
    ) -> Self {
        Variables { type_name, stem, secrets, references, values: BTreeMap::new() }
    }

    /// The string that stands in the arguments for a variable. No value from AWS has a null character.
    pub fn stand_in(name: &str) -> String {
        format!("\0{name}")
    }

    pub fn take_from(&mut self, arguments: &Value, ty: &Type) -> Value {
        self.take(
            arguments,
            ty,
            &Place { name: "", path: String::new(), secrecy: Secrecy::Plain, is_in_a_policy: false },
        )
    }

    fn take(&mut self, value: &Value, ty: &Type, place: &Place) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.take(item, ty.element(0), place)).collect(),
            Value::Object(entries) => {
                let label = value["name"].as_str().or(value["Name"].as_str()).filter(|_| !place.name.is_empty());
                let mut entry = |(key, inner): (&String, &Value)| {
                    let inner = match label.filter(|_| entries.keys().any(|key| key.eq_ignore_ascii_case("value"))) {
                        Some(_) if key.eq_ignore_ascii_case("name") => inner.clone(),
                        Some(label) if key.eq_ignore_ascii_case("value") => {
                            self.take(inner, ty.member(key), &self.under(place, &Type::Dynamic, label))
                        }
                        _ => self.take(inner, ty.member(key), &self.under(place, ty, key)),
                    };
                    (key.clone(), inner)
                };
                entries.iter().map(&mut entry).collect()
            }
            Value::String(text) if !text.is_empty() => self.take_text(text, place),
            // The provider demands it, and AWS does not give it back.
            Value::Null if *ty == Type::String => self.variable(place.name, "unused"),
            other => other.clone(),
        }
    }

    fn under<'k>(&self, place: &Place, ty: &Type, key: &'k str) -> Place<'k> {
        let field = ty.field(key);
        let path =
            field.map(|_| format!("{}.{key}", place.path).trim_start_matches('.').to_string()).unwrap_or_default();
        // A policy's condition keys start with their service, which may be `secretsmanager`.
        let own_name = key.split_once(':').filter(|_| place.is_in_a_policy).map_or(key, |(_, own)| own);
        let secrecy = match field {
            Some(field) if field.sensitive => Secrecy::Sure,
            Some(_) if holds_secrets(self.type_name, &path) || key.ends_with("_variables") => Secrecy::Likely,
            None if sounds_secret(own_name) && key != "secrets" => Secrecy::Sure,
            None if holds_secrets("", &key.to_snake_case()) => Secrecy::Likely,
            _ => Secrecy::Plain,
        };
        Place { name: key, path, secrecy: secrecy.max(place.secrecy), is_in_a_policy: place.is_in_a_policy }
    }

    fn take_text(&mut self, text: &str, place: &Place) -> Value {
        let document = serde_json::from_str::<Value>(text).ok().filter(|one| one.is_object() || one.is_array());
        if let Some(document) = document.filter(|_| place.secrecy == Secrecy::Plain) {
            let inside = Place { path: String::new(), is_in_a_policy: is_policy(&document), ..place.clone() };
            return self.take(&document, &Type::Dynamic, &inside).to_string().into();
        }
        let is_secret = match place.secrecy {
            Secrecy::Sure => true,
            _ if self.references.contains_key(text) => false,
            Secrecy::Likely => !is_harmless_variable(place.name, text),
            Secrecy::Plain => self.secrets.hide_in_code("", text) != text || place.would_mask_as_random(text),
        };
        if is_secret { self.variable(place.name, text) } else { text.into() }
    }

    fn variable(&mut self, name: &str, value: &str) -> Value {
        let stem = format!("{}_{}", self.stem, slug(name));
        let mut names = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}_{n}") });
        let name = names.find(|name| self.values.get(name).is_none_or(|taken| taken == value)).unwrap_or_default();
        self.values.insert(name.clone(), value.into());
        Variables::stand_in(&name).into()
    }
}
