//! Decides what `revert` puts back in the cloud, what `accept` writes into the code, and what each refuses to do.

mod absorbed;
pub mod accept;
mod account;
mod action;
pub mod adopt;
mod automatic;
mod case;
mod child_resource;
mod edits;
mod evidence;
mod guard;
mod locking;
mod origins;
mod patch;
pub mod proof;
mod revert;
mod task;
mod undo;
mod unread;

pub use absorbed::{Absorbed, Intended, state_without};
pub use account::sure_of_account;
pub use action::{Action, Creation, Update};
pub use automatic::{Attempt, AttemptEnd, Attempts, Hold, Situation, Stop, change_key, hold, is_for_a_rule, notice};
pub use case::{Asked, Circumstances, Examiner};
pub use child_resource::{Child, ChildRead};
pub use evidence::{Doubt, Naming, Refusal, Verdict, verdict};
pub use guard::unexpected_change;
pub use locking::{LockTableRows, LockingUnknown, lock_table_of};
pub use origins::{Origins, OtherCopy, may_be_adding_items};
pub use revert::{Proved, RevertStep, changes_back, steps};
pub use task::{Task, TaskOutcome, edits_are_made, keep_what_was_named, outcome};
pub use undo::{CannotUndo, TakeBack, UndoPlan, UndoRecord, UndoStep};
pub use unread::Unread;
