//! The deployment's audit, which follows state writes and is part of every whole run.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use rules::alert::grouping::FirstScan;
use rules::config::AuditCheck;
use rules::estate::{Audited, Estate, Fate, Presence};
use rules::finding::{Check, FindingRecord, Found, Nature};
use rules::{Kind, Location, Report, Span};
use tokio::time::Instant;

use super::context::{Worker, postpone};
use super::job::{AuditJob, Job};
use super::moves::gathered;
use super::run::{self, Worked, finish};
use crate::estate::{Audit, Gathered, Previous, Reach, follow_findings, is_of_an_apply, save_index};
use crate::outbox::Batch;
use crate::store::{AUDITED_KEY, AUDITING_KEY, Since};
use crate::{Env, Result, first_error, join_limited};

/// An audit that has not ended by then no longer keeps the next one waiting.
const TURN: Span = Span::minutes(2);
/// After its lock was released, an apply's objects are looked for this long.
const AFTER_A_RELEASE: Span = Span::hours(1);

pub(super) async fn work(worker: &Worker, job: &AuditJob, deadline: Option<Instant>) -> Result<Worked> {
    let (Worker { env, store, .. }, at) = (worker, worker.env.now());
    let last = store.value::<Since>(AUDITED_KEY).await?.map(|since| since.0);
    if let Some(run) = &job.run {
        let run = run::load(store, run).await?;
        let batch =
            Batch::of_run(&run.id, if last.is_none() || run.first_scan { FirstScan::OfBucket } else { FirstScan::No });
        audit(worker, job, &batch, at, deadline).await?;
        return finish(worker, &run, "audit", Report::default()).await;
    }
    if !job.thorough && last.is_some_and(|last| last > job.asked) {
        return Ok(Worked::default());
    }
    let if_free = |until: Option<&Since>| until.is_none_or(|until| until.0 <= at).then(|| Since(TURN.after(at)));
    if store.update(AUDITING_KEY, if_free).await?.is_none() {
        let again = Job::Audit(AuditJob { postponed: job.postponed + 1, ..job.clone() });
        return postpone(&*worker.queue, again, job.postponed).await.map(|_| Worked::default());
    }
    let batch = if last.is_none() { Batch::of_run("audit", FirstScan::OfBucket) } else { Batch::new("audit") };
    let audited = async {
        audit(worker, job, &batch, at, deadline).await?;
        worker.findings.outbox.send(&batch).await
    };
    let result = audited.await;
    store.set(AUDITING_KEY, Since(env.now())).await?;
    result.map(|()| Worked::default())
}

async fn audit(worker: &Worker, job: &AuditJob, batch: &Batch, at: Timestamp, deadline: Option<Instant>) -> Result<()> {
    let Worker { env, store, findings, scanner, .. } = worker;
    let (mut gathered, records) = futures::try_join!(gathered(worker), store.values::<FindingRecord>(""))?;
    let estate = gathered.estate(env);
    follow_findings(env, findings, &estate, &records, batch).await?;
    let open = records.iter().filter(|record| record.is_open() && record.finding.check() == Check::Estate);
    let previous =
        Previous { open: open.map(|record| (record.finding.id.as_str(), record)).collect(), is_trusted: !job.thorough };
    let mut audit = Audit::of(scanner, &estate, &previous, at, deadline).await?;
    if env.config.checks.makes(AuditCheck::Orphaned) {
        add_unfinished_applies(worker, &estate, &records, job.thorough, &mut audit, deadline).await?;
    }
    // The scans tell of whatever keeps a resource from being read.
    audit
        .unchecked
        .iter()
        .for_each(|finding| tracing::warn!(state = finding.state, cause = ?finding.cause, "not audited"));
    let confirm_at = hold_back(env, &mut audit, &previous, at);
    let notices = estate.moves(|departure| departure.fate != Fate::Moved);
    audit.found.extend(notices.into_iter().map(|notice| Found::once(Nature::Notice, notice, at)));
    audit
        .fates
        .extend(estate.moved().map(|(state, departure)| ((state.clone(), departure.hash().into()), Some(Fate::Moved))));
    record(worker, std::mem::take(&mut audit.found), &audit.unseen, &previous, batch, at).await?;
    if keep_what_matters(&mut gathered, &audit, at) {
        save_index(&*worker.blobs, &gathered.states).await?;
    }
    if let Some(asked) = confirm_at {
        let wait = Span::between(env.now(), asked).min(Span::minutes(14)).as_std() + Duration::from_secs(2);
        worker.queue.send(&[Job::Audit(AuditJob { run: None, asked, thorough: false, postponed: 0 })], wait).await?;
    }
    store
        .update(AUDITED_KEY, |last: Option<&Since>| last.is_none_or(|last| last.0 < at).then_some(Since(at)))
        .await
        .map(drop)
}

async fn add_unfinished_applies(
    worker: &Worker,
    estate: &Estate<'_>,
    records: &[FindingRecord],
    thorough: bool,
    audit: &mut Audit,
    deadline: Option<Instant>,
) -> Result<()> {
    let (now, mut by_lock) = (worker.env.now(), BTreeMap::<_, Vec<&FindingRecord>>::new());
    for record @ FindingRecord { finding, .. } in records {
        let is_relevant = match finding.kind {
            Kind::LockStale | Kind::Orphaned => record.is_open(),
            Kind::LockReaped => AFTER_A_RELEASE.after(record.opened) > now,
            _ => false,
        };
        let lock = finding.lock.as_ref().filter(|lock| is_relevant && is_of_an_apply(lock));
        lock.into_iter().for_each(|lock| by_lock.entry((&finding.state, &lock.id)).or_default().push(record));
    }
    for records in by_lock.values() {
        let (Ok(state), Some(lock)) = (records[0].finding.state.parse::<Location>(), &records[0].finding.lock) else {
            continue;
        };
        let orphans: Vec<_> = records.iter().filter(|record| record.finding.kind == Kind::Orphaned).collect();
        let written = estate.states.get(&state).map(|facts| facts.written());
        let is_due =
            thorough || orphans.iter().any(|orphan| written >= Some(Span::seconds(1).before(orphan.last_read())));
        let (before, ids): (_, HashSet<_>) =
            (audit.found.len(), orphans.iter().map(|orphan| orphan.finding.id.clone()).collect());
        if !is_due || !audit.add_unrecorded(&worker.scanner, Some(&worker.store), (&state, lock), deadline).await? {
            audit.unseen.extend(ids);
        } else if orphans.len() == records.len() {
            // Once the lock has gone, what appears is someone else's.
            let found = audit.found.split_off(before);
            audit.found.extend(found.into_iter().filter(|found| ids.contains(&found.finding.id)));
        }
    }
    Ok(())
}

/// What may be the middle of a move is not alerted yet. Returns when the first of those is due.
fn hold_back(
    env: &Env,
    Audit { found, began, .. }: &mut Audit,
    previous: &Previous,
    now: Timestamp,
) -> Option<Timestamp> {
    let held = |found: &mut Found| {
        let opened = previous.open.get(found.finding.id.as_str()).map_or(now, |open| open.opened);
        let due = Some(env.config.checks.time_to_move.after(opened.min(*began.get(&found.finding.id)?)))
            .filter(|due| *due > now)?;
        found.nature = Nature::Unconfirmed;
        Some(due)
    };
    found.iter_mut().filter_map(held).min()
}

/// Only the states whose findings are not what they were are written to.
async fn record(
    worker: &Worker,
    found: Vec<Found>,
    unseen: &HashSet<String>,
    previous: &Previous<'_>,
    batch: &Batch,
    at: Timestamp,
) -> Result<()> {
    let is_known = |found: &Found| {
        previous.open.get(found.finding.id.as_str()).is_some_and(|open| {
            let is_as_alerted = open.unconfirmed == (found.nature == Nature::Unconfirmed)
                && open.finding.severity == found.finding.severity;
            // These say for how long, or may have been read again.
            let ages = !previous.is_trusted && matches!(found.finding.kind, Kind::StaleReference | Kind::Orphaned);
            is_as_alerted
                && !ages
                && open.details.as_ref() == Some(&found.details)
                && open.finding.address == found.finding.address
        })
    };
    let ids: HashSet<_> = found.iter().map(|found| found.finding.id.as_str()).collect();
    let ended = previous
        .open
        .iter()
        .filter(|(id, _)| !ids.contains(*id) && !unseen.contains(**id))
        .map(|(_, open)| &open.finding);
    let news = found.iter().filter(|found| !is_known(found)).map(|found| &found.finding);
    let mut by_state: BTreeMap<String, Vec<Found>> =
        ended.chain(news).map(|finding| (finding.state.clone(), Vec::new())).collect();
    for found in found {
        by_state.get_mut(&found.finding.state).into_iter().for_each(|theirs| theirs.push(found.clone()));
    }
    let observe = async |(state, found): (String, Vec<Found>)| match state.parse() {
        Ok(state) => worker.findings.observe(&state, &Audited { found, unseen, at }, batch).await,
        Err(_) => Ok(()),
    };
    first_error(join_limited(16, by_state.into_iter().map(&observe)).await).map(drop)
}

/// Notes what became of each departure, and drops what is settled or old. Says whether the index has changed.
fn keep_what_matters(gathered: &mut Gathered, audit: &Audit, now: Timestamp) -> bool {
    let (mut changed, oldest) = (gathered.changed, Reach::USUAL_HISTORY.before(now));
    for (state, facts) in &mut gathered.states {
        facts.departures.retain_mut(|departure| {
            let fate =
                audit.fates.get(&(state.clone(), departure.hash().into())).copied().unwrap_or(Some(departure.fate));
            let fate = fate.filter(|fate| *fate == Fate::Exists || departure.left.at >= oldest);
            changed |= fate != Some(departure.fate);
            departure.fate = fate.unwrap_or_default();
            fate.is_some()
        });
    }
    gathered
        .states
        .retain(|_, facts| facts.presence != Presence::Gone || !facts.etag.is_empty() || !facts.departures.is_empty());
    changed
}
