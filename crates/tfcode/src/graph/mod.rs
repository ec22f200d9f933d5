//! Every block, local and variable of every module call: a hash of its code and inputs, and what it refers to.

mod build;
mod model;
mod uses;

pub use build::Surroundings;
pub use model::{Graph, Kind, Node, SETTINGS, Use};
