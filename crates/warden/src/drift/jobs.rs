//! The deployed scanner's work: a run lists the states and queues one job for each shard, and workers take those.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rules::drift::Cause;
use rules::{Location, Report, Span, Summary, short_hash};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::index::Index;
use super::live::Mention;
use super::pace::Quota;
use super::scan::{Scan, Verdicts};
use super::scanner::{Opened, Scanner, whole_state};
use crate::ports::{Accounts, Expect, Providers, Version};
use crate::records::{Batch, Record, key_of};
use crate::{Deployed, Result};

/// With the five minutes between housekeeping runs, held news goes out within 15.
const HOLD: Span = Span::minutes(10);
/// Lambda cuts a chain of invocations at about 16.
const MAX_PUT_OFFS: u32 = 11;
/// A run stops waiting for a busy state after this many, about five minutes.
const RUN_WAITS_FOR: u32 = 5;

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
        mentions: Vec<Mention>,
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
struct Run {
    started: Timestamp,
    jobs: usize,
    scheduled: bool,
    digest: bool,
}

impl Record for Run {
    const PARTITION: &'static str = "run";

    fn expires(&self) -> Option<Timestamp> {
        Some(Span::hours(7 * 24).after(self.started))
    }
}

/// One job of a run has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Done {
    at: Timestamp,
    summary: Summary,
    /// Only a checkup answers with findings; a scan's are recorded on their own.
    #[serde(default)]
    findings: Vec<rules::Finding>,
}

impl Record for Done {
    const PARTITION: &'static str = "done";

    fn expires(&self) -> Option<Timestamp> {
        Some(Span::hours(24).after(self.at))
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

/// The time of something that happens once: a bucket's first scan, or a state's first put-off in a row.
#[derive(Serialize, Deserialize)]
struct Since(Timestamp);

impl Record for Since {
    const PARTITION: &'static str = "since";
}

/// How far a run has got.
#[derive(Debug, Default)]
pub struct RunProgress {
    /// `None` until a worker has listed the states.
    pub jobs: Option<usize>,
    pub done: usize,
    pub report: Report,
}

impl Deployed {
    pub async fn run_progress(&self, id: &str) -> Result<RunProgress> {
        let jobs = self.book.value::<Run>(id).await?.map(|run| run.jobs);
        let mut progress = RunProgress { jobs, ..RunProgress::default() };
        for done in self.book.values::<Done>(&format!("{id}#")).await? {
            progress.done += 1;
            progress.report.summary += done.summary;
            progress.report.findings.extend(done.findings);
        }
        Ok(progress)
    }
}

pub struct Worker {
    pub deployed: Deployed,
    pub(super) scanner: Scanner,
    pub(super) index: tokio::sync::Mutex<Index>,
}

impl Worker {
    pub fn new(deployed: Deployed, providers: Arc<dyn Providers>, accounts: Arc<dyn Accounts>) -> Self {
        let quota = Some(Quota::new(deployed.book.clone()));
        let scanner = Scanner { quota, ..Scanner::new(deployed.warden.clone(), providers, accounts) };
        Worker { deployed, scanner, index: Default::default() }
    }

    /// Reads that are not done by `deadline` count as unchecked, which leaves time to record the rest.
    pub async fn work(&self, job: &Job, deadline: Option<Instant>) -> Result<Summary> {
        match job {
            Job::Run { id, scope, scheduled } => {
                self.start_run(id, scope.as_ref(), *scheduled).await.map(|()| Summary::default())
            }
            Job::Scan { run, state, shard, shards, put_off } => {
                let batch = self.batch_of(run).await?;
                let scanned = self.scan_shard(state, (*shard, *shards), &batch, deadline).await?;
                if scanned.is_none() {
                    let again = Job::Scan {
                        run: run.clone(),
                        state: state.clone(),
                        shard: *shard,
                        shards: *shards,
                        put_off: put_off + 1,
                    };
                    self.put_off(again, *put_off).await?;
                }
                let summary = scanned.unwrap_or(Summary { unchecked: 1, ..Summary::default() });
                if scanned.is_some() || *put_off >= RUN_WAITS_FOR {
                    self.finish(run, &format!("{}#{shard}", key_of(state)), Report { summary, findings: Vec::new() })
                        .await?;
                }
                Ok(summary)
            }
            Job::Look { state, mentions, put_off } => self.look(state, mentions, *put_off, deadline).await,
            Job::Unmanaged { run } => {
                self.record_unmanaged(&self.batch_of(run).await?).await?;
                self.finish(run, "unmanaged", Report::default()).await.map(|()| Summary::default())
            }
            Job::Checkup { id, test_alert_from } => {
                let run = Run { started: self.deployed.now(), jobs: 1, scheduled: false, digest: false };
                self.deployed.book.set(id, &run).await?;
                if let Some(person) = test_alert_from {
                    self.deployed.send_test_alert(id, person).await?;
                }
                self.finish(id, "roles", self.deployed.try_roles(&*self.scanner.accounts).await)
                    .await
                    .map(|()| Summary::default())
            }
        }
    }

    /// Every state is indexed before any is scanned, so that a sibling in another state is never taken for drift.
    async fn start_run(&self, id: &str, scope: Option<&Location>, scheduled: bool) -> Result<()> {
        let (deployed, index) = (&self.deployed, self.index().await?);
        let mut jobs = Vec::new();
        for (state, entry) in index.iter().filter(|(state, _)| scope.is_none_or(|scope| scope.covers(state))) {
            let shards =
                u32::try_from(entry.objects.div_ceil(deployed.config.drift.shard_size)).unwrap_or(u32::MAX).max(1);
            jobs.extend((0..shards).map(|shard| Job::Scan {
                run: id.into(),
                state: state.clone(),
                shard,
                shards,
                put_off: 0,
            }));
        }
        let (started, mut digest) = (deployed.now(), false);
        if scope.is_none() {
            jobs.extend(deployed.config.drift.unmanaged.then(|| Job::Unmanaged { run: id.into() }));
            for backend in &deployed.config.backends {
                let first = deployed.book.first(&format!("scanned#{}", key_of(&backend.url)), Since(started)).await?;
                digest |= first.0 == started;
            }
            self.close_findings_of_vanished_states(&index).await?;
        }
        // A run that is delivered again keeps its first record, and so its digest.
        deployed.book.put(id, &Run { started, jobs: jobs.len(), scheduled, digest }, Expect::Absent).await?;
        deployed.queue.send(&jobs, Duration::ZERO).await
    }

    async fn batch_of(&self, run: &str) -> Result<Batch> {
        let (record, batch) =
            futures::try_join!(self.deployed.book.value::<Run>(run), self.deployed.batch(run.into()))?;
        Ok(batch.held(HOLD.after(self.deployed.now()), record.is_some_and(|run| run.digest)))
    }

    /// The last job of a run sends its news, and only then counts as done. A job that dies in between is counted twice,
    /// which sends the news a little early and never late.
    async fn finish(&self, run: &str, job: &str, Report { summary, findings }: Report) -> Result<()> {
        let (book, now, key) = (&self.deployed.book, self.deployed.now(), format!("{run}#{job}"));
        let (repeat, record) = futures::try_join!(book.value::<Done>(&key), book.value::<Run>(run))?;
        let done = book.0.add("count", run, repeat.is_none().into(), Span::hours(24).after(now)).await?;
        if record.is_none_or(|record| done as usize >= record.jobs) {
            self.deployed.flush(Some(run)).await?;
        }
        book.set(&key, &Done { at: now, summary, findings }).await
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
        let busy_key = format!("busy#{}", key_of(state));
        let summary = match self.scanner.open_candidate(state, &Version::default()).await? {
            None | Some(Opened::Nothing) => return Ok(Some(Summary::default())),
            Some(Opened::Unscannable(finding)) => {
                deployed.raise(*finding, Vec::new(), batch).await?;
                Summary { unchecked: 1, ..Summary::default() }
            }
            Some(Opened::State(loaded)) => {
                let mut scan = Scan::new(deployed, *loaded, |object| in_shard(&object.address()));
                let Some(verdicts) = self.examine(&mut scan, deadline).await? else {
                    let since = deployed.book.first(&busy_key, Since(at)).await?.0;
                    if deployed.config.drift.interval.after(since) <= at {
                        let message = format!(
                            "The state has been locked or changing for {}, so it was not scanned.",
                            Span::between(since, at)
                        );
                        deployed.raise(whole_state(state, Cause::Busy, &message), Vec::new(), batch).await?;
                    }
                    return Ok(None);
                };
                let summary = verdicts.summary;
                self.record_scan(&scan, verdicts, Some(&in_shard), batch).await?;
                self.shelve_vouchers(&scan, shard, shards).await?;
                summary
            }
        };
        if let Some(busy) = deployed.book.get::<Since>(&busy_key).await? {
            deployed.book.delete_unless_changed(&busy).await?;
        }
        deployed
            .book
            .set(&format!("{}#{shard}", key_of(state)), &LastScan { state: state.clone(), shards, at, summary })
            .await?;
        Ok(Some(summary))
    }

    /// Reads and confirms. `None` if the state is being applied or has changed, so that nothing read can be trusted.
    pub(super) async fn examine(&self, scan: &mut Scan, deadline: Option<Instant>) -> Result<Option<Verdicts>> {
        if self.scanner.is_busy(&scan.loaded).await? {
            return Ok(None);
        }
        self.scanner.first_pass(scan, deadline).await;
        if let Some(obstacle) = scan.obstacle.take_if(|obstacle| obstacle.may_pass()) {
            return Err(obstacle);
        }
        let suspects = scan.suspects(&self.deployed, &scan.chosen);
        if !suspects.is_empty() {
            let index = self.index().await?;
            scan.other_claims = Arc::new(index.values().flat_map(|entry| entry.claims.iter().cloned()).collect());
            scan.former_claims = index.values().flat_map(|entry| entry.former_claims.iter().cloned()).collect();
            self.scanner.confirm(scan, suspects, deadline).await;
        }
        Ok((!self.scanner.is_busy(&scan.loaded).await?).then(|| scan.verdicts(&self.deployed)))
    }
}
