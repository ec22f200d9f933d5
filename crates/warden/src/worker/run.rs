//! A run: the jobs that one request or schedule queued, how far they have got, and when their findings go out.

use std::time::Duration;

use rules::alert::grouping::FirstScan;
use rules::drift::stagger::Stagger;
use rules::estate::Estate;
use rules::finding::FindingRecord;
use rules::index::IndexedStates;
use rules::steps::NextStep;
use rules::{Cause, Finding, Location, Report, Span, Summary};

use super::context::Worker;
use super::tidy::end_abandoned_findings;
use super::unsaved::end_saved;
use super::{report, summary};
use crate::estate::follow_drift;
use crate::findings::outbox::Batch;
use crate::ports::{AuditJob, Expect, Job, ShardJob};
use crate::store::{Counter, Done, Run, Since, Store, first_scan_key};
use crate::{Deployed, Env, Result, first_error, join_limited};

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

/// A job, and how long it waits on the queue.
struct Delayed {
    job: Job,
    delay: Duration,
}

/// Every state is indexed before any is scanned, so that a sibling in another state is never taken for drift.
pub(super) async fn start(worker: &Worker, id: &str, scope: Option<&Location>, scheduled: bool) -> Result<Worked> {
    let deployed @ Deployed { env, store, queue, .. } = &worker.deployed;
    let index = worker.index.listed_thoroughly().await?;
    let mut jobs = scans(env, &index, id, scope);
    let is_wanted = |bucket: &Location| scope.is_none_or(|scope| scope.covers(bucket) || bucket.covers(scope));
    let unchecked = index.unlisted.iter().filter(|gap| is_wanted(&gap.about)).count();
    let report = match scope {
        Some(scope) if jobs.is_empty() && unchecked == 0 => holds_no_state(scope),
        _ => Summary { unchecked, ..Summary::default() }.into(),
    };
    let started = env.now();
    let mut run = Run { id: id.into(), started, scheduled, scope: scope.cloned(), ..Run::default() };

    let records = store.values::<FindingRecord>("").await?;
    follow_drift(deployed, &Estate::new(&env.config, &index), &records, &Batch::of_run(id, FirstScan::No)).await?;
    end_saved(deployed, &index, &records, &Batch::of_run(id, FirstScan::No)).await?;
    if scope.is_none() {
        let is_empty = jobs.is_empty();
        let at_once = |job| Delayed { job, delay: Duration::ZERO };
        jobs.extend(env.config.drift.unmanaged.then(|| at_once(Job::Unmanaged { run: id.into() })));
        let audit = AuditJob { run: Some(id.into()), asked: started, thorough: true, postponed: 0 };
        jobs.extend(env.config.checks.makes_any().then(|| at_once(Job::Audit(audit))));
        // A bucket that is still empty, or still closed to us, has its first scan ahead of it.
        let is_scanned =
            |bucket: &&Location| index.to_scan().any(|(state, _)| bucket.covers(state) && !index.is_unlisted(state));
        for bucket in env.config.buckets().filter(is_scanned) {
            run.first_scan |= store.first(&first_scan_key(bucket), Since(started)).await?.0 == started;
        }
        end_abandoned_findings(deployed, &index).await?;
        run.summary = summary::occasion(deployed, &run, is_empty).await?;
    }
    // The listing is a job too. A run that is delivered again keeps its first record, and so stays a first scan.
    run.jobs = jobs.len() + 1;
    store.put(id, run.clone(), Expect::Absent).await?;
    let sends: Vec<_> =
        jobs.iter().map(|Delayed { job, delay }| queue.send(std::slice::from_ref(job), *delay)).collect();
    first_error(join_limited(32, sends).await)?;
    finish(worker, &run, "listing", report).await
}

/// One job for each shard of each state, spread out to keep within each account's quota of reads.
fn scans(env: &Env, index: &IndexedStates, run: &str, scope: Option<&Location>) -> Vec<Delayed> {
    let settings = &env.config.drift;
    let mut stagger = Stagger::default();
    let mut jobs = Vec::new();
    for (state, facts) in index.to_scan() {
        if index.is_unlisted(state) || scope.is_some_and(|scope| !scope.covers(state)) {
            continue;
        }
        let shards = u32::try_from(facts.objects.div_ceil(settings.shard_size)).unwrap_or(u32::MAX).max(1);
        for shard in 0..shards {
            let listed = facts.gap(state).is_none().then(|| facts.etag.clone());
            let job =
                ShardJob { run: run.into(), state: state.clone(), shard, shards, postponed: 0, listed, begun: None };
            let delay = stagger.next(&facts.account, &facts.reads_by_service, shards, &settings.reads_per_second);
            jobs.push(Delayed { job: Job::Scan(job), delay });
        }
    }
    jobs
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
    let Deployed { env, store, .. } = &worker.deployed;
    let now = env.now();
    let key = format!("{}#{job}", run.id);
    let repeat = store.value::<Done>(&key).await?.is_some();
    let done = store.add(Counter::JobsDone, &run.id, (!repeat).into(), Span::hours(24).after(now)).await?;
    let last = done as usize >= run.jobs;
    if last {
        if let Some(occasion) = run.summary {
            summary::add(worker, occasion, &batch(run, true)).await?;
        }
        worker.deployed.findings.outbox.send(&batch(run, true)).await?;
    }
    let count_as_done = store.set(&key, Done { at: now, summary, findings });
    if !last || repeat {
        count_as_done.await?;
    } else {
        let mut resources = progress(store, &run.id).await?.report.summary;
        resources += summary;
        // A pipeline waits for the scan of its own state, and need not wait for the report on all of them.
        if run.scope.is_some() {
            count_as_done.await?;
            report::write(worker, run, resources).await;
        } else {
            report::write(worker, run, resources).await;
            count_as_done.await?;
        }
    }
    Ok(Worked { summary, ended_scheduled_run: last && run.scheduled })
}
