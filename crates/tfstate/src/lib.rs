//! Terraform's formats: states, addresses, lock records, schemas and typed values. No I/O.

mod address;
pub mod codec;
mod document;
mod lock;
mod provider;
mod schema;
mod state;
mod v3;
mod v4;

pub use address::{Key, Mode, Resource, quote};
pub use document::{Document, Envelope, MAX_BYTES, MAX_DEPTH, ParseError, parse, text};
pub use lock::LockRecord;
pub use provider::Provider;
pub use schema::{Field, Fields, Schema, Type};
pub use state::{Attributes, Object, Output, State, Step};
