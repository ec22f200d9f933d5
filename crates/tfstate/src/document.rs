//! Says what some bytes are: a state, an encrypted state, nothing at all, or something else.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use serde::de::IgnoredAny;
use serde_json::error::Category;

use crate::fields::{self, Expect, Fields, Table, count};
use crate::json::{Json, Kind};
use crate::{MAX_BYTES, MAX_DEPTH, Object, ParseError, State, v3, v4};

#[derive(Debug)]
pub enum Document {
    /// Zero bytes, which Terraform takes for "no state yet".
    Empty,
    /// Terraform may still refuse it: see its `refusal`.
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

/// The fields of every format version. Each version ignores the others'.
const TOP: Table<13> = [
    ("version", Expect::Count),
    ("terraform_version", Expect::Text),
    ("serial", Expect::Count),
    ("lineage", Expect::Text),
    ("outputs", Expect::Map),
    ("resources", Expect::List),
    ("check_results", Expect::List),
    ("modules", Expect::List),
    ("backend", Expect::Map),
    ("remote", Expect::Map),
    ("encryption_version", Expect::Text),
    ("encrypted_data", Expect::Text),
    ("format_version", Expect::Anything),
];
const COMMON_FIELDS: [&str; 3] = ["terraform_version", "serial", "lineage"];
const V3_FIELDS: [&str; 3] = ["modules", "backend", "remote"];
const V4_FIELDS: [&str; 3] = ["outputs", "resources", "check_results"];

/// Decodes a file as editors and shells save it: UTF-8, or whatever its byte order mark says.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn parse(bytes: &[u8]) -> Result<Document, ParseError> {
    let mut objects = Vec::new();
    Ok(match parse_each(bytes, |object| objects.push(object))? {
        Document::State(state) => Document::State(State { objects, ..state }),
        other => other,
    })
}

/// Hands each object to `visit` and keeps none, so the state that it returns has no objects.
pub fn parse_each(bytes: &[u8], mut visit: impl FnMut(Object)) -> Result<Document, ParseError> {
    if bytes.is_empty() {
        return Ok(Document::Empty);
    }
    if bytes.len() as u64 > MAX_BYTES {
        return Err(ParseError::TooLarge);
    }
    let text = text(bytes);
    serde_json::from_str::<IgnoredAny>(&text).map_err(syntax)?;
    let mut reader = Json::new(&text).reader();
    let top = Fields::read(&mut reader, "it", &TOP);
    let [version, .., encryption_version, encrypted_data, format_version] = top.values;
    let document = match version.filter(|_| wrong(&top, &["version"]).is_none()).map(|found| count(Some(found))) {
        Some(3 | 4) if reader.deepest >= MAX_DEPTH => return Err(ParseError::TooDeep),
        Some(3) => Document::State(state(&top, 3, &V3_FIELDS, version_3(&top, &mut visit)?)),
        Some(4) => Document::State(state(&top, 4, &V4_FIELDS, version_4(&top, &mut visit)?)),
        Some(other) => return Err(ParseError::UnsupportedVersion(other)),
        None if !fields::text(encryption_version).is_empty() => Document::Encrypted(envelope(&top, encrypted_data)?),
        None if format_version.is_some() => return Err(ParseError::ShowOutput),
        None => return Err(ParseError::NoVersion),
    };
    match (document, encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| ParseError::Encoding(encoding.name()))) {
        (Document::State(state), Some(saved_as)) => {
            Ok(Document::State(State { refusal: state.refusal.clone().or(Some(saved_as)), ..state }))
        }
        (_, Some(saved_as)) => Err(saved_as),
        (document, None) => Ok(document),
    }
}

fn syntax(error: serde_json::Error) -> ParseError {
    match error.classify() {
        Category::Eof => ParseError::Truncated,
        _ => ParseError::NotJson { line: error.line(), column: error.column() },
    }
}

fn wrong(top: &Fields<13>, names: &[&str]) -> Option<ParseError> {
    top.wrong.iter().find(|(name, _)| names.contains(name)).map(|(_, problem)| ParseError::Invalid(problem.clone()))
}

fn envelope(top: &Fields<13>, data: Option<Json>) -> Result<Envelope, ParseError> {
    let [_, _, serial, lineage, ..] = top.values;
    wrong(top, &["serial", "lineage", "encrypted_data"]).map_or(Ok(()), Err)?;
    let data = data.ok_or_else(|| ParseError::Invalid("its encrypted data is missing".into()))?;
    let blank = BLANK_CIPHERTEXT_CHARS.contains(&data.text().len());
    Ok(Envelope { serial: count(serial), lineage: fields::text(lineage), blank })
}

/// Adds what the format versions share to the `contents` of one.
fn state(top: &Fields<13>, format_version: u8, own_fields: &[&str], contents: State) -> State {
    let [_, terraform_version, serial, lineage, ..] = top.values;
    let terraform_version = Some(fields::text(terraform_version)).filter(|version| !version.is_empty());
    let no_version = terraform_version.as_deref().is_some_and(|version| !is_version_number(version));
    let refusal = (wrong(top, &COMMON_FIELDS).or(wrong(top, own_fields)))
        .or(no_version.then(|| ParseError::Invalid("terraform_version is no version number".into())))
        .or(contents.refusal.clone());
    let serial = count(serial);
    let lineage = fields::text(lineage);
    State { format_version, terraform_version, serial, lineage, refusal, ..contents }
}

fn version_3(top: &Fields<13>, visit: &mut impl FnMut(Object)) -> Result<State, ParseError> {
    let [.., modules, backend, remote, _, _, _] = top.values;
    wrong(top, &["modules"]).map_or(Ok(()), Err)?;
    let (objects, outputs) = v3::contents(modules.unwrap_or(Json::NULL).to_value())?;
    let has_backend = [backend, remote].iter().flatten().any(|settings| settings.kind() == Kind::Object);
    if objects.is_empty() && outputs.is_empty() && has_backend {
        return Err(ParseError::BackendSettings);
    }
    objects.into_iter().for_each(visit);
    Ok(State { outputs, ..State::default() })
}

fn version_4(top: &Fields<13>, visit: &mut impl FnMut(Object)) -> Result<State, ParseError> {
    let [_, _, _, _, outputs, resources, check_results, ..] = top.values;
    wrong(top, &["resources"]).map_or(Ok(()), Err)?;
    let mut read = v4::Resources::default();
    read.read(resources, visit);
    let outputs = v4::outputs(outputs.unwrap_or(Json::NULL), &mut read.refusals);
    if let Err(problem) = v4::check_results(check_results) {
        read.refusals.by_both(|| format!("in check_results, {problem}"));
    }
    let refusal = read.refusals.reason().map(ParseError::Invalid);
    Ok(State { outputs, refusal, without_provider: read.without_provider, ..State::default() })
}

/// Numbers joined by dots, then perhaps a pre-release and build data. It is looser than semantic versioning.
fn is_version_number(text: &str) -> bool {
    let are_words = |text: &str| {
        let is_word_character = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '~';
        text.split('.').all(|word| !word.is_empty() && word.chars().all(is_word_character))
    };
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, build) = text.split_once('+').unwrap_or((text, "none"));
    let (numbers, pre_release) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    numbers.split('.').all(|number| number.parse::<i64>().is_ok())
        && (pre_release.is_empty() || are_words(pre_release))
        && are_words(build)
}
