//! The configuration. Its keys are public: `docs/configuration.md` describes each.

mod commands;
mod document;
mod resolve;
mod role_pattern;
mod routes;

pub use document::{
    Alias, AuditCheck, Backend, Checks, Config, Deployment, Drift, IgnoreRule, LockLimits, Locks, Provider, RevertRule,
    SeverityRule, StateRule, TextFormat,
};
pub use resolve::{Selector, StateSettings};
pub use role_pattern::AccountRoles;
pub use routes::{Destination, Route};
