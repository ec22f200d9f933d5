//! A value that is secret anywhere in a state is hidden wherever else it turns up.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;
use tfstate::value::strings;
use tfstate::{Document, Object, Schema, State, Step, Type};

use super::documents::{shown_url, url_in};
use super::place::Place;
use crate::arn::is_region;
use crate::compare::node::{Known, MASK, NodeBuilder};
use crate::harmless::{has_harmless_shape, holds_a_credential, is_common_to_all, looks_random};
use crate::resource_types::sounds_secret;

/// Shorter secrets, such as a flag set to "on", are hidden only where they are a whole value or word.
const DISTINCTIVE: usize = 6;

#[derive(Default)]
pub struct Secrets {
    /// Marked by the state or a schema.
    marked: Needles,
    /// Not known to be harmless. Most are ordinary, such as a region in an environment variable, so elsewhere
    /// they are hidden only from error text.
    suspected: Needles,
}

#[derive(Default)]
struct Needles {
    values: BTreeSet<String>,
    searcher: OnceLock<Option<AhoCorasick>>,
}

/// A secret that is a JSON document can leak one field at a time.
fn secret_parts(document: &Value) -> Vec<String> {
    let mut parts = Vec::new();
    // One sensitive variable marks all of a task's containers, whose names, images and log settings are no secret.
    if document[0].get("image").is_some() {
        Place::default().each_hidden(&document.to_string().into(), &mut |part| {
            parts.extend(part.as_str().map(String::from));
        });
    } else {
        parts.extend(strings(document).into_iter().map(String::from));
    }
    parts.retain(|part| part.len() >= DISTINCTIVE && !is_common_to_all(part));
    parts
}

impl Needles {
    fn add(&mut self, value: &Value) {
        for text in strings(value).into_iter().filter(|text| !["true", "false"].contains(text) && !is_region(text)) {
            if let Ok(document @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) {
                self.values.extend(secret_parts(&document));
            }
            let escaped = Value::from(text).to_string();
            self.values.extend([text.into(), escaped[1..escaped.len() - 1].into()]);
        }
        self.searcher.take();
    }

    fn hide(&self, text: &str) -> String {
        if self.values.contains(text) {
            return MASK.into();
        }
        let long = self.values.iter().filter(|value| value.len() >= DISTINCTIVE);
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(long).ok();
        let Some(searcher) = self.searcher.get_or_init(build) else { return MASK.into() };
        let mut hidden = String::new();
        searcher.replace_all_with(text, &mut hidden, |_, _, out| {
            out.push_str(MASK);
            true
        });
        hidden
    }
}

/// `text`, without those strings of `object` that are never shown.
pub fn hide_values_in(text: &str, object: &Value) -> String {
    let mut secrets = Secrets::default();
    Place::default()
        .each_hidden(object, &mut |hidden| hidden.as_str().into_iter().for_each(|one| secrets.add_text(one)));
    secrets.hide_in_error(text)
}

impl Secrets {
    /// What a state itself marks as secret.
    pub fn marked_in(bytes: &[u8]) -> Self {
        let mut secrets = Secrets::default();
        let document = tfstate::parse_each(bytes, |object| {
            let attributes = std::cell::LazyCell::new(|| object.attributes.value());
            object.sensitive_paths().iter().for_each(|mark| secrets.add_marked(&attributes, mark));
        });
        if let Ok(Document::State(state)) = document {
            secrets.add_outputs(&state);
        }
        secrets
    }

    pub fn add_outputs(&mut self, state: &State) {
        state.outputs.values().filter(|output| output.sensitive).for_each(|output| self.marked.add(&output.value()));
    }

    /// Learns from `attributes`, which are the object's as stored or as read.
    pub fn add(&mut self, object: &Object, attributes: &Value, schema: Option<&Schema>) {
        self.add_marks(object, attributes);
        let ty = schema.map_or(&Type::Dynamic, |schema| &schema.root);
        self.add_sensitive_fields(attributes, ty);
        let known = Known::default();
        let node = NodeBuilder::new(object.type_name(), &known, &[]).build(attributes, ty);
        node.each_secret(&mut |value| self.suspected.add(value));
        Place::default().each_hidden(attributes, &mut |value| self.suspected.add(value));
    }

    /// Only what the state itself marks.
    pub fn add_marks(&mut self, object: &Object, attributes: &Value) {
        object.sensitive_paths().iter().for_each(|mark| self.add_marked(attributes, mark));
    }

    pub fn add_value(&mut self, secret: &Value) {
        self.marked.add(secret);
    }

    /// For a provider's own settings and credentials.
    pub fn add_text(&mut self, secret: &str) {
        self.marked.add(&secret.into());
    }

    fn add_marked(&mut self, value: &Value, path: &[Step]) {
        match (path.split_first(), value) {
            (Some((Step::Name(name), rest)), Value::Object(entries)) => {
                match (entries.get(name), entries.get("type")) {
                    (Some(inner), _) => self.add_marked(inner, rest),
                    (None, Some(_)) => self.add_marked(&value["value"], path),
                    (None, None) => {}
                }
            }
            (Some((Step::Index(index), rest)), Value::Array(_)) => self.add_marked(&value[index], rest),
            _ => self.marked.add(value),
        }
    }

    fn add_sensitive_fields(&mut self, value: &Value, ty: &Type) {
        match value {
            Value::Object(entries) => {
                for (name, value) in entries {
                    match ty.field(name) {
                        Some(field) if field.sensitive => self.marked.add(value),
                        _ => self.add_sensitive_fields(value, ty.member(name)),
                    }
                }
            }
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(i, item)| self.add_sensitive_fields(item, ty.element(i)))
            }
            _ => {}
        }
    }

    pub fn hide_in_text(&self, text: &str) -> String {
        self.marked.hide(text)
    }

    pub fn hide_in_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.marked.hide(text).into(),
            Value::Array(items) => items.iter().map(|item| self.hide_in_value(item)).collect(),
            Value::Object(entries) => {
                entries.iter().map(|(key, value)| (self.hide_key(key), self.hide_in_value(value))).collect()
            }
            other => other.clone(),
        }
    }

    fn hide_key(&self, key: &str) -> String {
        if key.len() >= DISTINCTIVE { self.marked.hide(key) } else { key.into() }
    }

    /// For a text in someone's code, which no state need hold. `name` is what it is given to.
    pub fn hide_in_code(&self, name: &str, text: &str) -> String {
        let is_named_as_one = sounds_secret(name) || name.ends_with("_wo");
        if let Some(url) = url_in(text).filter(|_| !is_named_as_one) {
            let shown = self.hide_in_text(&shown_url(&url));
            return if shown.contains(MASK) { shown } else { text.into() };
        }
        let is_suspected = self.suspected.values.contains(text) || holds_a_credential(text) || looks_random(text);
        if is_named_as_one || (is_suspected && !has_harmless_shape(text)) {
            MASK.into()
        } else {
            self.hide_in_text(text)
        }
    }

    /// Whether `hide_in_code` would hide any of it.
    pub fn may_be_in(&self, name: &str, value: &Value) -> bool {
        match value {
            Value::String(text) => self.hide_in_code(name, text) != *text,
            Value::Array(items) => items.iter().any(|item| self.may_be_in(name, item)),
            Value::Object(entries) => {
                sounds_secret(name) || entries.iter().any(|(key, inner)| self.may_be_in(key, inner))
            }
            _ => sounds_secret(name),
        }
    }

    pub fn hide_in_error(&self, text: &str) -> String {
        let hidden = self.suspected.hide(&self.marked.hide(text));
        let is_gap = |c: char| c.is_whitespace() || "\"'(),:=[]".contains(c);
        let word = |piece: &str| match piece.trim_end_matches(is_gap) {
            word if word.len() > 2 && self.marked.values.contains(word) => piece.replacen(word, MASK, 1),
            _ => piece.into(),
        };
        hidden.split_inclusive(is_gap).map(word).collect()
    }
}
