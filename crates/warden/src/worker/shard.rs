//! The scan of one shard of a state.

use std::time::Duration;

use jiff::Timestamp;
use rules::drift::coverage::{Coverage, LastScan, Unread, by_cause};
use rules::finding::{Check, Found, Observation, Seen};
use rules::{Cause, Report, Span, Summary, short_hash};
use tokio::time::Instant;

use super::context::{Worker, postpone};
use super::examine::examine;
use super::job::{Begun, Job, MAX_POSTPONED, ShardJob};
use super::observation::ScanObservation;
use super::plan_cache::save_clean_reads;
use super::run::{self, Worked, finish, holds_no_state};
use crate::Result;
use crate::drift::{Outcome, Scan};
use crate::outbox::Batch;
use crate::ports::Version;
use crate::states::{Loaded, Opened, open_candidate, unreadable};
use crate::store::{Run, Since, busy_key, shard_key, state_prefix};

/// Counted from when any run first found the state busy, so a dead lock holds up one run and not each.
const WAIT_FOR_BUSY: Span = Span::minutes(5);
/// More indexes than this would not fit a message on the queue.
const MAX_REST: usize = 20_000;
const ONE_UNCHECKED: Summary = Summary { checked: 0, unchecked: 1, skipped: 0, ignored: 0 };

/// How far one job got.
enum Pass {
    Done {
        at: Timestamp,
        summary: Summary,
        unread: Vec<Unread>,
    },
    OutOfTime(Begun),
    /// With the reason.
    Busy(String),
}

impl Pass {
    fn unscannable(unread: Unread, at: Timestamp) -> Self {
        Pass::Done { at, summary: ONE_UNCHECKED, unread: vec![unread] }
    }
}

pub(super) async fn scan(worker: &Worker, job: &ShardJob, deadline: Option<Instant>) -> Result<Worked> {
    let (Worker { env, store, .. }, key) = (worker, shard_key(&job.state, job.shard));
    let (run, last) = futures::try_join!(run::load(store, &job.run), store.value::<LastScan>(&key))?;
    let (batch, at) = (run::batch(&run, last.is_some_and(|last| last.summary.checked > 0)), env.now());
    let opened = open_candidate(env, &job.state, &Version::default()).await?;
    let is_no_state = matches!(opened, None | Some(Opened::Nothing)) && run.scope.as_ref() == Some(&job.state);
    let pass = match opened {
        None => None,
        Some(Opened::Nothing) => Some(Pass::Done { at, summary: Summary::default(), unread: Vec::new() }),
        Some(Opened::Unscannable(unread)) => Some(Pass::unscannable(unread, at)),
        Some(Opened::State(loaded)) => Some(read(worker, job, *loaded, at, &batch, deadline).await?),
    };
    let summary = match pass {
        None => Summary::default(),
        Some(Pass::Busy(reason)) => return wait_for_apply(worker, job, &run, &reason, &batch).await,
        Some(Pass::OutOfTime(begun)) => {
            let rest = ShardJob { postponed: job.postponed + 1, begun: Some(Box::new(begun)), ..job.clone() };
            return worker.queue.send(&[Job::Scan(rest)], Duration::ZERO).await.map(|()| Worked::default());
        }
        Some(Pass::Done { at, summary, unread }) => {
            let scan =
                LastScan { state: job.state.clone(), shards: job.shards, at, summary, run: job.run.clone(), unread };
            record_coverage(worker, &key, scan, &batch).await.map(|()| summary)?
        }
    };
    finish(worker, &run, &key, if is_no_state { holds_no_state(&job.state) } else { summary.into() }).await
}

/// Reads the shard, or what is left of it, and records its drift.
async fn read(
    worker: &Worker,
    job: &ShardJob,
    loaded: Loaded,
    loaded_at: Timestamp,
    batch: &Batch,
    deadline: Option<Instant>,
) -> Result<Pass> {
    let env = &worker.env;
    let in_shard = |address: &str| {
        u64::from_str_radix(&short_hash([address]), 16).unwrap_or(0) % u64::from(job.shards.max(1))
            == u64::from(job.shard)
    };
    let begun = job.begun.as_deref().filter(|begun| begun.etag == loaded.etag());
    let mut scan = Scan::new(env, loaded, |object| in_shard(&object.address.to_string()));
    scan.chosen.retain(|index| begun.is_none_or(|begun| begun.rest.binary_search(index).is_ok()));
    match examine(worker, &mut scan, deadline).await {
        Ok(None) => {}
        Ok(Some(reason)) => return Ok(Pass::Busy(reason)),
        Err(error) if error.is_transient() => return Err(error),
        // Without a look at its locks, an apply can't be told from drift.
        Err(error) => return Ok(Pass::unscannable(unreadable(&error), loaded_at)),
    }
    let mut rest = scan.chosen_with(|outcome| matches!(outcome, Outcome::OutOfTime));
    let made_progress =
        !scan.chosen_with(|outcome| matches!(outcome, Outcome::Read(_) | Outcome::Failed(_))).is_empty();
    if !made_progress || job.postponed >= MAX_POSTPONED || rest.len() > MAX_REST {
        rest.clear();
    }
    scan.chosen.retain(|index| rest.binary_search(index).is_err());
    let mut verdicts = scan.verdicts(env);
    let seen = ScanObservation::new(env, &scan, verdicts.drifted, loaded_at, &in_shard).with_applies(&[]).await;
    worker.findings.observe(&job.state, &seen, batch).await?;
    worker.offer_to_revert(&job.state, seen.found(), &job.run).await?;
    // CloudTrail records must find a resource in the index before a plan may skip its read.
    if let Some(version) = scan.loaded.version.as_ref().filter(|version| job.listed.as_ref() != Some(&version.etag)) {
        worker.indexer.note_write(&job.state, version).await?;
    }
    save_clean_reads(env, &*worker.blobs, &scan, job, begun.is_some()).await?;
    let earlier = begun.into_iter().flat_map(|begun| begun.unread.clone());
    let unread = by_cause(earlier.chain(verdicts.unread.into_iter().map(|(_, unread)| unread)));
    verdicts.summary += begun.map(|begun| begun.summary).unwrap_or_default();
    let (at, summary) = (begun.map_or(loaded_at, |begun| begun.at), verdicts.summary);
    Ok(match rest.is_empty() {
        true => Pass::Done { at, summary, unread },
        false => Pass::OutOfTime(Begun { etag: scan.loaded.etag().into(), at, rest, summary, unread }),
    })
}

/// Each shard stores what it left unread, and then reports for the whole state.
async fn record_coverage(worker: &Worker, key: &str, scan: LastScan, batch: &Batch) -> Result<()> {
    let (Worker { env, store, findings, .. }, state) = (worker, &scan.state);
    if let Some(busy) = store.get::<Since>(&busy_key(state)).await? {
        store.delete_unless_changed(&busy).await?;
    }
    let unless_older =
        |last: Option<&LastScan>| last.is_none_or(|last| last.at <= scan.at).then(|| scan.clone().following(last));
    store.update(key, unless_older).await?;
    let at = env.now();
    findings.observe(state, &Coverage::of(state, &store.values(&state_prefix(state)).await?, at), batch).await
}

async fn wait_for_apply(worker: &Worker, job: &ShardJob, run: &Run, reason: &str, batch: &Batch) -> Result<Worked> {
    let (Worker { env, store, findings, .. }, now) = (worker, worker.env.now());
    let busy_for = Span::between(store.first(&busy_key(&job.state), Since(now)).await?.0, now);
    let message = format!("The state {reason}, and has been too busy to scan for {busy_for}.");
    let finding = Unread::state(Cause::Busy, &message).finding(&job.state);
    if busy_for >= env.config.drift.interval {
        findings
            .observe(&job.state, &Seen::only(Check::Coverage, vec![Found::standing(finding.clone(), now)]), batch)
            .await?;
    }
    let again = Job::Scan(ShardJob { postponed: job.postponed + 1, ..job.clone() });
    let postponed = postpone(&*worker.queue, again, job.postponed).await?;
    // Nobody waits for a scheduled run, so one apply need not hold up the alerts of every other state.
    if postponed && (run.first_scan || !run.scheduled) && busy_for < WAIT_FOR_BUSY {
        return Ok(Worked::default());
    }
    finish(worker, run, &shard_key(&job.state, job.shard), Report { summary: ONE_UNCHECKED, findings: vec![finding] })
        .await
}
