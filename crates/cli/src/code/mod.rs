//! Finds and reads the user's code.

mod checkout;
mod git;
mod graph;
mod inputs;
mod saved_plan;
mod terragrunt;

pub use checkout::Checkout;
pub use graph::caller_account;
pub use inputs::with_environment;
pub use saved_plan::{SavedPlan, is_saved_plan};
