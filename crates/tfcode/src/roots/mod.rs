//! A repository's roots, and the environments that each is applied as.

mod backend;
mod environment;
mod find;
mod pairing;
mod terragrunt;

pub use backend::Backend;
pub(crate) use environment::Loaded;
pub use environment::{Environment, Input};
pub use find::{Root, find_roots};
pub use pairing::{FoundState, others};
