//! Looks inside strings that have a structure: JSON, YAML, headers and URLs.

use serde_json::{Map, Value, json};
use url::Url;

use crate::compare::node::MASK;
use crate::harmless::is_plain_word;

/// Longer than any template that AWS takes inline.
const MAX_YAML_BYTES: usize = 1 << 20;

/// The object or list that `text` spells.
pub fn structure_of(text: &str) -> Option<Value> {
    let json = || text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())?;
    json().or_else(|| yaml(text))
}

/// Lines of headers are YAML too. Much free text also is, by chance, so the top must be a map with names for keys.
fn yaml(text: &str) -> Option<Value> {
    if text.len() > MAX_YAML_BYTES || !text.trim().contains('\n') {
        return None;
    }
    let document = from_yaml(serde_norway::from_str(text).ok()?);
    let is_name = |key: &String| key.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    document.as_object()?.keys().all(is_name).then_some(document)
}

fn from_yaml(value: serde_norway::Value) -> Value {
    use serde_norway::Value as Yaml;
    let key = |key| match from_yaml(key) {
        Value::String(text) => text,
        other => other.to_string(),
    };
    match value {
        Yaml::Sequence(items) => items.into_iter().map(from_yaml).collect(),
        Yaml::Mapping(entries) => entries.into_iter().map(|(name, value)| (key(name), from_yaml(value))).collect(),
        // Such as CloudFormation's `!Ref`.
        Yaml::Tagged(tagged) => json!({tagged.tag.to_string(): from_yaml(tagged.value)}),
        scalar => serde_json::to_value(scalar).unwrap_or_default(),
    }
}

pub fn url_in(text: &str) -> Option<Url> {
    // The parser would drop line breaks, and read the rest of a script as a path.
    let is_one_word = text.contains("://") && !text.contains(char::is_whitespace);
    // With a slash in its password, the user's name and the start of the password would pass for a host and port.
    let is_sure = |url: &Url| url.has_host() && (!text.contains('@') || !url.username().is_empty());
    is_one_word.then(|| Url::parse(text).ok().filter(is_sure))?
}

/// A webhook's secret is in its path, so only plain words of that are shown.
pub fn shown_url(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    let names_a_resource = url.scheme() == "s3" || (host.starts_with("sqs.") && host.ends_with(".amazonaws.com"));
    let is_plain = |part: &str| names_a_resource || (part.to_lowercase() == part && part.split('.').all(is_plain_word));
    let path: Vec<_> = url.path().split('/').map(|part| if is_plain(part) { part } else { MASK }).collect();
    let hidden = |before: &str, after: &str, part: Option<&str>| part.map(|_| format!("{before}{MASK}{after}"));
    let parts = [
        Some(format!("{}://", url.scheme())),
        hidden("", "@", Some(url.username()).filter(|name| !name.is_empty()).or(url.password())),
        Some(host.into()),
        url.port().map(|port| format!(":{port}")),
        Some(path.join("/")).filter(|path| path != "/"),
        hidden("?", "", url.query()),
        hidden("#", "", url.fragment()),
    ];
    parts.into_iter().flatten().collect()
}

/// The parts that `shown_url` hides, by name.
pub fn hidden_parts(url: &Url) -> Value {
    let query: Map<_, _> = url
        .query_pairs()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    json!({"user": url.username(), "password": url.password(), "path": url.path(), "query": query, "fragment": url.fragment()})
}
