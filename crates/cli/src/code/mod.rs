//! Finds and reads the user's code.

mod checkout;
mod environments;
mod git;
mod graph;
mod inputs;
mod planner;
mod repository;
mod saved_plan;
mod survey;
pub mod terragrunt;
mod writing;

pub use checkout::Checkout;
pub use environments::{Lookup, Placed};
pub use git::changed_since;
pub use inputs::{exported, with_environment};
pub use planner::TerraformPlanner;
pub use repository::WorkingCopy;
pub use saved_plan::{SavedPlan, is_saved_plan};
pub use survey::Survey;
pub use writing::{Written, replace_file};
