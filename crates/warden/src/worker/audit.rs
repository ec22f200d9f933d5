//! The deployment's audit, which follows state writes and is part of every whole run. One runs at a time.

use std::time::Duration;

use jiff::Timestamp;
use rules::alert::grouping::FirstScan;
use rules::config::AuditCheck;
use rules::estate::{Audit, Audited, Estate, Previous, unfinished_applies};
use rules::finding::{FindingRecord, Found};
use rules::{Location, Report, Span};
use tokio::time::Instant;

use super::context::Worker;
use super::run::{self, Worked, finish};
use super::unsaved::end_saved;
use crate::estate::{follow_drift, make_checks, search_unrecorded, settle_removals};
use crate::findings::outbox::Batch;
use crate::index::Reach;
use crate::ports::{AuditJob, Job};
use crate::queue::postpone;
use crate::store::{AUDITED_KEY, AUDITING_KEY, Lease, Since};
use crate::{Deployed, Result, first_error, join_limited};

/// An audit whose worker has died keeps the next one waiting this long.
const LEASE: Span = Span::minutes(1);
const WAIT_FOR_LEASE: Duration = Duration::from_secs(5);

pub(super) async fn work(worker: &Worker, job: &AuditJob, deadline: Option<Instant>) -> Result<Worked> {
    let Deployed { env, store, findings, queue, .. } = &worker.deployed;
    let last = store.value::<Since>(AUDITED_KEY).await?.map(|since| since.0);
    if !job.thorough && last.is_some_and(|last| last > job.asked) {
        return Ok(Worked::default());
    }
    let run = match &job.run {
        Some(id) => Some(run::load(store, id).await?),
        None => None,
    };
    let batch = match &run {
        Some(run) if last.is_none() || run.first_scan => Batch::of_run(&run.id, FirstScan::OfBucket),
        Some(run) => Batch::of_run(&run.id, FirstScan::No),
        None if last.is_none() => Batch::of_run("audit", FirstScan::OfBucket),
        None => Batch::new("audit"),
    };
    match Lease::<Since>::take(env, store, AUDITING_KEY, LEASE, WAIT_FOR_LEASE).await? {
        Some(lease) => lease.around(audit(worker, job.thorough, &batch, deadline)).await?,
        None => {
            let again = Job::Audit(AuditJob { postponed: job.postponed + 1, ..job.clone() });
            if postpone(&**queue, again, job.postponed).await? {
                return Ok(Worked::default());
            }
        }
    }
    match &run {
        Some(run) => finish(worker, run, "audit", Report::default()).await,
        None => findings.outbox.send(&batch).await.map(|()| Worked::default()),
    }
}

async fn audit(worker: &Worker, thorough: bool, batch: &Batch, deadline: Option<Instant>) -> Result<()> {
    let deployed @ Deployed { env, store, findings, .. } = &worker.deployed;
    let at = env.now();
    let index = worker.index.listed_now().await?;
    let records = store.values::<FindingRecord>("").await?;
    let estate = Estate::new(&env.config, &index);
    let previous = Previous::of(&records, !thorough);

    let mut audit = Audit::new(&estate, &previous, at);
    make_checks(&worker.scanner, Some(&*deployed.blobs), &mut audit, deadline).await;
    if env.config.checks.makes(AuditCheck::Orphaned) {
        add_unfinished_applies(worker, &mut audit, &records, deadline).await;
    }
    follow_drift(deployed, &estate, &records, batch).await?;
    end_saved(deployed, &index, &records, batch).await?;
    settle_removals(deployed, &audit, &records, batch).await?;
    audit.finish();
    let next_audit = audit.hold_back();
    audit.add_moves(false);

    let unseen = &audit.unseen;
    let observe = async |(state, found): (Location, Vec<Found>)| {
        findings.observe(&state, &Audited { found, unseen, at }, batch).await
    };
    first_error(join_limited(16, audit.changed_states().into_iter().map(&observe)).await)?;
    let oldest = Reach::USUAL_HISTORY.before(at);
    worker.index.change(|states| audit.note_fates(states, &records, oldest)).await?;
    if let Some(due) = next_audit {
        come_back(deployed, due).await?;
    }
    let if_newer = |last: Option<&Since>| last.is_none_or(|last| last.0 < at).then_some(Since(at));
    store.update(AUDITED_KEY, if_newer).await.map(drop)
}

async fn add_unfinished_applies(
    worker: &Worker,
    audit: &mut Audit<'_>,
    records: &[FindingRecord],
    deadline: Option<Instant>,
) {
    let index = audit.estate.index;
    let store = Some(&worker.deployed.store);
    for apply in unfinished_applies(records, index, !audit.previous.is_trusted, audit.at) {
        if !apply.is_due {
            audit.unseen.extend(apply.known);
            continue;
        }
        match search_unrecorded(&worker.scanner, index, store, &apply.state, apply.lock, deadline).await {
            Ok(found) => {
                let of_this_apply = found.into_iter().filter(|one| !apply.is_over || apply.known.contains(&one.id));
                of_this_apply.for_each(|finding| audit.add(finding, None));
            }
            Err(unchecked) => {
                audit.add_unchecked(*unchecked);
                audit.unseen.extend(apply.known);
            }
        }
    }
}

/// SQS delays a message by 15 minutes at most, so a later audit takes several steps.
async fn come_back(Deployed { env, queue, .. }: &Deployed, due: Timestamp) -> Result<()> {
    let wait = Span::between(env.now(), due).min(Span::minutes(14)).as_std() + Duration::from_secs(2);
    queue.send(&[Job::Audit(AuditJob { run: None, asked: due, thorough: false, postponed: 0 })], wait).await
}
