//! Terraform's S3 backend: objects, their versions, lock files, and the lock table beside them.

mod backend;
mod bucket;
mod listing;
mod lock_table;
mod lock_tables;
mod locks;
mod rows;
mod safeguards;
mod surroundings;
mod throwaway;

pub use backend::S3Backends;
pub(crate) use bucket::{Bucket, client};
pub use listing::form_decoded;
pub use lock_tables::lock_tables;
pub use surroundings::surroundings;
