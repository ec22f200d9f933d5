//! Terraform's formats: states, plans, addresses, lock records, schemas and typed values. No I/O.

mod address;
pub mod codec;
mod document;
mod error;
mod fields;
mod json;
mod lock;
mod path;
pub mod plan;
mod provider;
mod schema;
mod sniff;
mod state;
mod traversal;
mod typed;
mod v3;
mod v4;
pub mod value;

pub use address::{Address, Key, Mode, NotAnAddress, Resource};
pub use document::{Document, Envelope, parse, parse_each, text};
pub use error::{MAX_BYTES, MAX_DEPTH, ParseError};
pub use lock::LockRecord;
pub use path::{NotAPath, Path, Segment};
pub use provider::Provider;
pub use schema::{Field, Fields, Schema, Type};
pub use sniff::{is_a_broken_state, starts_like_a_state};
pub use state::{Attributes, Object, Output, State, Step};
pub use traversal::quote;
