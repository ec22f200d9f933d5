//! Judges one version of a state against the last readable one.

mod content;
mod history;
mod judge;
mod moved;
mod movement;
mod observation;
mod outline;
mod unsaved;
mod wording;

pub use content::{Content, Known, VersionFacts};
pub use history::{Advance, VersionHistory};
pub use judge::{Fault, Judgement, Loss, judge};
pub use moved::moved_out;
pub use movement::Movement;
pub use observation::JudgedVersion;
pub use outline::Outline;
pub use unsaved::{ERRORED_FILE, Unsaved, unsaved};
pub use wording::VersionContext;
