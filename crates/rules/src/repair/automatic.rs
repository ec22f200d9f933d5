//! When `drift-revert` acts on a finding, when it holds back, and what it then says.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tfstate::Address;

use crate::config::RevertRule;
use crate::finding::{FindingRecord, RevertOutcome, Silences};
use crate::resource_types::may_create;
use crate::steps::NextStep;
use crate::{Actor, Change, Finding, Kind, Location, Severity, Span, Status, short_hash};

const REVERTS_IN_A_DAY: usize = 3;
/// Longer than the function's timeout.
const CLAIM: Span = Span::minutes(6);
/// A scan can find a change before its CloudTrail record arrives, and only that says whose it was.
const WAIT_FOR_RECORD: Span = Span::minutes(5);
/// Once a person has taken a revert back, the same change stands if it is found within this time.
const TAKEN_BACK_FOR: Span = Span::hours(24);

/// What has been done about one change lately, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts(pub Vec<Attempt>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub at: Timestamp,
    /// The finding's.
    pub episode: String,
    /// `None` while it is under way.
    pub outcome: Option<RevertOutcome>,
    /// What `revert --undo` takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    /// When a person did so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_back: Option<Timestamp>,
}

/// The same when a change is made again, whatever else has changed beside it.
pub fn change_key(record: &FindingRecord) -> String {
    let facts = record.critical_evidence().flat_map(|one| one.gained.iter().chain(&one.lost));
    short_hash([&record.finding.state].into_iter().chain(&record.finding.address).chain(facts))
}

pub struct Situation<'a> {
    pub rule: &'a RevertRule,
    pub record: &'a FindingRecord,
    pub silences: &'a Silences,
    /// Everyone who made a call on the resource around the time of the change.
    pub callers: &'a [Actor],
    pub attempts: &'a Attempts,
    pub now: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// It is no critical change, or it has ended, or an apply has taken it in.
    NotEligible,
    Acknowledged,
    Muted,
    Exempt,
    /// A person has put the change back with `revert --undo`.
    TakenBack,
    AlreadyHandled,
    /// Another worker is at it, or its CloudTrail record may still come.
    NotYet,
    /// This is said, once.
    Stop(Stop),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("It has come back {REVERTS_IN_A_DAY} times in a day, so something or someone keeps making it.")]
    KeepsComingBack,
    #[error("This run has reached its cap of {0} reverts.")]
    Cap(u32),
}

/// Whether it is critical drift of a kind that can be reverted.
pub fn is_for_a_rule(finding: &Finding) -> bool {
    let address = finding.address.as_ref().and_then(|address| address.parse::<Address>().ok());
    let can_be_created = || address.is_some_and(|address| may_create(&address.resource.type_name));
    finding.severity == Severity::Critical
        && (finding.kind == Kind::DriftChanged || (finding.kind == Kind::DriftDeleted && can_be_created()))
}

/// `None` says to go ahead.
pub fn hold(Situation { rule, record, silences, callers, attempts, now }: &Situation) -> Option<Hold> {
    let Finding { status, state, actor, .. } = &record.finding;
    let is_eligible = is_for_a_rule(&record.finding) && *status != Status::Absorbed;
    let mut taken_back = attempts.0.iter().filter_map(|attempt| attempt.taken_back);
    let mut callers = actor.iter().chain(*callers).filter_map(|one| one.who.as_ref()).peekable();
    let is_nameless = callers.peek().is_none() && rule.exempt_roles.is_some();
    let last = attempts.0.last().map(|last| (last, last.outcome, last.episode == record.episode_key()));
    let done_today = attempts.within_a_day(*now).filter(|one| one.outcome == Some(RevertOutcome::Done)).count();
    Some(match last {
        _ if !is_eligible || !record.is_open() => Hold::NotEligible,
        _ if silences.acknowledgement(record, *now).is_some() => Hold::Acknowledged,
        _ if silences.is_muted(state, *now) => Hold::Muted,
        _ if callers.any(|who| rule.exempts(who)) => Hold::Exempt,
        _ if taken_back.any(|at| record.opened < TAKEN_BACK_FOR.after(at)) => Hold::TakenBack,
        _ if is_nameless && *now < WAIT_FOR_RECORD.after(record.opened) => Hold::NotYet,
        Some((last, None, _)) if *now < CLAIM.after(last.at) => Hold::NotYet,
        // A read that began after the revert has found the change again.
        Some((last, Some(RevertOutcome::Done), _)) if record.read_at <= last.at => Hold::AlreadyHandled,
        Some((_, Some(RevertOutcome::DryRun), true)) if rule.dry_run => Hold::AlreadyHandled,
        Some((_, Some(RevertOutcome::Stopped | RevertOutcome::Failed), true)) => Hold::AlreadyHandled,
        _ if done_today >= REVERTS_IN_A_DAY => Hold::Stop(Stop::KeepsComingBack),
        _ => return None,
    })
}

impl Attempts {
    fn within_a_day(&self, now: Timestamp) -> impl Iterator<Item = &Attempt> {
        self.0.iter().filter(move |one| one.at > Span::hours(24).before(now))
    }

    /// One that was under way is replaced.
    pub fn with(&self, attempt: Attempt) -> Self {
        let ended = self.within_a_day(attempt.at).filter(|one| one.outcome.is_some()).cloned();
        Attempts(ended.chain([attempt.clone()]).collect())
    }
}

/// How an attempt ended.
pub struct AttemptEnd {
    pub outcome: RevertOutcome,
    pub changes: Vec<Change>,
    /// The command that takes back what was done.
    pub undo: Option<NextStep>,
    /// Why nothing was done.
    pub reason: String,
}

impl AttemptEnd {
    /// For an end that is about all of a finding's changes.
    pub fn of(record: &FindingRecord, outcome: RevertOutcome, reason: impl ToString) -> Self {
        let changes = record.finding.changes.clone();
        AttemptEnd { outcome, changes, undo: None, reason: reason.to_string() }
    }
}

/// What is said of an attempt.
pub fn notice(record: &FindingRecord, state: &Location, end: AttemptEnd) -> Finding {
    let AttemptEnd { outcome, changes, undo, reason } = end;
    // A stop is told once for a finding, and a revert once for each read that found the change.
    let at = if outcome == RevertOutcome::Done { record.read_at } else { Timestamp::UNIX_EPOCH };
    let drift = &record.finding;
    let (kind, severity, message) = match outcome {
        RevertOutcome::Done => (Kind::DriftReverted, Severity::Warning, "tfwarden has undone this change.".into()),
        RevertOutcome::DryRun => {
            let message =
                "tfwarden would have reverted this change. Its rule is a dry run, so the change still stands.";
            (Kind::DriftChanged, Severity::Info, message.into())
        }
        RevertOutcome::Stopped => {
            (Kind::DriftChanged, Severity::Critical, format!("tfwarden has stopped, and not reverted it. {reason}"))
        }
        RevertOutcome::Failed => {
            (Kind::DriftChanged, Severity::Critical, format!("tfwarden could not revert it. {reason}"))
        }
    };
    let keep = NextStep::by_hand("To keep the change for good, put it in the code.");
    let next_steps = match outcome {
        RevertOutcome::Done => undo.into_iter().chain([keep]).collect(),
        _ => drift.next_steps.iter().cloned().chain(undo).collect(),
    };
    let address = drift.address.as_deref().unwrap_or_default();
    let occurrence = [record.episode_key(), at.to_string()];
    Finding {
        changes,
        next_steps,
        actor: drift.actor.clone(),
        code: drift.code.clone(),
        revert: Some(outcome),
        // Whoever heard of the change must hear what became of it.
        alerted_as: Some(drift.severity),
        ..Finding::drift(kind, severity, state, address, &occurrence, message)
    }
}
