//! `scan`: asks the deployment for a run, and waits for it.

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use rules::finding::Check;
use rules::overview::Open;
use rules::{Location, Report, Span, counted};
use serde_json::json;
use warden::ports::Job;
use warden::worker::{RunProgress, progress};
use warden::{Deployed, Env, locks, states, status};

use crate::app::{App, who};
use crate::output::{Output, findings_and_summary};
use crate::progress::Bar;

const LOCKS_NAMED: usize = 3;

pub fn new_id() -> String {
    rules::short_hash([Timestamp::now().to_string(), who(), std::process::id().to_string()])
}

/// Queues a job, and returns what its run reported.
pub async fn submit(deployed: &Deployed, id: &str, job: Job, wait: Span) -> Result<Report> {
    deployed.queue.send(std::slice::from_ref(&job), Duration::ZERO).await?;
    wait_for(deployed, id, &job, wait).await
}

pub async fn wait_for(Deployed { env, store, .. }: &Deployed, id: &str, job: &Job, wait: Span) -> Result<Report> {
    let Bar(bar) = Bar::new("jobs")?;
    let started = env.now();
    loop {
        let progress = progress(store, id).await?;
        if progress.jobs.is_some_and(|jobs| progress.done >= jobs) {
            return Ok(progress.report);
        }
        if wait.after(started) < env.now() {
            bail!("not finished after {wait}: {}", why_unfinished(env, job, &progress).await);
        }
        bar.set_length(progress.jobs.unwrap_or(0) as u64);
        bar.set_position(progress.done as u64);
        let pause = Span::between(started, env.now()).as_std() / 10;
        tokio::time::sleep(pause.clamp(Duration::from_millis(250), Duration::from_secs(5))).await;
    }
}

async fn why_unfinished(env: &Env, job: &Job, progress: &RunProgress) -> String {
    const IF_IT_LASTS: &str = "if that lasts, look at the drift-scan function's log and the dead-letter queue";
    let Some(jobs) = progress.jobs else { return format!("the request is still queued; {IF_IT_LASTS}") };
    let locked = match job {
        Job::Run { scope, .. } => locked_states(env, scope.as_ref()).await,
        _ => Vec::new(),
    };
    let left = format!("{} of {} still queued or running", jobs - progress.done, counted(jobs, "job"));
    match &locked[..] {
        [] => format!("{left}; {IF_IT_LASTS}"),
        _ => {
            let named = locked[..locked.len().min(LOCKS_NAMED)].join(", and ");
            let others =
                if jobs - progress.done > locked.len().min(LOCKS_NAMED) { format!(" ({left})") } else { String::new() };
            format!("{named}; a state is scanned once its lock is released{others}")
        }
    }
}

/// This only words a message, so a bucket whose locks can't be seen is passed over.
async fn locked_states(env: &Env, scope: Option<&Location>) -> Vec<String> {
    let mut locked = Vec::new();
    for scope in scope.into_iter().chain(env.config.buckets().filter(|_| scope.is_none())) {
        for lock in locks::survey(env, scope).await.unwrap_or_default() {
            let applying = lock.record.iter().filter(|record| !record.is_plan() && lock.last_write.is_some());
            locked.extend(
                applying.map(|record| format!("{} is locked by {} ({})", lock.state, record.who, record.command())),
            );
        }
    }
    locked
}

pub async fn scan(app: &App, scope: Option<Location>, wait: Option<Span>) -> Result<Output> {
    let deployed = app.deployed().await?;
    let id = new_id();
    let Deployed { env, store, queue, .. } = &deployed;
    if let Some(scope) = &scope {
        refuse_unknown(env, scope).await?;
    }
    let job = Job::run(id.clone(), scope.clone());
    let Some(wait) = wait else {
        queue.send(&[job], Duration::ZERO).await?;
        return Output::plain(json!({"run": id}), "The scan is queued. tfwarden status shows what it finds.\n".into());
    };
    let mut report = submit(&deployed, &id, job, wait).await?;
    let open = status::overview(env, store).await?.findings.into_iter();
    let open = open.filter(|open| open.acknowledged.is_none() && concerns_a_scan_of(scope.as_ref(), open));
    report.findings.extend(open.map(|open| open.finding));
    // Each shard of a locked state says so.
    let mut ids = std::collections::HashSet::new();
    report.findings.retain(|finding| ids.insert(finding.id.clone()));
    Output::new(&report, json!({"run": id}), findings_and_summary(&report))
}

async fn refuse_unknown(env: &Env, scope: &Location) -> Result<()> {
    let why = match env.config.backend(scope) {
        None => "its bucket is not attached",
        Some(_) if states::candidates(env, scope).await?.iter().any(|(state, _)| env.config.watches(state)) => {
            return Ok(());
        }
        Some(_) if !env.config.watches(scope) && !scope.key.is_empty() => "the configuration leaves it out",
        Some(_) => "nothing exists at that key or under it",
    };
    bail!("the deployment watches no state at {scope}: {why}; tfwarden status lists those that it does")
}

fn concerns_a_scan_of(scope: Option<&Location>, open: &Open) -> bool {
    let Ok(state) = open.finding.state.parse::<Location>() else { return false };
    match open.check {
        Check::Drift | Check::Coverage | Check::Unmanaged => scope.is_none_or(|scope| scope.covers(&state)),
        // A finding about a whole bucket concerns each state in it.
        Check::Listing => scope.is_none_or(|scope| scope.covers(&state) || state.covers(scope)),
        Check::Version
        | Check::Digest
        | Check::Lock
        | Check::Estate
        | Check::Revert
        | Check::Unsaved
        | Check::Setup => false,
    }
}
