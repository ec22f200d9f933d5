//! Finds the passwords, private keys and tokens that lie in a state in plain text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use tfstate::value::is_zero;
use tfstate::{Mode, Object, Path, Segment, State};

use crate::KeyedHasher;
use crate::compare::has_values;
use crate::finding::SecretPlace;
use crate::harmless::has_harmless_shape;
use crate::object::{name_for_secrets, text};
use crate::resource_types::{ESTATE, KnownSecret, SECRETS};

/// Every name of a secret has one of these, which is far quicker to test.
const HINTS: [&str; 5] = ["pass", "secret", "token", "key", "connection"];

fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    HINTS.iter().any(|hint| lower.contains(hint)) && {
        let snake = heck::ToSnakeCase::to_snake_case(name);
        // Blocks that set how long tokens last have attributes named after them. A variable's name is in capitals.
        ESTATE.secrets.names.has(&snake) && !ESTATE.secrets.but_not.has(name)
    }
}

/// What stands under a secret's name and only says where the secret is, or that there is none.
fn is_pointer(value: &str) -> bool {
    ["/", "${", "{{", "$(", "ssm:", "vault:", "projects/"].iter().any(|start| value.starts_with(start))
        || value.bytes().all(|byte| byte == b'*')
        || has_harmless_shape(value)
        || is_only_an_address(value)
}

/// Such as `redis://cache:6379/0`, with no password and no path that could be one.
fn is_only_an_address(value: &str) -> bool {
    let with_scheme = if value.contains("://") { value.into() } else { format!("tcp://{value}") };
    url::Url::parse(&with_scheme).is_ok_and(|url| {
        let has_no_secret = url.password().is_none() && url.query().is_none() && url.username().len() < 16;
        has_no_secret && url.path().len() < 16 && (value.contains("://") || url.port().is_some())
    })
}

/// A start-up script, as it is or in base64, that gives a secret's name a value.
fn sets_a_secret(script: &str) -> bool {
    let decoded = STANDARD.decode(script).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let script = decoded.as_deref().unwrap_or(script);
    let assignments = script.split(['\n', ';']).filter_map(|line| line.split_once(['=', ':']));
    let is_secret = |(name, value): (&str, &str)| {
        let value = value.trim().trim_matches(['"', '\'']);
        let name = name.split_whitespace().last().unwrap_or_default().trim_matches(['"', '\'', '-']);
        is_secret_name(name) && !value.is_empty() && !value.starts_with(['$', '`']) && !is_pointer(value)
    };
    has_secret_shape(script) || assignments.into_iter().any(is_secret)
}

fn has_secret_shape(value: &str) -> bool {
    let has_password = |rest: &str| {
        let login = rest.split(['/', ' ', '"']).next().and_then(|host| host.rsplit_once('@'));
        login.and_then(|(login, _)| login.split_once(':')).is_some_and(|(_, password)| !is_pointer(password))
    };
    let is_token = |word: &str| {
        word.len() >= 24
            && !["eyJ", "sk-", "--"].iter().any(|start| word.starts_with(start))
            && SECRETS.token_prefixes.has(word)
    };
    value.len() >= 16
        && (value.contains("PRIVATE KEY-----")
            || value.contains("hooks.slack.com/services/")
            || value.split("://").skip(1).any(has_password)
            || value.split([' ', '\n', '=', '"', '\'']).any(is_token))
}

/// Adds the steps to each secret within `value`. Of one inside a document, only the way to the document is given.
fn search<'a>(name: &str, value: &'a Value, steps: &mut Vec<(Option<&'a str>, usize)>, found: &mut Vec<Vec<Segment>>) {
    let is_secret = match value {
        Value::String(text) if text.is_empty() => false,
        Value::String(text) if name.starts_with("user_data") || name == "custom_data" => sets_a_secret(text),
        Value::String(text) => (is_secret_name(name) && !is_pointer(text)) || has_secret_shape(text) || holds_one(text),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                steps.push((None, index));
                search(name, item, steps, found);
                steps.pop();
            }
            false
        }
        Value::Object(fields) => {
            // Variables are often lists of names and values.
            let variable = text(value, "name").or(text(value, "key"));
            // A value of any type is stored beside that type, which names its parts.
            let is_its_type = |key: &str| key == "type" && fields["type"].is_array() && fields.contains_key("value");
            for (key, field) in fields.iter().filter(|(key, _)| *key != "tags_all" && !is_its_type(key)) {
                steps.push((Some(key), 0));
                search(variable.filter(|_| key == "value").unwrap_or(key), field, steps, found);
                steps.pop();
            }
            false
        }
        _ => false,
    };
    let segment =
        |(key, index): &(Option<&str>, usize)| key.map_or(Segment::Index(*index), |key| Segment::Name(key.into()));
    found.extend(is_secret.then(|| steps.iter().map(segment).collect()));
}

/// Whether it is a JSON document with a secret in it. A policy only names the keys of its conditions.
fn holds_one(text: &str) -> bool {
    let document = Some(text).filter(|text| text.starts_with(['{', '[']) && !text.contains("\"Statement\""));
    let Some(document) = document.and_then(|text| serde_json::from_str::<Value>(text).ok()) else { return false };
    let mut found = Vec::new();
    search("", &document, &mut Vec::new(), &mut found);
    !found.is_empty()
}

fn paths_in(attribute: &str, value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    search(attribute, value, &mut Vec::new(), &mut found);
    let path =
        |steps: Vec<Segment>| steps.into_iter().fold(Path::new(attribute), |path, step| path.join(step)).to_string();
    found.into_iter().map(path).collect()
}

fn places_in(object: &Object, attributes: &Value) -> Vec<SecretPlace> {
    let mode = if object.address.resource.mode == Mode::Data { "data." } else { "" };
    let kind = format!("{mode}{}", object.type_name());
    let is_about_it = |row: &&KnownSecret| row.types.has(&kind) && has_values(attributes, &row.only);
    let rows: Vec<_> = ESTATE.secrets.known.iter().filter(is_about_it).collect();
    let mut places = Vec::new();
    for (name, value) in
        attributes.as_object().into_iter().flatten().filter(|(name, value)| !is_zero(value) && *name != "tags_all")
    {
        let known = rows.iter().find(|row| row.attributes.has(name));
        let paths = if known.is_some() { vec![name.clone()] } else { paths_in(name, value) };
        let instead = known.and_then(|row| row.instead.clone());
        places.extend(paths.into_iter().map(|path| SecretPlace {
            address: object.address.to_string(),
            path,
            instead: instead.clone(),
        }));
    }
    places
}

/// Each with a hash that stays the same if its resource moves.
pub(super) fn secrets_in_object(
    object: &Object,
    attributes: &Value,
    hasher: &KeyedHasher,
) -> Vec<(String, SecretPlace)> {
    let with_hash = |place: SecretPlace| (hasher.hash([&name_for_secrets(object, attributes), &place.path]), place);
    places_in(object, attributes).into_iter().map(with_hash).collect()
}

pub(super) fn secrets_in_outputs(state: &State, hasher: &KeyedHasher) -> Vec<(String, SecretPlace)> {
    let mut secrets = Vec::new();
    for (name, _) in state.outputs.iter().filter(|(name, output)| !paths_in(name, &output.value()).is_empty()) {
        let address = format!("output.{name}");
        secrets.push((hasher.hash([&address]), SecretPlace { address, path: "value".into(), instead: None }));
    }
    secrets
}
