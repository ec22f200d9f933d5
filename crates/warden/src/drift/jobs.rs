//! The deployed scanner's work: the jobs on its queue, and the scan of one shard of a state.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rules::drift::Cause;
use rules::{Location, Report, Span, Summary, short_hash};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::index::Entries;
use super::live::ApiCall;
use super::pace::Quota;
use super::runs::Since;
use super::scan::{Scan, Verdicts};
use super::scanner::{Opened, Scanner, whole_state};
use crate::ports::{Accounts, Providers, Version};
use crate::records::{Batch, Record, key_of};
use crate::{Deployed, Result};

/// Lambda cuts a chain of invocations at about 16.
const MAX_PUT_OFFS: u32 = 11;
/// Counted from when any run first found the state busy, so a dead lock holds up one run and not each.
const WAIT_FOR_BUSY: Span = Span::minutes(5);
const ONE_UNCHECKED: Summary = Summary { checked: 0, unchecked: 1, skipped: 0, ignored: 0 };

/// A message on the work queue. A release must read those that the one before it queued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
pub enum Job {
    Run {
        id: String,
        scope: Option<Location>,
        #[serde(default)]
        scheduled: bool,
    },
    Scan {
        run: String,
        state: Location,
        shard: u32,
        shards: u32,
        #[serde(default)]
        put_off: u32,
    },
    /// Reads only what CloudTrail records named.
    Look {
        state: Location,
        mentions: Vec<ApiCall>,
        #[serde(default)]
        put_off: u32,
    },
    Unmanaged {
        run: String,
    },
    /// `doctor` asks the deployment to try its roles, and perhaps to send a test alert.
    Checkup {
        id: String,
        test_alert_from: Option<String>,
    },
}

impl Job {
    pub fn run(id: String, scope: Option<Location>) -> Self {
        Job::Run { id, scope, scheduled: false }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastScan {
    pub state: Location,
    pub shards: u32,
    pub at: Timestamp,
    pub summary: Summary,
}

impl Record for LastScan {
    const PARTITION: &'static str = "scan";

    fn expires(&self) -> Option<Timestamp> {
        Some(Span::hours(90 * 24).after(self.at))
    }
}

fn busy_key(state: &Location) -> String {
    format!("busy#{}", key_of(state))
}

fn shard_key(state: &Location, shard: u32) -> String {
    format!("{}#{shard}", key_of(state))
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Worked {
    pub summary: Summary,
    /// This was the last job of a scheduled run, which shows that the schedule, the queue and the workers are alive.
    pub ended_scheduled_run: bool,
}

pub struct Worker {
    pub deployed: Deployed,
    pub(super) scanner: Scanner,
    pub(super) index: tokio::sync::Mutex<Entries>,
}

impl Worker {
    pub fn new(deployed: Deployed, providers: Arc<dyn Providers>, accounts: Arc<dyn Accounts>) -> Self {
        let quota = Some(Quota::new(deployed.book.clone()));
        let scanner = Scanner { quota, ..Scanner::new(deployed.env.clone(), providers, accounts) };
        Worker { deployed, scanner, index: Default::default() }
    }

    /// Reads that are not done by `deadline` count as unchecked, which leaves time to record the rest.
    pub async fn work(&self, job: &Job, deadline: Option<Instant>) -> Result<Worked> {
        match job {
            Job::Run { id, scope, scheduled } => self.start_run(id, scope.as_ref(), *scheduled).await,
            &Job::Scan { ref run, ref state, shard, shards, put_off } => {
                let name = shard_key(state, shard);
                let ((run, batch), last) =
                    futures::try_join!(self.join_run(run), self.deployed.book.value::<LastScan>(&name))?;
                let batch = batch.with(run.novelty(last.is_some_and(|last| last.summary.checked > 0)));
                if let Some(summary) = self.scan_shard(state, (shard, shards), &batch, deadline).await? {
                    return self.finish(&run, &name, summary.into()).await;
                }
                let busy_for = self.note_busy(state, &batch).await?;
                let again =
                    Job::Scan { run: run.id.clone(), state: state.clone(), shard, shards, put_off: put_off + 1 };
                self.put_off(again, put_off).await?;
                if run.waits_for_busy_states() && busy_for < WAIT_FOR_BUSY {
                    return Ok(Worked::default());
                }
                self.finish(&run, &name, ONE_UNCHECKED.into()).await
            }
            Job::Look { state, mentions, put_off } => {
                Ok(Worked { summary: self.look(state, mentions, *put_off, deadline).await?, ..Worked::default() })
            }
            Job::Unmanaged { run } => {
                let (run, batch) = self.join_run(run).await?;
                self.record_unmanaged(&batch.with(run.novelty(false))).await?;
                self.finish(&run, "unmanaged", Report::default()).await
            }
            Job::Checkup { id, test_alert_from } => {
                let run = self.start_run_of_one_job(id).await?;
                if let Some(person) = test_alert_from {
                    self.deployed.send_test_alert(id, person).await?;
                }
                let roles = self.deployed.try_roles(&*self.scanner.accounts).await;
                self.finish(&run, "roles", roles).await.map(|_| Worked::default())
            }
        }
    }

    pub(super) async fn put_off(&self, job: Job, times: u32) -> Result<()> {
        if times >= MAX_PUT_OFFS {
            return Ok(());
        }
        self.deployed.queue.send(&[job], Duration::from_secs((10 << times).min(900))).await
    }

    /// `None` if the state is busy.
    async fn scan_shard(
        &self,
        state: &Location,
        (shard, shards): (u32, u32),
        batch: &Batch,
        deadline: Option<Instant>,
    ) -> Result<Option<Summary>> {
        let (deployed, at) = (&self.deployed, self.deployed.now());
        let in_shard = |address: &str| {
            u64::from_str_radix(&short_hash([address]), 16).unwrap_or(0) % u64::from(shards.max(1)) == u64::from(shard)
        };
        let summary = match self.scanner.open_candidate(state, &Version::default()).await? {
            None | Some(Opened::Nothing) => return Ok(Some(Summary::default())),
            Some(Opened::Unscannable(finding)) => {
                deployed.raise(*finding, Vec::new(), batch).await?;
                ONE_UNCHECKED
            }
            Some(Opened::State(loaded)) => {
                let mut scan = Scan::new(deployed, *loaded, |object| in_shard(&object.address()));
                match self.examine(&mut scan, deadline).await {
                    Ok(Some(verdicts)) => {
                        let summary = verdicts.summary;
                        self.record_scan(&scan, verdicts, Some(&in_shard), batch).await?;
                        self.shelve_vouchers(&scan, shard, shards).await?;
                        summary
                    }
                    Ok(None) => return Ok(None),
                    // Without a look at its locks, an apply can't be told from drift.
                    Err(error) if !error.is_transient() => {
                        let finding = whole_state(state, Cause::Unreadable, &error.to_string());
                        deployed.raise(finding, Vec::new(), batch).await?;
                        ONE_UNCHECKED
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        if let Some(busy) = deployed.book.get::<Since>(&busy_key(state)).await? {
            deployed.book.delete_unless_changed(&busy).await?;
        }
        deployed.book.set(&shard_key(state, shard), &LastScan { state: state.clone(), shards, at, summary }).await?;
        Ok(Some(summary))
    }

    /// Returns how long the state has been busy.
    async fn note_busy(&self, state: &Location, batch: &Batch) -> Result<Span> {
        let (deployed, now) = (&self.deployed, self.deployed.now());
        let Since(since) = deployed.book.first(&busy_key(state), Since(now)).await?;
        let busy_for = Span::between(since, now);
        if busy_for >= deployed.config.drift.interval {
            let message = format!("The state has been locked or changing for {busy_for}, so it was not scanned.");
            deployed.raise(whole_state(state, Cause::Busy, &message), Vec::new(), batch).await?;
        }
        Ok(busy_for)
    }

    /// Reads and confirms. `None` if the state is being applied or has changed, so that nothing read can be trusted.
    pub(super) async fn examine(&self, scan: &mut Scan, deadline: Option<Instant>) -> Result<Option<Verdicts>> {
        if self.scanner.is_busy(&scan.loaded).await? {
            return Ok(None);
        }
        self.scanner.first_pass(scan, deadline).await;
        if let Some(setup_error) = scan.setup_error.take_if(|setup_error| setup_error.is_transient()) {
            return Err(setup_error);
        }
        let suspects = scan.suspects(&self.deployed, &scan.chosen);
        if !suspects.is_empty() {
            let index = self.index().await?.states;
            scan.other_claims = Arc::new(index.values().flat_map(|entry| entry.claims.iter().cloned()).collect());
            scan.former_claims = index.values().flat_map(|entry| entry.former_claims.iter().cloned()).collect();
            self.scanner.confirm(scan, suspects, deadline).await;
        }
        Ok((!self.scanner.is_busy(&scan.loaded).await?).then(|| scan.verdicts(&self.deployed)))
    }
}
