//! Proves a deployment: stages a bad write, a stale lock and a drift under reserved keys, and follows each to its alert.

mod alerts;
mod answer;
mod context;
mod run;
mod settings;
mod step;
mod wide;

pub use answer::{Request, answer, answer_as_scanner, judge_event};
pub use context::Drill;
pub use run::{drill, read_every_type};
pub use step::{DrillStep, StepOutcome, report};
