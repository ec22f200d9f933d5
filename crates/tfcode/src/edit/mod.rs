//! Edits the code to hold other values. Only the bytes of what changes are touched, so comments and layout stay.

mod additions;
mod adopted;
mod conditions;
mod default_tags;
mod diff;
mod draft;
mod editor;
mod others;
mod references;
mod refusal;
mod request;

pub use adopted::{AdoptedBlock, NewCode, adopted_file};
pub use conditions::{Reach, reach};
pub use diff::diff;
pub use editor::{Edited, Editor, Edits};
pub use refusal::{Chain, Refusal};
pub use request::{Attempt, Edit, NewResource, Request, Update};
