//! A run: the jobs that one request or schedule queued, how far they have got, and when their findings go out.

use std::time::Duration;

use rules::alert::grouping::FirstScan;
use rules::drift::stagger::Stagger;
use rules::steps::NextStep;
use rules::{Cause, Finding, Location, Report, Span, Summary};

use super::context::Worker;
use super::job::{AuditJob, Job, ShardJob};
use super::moves::follow_moves;
use super::summary;
use super::tidy::end_abandoned_findings;
use crate::outbox::Batch;
use crate::ports::Expect;
use crate::store::{Counter, Done, Run, Since, Store, first_scan_key};
use crate::{Result, first_error, join_limited};

#[derive(Clone, Copy, Debug, Default)]
pub struct Worked {
    pub summary: Summary,
    /// This was the last job of a scheduled run, which shows that the schedule, the queue and the workers are alive.
    pub ended_scheduled_run: bool,
}

/// How far a run has got.
#[derive(Debug, Default)]
pub struct RunProgress {
    /// `None` until a worker has listed the states.
    pub jobs: Option<usize>,
    pub done: usize,
    pub report: Report,
}

pub async fn progress(store: &Store, id: &str) -> Result<RunProgress> {
    let jobs = store.value::<Run>(id).await?.map(|run| run.jobs);
    let mut progress = RunProgress { jobs, ..RunProgress::default() };
    for done in store.values::<Done>(&format!("{id}#")).await? {
        progress.done += 1;
        progress.report.summary += done.summary;
        progress.report.findings.extend(done.findings);
    }
    Ok(progress)
}

/// Every state is indexed before any is scanned, so that a sibling in another state is never taken for drift.
pub(super) async fn start(worker: &Worker, id: &str, scope: Option<&Location>, scheduled: bool) -> Result<Worked> {
    let (Worker { env, store, .. }, index) = (worker, worker.indexer.list().await?);
    let listed = || index.states.iter().filter(|(state, _)| !index.is_unlisted(state));
    let (mut jobs, mut stagger) = (Vec::new(), Stagger::default());
    for (state, entry) in listed().filter(|(state, _)| scope.is_none_or(|scope| scope.covers(state))) {
        let shards = u32::try_from(entry.objects.div_ceil(env.config.drift.shard_size)).unwrap_or(u32::MAX).max(1);
        let listed = index.listing.states.get(state).cloned();
        let whole =
            ShardJob { run: id.into(), state: state.clone(), shard: 0, shards, postponed: 0, listed, begun: None };
        let mut delay =
            || stagger.next(&entry.account, &entry.reads_by_service, shards, &env.config.drift.reads_per_second);
        jobs.extend((0..shards).map(|shard| (delay(), Job::Scan(ShardJob { shard, ..whole.clone() }))));
    }
    let wanted = |bucket: &&Location| scope.is_none_or(|scope| scope.covers(bucket) || bucket.covers(scope));
    let report = match (index.listing.unlisted.iter().filter(wanted).count(), scope) {
        (0, Some(scope)) if jobs.is_empty() => holds_no_state(scope),
        (unchecked, _) => Summary { unchecked, ..Summary::default() }.into(),
    };
    let (started, mut first_scan, mut summary) = (env.now(), false, None);
    follow_moves(worker, &Batch::of_run(id, FirstScan::No)).await?;
    if scope.is_none() {
        jobs.extend(env.config.drift.unmanaged.then(|| (Duration::ZERO, Job::Unmanaged { run: id.into() })));
        let audit = AuditJob { run: Some(id.into()), asked: started, thorough: true, postponed: 0 };
        jobs.extend(env.config.checks.makes_any().then_some((Duration::ZERO, Job::Audit(audit))));
        // A bucket that is still empty, or still closed to us, has its first scan ahead of it.
        for bucket in env.config.buckets().filter(|bucket| listed().any(|(state, _)| bucket.covers(state))) {
            first_scan |= store.first(&first_scan_key(bucket), Since(started)).await?.0 == started;
        }
        end_abandoned_findings(env, store, &worker.findings, &index).await?;
        summary = summary::occasion(worker, started, first_scan, listed().next().is_none()).await?;
    }
    // The listing is a job too. A run that is delivered again keeps its first record, and so stays a first scan.
    let run =
        Run { id: id.into(), started, jobs: jobs.len() + 1, scheduled, first_scan, scope: scope.cloned(), summary };
    store.put(id, run.clone(), Expect::Absent).await?;
    let sends: Vec<_> = jobs.iter().map(|(delay, job)| worker.queue.send(std::slice::from_ref(job), *delay)).collect();
    first_error(join_limited(32, sends).await)?;
    finish(worker, &run, "listing", report).await
}

/// The answer to someone who asked for a scan of a key or prefix that has none.
pub(super) fn holds_no_state(scope: &Location) -> Report {
    let finding =
        Finding::unchecked(scope, "scan", Cause::NotAState, "There is no state here, so nothing was scanned.".into());
    Report::on(1, vec![finding.with_steps([NextStep::tfwarden("See what it is", &["inspect", &scope.to_string()])])])
}

/// A job that has outlived its run's record waits for no other.
pub(super) async fn load(store: &Store, id: &str) -> Result<Run> {
    Ok(Run { id: id.into(), ..store.value(id).await?.unwrap_or_default() })
}

pub(super) fn batch(run: &Run, read_before: bool) -> Batch {
    let first_scan = match (read_before, run.first_scan) {
        (true, _) => FirstScan::No,
        (false, true) => FirstScan::OfBucket,
        (false, false) => FirstScan::OfState,
    };
    Batch::of_run(&run.id, first_scan)
}

/// The last job of a run sends its alerts, and only then counts as done. A job that dies in between is counted twice,
/// which sends them a little early and never late.
pub(super) async fn finish(
    worker: &Worker,
    run: &Run,
    job: &str,
    Report { summary, findings }: Report,
) -> Result<Worked> {
    let (store, now, key) = (&worker.store, worker.env.now(), format!("{}#{job}", run.id));
    let repeat = store.value::<Done>(&key).await?.is_some();
    let done = store.add(Counter::JobsDone, &run.id, (!repeat).into(), Span::hours(24).after(now)).await?;
    let last = done as usize >= run.jobs;
    if last {
        if let Some(occasion) = run.summary {
            summary::add(worker, occasion, &batch(run, true)).await?;
        }
        worker.findings.outbox.send(&batch(run, true)).await?;
    }
    store.set(&key, Done { at: now, summary, findings }).await?;
    Ok(Worked { summary, ended_scheduled_run: last && run.scheduled })
}
