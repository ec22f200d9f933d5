//! What a plan found and will do, from a saved plan's parts or from `terraform show -json`.

mod json;
mod model;
mod saved;

pub use json::from_json;
pub use model::{Action, Backend, Change, NotAPlan, OutputChange, Plan, Planned, Plans};
pub use saved::from_saved;
