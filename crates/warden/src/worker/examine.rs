//! Reads a scan's objects, and makes sure of each difference before it is raised.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use rules::finding::FindingRecord;
use tokio::time::Instant;

use super::context::Worker;
use crate::drift::Scan;
use crate::index::Index;
use crate::{Result, code};

/// Says why, if the state is being applied or has changed, so that nothing read can be trusted.
pub(super) async fn examine(worker: &Worker, scan: &mut Scan, deadline: Option<Instant>) -> Result<Option<String>> {
    let Worker { env, scanner, indexer, .. } = worker;
    if let Some(busy) = scanner.why_busy(&scan.loaded).await? {
        return Ok(Some(busy));
    }
    // The last quarter of the time is for confirming what the first pass finds.
    let first_deadline = deadline.map(|deadline| deadline - deadline.saturating_duration_since(Instant::now()) / 4);
    let began = env.now();
    scanner.first_pass(scan, first_deadline).await;
    if let Some(error) = scan.setup_error.take_if(|error| error.is_transient()) {
        return Err(error);
    }
    let state = &scan.loaded.location;
    let (recorded, code) = futures::try_join!(worker.findings.recorded(state), code::recorded(&*worker.blobs, state))?;
    scan.recorded = recorded;
    scan.learn(code);
    let suspects = scan.suspects(env, &scan.chosen);
    // A sibling in another state may also have come to manage what an apply absorbed.
    if explainable(worker, scan, &suspects).is_empty() && !scan.recorded.records.iter().any(FindingRecord::is_absorbed)
    {
        scanner.confirm(scan, suspects, deadline).await;
    } else {
        use_index(scan, &indexer.listed_since(Timestamp::MIN).await?);
        let confirmed = scanner.confirm(scan, suspects, deadline).await;
        // The sibling may have been applied since the last listing.
        if any_is_new(worker, scan, &explainable(worker, scan, &confirmed)) {
            use_index(scan, &indexer.listed_since(began).await?);
        }
    }
    scanner.why_busy(&scan.loaded).await
}

/// The addresses of the suspects that a sibling could explain.
fn explainable(worker: &Worker, scan: &Scan, suspects: &[usize]) -> HashSet<String> {
    let in_a_list =
        |index: &&usize| scan.compare(&worker.env, **index, |now| now.differs_in_an_inline_list()) == Some(true);
    suspects.iter().filter(in_a_list).map(|index| scan.object(*index).address.to_string()).collect()
}

fn any_is_new(worker: &Worker, scan: &Scan, addresses: &HashSet<String>) -> bool {
    if addresses.is_empty() {
        return false;
    }
    let known: HashSet<_> =
        scan.recorded.records.iter().filter(|record| record.is_open()).map(|open| &open.finding.id).collect();
    let mut drifted = scan.verdicts(&worker.env).drifted.into_iter().map(|found| found.finding);
    drifted.any(|finding| !known.contains(&finding.id) && finding.address.is_some_and(|at| addresses.contains(&at)))
}

fn use_index(scan: &mut Scan, index: &Index) {
    // The scan has the state's own items first hand, and the index may be behind.
    let others = index.states.iter().filter(|(state, _)| **state != scan.loaded.location);
    scan.other_items = Arc::new(others.flat_map(|(_, entry)| entry.sibling_items.iter().cloned()).collect());
    scan.former_items.extend(index.states.values().flat_map(|entry| entry.former_items.iter().cloned()));
}
