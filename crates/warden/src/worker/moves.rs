//! Keeps findings with their resources when those go from one state to another.

use rules::finding::FindingRecord;

use super::context::Worker;
use crate::Result;
use crate::estate::{Gathered, Reach, current, follow_findings};
use crate::outbox::Batch;

pub(super) async fn gathered(Worker { env, blobs, .. }: &Worker) -> Result<Gathered> {
    let reach = Reach { with_names: true, ..Reach::back_to(Reach::USUAL_HISTORY.before(env.now())) };
    current(env, Some(&**blobs), &env.config.buckets().cloned().collect::<Vec<_>>(), reach).await
}

/// Before a scan, so that drift which has moved to another state is neither news there nor lost here.
pub(super) async fn follow_moves(worker: &Worker, batch: &Batch) -> Result<()> {
    let Worker { env, store, findings, .. } = worker;
    if !env.config.checks.makes_any() {
        return Ok(());
    }
    let mut records = store.values::<FindingRecord>("").await?;
    records.retain(|record| record.finding.is_drift() && (record.is_open() || record.left_its_state()));
    if records.is_empty() {
        return Ok(());
    }
    follow_findings(env, findings, &gathered(worker).await?.estate(env), &records, batch).await
}
