//! What the scanner's jobs share.

use std::sync::Arc;
use std::time::Duration;

use rules::finding::Found;
use rules::{Kind, Location, Severity};

use super::job::{Job, MAX_POSTPONED, RevertJob};
use crate::drift::{Quota, Reader, Scanner};
use crate::findings::Findings;
use crate::index::Indexer;
use crate::ports::{Accounts, Blobs, Providers, Queue};
use crate::store::Store;
use crate::{Deployed, Env, Result};

pub struct Worker {
    pub env: Env,
    pub store: Store,
    pub findings: Findings,
    pub(super) blobs: Arc<dyn Blobs>,
    pub(super) queue: Arc<dyn Queue>,
    pub(crate) scanner: Scanner,
    pub(super) indexer: Indexer,
}

impl Worker {
    pub fn new(deployed: Deployed, providers: Arc<dyn Providers>, accounts: Arc<dyn Accounts>) -> Self {
        let Deployed { env, store, findings, blobs, queue } = deployed;
        let indexer = Indexer::new(env.clone(), store.clone(), findings.clone(), blobs.clone(), accounts.clone());
        let reader = Reader::new(env.clone(), providers, accounts).with_quota(Quota::shared(store.clone()));
        let scanner = Scanner { env: env.clone(), reader, progress: None };
        Worker { env, store, findings, blobs, queue, scanner, indexer }
    }

    /// Calls on `drift-revert` if a rule may cover some of what was found. That function decides.
    pub(super) async fn offer_to_revert(&self, state: &Location, found: &[Found], run: &str) -> Result<()> {
        let is_critical =
            |one: &Found| (one.finding.kind, one.finding.severity) == (Kind::DriftChanged, Severity::Critical);
        if !found.iter().any(is_critical) || !self.env.config.revert.iter().any(|rule| rule.state.matches_state(state))
        {
            return Ok(());
        }
        let job = RevertJob { state: state.clone(), run: run.into(), postponed: 0 };
        self.queue.send(&[Job::Revert(job)], Duration::ZERO).await
    }
}

/// Queues a job again, for later each time. False if it has been postponed too often.
pub(crate) async fn postpone(queue: &dyn Queue, job: Job, times: u32) -> Result<bool> {
    if times >= MAX_POSTPONED {
        return Ok(false);
    }
    queue.send(&[job], Duration::from_secs((10 << times).min(900))).await.map(|()| true)
}
