//! Puts jobs on the scanner's queue.

use std::time::Duration;

use crate::ports::{AuditJob, Job, MAX_POSTPONED, Queue};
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

/// Queues a job again, for later each time. False if it has been postponed too often.
pub(crate) async fn postpone(queue: &dyn Queue, job: Job, times: u32) -> Result<bool> {
    if times >= MAX_POSTPONED {
        return Ok(false);
    }
    queue.send(&[job], Duration::from_secs((10 << times).min(900))).await.map(|()| true)
}
