//! Decides which differences between a state and the cloud are drift, how much each matters, and what to do.

pub mod absorbed;
pub mod account_region;
mod advice;
mod authors;
mod autoscalers;
pub(crate) mod children;
pub(crate) mod classify;
mod condition;
pub(crate) mod controllers;
pub mod coverage;
mod describe;
pub mod evidence;
mod exposure;
mod items;
pub mod losses;
pub(crate) mod revertible;
mod spellings;
pub mod stagger;
pub mod unmanaged;

pub use authors::could_have_made;
pub use autoscalers::autoscaler_queries;
pub use children::{ChildQuery, child_queries};
pub use classify::{Classified, Context};
pub use describe::LiveObject;
pub use items::{Item, items};
pub use revertible::Obstacle;
