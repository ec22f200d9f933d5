//! The scan of one shard of a state.

use std::time::Duration;

use jiff::Timestamp;
use rules::drift::coverage::{Coverage, LastScan, Unread, by_cause};
use rules::finding::{Check, Found, Observation, Seen};
use rules::index::IndexedStates;
use rules::{Cause, Gap, Missing, Report, Span, Summary, short_hash};
use tokio::time::Instant;

use super::context::{Looked, Worker};
use super::run::{self, Worked, finish, holds_no_state};
use crate::drift::{Outcome, Scan, ScanObservation};
use crate::findings::outbox::Batch;
use crate::plan::save_clean_reads;
use crate::ports::{Begun, Job, MAX_POSTPONED, ShardJob, Version};
use crate::queue::postpone;
use crate::states::{Loaded, Opened, open_candidate};
use crate::store::{Run, Since, busy_key, shard_key, state_prefix};
use crate::{Deployed, Result};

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
    TooEarly,
}

impl Pass {
    fn unscannable(gap: &Gap, at: Timestamp) -> Self {
        Pass::Done { at, summary: ONE_UNCHECKED, unread: vec![Unread::state(gap.cause, &gap.detail)] }
    }
}

pub(super) async fn scan(worker: &Worker, job: &ShardJob, deadline: Option<Instant>) -> Result<Worked> {
    let Deployed { env, store, queue, .. } = &worker.deployed;
    let key = shard_key(&job.state, job.shard);
    let (run, last) = futures::try_join!(run::load(store, &job.run), store.value::<LastScan>(&key))?;
    let batch = run::batch(&run, last.is_some_and(|last| last.summary.checked > 0));
    let at = env.now();
    let opened = open_candidate(env, &job.state, &Version::default()).await?;
    let is_no_state = matches!(opened, None | Some(Opened::Nothing)) && run.scope.as_ref() == Some(&job.state);
    let pass = match opened {
        None => None,
        Some(Opened::Nothing) => Some(Pass::Done { at, summary: Summary::default(), unread: Vec::new() }),
        Some(Opened::Unscannable(gap)) => Some(Pass::unscannable(&gap, at)),
        Some(Opened::State(loaded)) => Some(read(worker, job, *loaded, at, &batch, deadline).await?),
    };
    let summary = match pass {
        None => Summary::default(),
        Some(Pass::Busy(reason)) => return wait_for_apply(worker, job, &run, &reason, &batch).await,
        Some(Pass::TooEarly) => {
            let again = Job::Scan(ShardJob { postponed: job.postponed + 1, ..job.clone() });
            return postpone(&**queue, again, job.postponed).await.map(|_| Worked::default());
        }
        Some(Pass::OutOfTime(begun)) => {
            let rest = ShardJob { postponed: job.postponed + 1, begun: Some(Box::new(begun)), ..job.clone() };
            return queue.send(&[Job::Scan(rest)], Duration::ZERO).await.map(|()| Worked::default());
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
    let Deployed { env, findings, blobs, .. } = &worker.deployed;
    let in_shard = |address: &str| {
        u64::from_str_radix(&short_hash([address]), 16).unwrap_or(0) % u64::from(job.shards.max(1))
            == u64::from(job.shard)
    };
    let begun = job.begun.as_deref().filter(|begun| begun.etag == loaded.etag());
    let mut scan = Scan::new(env, loaded, |object| in_shard(&object.address.to_string()));
    scan.choose(|_, index| begun.is_none_or(|begun| begun.rest.binary_search(&index).is_ok()));
    match worker.examine(&mut scan, job.postponed, deadline).await {
        Ok(Looked::Done) => {}
        Ok(Looked::Busy(reason)) => return Ok(Pass::Busy(reason)),
        Ok(Looked::TooEarly) => return Ok(Pass::TooEarly),
        Err(error) if error.is_transient() => return Err(error),
        // Without a look at its locks, an apply can't be told from drift.
        Err(error) => return Ok(Pass::unscannable(&error.gap(&job.state, Missing::State), loaded_at)),
    }
    let mut rest = scan.chosen_with(|outcome| matches!(outcome, Outcome::OutOfTime));
    let made_progress =
        !scan.chosen_with(|outcome| matches!(outcome, Outcome::Read(_) | Outcome::Failed(_))).is_empty();
    if !made_progress || job.postponed >= MAX_POSTPONED || rest.len() > MAX_REST {
        rest.clear();
    }
    scan.choose(|_, index| rest.binary_search(&index).is_err());
    let mut verdicts = scan.verdicts(env);
    let seen = ScanObservation::new(env, &scan, verdicts.drifted, loaded_at, &in_shard).with_applies(&[]).await;
    findings.observe(&job.state, &seen, batch).await?;
    worker.offer_to_revert(&job.state, seen.found(), &job.run).await?;
    if is_indexed(worker, job, scan.loaded().etag(), loaded_at).await? {
        save_clean_reads(env, &**blobs, &scan, job, begun.is_some()).await?;
    }
    let earlier = begun.into_iter().flat_map(|begun| begun.unread.clone());
    // What could not be read of another state is in that state's own findings.
    let code = scan.gaps().iter().filter(|gap| gap.missing == Missing::RecordedCode).map(Unread::background);
    let unread = by_cause(earlier.chain(code).chain(verdicts.unread.into_iter().map(|(_, unread)| unread)));
    verdicts.summary += begun.map(|begun| begun.summary).unwrap_or_default();
    let at = begun.map_or(loaded_at, |begun| begun.at);
    let summary = verdicts.summary;
    Ok(match rest.is_empty() {
        true => Pass::Done { at, summary, unread },
        false => Pass::OutOfTime(Begun { etag: scan.loaded().etag().into(), at, rest, summary, unread }),
    })
}

/// CloudTrail records must find a resource in the index before a plan may skip its read.
async fn is_indexed(worker: &Worker, job: &ShardJob, etag: &str, loaded_at: Timestamp) -> Result<bool> {
    let has_it = |index: &IndexedStates| {
        index.states.get(&job.state).is_some_and(|facts| facts.etag == etag && facts.gap(&job.state).is_none())
    };
    if job.listed.as_deref() == Some(etag) {
        return Ok(true);
    }
    Ok(has_it(&*worker.index.states().await?) || has_it(&*worker.index.listed_since(loaded_at).await?))
}

/// Each shard stores what it left unread, and then reports for the whole state.
async fn record_coverage(worker: &Worker, key: &str, scan: LastScan, batch: &Batch) -> Result<()> {
    let Deployed { env, store, findings, .. } = &worker.deployed;
    let state = &scan.state;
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
    let Deployed { env, store, findings, queue, .. } = &worker.deployed;
    let now = env.now();
    let busy_for = Span::between(store.first(&busy_key(&job.state), Since(now)).await?.0, now);
    let message = format!("The state {reason}, and has been too busy to scan for {busy_for}.");
    let finding = Unread::state(Cause::Busy, &message).finding(&job.state);
    if busy_for >= env.config.drift.interval {
        findings
            .observe(&job.state, &Seen::only(Check::Coverage, vec![Found::standing(finding.clone(), now)]), batch)
            .await?;
    }
    let again = Job::Scan(ShardJob { postponed: job.postponed + 1, ..job.clone() });
    let postponed = postpone(&**queue, again, job.postponed).await?;
    // Nobody waits for a scheduled run, so one apply need not hold up the alerts of every other state.
    if postponed && (run.first_scan || !run.scheduled) && busy_for < WAIT_FOR_BUSY {
        return Ok(Worked::default());
    }
    finish(worker, run, &shard_key(&job.state, job.shard), Report { summary: ONE_UNCHECKED, findings: vec![finding] })
        .await
}
