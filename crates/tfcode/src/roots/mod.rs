//! A repository's roots, and the environments that each is applied as.

mod backend;
mod environment;
mod find;
mod links;
mod pairing;
mod terragrunt;

pub use backend::Backend;
pub use environment::{Environment, Input, LoadedCode};
pub use find::{Root, find_roots};
pub use links::{Links, RemoteState, in_order};
pub use pairing::{FoundState, for_state, others};
pub use terragrunt::{CACHE as TERRAGRUNT_CACHE, CONFIG as TERRAGRUNT_CONFIG};
