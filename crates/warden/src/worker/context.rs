//! What the scanner's jobs share.

use std::sync::Arc;
use std::time::Duration;

use super::job::{Job, MAX_POSTPONED};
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
    pub(super) scanner: Scanner,
    pub(super) indexer: Indexer,
}

impl Worker {
    pub fn new(deployed: Deployed, providers: Arc<dyn Providers>, accounts: Arc<dyn Accounts>) -> Self {
        let Deployed { env, store, findings, blobs, queue } = deployed;
        let indexer = Indexer::new(env.clone(), store.clone(), findings.clone(), blobs.clone(), accounts.clone());
        let reader = Reader::new(env.clone(), providers, accounts).with_quota(Quota::new(store.clone()));
        let scanner = Scanner { env: env.clone(), reader, progress: None };
        Worker { env, store, findings, blobs, queue, scanner, indexer }
    }
}

/// Queues a job again, for later each time. False if it has been postponed too often.
pub(super) async fn postpone(queue: &dyn Queue, job: Job, times: u32) -> Result<bool> {
    if times >= MAX_POSTPONED {
        return Ok(false);
    }
    queue.send(&[job], Duration::from_secs((10 << times).min(900))).await.map(|()| true)
}
