//! When `drift-revert` acts on a finding, when it holds back, and what it then says.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::RevertRule;
use crate::finding::{FindingRecord, RevertOutcome, Silences};
use crate::steps::NextStep;
use crate::{Actor, Change, Finding, Kind, Location, Severity, Span, Status, short_hash};

const REVERTS_IN_A_DAY: usize = 3;
/// Longer than the function's timeout.
const CLAIM: Span = Span::minutes(6);
/// A scan can find a change before its CloudTrail record arrives, and only that says whose it was.
const WAIT_FOR_RECORD: Span = Span::minutes(5);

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

/// `None` says to go ahead.
pub fn hold(Situation { rule, record, silences, callers, attempts, now }: &Situation) -> Option<Hold> {
    let Finding { kind, severity, status, state, actor, .. } = &record.finding;
    let is_eligible = (*kind, *severity) == (Kind::DriftChanged, Severity::Critical) && *status != Status::Absorbed;
    let mut callers = actor.iter().chain(*callers).filter_map(|one| one.who.as_ref()).peekable();
    let is_nameless = callers.peek().is_none() && rule.exempt_roles.is_some();
    let last = attempts.0.last().map(|last| (last, last.outcome, last.episode == record.episode_key()));
    let done_today = attempts.within_a_day(*now).filter(|one| one.outcome == Some(RevertOutcome::Done)).count();
    Some(match last {
        _ if !is_eligible || !record.is_open() => Hold::NotEligible,
        _ if silences.acknowledgement(record, *now).is_some() => Hold::Acknowledged,
        _ if silences.is_muted(state, *now) => Hold::Muted,
        _ if callers.any(|who| rule.exempts(who)) => Hold::Exempt,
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
    /// The commands that would make the change again.
    pub put_back: Vec<NextStep>,
    /// Why nothing was done.
    pub reason: String,
}

impl AttemptEnd {
    /// For an end that is about all of a finding's changes.
    pub fn of(record: &FindingRecord, outcome: RevertOutcome, reason: impl ToString) -> Self {
        let changes = record.finding.changes.clone();
        AttemptEnd { outcome, changes, put_back: Vec::new(), reason: reason.to_string() }
    }
}

/// What is said of an attempt.
pub fn notice(record: &FindingRecord, state: &Location, end: AttemptEnd) -> Finding {
    let AttemptEnd { outcome, changes, put_back, reason } = end;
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
    let mute = ["mute", &state.to_string(), "--for", "4h", "--reason", "a change is needed"];
    let mute = NextStep::tfwarden("To put the change back, first keep it from being reverted again", &mute);
    let redo = NextStep::by_hand("Then make the change again as shown above. To keep it for good, put it in the code.");
    let next_steps = match outcome {
        RevertOutcome::Done if put_back.is_empty() => vec![mute, redo],
        RevertOutcome::Done => [mute].into_iter().chain(put_back).collect(),
        _ => drift.next_steps.clone(),
    };
    let (address, occurrence) = (drift.address.as_deref().unwrap_or_default(), [record.episode_key(), at.to_string()]);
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
