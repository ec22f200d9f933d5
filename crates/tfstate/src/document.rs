//! Says what some bytes are: a state, an encrypted state, nothing at all, or something else.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::error::Category;
use serde_json::value::RawValue;

use crate::state::deep;
use crate::{MAX_BYTES, MAX_DEPTH, Output, ParseError, State, v3, v4};

#[derive(Debug)]
pub enum Document {
    /// Zero bytes, which Terraform takes for "no state yet".
    Empty,
    State(State),
    Encrypted(Envelope),
}

/// What OpenTofu leaves readable around an encrypted state.
#[derive(Debug)]
pub struct Envelope {
    pub serial: u64,
    pub lineage: String,
    /// The ciphertext is as long as the state, and this one is too short to hold a resource or an output.
    pub blank: bool,
}

const BLANK_CIPHERTEXT_CHARS: RangeInclusive<usize> = 200..=260;

#[derive(Deserialize)]
struct Stored<'a> {
    version: Option<u64>,
    terraform_version: Option<String>,
    serial: Option<u64>,
    lineage: Option<String>,
    outputs: Option<BTreeMap<String, Output>>,
    resources: Option<Vec<v4::StoredResource>>,
    modules: Option<Vec<v3::Module>>,
    backend: Option<IgnoredAny>,
    remote: Option<IgnoredAny>,
    encryption_version: Option<String>,
    #[serde(borrow)]
    encrypted_data: Option<&'a RawValue>,
    format_version: Option<IgnoredAny>,
}

/// Decodes a file as editors and shells save it: UTF-8, or whatever its byte order mark says.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn parse(bytes: &[u8]) -> Result<Document, ParseError> {
    if bytes.is_empty() {
        return Ok(Document::Empty);
    }
    if bytes.len() as u64 > MAX_BYTES {
        return Err(ParseError::TooLarge);
    }
    let text = text(bytes);
    if !text.trim_start().starts_with('{') {
        return Err(serde_json::from_str::<IgnoredAny>(&text).map_or_else(syntax, |_| ParseError::NoVersion));
    }
    if nests_too_deep(text.as_bytes()) {
        return Err(ParseError::TooDeep);
    }
    let last_of_each;
    let stored: Stored = match serde_json::from_str(&text) {
        // Where a name is repeated, Terraform takes the last value, as a map does and a struct does not.
        Err(error) if error.to_string().starts_with("duplicate field") => {
            last_of_each = deep(serde_json::from_str(&text).map_err(syntax)?).to_string();
            serde_json::from_str(&last_of_each).map_err(|error| explain(&last_of_each, error))
        }
        parsed => parsed.map_err(|error| explain(&text, error)),
    }?;
    let (serial, lineage) = (stored.serial.unwrap_or(0), stored.lineage.unwrap_or_default());
    if stored.encryption_version.is_some_and(|version| !version.is_empty()) {
        let data = stored.encrypted_data.ok_or_else(|| ParseError::Invalid("its encrypted data is missing".into()))?;
        let blank = BLANK_CIPHERTEXT_CHARS.contains(&data.get().len());
        return Ok(Document::Encrypted(Envelope { serial, lineage, blank }));
    }
    let (format_version, (objects, outputs)) = match stored.version {
        Some(4) => (4, (v4::objects(stored.resources.unwrap_or_default())?, stored.outputs.unwrap_or_default())),
        Some(3) => (3, v3::contents(stored.modules.unwrap_or_default())?),
        Some(other) => return Err(ParseError::UnsupportedVersion(other)),
        None if stored.format_version.is_some() => return Err(ParseError::ShowOutput),
        None => return Err(ParseError::NoVersion),
    };
    if objects.is_empty() && outputs.is_empty() && (stored.backend.is_some() || stored.remote.is_some()) {
        return Err(ParseError::BackendSettings);
    }
    let terraform_version = stored.terraform_version.filter(|version| !version.is_empty());
    if terraform_version.as_deref().is_some_and(|v| !v.trim_start_matches('v').starts_with(char::is_numeric)) {
        return Err(ParseError::Invalid("terraform_version is no version number".into()));
    }
    Ok(Document::State(State { format_version, terraform_version, serial, lineage, outputs, objects }))
}

fn syntax(error: serde_json::Error) -> ParseError {
    match error.classify() {
        Category::Eof => ParseError::Truncated,
        _ => ParseError::NotJson { line: error.line(), column: error.column() },
    }
}

/// Other format versions have other shapes, so the version explains a failure better than the field that failed.
fn explain(text: &str, error: serde_json::Error) -> ParseError {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<Value>,
    }
    match serde_json::from_str::<Versioned>(text).map(|head| head.version.as_ref().and_then(Value::as_u64)) {
        Err(error) => syntax(error),
        Ok(None) => ParseError::NoVersion,
        Ok(Some(3 | 4)) => ParseError::Invalid(format!(
            "a field is missing or has the wrong type (line {}, column {})",
            error.line(),
            error.column()
        )),
        Ok(Some(other)) => ParseError::UnsupportedVersion(other),
    }
}

fn nests_too_deep(json: &[u8]) -> bool {
    let mut depth = 0usize;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            b'{' | b'[' if depth == MAX_DEPTH => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}
