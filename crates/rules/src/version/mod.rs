//! Judges one version of a state against the last readable one.

mod content;
mod history;
mod judge;
mod observation;
mod wording;

pub use content::{Content, Known, VersionFacts};
pub use history::{Advance, VersionHistory};
pub use judge::{Fault, Judgement, Movement, judge};
pub use observation::JudgedVersion;
pub use wording::VersionContext;
