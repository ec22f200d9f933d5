//! The path to a value within a resource, such as `ingress[0].cidr_blocks` or `tags["cost center"]`.

use std::fmt;
use std::str::FromStr;

use crate::traversal::{Part, is_name_character, parts, quote};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    attribute: String,
    segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// A block's field, or a map's key.
    Name(String),
    Index(usize),
    /// The block of a set that has this name.
    Label(String),
}

fn needs_quotes(name: &str) -> bool {
    name.is_empty() || !name.chars().all(is_name_character)
}

impl Path {
    pub fn new(attribute: &str) -> Self {
        Path { attribute: attribute.into(), segments: Vec::new() }
    }

    pub fn join(&self, segment: Segment) -> Self {
        let mut longer = self.clone();
        longer.segments.push(segment);
        longer
    }

    /// The top-level attribute.
    pub fn attribute(&self) -> &str {
        &self.attribute
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// As rules name it: with no indexes or labels, and with keys unquoted.
    pub fn without_indexes(&self) -> String {
        let names = self.segments.iter().filter_map(|segment| match segment {
            Segment::Name(name) => Some(name.as_str()),
            Segment::Index(_) | Segment::Label(_) => None,
        });
        std::iter::once(self.attribute()).chain(names).collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.attribute)?;
        self.segments.iter().try_for_each(|segment| match segment {
            Segment::Name(name) if !needs_quotes(name) => write!(f, ".{name}"),
            Segment::Name(name) | Segment::Label(name) => write!(f, "[{}]", quote(name)),
            Segment::Index(index) => write!(f, "[{index}]"),
        })
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not an attribute's path")]
pub struct NotAPath;

/// A label that needs quotes is spelt like a key, and is read as one.
impl FromStr for Path {
    type Err = NotAPath;

    fn from_str(text: &str) -> Result<Self, NotAPath> {
        let mut parts = parts(text).ok_or(NotAPath)?.into_iter();
        let Some(Part::Name(attribute)) = parts.next() else { return Err(NotAPath) };
        let segment = |part| match part {
            Part::Quoted(name) if !needs_quotes(&name) => Ok(Segment::Label(name)),
            Part::Name(name) | Part::Quoted(name) => Ok(Segment::Name(name)),
            Part::Index(index) => index.try_into().map(Segment::Index).map_err(|_| NotAPath),
        };
        Ok(Path { attribute, segments: parts.map(segment).collect::<Result<_, _>>()? })
    }
}
