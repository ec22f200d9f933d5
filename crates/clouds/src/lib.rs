//! Terraform's `azurerm` and `gcs` backends.
//!
//! `object_store` finds and refreshes credentials, and signs. It has no leases, version listings or conditional deletes,
//! so the few calls are made directly.

mod azure;
mod backends;
mod gcs;
mod rest;
mod versions;

pub use backends::Clouds;
