//! Parses one file into its top-level blocks.

use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::structure::{Block, Body};

use crate::file::{CodeError, File, Line};
use crate::json;
use crate::repairs::repaired;

/// A top-level block.
pub struct Declared {
    pub file: Arc<File>,
    pub block: Block,
    pub start: usize,
}

impl Declared {
    pub fn line(&self) -> Line {
        self.file.line_at(self.start)
    }

    /// Within JSON, only blocks have a line of their own.
    pub fn line_of(&self, part: &impl Span) -> Line {
        self.file.line_at(part.span().filter(|_| !self.file.is_json()).map_or(self.start, |span| span.start))
    }

    /// As an address spells it: `aws_vpc.main`, `var.size`, `provider.aws.eu`.
    pub fn name(&self) -> String {
        let kind = match self.block.ident.as_str() {
            "resource" => None,
            "variable" => Some("var"),
            other => Some(other),
        };
        let alias = self.block.body.get_attribute("alias").filter(|_| kind == Some("provider"));
        let labels = self.block.labels.iter().map(|label| label.as_str());
        kind.into_iter().chain(labels).chain(alias.and_then(|alias| alias.value.as_str())).collect::<Vec<_>>().join(".")
    }
}

pub fn declared(file: Arc<File>) -> Result<Vec<Arc<Declared>>, CodeError> {
    let with_start = |block: Block| {
        let start = block.span().map_or(0, |span| span.start);
        (block, start)
    };
    let blocks = match file.is_json() {
        true => json::blocks(&file)?,
        false => body(&file)?.into_blocks().map(with_start).collect(),
    };
    Ok(blocks.into_iter().map(|(block, start)| Arc::new(Declared { file: file.clone(), block, start })).collect())
}

/// The parser has limits of its own on nesting.
pub fn body(file: &File) -> Result<Body, CodeError> {
    let parsed = file.text.parse().or_else(|error| repaired(&file.text).map_or(Err(error), |text| text.parse()));
    parsed.map_err(|error: hcl_edit::parser::Error| {
        CodeError::At(file.line_at(error.location().offset()), error.message().replace('\n', "; "))
    })
}
