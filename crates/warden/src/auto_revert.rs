//! The job of `drift-revert`: undoes the critical changes that the scanner has found in one state.

use std::collections::HashSet;

use jiff::Timestamp;
use rules::config::RevertRule;
use rules::drift::evidence::is_among;
use rules::drift::revert::{Asked, Attempt, Attempts, Hold, Situation, Stop, change_key, hold, notice};
use rules::finding::{Check, FindingRecord, Found, Nature, RevertOutcome, Seen};
use rules::overview::CallRecord;
use rules::steps::NextStep;
use rules::{Change, Location, Span};
use tfstate::Address;

use crate::drift::{Outcome, Reversal, Reverter, Scan, TaskOutcome, live_object};
use crate::outbox::Batch;
use crate::states::{Opened, open};
use crate::store::{Counter, Stored, state_key, unchanged};
use crate::worker::{Job, RevertJob, postpone};
use crate::{Deployed, Error, Result, code, silences};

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

/// How an attempt ended. `None` if there was nothing left to undo.
type Ended = Option<(RevertOutcome, Vec<Change>, Vec<NextStep>, String)>;

impl AutoReverter {
    #[tracing::instrument(skip_all, fields(state = %job.state))]
    pub async fn work(&self, job: &RevertJob) -> Result<()> {
        let Deployed { env, findings, queue, .. } = &self.deployed;
        let case = |record: FindingRecord| {
            let address: Address = record.finding.address.as_ref()?.parse().ok()?;
            let (position, rule) = env.config.revert_rule(&job.state, &address.resource.type_name)?;
            Some(Case { record, rule, position })
        };
        let (mut waits, mut reverted) = (false, false);
        for case in findings.open(Some(&job.state)).await?.into_iter().filter_map(case) {
            let (held, attempts) = self.held(&case).await?;
            tracing::info!(id = case.record.finding.id, ?held, "revert");
            match held {
                Some(Hold::NotYet) => waits = true,
                Some(Hold::Stop(stop)) => self.tell(job, &case, attempts, stopped(&case, stop)).await?,
                Some(_) => {}
                None => match self.attempt(job, &case).await? {
                    Some(outcome) => reverted |= outcome == RevertOutcome::Done,
                    None => waits = true,
                },
            }
        }
        // Only the scanner knows what other states manage, so it is the one to end the findings.
        let scan = reverted.then(|| Job::run(uuid::Uuid::new_v4().to_string(), Some(job.state.clone())));
        queue.send(scan.as_slice(), Default::default()).await?;
        if waits {
            postpone(&**queue, Job::Revert(RevertJob { postponed: job.postponed + 1, ..job.clone() }), job.postponed)
                .await?;
        }
        findings.outbox.send(&batch(&job.state)).await
    }

    async fn held(&self, Case { record, rule, .. }: &Case<'_>) -> Result<(Option<Hold>, Option<Stored<Attempts>>)> {
        let (Deployed { env, store, .. }, key) = (&self.deployed, change_key(record));
        let (silences, stored) = futures::try_join!(silences::load(store), store.get::<Attempts>(&key))?;
        let calls = if rule.exempt_roles.is_some() { store.values::<CallRecord>("").await? } else { Vec::new() };
        let is_about_it = |call: &CallRecord| {
            call.state.to_string() == record.finding.state
                && call.at >= CALLS_BEFORE.before(record.opened)
                && record.finding.address.as_ref().is_some_and(|address| call.addresses.contains(address))
        };
        let callers: Vec<_> = calls.into_iter().filter(is_about_it).map(|call| call.actor).collect();
        let attempts = &stored.as_ref().map(|stored| stored.value.clone()).unwrap_or_default();
        Ok((
            hold(&Situation { rule, record, silences: &silences, callers: &callers, attempts, now: env.now() }),
            stored,
        ))
    }

    async fn is_locked(&self, state: &Location) -> Result<bool> {
        Ok(!self.deployed.env.backend(state).await?.locks.locks_on(&state.key).await?.is_empty())
    }

    /// `None` if it should be tried again later.
    async fn attempt(&self, job: &RevertJob, case: &Case<'_>) -> Result<Option<RevertOutcome>> {
        let Deployed { env, store, .. } = &self.deployed;
        if self.is_locked(&job.state).await? {
            return Ok(None);
        }
        let (mut scan, mut reversals) = match self.plan(&job.state, case).await {
            Err(error) if !error.is_transient() => {
                let failed =
                    (RevertOutcome::Failed, case.record.finding.changes.clone(), Vec::new(), error.to_string());
                return self
                    .tell(job, case, self.held(case).await?.1, Some(failed))
                    .await
                    .map(|()| Some(RevertOutcome::Failed));
            }
            planned => planned?,
        };
        // Starting a provider takes seconds, in which someone may have spoken, or an apply begun.
        let ((held, attempts), head) = futures::try_join!(self.held(case), async {
            let is_locked = self.is_locked(&job.state).await?;
            Ok(env.backend(&job.state).await?.states.head(&job.state.key).await?.filter(|_| !is_locked))
        })?;
        if held.is_some() || head.is_none_or(|head| head.etag != scan.loaded.etag()) {
            return Ok(None);
        }
        let Some(claim) = self.note(case, attempts.as_ref(), None).await? else { return Ok(None) };
        let is_planned = reversals.iter().any(Reversal::is_planned);
        let (counter, expires) = (format!("{}#{}", job.run, case.position), Span::hours(48).after(env.now()));
        let ended = if is_planned && store.add(Counter::Reverts, &counter, 1, expires).await? > case.rule.cap() {
            stopped(case, Stop::Cap(case.rule.cap()))
        } else if reversals.is_empty() {
            // A worker may have crashed between its revert and its alert.
            let was_begun =
                attempts.is_some_and(|stored| stored.value.0.last().is_some_and(|last| last.outcome.is_none()));
            was_begun.then(|| (RevertOutcome::Done, case.record.finding.changes.clone(), Vec::new(), String::new()))
        } else {
            self.carry_out(&mut scan, &mut reversals, case.rule).await
        };
        let outcome = ended.as_ref().map_or(RevertOutcome::Done, |(outcome, ..)| *outcome);
        self.tell(job, case, Some(claim), ended).await.map(|()| Some(outcome))
    }

    /// Of what differs now, only what the scanner found and called critical.
    async fn plan(&self, state: &Location, Case { record, rule, .. }: &Case<'_>) -> Result<(Scan, Vec<Reversal>)> {
        let (Deployed { env, blobs, .. }, scanner) = (&self.deployed, &self.reverter.scanner);
        let Opened::State(loaded) = open(env, state).await? else {
            return Err(Error::Invalid("The state can't be read.".into()));
        };
        let mut scan = Scan::new(env, *loaded, |object| {
            object.is_current_managed() && Some(object.address.to_string()) == record.finding.address
        });
        scan.act_as(rule.role.as_deref());
        scan.learn(code::recorded(&**blobs, state).await?);
        scanner.first_pass(&mut scan, None).await;
        let Some(&index) = scan.chosen.first() else { return Ok((scan, Vec::new())) };
        let secrets = scan.secrets();
        let unread: HashSet<_> = record.critical_evidence().map(|one| one.attribute.as_str()).collect();
        let failure = match &scan.outcomes[index] {
            Outcome::Failed(failure) => Some(failure),
            Outcome::Read(read) => {
                read.failures.iter().find(|(part, _)| unread.contains(part)).map(|(_, failure)| failure)
            }
            _ => None,
        };
        if let Some(failure) = failure {
            let text = secrets.hide_in_error(&failure.text);
            return Err(if failure.transient { Error::Unavailable(text) } else { Error::Invalid(text) });
        }
        let mut differences = scan.differences(env, index);
        differences.retain(|one| {
            one.severity == rules::Severity::Critical && is_among(one, record.critical_evidence(), &env.hasher)
        });
        let reversals = self.reverter.plan(&scan, index, differences, (Asked::ByRule, &secrets)).await;
        Ok((scan, reversals))
    }

    async fn carry_out(&self, scan: &mut Scan, reversals: &mut [Reversal], rule: &RevertRule) -> Ended {
        let (secrets, index) = (scan.secrets(), reversals.first()?.index);
        let differences: Vec<_> = reversals.iter().flat_map(|one| one.differences.clone()).collect();
        let put_back = scan.context(&self.deployed.env).to_redo(&live_object(scan, index)?, &differences, &secrets);
        if !rule.dry_run {
            self.reverter.carry_out(scan, reversals, &secrets).await;
        }
        let (good, bad): (Vec<_>, Vec<_>) =
            reversals.iter().map(|one| &one.task).partition(|task| task.reason.is_none());
        let changes =
            |tasks: &[&crate::drift::Task]| tasks.iter().flat_map(|task| task.changes.clone()).collect::<Vec<_>>();
        let Some(reason) = bad.first().and_then(|task| task.reason.as_ref()) else {
            let outcome = if rule.dry_run { RevertOutcome::DryRun } else { RevertOutcome::Done };
            return Some((outcome, changes(&good), put_back, String::new()));
        };
        let done = good.iter().filter(|task| task.outcome == TaskOutcome::Done).flat_map(|task| &task.changes);
        let done: Vec<_> = done.map(|change| change.summary.as_deref().unwrap_or(&change.path)).collect();
        let part =
            if done.is_empty() { String::new() } else { format!(" It did undo this part: {}.", done.join("; ")) };
        Some((RevertOutcome::Failed, changes(&bad), Vec::new(), format!("{reason}{part}")))
    }

    /// `None` if another worker wrote first.
    async fn note(
        &self,
        Case { record, .. }: &Case<'_>,
        known: Option<&Stored<Attempts>>,
        outcome: Option<RevertOutcome>,
    ) -> Result<Option<Stored<Attempts>>> {
        let attempt = Attempt { at: self.deployed.env.now(), episode: record.episode_key(), outcome };
        let attempts = known.map(|stored| stored.value.clone()).unwrap_or_default().with(attempt);
        self.deployed.store.put(&change_key(record), attempts, unchanged(known)).await
    }

    /// The alert is recorded before the attempt is, so a crash between them does not lose it.
    async fn tell(
        &self,
        job: &RevertJob,
        case: &Case<'_>,
        attempts: Option<Stored<Attempts>>,
        ended: Ended,
    ) -> Result<()> {
        let Deployed { env, store, findings, .. } = &self.deployed;
        let Some((outcome, changes, put_back, reason)) = ended else {
            let Some(mut claim) = attempts else { return Ok(()) };
            claim.value.0.pop();
            return store.put(&claim.key, claim.value.clone(), unchanged(Some(&claim))).await.map(drop);
        };
        // A stop is told once for a finding, and a revert once for each read that found the change.
        let at = if outcome == RevertOutcome::Done { case.record.last_read() } else { Timestamp::UNIX_EPOCH };
        let finding = notice(&case.record, &job.state, (outcome, at), (changes, put_back), &reason);
        let seen = Seen::only(Check::Revert, vec![Found::once(Nature::Notice, finding, env.now())]);
        findings.observe(&job.state, &seen, &batch(&job.state)).await?;
        self.note(case, attempts.as_ref(), Some(outcome)).await.map(drop)
    }
}

fn stopped(case: &Case, stop: Stop) -> Ended {
    Some((RevertOutcome::Stopped, case.record.finding.changes.clone(), Vec::new(), stop.to_string()))
}

fn batch(state: &Location) -> Batch {
    Batch::new(format!("revert {}", state_key(state)))
}
