//! What one version of a state holds.

use serde::{Deserialize, Serialize};
use tfstate::{Document, ParseError, State};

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
#[expect(clippy::large_enum_variant, reason = "nearly every version is readable")]
pub enum Content {
    Deleted,
    Empty,
    Unreadable(ParseError),
    /// With the state itself, unless it is encrypted.
    Readable(VersionFacts, Option<State>),
}

impl Content {
    pub fn of(bytes: &[u8], hasher: &KeyedHasher) -> Self {
        // MD5 only shortens the input; it is several times faster than SHA-256 on a large state.
        let fingerprint = || hasher.hash([crate::digest::md5(bytes)]);
        match tfstate::parse(bytes) {
            Err(error) => Content::Unreadable(error),
            Ok(Document::Empty) => Content::Empty,
            Ok(Document::Encrypted(tfstate::Envelope { serial, lineage, blank })) => {
                let facts = VersionFacts {
                    serial,
                    lineage,
                    blank,
                    encrypted: true,
                    fingerprint: fingerprint(),
                    ..VersionFacts::default()
                };
                Content::Readable(facts, None)
            }
            Ok(Document::State(state)) => {
                let facts = VersionFacts {
                    serial: state.serial,
                    lineage: state.lineage.clone(),
                    terraform_version: state.terraform_version.clone(),
                    managed: Some(state.managed().count()),
                    data: Some(state.objects.iter().filter(|o| o.address.resource.mode == tfstate::Mode::Data).count()),
                    blank: state.objects.is_empty() && state.outputs.is_empty(),
                    encrypted: false,
                    tofu_registry: state.objects.iter().any(|object| object.provider.host == "registry.opentofu.org"),
                    compact: !bytes.trim_ascii().contains(&b'\n'),
                    fingerprint: fingerprint(),
                };
                Content::Readable(facts, Some(state))
            }
        }
    }

    pub fn facts(&self) -> Option<&VersionFacts> {
        match self {
            Content::Readable(facts, _) => Some(facts),
            _ => None,
        }
    }

    pub fn state(&self) -> Option<&State> {
        match self {
            Content::Readable(_, state) => state.as_ref(),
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
