//! Parses one file into its top-level blocks.

use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::structure::{Block, Body};

use crate::file::{CodeError, File, Line};
use crate::json;

/// The parser recurses, and real code stays far below this.
const MAX_NESTING: usize = 100;

/// A top-level block.
pub struct Declared {
    pub file: Arc<File>,
    pub block: Block,
    start: usize,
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

pub fn declared(file: File) -> Result<Vec<Declared>, CodeError> {
    let with_start = |block: Block| {
        let start = block.span().map_or(0, |span| span.start);
        (block, start)
    };
    let blocks = match file.is_json() {
        true => check_nesting(&file).and_then(|()| json::blocks(&file))?,
        false => body(&file)?.into_blocks().map(with_start).collect(),
    };
    let file = Arc::new(file);
    Ok(blocks.into_iter().map(|(block, start)| Declared { file: file.clone(), block, start }).collect())
}

pub fn body(file: &File) -> Result<Body, CodeError> {
    check_nesting(file)?;
    file.text.parse().map_err(|error: hcl_edit::parser::Error| {
        CodeError::At(file.line_at(error.location().offset()), error.message().replace('\n', "; "))
    })
}

/// Brackets in strings and comments count too, so the count starts again at each block's end.
fn check_nesting(file: &File) -> Result<(), CodeError> {
    let mut depth = 0usize;
    let mut previous = b'\n';
    for (at, byte) in file.text.bytes().enumerate() {
        depth = match byte {
            b'}' if previous == b'\n' => 0,
            b'(' | b'[' | b'{' => depth + 1,
            b')' | b']' | b'}' => depth.saturating_sub(1),
            _ => depth,
        };
        if depth > MAX_NESTING {
            return Err(CodeError::At(file.line_at(at), format!("it is nested past the limit of {MAX_NESTING}")));
        }
        previous = byte;
    }
    Ok(())
}
