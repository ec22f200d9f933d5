//! A run: the jobs that one request or schedule queued, how far they have got, and when their news goes out.

use std::time::Duration;

use jiff::Timestamp;
use rules::grouping::Novelty;
use rules::{Finding, Location, Report, Span, Summary};
use serde::{Deserialize, Serialize};

use super::jobs::{Job, Worked, Worker};
use crate::ports::Expect;
use crate::records::{Batch, Record, key_of};
use crate::{Deployed, Result};

/// With the five minutes between housekeeping runs, held news goes out within 15.
const HOLD: Span = Span::minutes(10);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Run {
    #[serde(skip)]
    pub id: String,
    started: Timestamp,
    jobs: usize,
    scheduled: bool,
    /// It is some bucket's first scan.
    digest: bool,
}

impl Record for Run {
    const PARTITION: &'static str = "run";

    fn expires(&self) -> Option<Timestamp> {
        Some(Span::hours(7 * 24).after(self.started))
    }
}

impl Run {
    /// Nobody waits for a scheduled run, so one apply need not hold up the news of every other state.
    pub fn waits_for_busy_states(&self) -> bool {
        self.digest || !self.scheduled
    }

    pub fn novelty(&self, read_before: bool) -> Novelty {
        match (read_before, self.digest) {
            (true, _) => Novelty::Usual,
            (false, true) => Novelty::NewBucket,
            (false, false) => Novelty::NewState,
        }
    }
}

/// One job of a run has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Done {
    at: Timestamp,
    summary: Summary,
    /// Only a checkup answers with findings; a scan's are recorded on their own.
    #[serde(default)]
    findings: Vec<Finding>,
}

impl Record for Done {
    const PARTITION: &'static str = "done";

    fn expires(&self) -> Option<Timestamp> {
        Some(Span::hours(24).after(self.at))
    }
}

/// The time of something that happens once: a bucket's first scan, or a state's first put-off in a row.
#[derive(Serialize, Deserialize)]
pub(super) struct Since(pub Timestamp);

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

impl Worker {
    /// Every state is indexed before any is scanned, so that a sibling in another state is never taken for drift.
    pub(super) async fn start_run(&self, id: &str, scope: Option<&Location>, scheduled: bool) -> Result<Worked> {
        let (deployed, index) = (&self.deployed, self.index().await?);
        let wanted = |state: &Location| scope.is_none_or(|scope| scope.covers(state) || state.covers(scope));
        let listed = || index.states.iter().filter(|(state, _)| !index.is_unlisted(state));
        let mut jobs = Vec::new();
        for (state, entry) in listed().filter(|(state, _)| scope.is_none_or(|scope| scope.covers(state))) {
            let shards =
                u32::try_from(entry.objects.div_ceil(deployed.config.drift.shard_size)).unwrap_or(u32::MAX).max(1);
            let job = |shard| Job::Scan { run: id.into(), state: state.clone(), shard, shards, put_off: 0 };
            jobs.extend((0..shards).map(job));
        }
        let (started, mut digest) = (deployed.now(), false);
        if scope.is_none() {
            jobs.extend(deployed.config.drift.unmanaged.then(|| Job::Unmanaged { run: id.into() }));
            // A bucket that is still empty, or still closed to us, has its first scan ahead of it.
            for bucket in deployed.buckets().filter(|bucket| listed().any(|(state, _)| bucket.covers(state))) {
                let first = deployed.book.first(&format!("scanned#{}", key_of(bucket)), Since(started)).await?;
                digest |= first.0 == started;
            }
            self.close_findings_of_vanished_states(&index).await?;
        }
        // The listing is a job too. A run that is delivered again keeps its first record, and so its digest.
        let run = Run { id: id.into(), started, jobs: jobs.len() + 1, scheduled, digest };
        deployed.book.put(id, &run, Expect::Absent).await?;
        deployed.queue.send(&jobs, Duration::ZERO).await?;
        let unchecked = index.unlisted.iter().filter(|bucket| wanted(bucket)).count();
        self.finish(&run, "listing", Summary { unchecked, ..Summary::default() }.into()).await
    }

    pub(super) async fn start_run_of_one_job(&self, id: &str) -> Result<Run> {
        let run = Run { id: id.into(), started: self.deployed.now(), jobs: 1, ..Run::default() };
        self.deployed.book.set(id, &run).await.map(|()| run)
    }

    /// A job that has outlived its run's record waits for no other.
    pub(super) async fn join_run(&self, id: &str) -> Result<(Run, Batch)> {
        let (run, batch) = futures::try_join!(self.deployed.book.value::<Run>(id), self.deployed.batch(id.into()))?;
        Ok((Run { id: id.into(), ..run.unwrap_or_default() }, batch.held(HOLD.after(self.deployed.now()))))
    }

    /// The last job of a run sends its news, and only then counts as done. A job that dies in between is counted twice,
    /// which sends the news a little early and never late.
    pub(super) async fn finish(&self, run: &Run, job: &str, Report { summary, findings }: Report) -> Result<Worked> {
        let (book, now, key) = (&self.deployed.book, self.deployed.now(), format!("{}#{job}", run.id));
        let repeat = book.value::<Done>(&key).await?.is_some();
        let done = book.0.add("count", &run.id, (!repeat).into(), Span::hours(24).after(now)).await?;
        let last = done as usize >= run.jobs;
        if last {
            self.deployed.flush(Some(&run.id)).await?;
        }
        book.set(&key, &Done { at: now, summary, findings }).await?;
        Ok(Worked { summary, ended_scheduled_run: last && run.scheduled })
    }
}
