//! Where a value stands, which decides how much of it may be shown.

use heck::ToSnakeCase;
use serde_json::Value;
use tfstate::{Path, Segment};

use super::documents::{shown_url, structure_of, url_in};
use crate::compare::node::MASK;
use crate::compare::policy::is_policy;
use crate::harmless::{has_harmless_shape, holds_a_credential, is_an_aws_host, is_arn, is_plain_prose, looks_random};
use crate::resource_types::{CONTROLLERS, SECRETS, holds_secrets, sounds_secret};

/// Documents within documents are followed this deep.
const MAX_NESTED: u8 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Within {
    #[default]
    Attributes,
    Document,
    /// Tags, and the like.
    Labels,
    Policy,
    /// Something that is named like a secret.
    Secret,
}

#[derive(Clone, Default)]
pub struct Place {
    /// The nearest name, in snake case.
    name: String,
    within: Within,
    nested: u8,
}

impl Place {
    pub fn of(path: &Path) -> Self {
        path.segments().iter().fold(Place::default().under(path.attribute()), |place, segment| match segment {
            Segment::Name(name) => place.under(name),
            Segment::Label(label) => place.of_item_named(label),
            Segment::Index(_) => place,
        })
    }

    pub(super) fn under(&self, key: &str) -> Self {
        // A listener rule's conditions name their values one level up.
        let is_of_a_condition = key == "values" && ["path_pattern", "host_header"].contains(&self.name.as_str());
        let name = if is_of_a_condition { self.name.clone() } else { key.to_snake_case() };
        let within = match self.within {
            Within::Secret => Within::Secret,
            // Condition keys start with their service, which may be `secretsmanager`.
            Within::Policy if sounds_secret(key.split_once(':').map_or(key, |(_, own)| own)) => {
                if name.ends_with("_id") && name.contains("secret") { Within::Policy } else { Within::Secret }
            }
            Within::Document if sounds_secret(key) || holds_secrets("", &name) => Within::Secret,
            Within::Labels if sounds_secret(key) => Within::Secret,
            Within::Attributes | Within::Document if SECRETS.labels.has(&name) => Within::Labels,
            other => other,
        };
        Place { name, within, nested: self.nested }
    }

    /// For a block or object that has its name in a field, as in `{name = "db_password", value = "…"}`.
    pub(super) fn of_item_named(&self, label: &str) -> Self {
        Place { within: if sounds_secret(label) { Within::Secret } else { self.within }, ..self.clone() }
    }

    pub(super) fn secret(&self) -> Self {
        Place { within: Within::Secret, ..self.clone() }
    }

    /// The place inside a string that holds a document. `None` past the limit on nesting.
    pub(super) fn inside(&self) -> Option<Self> {
        let within = match self.within {
            Within::Secret => Within::Secret,
            Within::Attributes if SECRETS.plain_documents.has(&self.name) => Within::Labels,
            _ => Within::Document,
        };
        (self.nested < MAX_NESTED).then(|| Place { name: String::new(), within, nested: self.nested + 1 })
    }

    /// `value`, with all that is not known to be harmless masked.
    pub fn show(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.show_text(text),
            Value::Number(_) if self.within == Within::Secret => MASK.into(),
            Value::Array(items) => items.iter().map(|item| self.show(item)).collect(),
            Value::Object(_) if is_policy(value) && !matches!(self.within, Within::Policy | Within::Secret) => {
                Place { within: Within::Policy, ..self.clone() }.show(value)
            }
            Value::Object(entries) => {
                let labelled = label_of(value).map(|label| self.of_item_named(label));
                let entry = |(key, inner): (&String, &Value)| {
                    let place = labelled.as_ref().filter(|_| key.to_lowercase().starts_with("value")).unwrap_or(self);
                    (shown_key(key).to_string(), place.under(key).show(inner))
                };
                entries.iter().map(entry).collect()
            }
            other => other.clone(),
        }
    }

    fn show_text(&self, text: &str) -> Value {
        if let Some(url) = url_in(text).filter(|_| self.within != Within::Secret) {
            return shown_url(&url).into();
        }
        if self.is_harmless(text) {
            return text.into();
        }
        let inside = self.inside().filter(|_| self.within != Within::Secret);
        inside.zip(structure_of(text)).map_or(MASK.into(), |(inside, document)| inside.show(&document))
    }

    fn is_harmless(&self, text: &str) -> bool {
        if text.is_empty() || text == MASK || is_arn(text) {
            return true;
        }
        let is_one_value = !text.contains(['\n', '"']) && !text.contains("://") && !holds_a_credential(text);
        let by_name = SECRETS.harmless_names.has(&self.name)
            || (self.within == Within::Attributes && SECRETS.harmless_attributes.has(&self.name));
        match self.within {
            Within::Secret => false,
            _ if !is_one_value => false,
            _ if by_name || has_harmless_shape(text) => true,
            Within::Policy => true,
            Within::Labels => !looks_random(text),
            Within::Attributes | Within::Document => {
                SECRETS.prose.has(&self.name) && (is_plain_prose(text) || is_a_controllers_note(text))
            }
        }
    }

    /// Calls `visit` with each string within `value` that is not shown as it is.
    pub fn each_hidden(&self, value: &Value, visit: &mut impl FnMut(&Value)) {
        match value {
            Value::String(text) if !self.is_harmless(text) => match self.inside().zip(structure_of(text)) {
                Some((inside, document)) => inside.each_hidden(&document, visit),
                None => visit(value),
            },
            Value::Array(items) => items.iter().for_each(|item| self.each_hidden(item, visit)),
            Value::Object(_) if is_policy(value) && !matches!(self.within, Within::Policy | Within::Secret) => {
                Place { within: Within::Policy, ..self.clone() }.each_hidden(value, visit)
            }
            Value::Object(entries) => {
                // A variable's name stands beside its value, and only the value can be a secret.
                let is_its_name = |key: &String| self.nested > 0 && key == "name" && entries.contains_key("value");
                let others = entries.iter().filter(|(key, _)| !is_its_name(key));
                others.for_each(|(key, inner)| self.under(key).each_hidden(inner, visit));
            }
            _ => {}
        }
    }
}

/// The description by which a controller knows its own rules.
fn is_a_controllers_note(text: &str) -> bool {
    let mut marks = CONTROLLERS.item.iter().filter(|row| row.field.has("description"));
    !text.contains(char::is_whitespace) && marks.any(|row| row.values.has(text))
}

/// The name that an object gives itself.
pub(super) fn label_of(object: &Value) -> Option<&str> {
    ["name", "Name", "key", "Key", "ParameterKey"].iter().find_map(|field| object.get(field)?.as_str())
}

/// A key is a name, unless it looks like a secret itself.
pub(super) fn shown_key(key: &str) -> &str {
    if (looks_random(key) && !is_an_aws_host(key)) || (key.contains([' ', '=']) && holds_a_credential(key)) {
        MASK
    } else {
        key
    }
}
