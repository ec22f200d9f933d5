//! How the other functions have the scanner make an audit.

use std::time::Duration;

use super::job::{AuditJob, Job};
use crate::ports::Queue;
use crate::{Env, Result};

/// The writes of one apply, or of one pipeline, share an audit.
const AFTER_A_WRITE: Duration = Duration::from_secs(3);

/// `thorough` also reads the cloud again for what is known, and looks for what unfinished applies have made.
pub async fn ask_for_audit(env: &Env, queue: &dyn Queue, thorough: bool) -> Result<()> {
    if !env.config.checks.makes_any() {
        return Ok(());
    }
    queue.send(&[Job::Audit(AuditJob { run: None, asked: env.now(), thorough, postponed: 0 })], AFTER_A_WRITE).await
}
