//! The job of `drift-revert`: undoes the critical changes that the scanner has found in one state.

use std::collections::HashSet;

use rules::config::RevertRule;
use rules::drift::evidence::is_among;
use rules::drift::{Classified, could_have_made};
use rules::finding::{Check, FindingRecord, RevertOutcome, Seen};
use rules::overview::CallRecord;
use rules::repair::{
    Asked, Attempt, AttemptEnd, Attempts, Doubt, Hold, Naming, Situation, Stop, Task, TaskOutcome, UndoRecord,
    change_key, hold, notice,
};
use rules::{Location, Severity, Span};
use tfstate::Address;

use super::acting::StopRequest;
use super::reverter::{Request, Reversal, Reverter};
use super::saved::{new_name, record_of, save_revert};
use super::selection::open_state;
use crate::drift::{Examined, Outcome, Purpose, Scan, Sources, examine, gather_origins};
use crate::findings::outbox::Batch;
use crate::findings::silences;
use crate::index::Index;
use crate::ports::{Job, RevertJob};
use crate::queue::postpone;
use crate::store::{Counter, Stored, state_key, unchanged};
use crate::{Deployed, Error, MaybeDeployed, Result};

/// A call on the resource this long before the change was found may have made it.
const CALLS_BEFORE: Span = Span::minutes(15);

pub struct AutoReverter {
    pub deployed: Deployed,
    pub reverter: Reverter,
}

/// One open finding that a rule covers.
struct Case<'a> {
    record: FindingRecord,
    rule: &'a RevertRule,
    /// The rule's.
    position: usize,
}

struct Held {
    /// `None` says to go ahead.
    hold: Option<Hold>,
    attempts: Option<Stored<Attempts>>,
}

struct Planned {
    scan: Scan,
    reversals: Vec<Reversal>,
}

impl AutoReverter {
    #[tracing::instrument(skip_all, fields(state = %job.state))]
    pub async fn work(&self, job: &RevertJob) -> Result<()> {
        let Deployed { env, findings, queue, .. } = &self.deployed;
        let case = |record: FindingRecord| {
            let address: Address = record.finding.address.as_ref()?.parse().ok()?;
            let (position, rule) = env.config.revert_rule(&job.state, &address.resource.type_name)?;
            Some(Case { record, rule, position })
        };
        let mut waits = false;
        let mut reverted = false;
        for case in findings.open(Some(&job.state)).await?.into_iter().filter_map(case) {
            let Held { hold, attempts } = self.held(&case).await?;
            tracing::info!(id = case.record.finding.id, held = ?hold, "revert");
            match hold {
                Some(Hold::NotYet) => waits = true,
                Some(Hold::Stop(stop)) => self.tell(job, &case, attempts, stopped(&case, stop)).await?,
                Some(_) => {}
                None => match self.attempt(job, &case).await? {
                    Some(outcome) => reverted |= outcome == RevertOutcome::Done,
                    None => waits = true,
                },
            }
        }
        // Only a scan ends a finding of drift.
        let scan = reverted.then(|| Job::run(uuid::Uuid::new_v4().to_string(), Some(job.state.clone())));
        queue.send(scan.as_slice(), Default::default()).await?;
        if waits {
            let again = Job::Revert(RevertJob { postponed: job.postponed + 1, ..job.clone() });
            postpone(&**queue, again, job.postponed).await?;
        }
        findings.outbox.send(&batch(&job.state)).await
    }

    async fn held(&self, Case { record, rule, .. }: &Case<'_>) -> Result<Held> {
        let Deployed { env, store, .. } = &self.deployed;
        let key = change_key(record);
        let (silences, stored) = futures::try_join!(silences::load(store), store.get::<Attempts>(&key))?;
        let calls = if rule.exempt_roles.is_some() { store.values::<CallRecord>("").await? } else { Vec::new() };
        let is_about_it = |call: &CallRecord| {
            call.state.to_string() == record.finding.state
                && call.at >= CALLS_BEFORE.before(record.opened)
                && record.finding.address.as_ref().is_some_and(|address| call.addresses.contains(address))
                && could_have_made(&call.actor, &record.finding, &record.evidence)
        };
        let callers: Vec<_> = calls.into_iter().filter(is_about_it).map(|call| call.actor).collect();
        let attempts = &stored.as_ref().map(|stored| stored.value.clone()).unwrap_or_default();
        let situation = Situation { rule, record, silences: &silences, callers: &callers, attempts, now: env.now() };
        Ok(Held { hold: hold(&situation), attempts: stored })
    }

    /// Any lock counts, since a plan may be about to be applied.
    async fn is_locked(&self, state: &Location) -> Result<bool> {
        Ok(!self.deployed.env.backend(state).await?.locks.locks_on(&state.key).await?.is_empty())
    }

    async fn is_unchanged(&self, scan: &Scan) -> Result<bool> {
        let state = &scan.loaded().location;
        let is_locked = self.is_locked(state).await?;
        let head = self.deployed.env.backend(state).await?.states.head(&state.key).await?;
        Ok(!is_locked && head.is_some_and(|head| head.etag == scan.loaded().etag()))
    }

    /// `None` if it should be tried again later.
    async fn attempt(&self, job: &RevertJob, case: &Case<'_>) -> Result<Option<RevertOutcome>> {
        let Deployed { env, store, .. } = &self.deployed;
        if self.is_locked(&job.state).await? {
            return Ok(None);
        }
        let Planned { mut scan, mut reversals } = match self.plan(&job.state, case).await {
            Ok(Some(planned)) => planned,
            Ok(None) => return Ok(None),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                let failed = AttemptEnd::of(&case.record, RevertOutcome::Failed, error);
                self.tell(job, case, self.held(case).await?.attempts, failed).await?;
                return Ok(Some(RevertOutcome::Failed));
            }
        };
        let is_planned = reversals.iter().any(Reversal::is_planned);
        // The other state's next version will say whose the item is.
        if !is_planned && reversals.iter().any(|one| matches!(one.doubt, Some(Doubt::OtherStateLocked(_)))) {
            return Ok(None);
        }
        // Starting a provider takes seconds, in which someone may have spoken, or an apply begun.
        let (held, is_unchanged) = futures::try_join!(self.held(case), self.is_unchanged(&scan))?;
        if held.hold.is_some() || !is_unchanged {
            return Ok(None);
        }
        let undo = new_name(env);
        let claim = Attempt { undo: Some(undo.clone()), ..self.attempt_at(case, None) };
        let Some(claim) = self.note(case, held.attempts.as_ref(), claim).await? else { return Ok(None) };
        let counter = format!("{}#{}", job.run, case.position);
        let expires = Span::hours(48).after(env.now());
        let end = if is_planned && store.add(Counter::Reverts, &counter, 1, expires).await? > case.rule.cap() {
            Some(stopped(case, Stop::Cap(case.rule.cap())))
        } else if reversals.is_empty() {
            // A worker may have crashed between its revert and its alert.
            let last = held.attempts.as_ref().and_then(|stored| stored.value.0.last());
            last.filter(|last| last.outcome.is_none()).map(|last| AttemptEnd {
                undo: last.undo.as_ref().map(|name| env.config.settings(&job.state).undo_step(name)),
                ..AttemptEnd::of(&case.record, RevertOutcome::Done, "")
            })
        } else {
            Some(self.carry_out(&mut scan, &mut reversals, case, &undo).await?)
        };
        let outcome = end.as_ref().map_or(RevertOutcome::Done, |end| end.outcome);
        match end {
            Some(end) => self.tell(job, case, Some(claim), end).await?,
            None => self.withdraw(claim).await?,
        }
        Ok(Some(outcome))
    }

    /// Of what differs now, only what the scanner found and called critical. `None` if the state is busy.
    async fn plan(&self, state: &Location, Case { record, rule, .. }: &Case<'_>) -> Result<Option<Planned>> {
        let env = &self.deployed.env;
        let mut scan = Scan::new(env, open_state(env, state).await?, |object| {
            object.is_current_managed() && Some(object.address.to_string()) == record.finding.address
        });
        scan.act_as(rule.role.as_deref());
        let deployment = &MaybeDeployed::Reached(self.deployed.clone().into());
        let sources = Sources { deployment, code: None, index: &Index::around(env, deployment, state) };
        if let Examined::Busy(_) =
            examine(&self.reverter.scanner, &mut scan, sources, Purpose::RepairByRule, None).await?
        {
            return Ok(None);
        }
        let drifted = scan.suspects(env, scan.chosen());
        let origins = &gather_origins(env, sources, &mut scan, &drifted).await?;
        if let Some(gap) = scan.gaps().iter().chain(&origins.gaps).find(|gap| gap.may_pass()) {
            return Err(gap.clone().into());
        }
        let Some(&index) = scan.chosen().first() else { return Ok(Some(Planned { scan, reversals: Vec::new() })) };
        let secrets = scan.secrets();
        let needed: HashSet<_> = record.critical_evidence().map(|one| one.attribute.as_str()).collect();
        let failure = match scan.outcome(index) {
            Outcome::Failed(failure) => Some(failure),
            Outcome::Read(read) => {
                read.failures.iter().find(|(part, _)| needed.contains(part)).map(|(_, failure)| failure)
            }
            _ => None,
        };
        if let Some(failure) = failure {
            let text = secrets.hide_in_error(&failure.text);
            return Err(if failure.transient { Error::Unavailable(text) } else { Error::Invalid(text) });
        }
        let was_found = |one: &Classified| {
            one.severity == Severity::Critical && is_among(one, record.critical_evidence(), &env.hasher)
        };
        let mut items = scan.items(env, index);
        items.retain(|item| item.differences.iter().any(was_found));
        let request = Request { index, items, naming: Naming::Nothing, asked: Asked::ByRule, origins, own_keys: &[] };
        let reversals = self.reverter.plan(&scan, request, &secrets).await;
        Ok(Some(Planned { scan, reversals }))
    }

    /// `undo` is the name to save the revert under.
    async fn carry_out(
        &self,
        scan: &mut Scan,
        reversals: &mut [Reversal],
        Case { record, rule, .. }: &Case<'_>,
        undo: &str,
    ) -> Result<AttemptEnd> {
        let Deployed { env, blobs, .. } = &self.deployed;
        if rule.dry_run || !reversals.iter().any(Reversal::is_planned) {
            return Ok(end_of(reversals));
        }
        let saved = UndoRecord { change_key: Some(change_key(record)), ..record_of(env, scan, reversals) };
        match save_revert(&**blobs, undo, &saved).await {
            Ok(()) => {}
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => return Ok(AttemptEnd::of(record, RevertOutcome::Failed, error)),
        }
        self.reverter.carry_out(scan, reversals, &StopRequest::default()).await;
        let has_changed = reversals.iter().any(|reversal| reversal.task.outcome == TaskOutcome::Done);
        let undo = has_changed.then(|| scan.context(env).settings.undo_step(undo));
        Ok(AttemptEnd { undo, ..end_of(reversals) })
    }

    fn attempt_at(&self, case: &Case<'_>, outcome: Option<RevertOutcome>) -> Attempt {
        let episode = case.record.episode_key();
        Attempt { at: self.deployed.env.now(), episode, outcome, undo: None, taken_back: None }
    }

    /// `None` if another worker wrote first.
    async fn note(
        &self,
        Case { record, .. }: &Case<'_>,
        known: Option<&Stored<Attempts>>,
        attempt: Attempt,
    ) -> Result<Option<Stored<Attempts>>> {
        let attempts = known.map(|stored| stored.value.clone()).unwrap_or_default().with(attempt);
        self.deployed.store.put(&change_key(record), attempts, unchanged(known)).await
    }

    /// Takes back an attempt that found nothing to do.
    async fn withdraw(&self, mut claim: Stored<Attempts>) -> Result<()> {
        claim.value.0.pop();
        self.deployed.store.put(&claim.key, claim.value.clone(), unchanged(Some(&claim))).await.map(drop)
    }

    /// The alert is recorded before the attempt is, so a crash between them does not lose it.
    async fn tell(
        &self,
        job: &RevertJob,
        case: &Case<'_>,
        attempts: Option<Stored<Attempts>>,
        end: AttemptEnd,
    ) -> Result<()> {
        let Deployed { env, findings, .. } = &self.deployed;
        let outcome = end.outcome;
        let seen = Seen::notice(Check::Revert, notice(&case.record, &job.state, end), env.now());
        findings.observe(&job.state, &seen, &batch(&job.state)).await?;
        self.note(case, attempts.as_ref(), self.attempt_at(case, Some(outcome))).await.map(drop)
    }
}

/// What is only left for a person is told once all else is done: the next scan makes a finding of it alone.
fn end_of(reversals: &[Reversal]) -> AttemptEnd {
    let tasks = |is_such: fn(&Reversal) -> bool| -> Vec<&Task> {
        reversals.iter().filter(|one| is_such(one)).map(|one| &one.task).collect()
    };
    let good = tasks(|one| one.task.reason.is_none());
    let failed = tasks(|one| one.task.reason.is_some() && one.doubt.is_none());
    let done: Vec<_> = good.iter().filter(|task| task.outcome == TaskOutcome::Done).collect();
    let (outcome, told) = match (failed.is_empty(), good.is_empty(), done.is_empty()) {
        (false, ..) => (RevertOutcome::Failed, failed),
        (_, true, _) => (RevertOutcome::Stopped, tasks(|one| one.doubt.is_some())),
        (_, _, true) => (RevertOutcome::DryRun, good.clone()),
        _ => (RevertOutcome::Done, good.clone()),
    };
    let mut reason = told.first().and_then(|task| task.reason.clone()).unwrap_or_default();
    if outcome == RevertOutcome::Failed && !done.is_empty() {
        let changes = done.iter().flat_map(|task| &task.changes);
        let parts: Vec<_> = changes.map(|change| change.summary.as_deref().unwrap_or(&change.path)).collect();
        reason += &format!(" It did undo this part: {}.", parts.join("; "));
    }
    AttemptEnd { outcome, changes: told.iter().flat_map(|task| task.changes.clone()).collect(), undo: None, reason }
}

fn stopped(case: &Case, stop: Stop) -> AttemptEnd {
    AttemptEnd::of(&case.record, RevertOutcome::Stopped, stop)
}

fn batch(state: &Location) -> Batch {
    Batch::new(format!("revert {}", state_key(state)))
}
