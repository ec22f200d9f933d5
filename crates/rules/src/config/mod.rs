//! The configuration. Its keys are public: `docs/configuration.md` describes each.

mod document;
mod resolve;

pub use document::{
    Alias, AuditCheck, Backend, Checks, Config, Deployment, Drift, IgnoreRule, LockLimits, Locks, Provider, RevertRule,
    SeverityRule, SlackRoute, StateRule, TextFormat,
};
pub use resolve::StateSettings;
