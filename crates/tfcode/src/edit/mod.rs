//! Edits the code to hold other values. Only the bytes of what changes are touched, so comments and layout stay.

mod blocks;
mod editor;
mod expressions;
mod layout;
mod print;
mod refusal;
mod same;
mod splice;

pub use editor::{Edited, Editor, NewResource, Update};
pub use refusal::Refusal;
