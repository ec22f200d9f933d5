//! Places in the text, and within a value.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use crate::file::{File, Line};

/// The module instance, or file of inputs, that some text is read for.
#[derive(Clone, Default)]
pub struct Home {
    /// Such as `module.a["x"]`. Empty for the root module.
    pub module: String,
    /// The steps from what one environment alone usually has. An edit prefers the nearest.
    pub depth: usize,
    /// If `terraform init` fetched it: the call that led to it.
    pub fetched_for: Option<Line>,
    /// As in a var-file or a default, it may hold no reference and no function.
    pub is_constant: bool,
}

#[derive(Clone)]
pub struct Site {
    pub file: Arc<File>,
    pub range: Range<usize>,
    pub home: Rc<Home>,
}

impl Site {
    pub fn line(&self) -> Line {
        self.file.line_at(self.range.start)
    }

    pub fn text(&self) -> &str {
        self.file.text.get(self.range.clone()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Within {
    File,
    Block,
    Object,
    List,
}

/// A list, an object, a block or a file, as it is written.
pub struct Container {
    pub site: Site,
    pub within: Within,
    /// Without nested blocks.
    pub entries: Vec<Entry>,
    /// Of a block: its last attribute or nested block.
    pub last: Option<Range<usize>>,
}

pub struct Entry {
    pub key: Step,
    /// From the key to the end of the value. An override file has its own.
    pub site: Site,
    pub value: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Name(String),
    Index(usize),
    /// From a string into the JSON that it holds.
    Document,
}
