//! What tracing finds: edits to try, and places where a change could go no further.

use std::sync::Arc;

use super::change::Change;
use crate::file::{File, Line};
use crate::writing::splice::Splice;

/// A reference on the way from an attribute to the line that gives its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub name: String,
    pub at: Line,
}

#[derive(Clone)]
pub struct FileEdit {
    pub file: Arc<File>,
    pub splices: Vec<Splice>,
}

/// A change to the element that a loop is to gain.
#[derive(Clone)]
pub struct Probed<'t> {
    pub id: u32,
    pub is_key: bool,
    pub change: Change<'t>,
}

/// The lowest is tried first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// A default is for everyone who calls the code later, too.
    pub is_of_a_default: bool,
    pub depth: usize,
    /// It copies a value, or wraps an expression in a function.
    pub is_roundabout: bool,
}

#[derive(Clone, Default)]
pub struct Candidate<'t> {
    pub edits: Vec<FileEdit>,
    pub probed: Vec<Probed<'t>>,
    pub rank: Rank,
    /// From the attribute on.
    pub chain: Vec<Link>,
    pub at: Line,
}

impl<'t> Candidate<'t> {
    /// Whether the two make different edits at one place.
    pub fn clashes_with(&self, other: &Candidate) -> bool {
        let touch = |a: &Splice, b: &Splice| a.range.start <= b.range.end && b.range.start <= a.range.end;
        let clash = |a: &FileEdit, b: &FileEdit| {
            a.file.path == b.file.path
                && a.splices != b.splices
                && a.splices.iter().any(|a| b.splices.iter().any(|b| touch(a, b)))
        };
        self.edits.iter().any(|own| other.edits.iter().any(|theirs| clash(own, theirs)))
    }

    /// With the edits of both.
    pub fn and(mut self, other: &Candidate<'t>) -> Self {
        if self.edits.is_empty() {
            self.at = other.at.clone();
            self.chain = other.chain.clone();
        }
        for edit in &other.edits {
            if !self.edits.iter().any(|own| own.file.path == edit.file.path && own.splices == edit.splices) {
                self.edits.push(edit.clone());
            }
        }
        self.probed.extend(other.probed.iter().cloned());
        self.rank = self.rank.max(other.rank);
        self
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Expression(Line),
    /// The variable's name.
    Given(String),
    /// The call that led to the module.
    Fetched(Line),
    Json(Line),
}

#[derive(Clone)]
pub struct DeadEnd {
    pub obstacle: Obstacle,
    pub chain: Vec<Link>,
}
