//! Works out values without running Terraform. Each value keeps its origin, and what can't be worked out is unknown.

mod access;
mod blocks;
pub(crate) mod declared;
pub(crate) mod documents;
mod evaluator;
mod expressions;
mod functions;
mod operators;
pub(crate) mod partial;
pub(crate) mod place;
mod planned;
pub(crate) mod policy;
mod references;
mod templates;
mod types;
pub(crate) mod value;
mod variables;

pub(crate) use blocks::{META_ARGUMENTS, Snapshot, import_of};
pub(crate) use evaluator::{Evaluator, Extension, Scope, Stored, World, literal};
pub(crate) use place::{Home, Site, Step};
pub(crate) use value::{Data, Origin, Sample, Val};
