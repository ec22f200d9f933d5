//! The `azurerm` backend.

mod account;
mod container;
mod listing;

pub use container::Container;
