//! Terraform's code: facts, hashes and edits. Text in, text out.

mod canonical;
mod code;
mod disk;
pub mod edit;
mod eval;
mod facts;
mod file;
pub mod graph;
mod in_memory;
mod json;
mod lists;
mod module;
mod moves;
mod repairs;
pub mod roots;
mod same;
mod syntax;
mod trace;
mod variables;
mod writing;

pub use code::Code;
pub use disk::{Disk, Files, RunTime, is_within};
pub use eval::declared::{
    Declarations, DeclaredOutput, DeclaredProvider, DeclaredResource, IgnoredStep, Undecided, WhyUndecided, lies_within,
};
pub use eval::partial::Partial;
pub use facts::{Facts, IgnoreTags, ResourceFacts};
pub use file::{CodeError, File, Line, MAX_FILE_BYTES, files_to_load, joined, relative};
pub use in_memory::InMemory;
pub use lists::{ListFacts, may_include};
pub use moves::moved_to;
pub use variables::Variables;
