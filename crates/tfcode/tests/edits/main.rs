#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod environments;
mod literals;
mod repository;
mod values;
