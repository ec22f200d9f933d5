//! Format version 4: Terraform 0.12 and later, and OpenTofu. It is read as they read it, and what they would refuse is
//! noted, so that the rest can still be shown.

mod check_results;
mod outputs;
mod refusals;
mod resources;

pub(crate) use check_results::check_results;
pub(crate) use outputs::outputs;
pub(crate) use refusals::Refusals;
pub(crate) use resources::Resources;
