//! What one version of a state holds.

use serde::{Deserialize, Serialize};
use tfstate::{Attributes, Document, Object, ParseError};

use super::Outline;
use crate::KeyedHasher;

/// What we remember of a version, so that the next can be judged even if this one is destroyed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionFacts {
    pub serial: u64,
    pub lineage: String,
    pub terraform_version: Option<String>,
    /// Unknown for an encrypted state.
    pub managed: Option<usize>,
    pub data: Option<usize>,
    /// It has no resources and no outputs.
    pub blank: bool,
    pub encrypted: bool,
    /// Its providers come from OpenTofu's registry.
    pub tofu_registry: bool,
    /// It is all on one line, as OpenTofu writes it.
    pub compact: bool,
    pub fingerprint: String,
}

/// A version that was readable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Known {
    pub version: String,
    #[serde(rename = "marks")]
    pub facts: VersionFacts,
}

#[derive(Debug)]
pub enum Content {
    Deleted,
    Empty,
    Unreadable(ParseError),
    /// With the state's outline, unless it is encrypted.
    Readable(VersionFacts, Option<Outline>),
}

/// From this size, a second thread is worth starting.
const LARGE: usize = 1 << 20;
/// The bytes of attributes that go to the second thread at a time.
const BATCH: usize = 256 << 10;

fn outline(bytes: &[u8]) -> (Result<Document, ParseError>, Outline) {
    let mut outline = Outline::default();
    (tfstate::parse_each(bytes, |object| outline.add(&object)), outline)
}

fn outline_on_two_threads(bytes: &[u8]) -> (Result<Document, ParseError>, Outline) {
    let mut outline = Outline::default();
    let (sender, batches) = std::sync::mpsc::sync_channel::<Vec<Object>>(2);
    let document = std::thread::scope(|scope| {
        scope.spawn(|| batches.into_iter().flatten().for_each(|object| outline.add(&object)));
        let sender = sender;
        let mut batch = Vec::new();
        let mut size = 0;
        let document = tfstate::parse_each(bytes, |object| {
            size += size_of::<Object>() + if let Attributes::Json(text) = &object.attributes { text.len() } else { 0 };
            batch.push(object);
            if size >= BATCH {
                (_, size) = (sender.send(std::mem::take(&mut batch)), 0);
            }
        });
        _ = sender.send(batch);
        document
    });
    (document, outline)
}

impl Content {
    /// A state that Terraform would refuse is unreadable.
    pub fn of(bytes: &[u8], hasher: &KeyedHasher) -> Self {
        match Content::read(bytes, hasher) {
            (_, Some(refusal)) => Content::Unreadable(refusal),
            (content, None) => content,
        }
    }

    /// For a version that is only compared with: whatever can be read of it will do.
    pub fn of_earlier(bytes: &[u8], hasher: &KeyedHasher) -> Self {
        Content::read(bytes, hasher).0
    }

    fn read(bytes: &[u8], hasher: &KeyedHasher) -> (Self, Option<ParseError>) {
        // MD5 only shortens the input; it is several times faster than SHA-256 on a large state.
        let fingerprint = || hasher.hash([crate::digest::md5(bytes)]);
        let ((document, outline), fingerprint) = std::thread::scope(|scope| {
            let beside = (bytes.len() >= LARGE).then(|| scope.spawn(fingerprint));
            let parsed = if beside.is_some() { outline_on_two_threads(bytes) } else { outline(bytes) };
            (parsed, beside.and_then(|thread| thread.join().ok()).unwrap_or_else(fingerprint))
        });
        match document {
            Err(error) => (Content::Unreadable(error), None),
            Ok(Document::Empty) => (Content::Empty, None),
            Ok(Document::Encrypted(tfstate::Envelope { serial, lineage, blank })) => {
                let facts = VersionFacts { serial, lineage, blank, encrypted: true, fingerprint, ..Default::default() };
                (Content::Readable(facts, None), None)
            }
            Ok(Document::State(state)) => {
                let outline = outline.finish(&state);
                let facts = VersionFacts {
                    serial: state.serial,
                    lineage: state.lineage,
                    terraform_version: state.terraform_version,
                    managed: Some(outline.current().count()),
                    data: Some(outline.data_sources),
                    blank: outline.entries.is_empty() && outline.data_sources == 0 && state.outputs.is_empty(),
                    encrypted: false,
                    tofu_registry: outline.tofu_registry,
                    compact: !bytes.trim_ascii().contains(&b'\n'),
                    fingerprint,
                };
                (Content::Readable(facts, Some(outline)), state.refusal)
            }
        }
    }

    pub fn facts(&self) -> Option<&VersionFacts> {
        match self {
            Content::Readable(facts, _) => Some(facts),
            _ => None,
        }
    }

    pub fn outline(&self) -> Option<&Outline> {
        match self {
            Content::Readable(_, outline) => outline.as_ref(),
            _ => None,
        }
    }
}

impl VersionFacts {
    /// Whether it is worth comparing the two versions' content.
    pub fn resembles(&self, other: &VersionFacts) -> bool {
        !self.encrypted && (&self.lineage, self.managed, self.data) == (&other.lineage, other.managed, other.data)
    }
}
