//! Terraform's code: facts, hashes and edits. Text in, text out.

mod canonical;
mod code;
pub mod edit;
mod facts;
mod file;
pub mod graph;
mod json;
mod lists;
mod module;
mod syntax;
mod values;

pub use code::Code;
pub use facts::{Facts, IgnoreTags, ResourceFacts};
pub use file::{CodeError, File, Line, MAX_FILE_BYTES, files_to_load, joined};
pub use lists::{ListFacts, may_include};
pub use values::Variables;
