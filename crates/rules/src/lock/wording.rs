//! What is said about a lock, and what a person can do about it.

use jiff::Timestamp;
use tfstate::LockRecord;

use super::model::{Lock, LockPart};
use super::verdict::{History, Verdict, WhyItStays};
use crate::config::StateSettings;
use crate::finding::Silences;
use crate::steps::NextStep;
use crate::{Cause, Finding, Kind, Location, LockFacts, Scheme, Severity, Span, shortened};

impl Lock {
    /// `history`, with what people have said about this lock and its state.
    pub fn with_silences(&self, history: History, silences: &Silences, now: Timestamp) -> History {
        History {
            muted: silences.is_muted(&self.state.to_string(), now),
            acknowledged: silences.is_acknowledged(&self.finding_id(Kind::LockStale), now),
            ..history
        }
    }

    /// Whether a finding is the warning about this lock.
    pub fn is_subject_of(&self, finding: &Finding) -> bool {
        [Kind::LockStale, Kind::LockUnreadable].into_iter().any(|kind| finding.id == self.finding_id(kind))
    }

    pub fn facts(&self, history: History, now: Timestamp) -> LockFacts {
        let record = self.record.clone().unwrap_or_default();
        let seconds = |time| Span::between(time, now).as_seconds();
        let name = |part: &LockPart| format!("{:?}", part.mechanism).to_lowercase();
        LockFacts {
            id: shortened(&record.id, 200),
            who: shortened(&record.who, 200),
            operation: shortened(&record.operation, 200),
            created: record.created_at(),
            age_seconds: self.created(now).map(seconds),
            idle_seconds: self.idle_since(history, now).map(seconds),
            mechanisms: self.parts.iter().map(name).collect(),
        }
    }

    /// The finding for a lock that stays, if it deserves one.
    pub fn warning(
        &self,
        verdict: Verdict,
        settings: &StateSettings,
        history: History,
        now: Timestamp,
    ) -> Option<Finding> {
        let (kind, message, steps) = match (verdict, &self.record) {
            (Verdict::Fresh { .. }, _) => return None,
            (_, record) if self.needs_customer_key() => (
                Kind::LockUnreadable,
                "The state is locked, and the lock file is encrypted with a customer-supplied key (sse_customer_key) that \
                 tfwarden does not have. It will not be released."
                    .into(),
                vec![match record {
                    Some(record) => force_unlock(settings, record),
                    None => NextStep::by_hand(
                        "If that run is dead, whoever has the key can read the ID in the lock file and run terraform force-unlock.",
                    ),
                }],
            ),
            (_, None) => (
                Kind::LockUnreadable,
                "The state is locked, and the lock's record can't be read. It will not be released.".into(),
                vec![NextStep::by_hand(
                    "Make sure that nothing is running, then delete the lock by hand; force-unlock can't.",
                )],
            ),
            (_, Some(record)) => (
                Kind::LockStale,
                format!("{} {}", self.holder("has held", history, now), verdict.outlook(now)),
                self.steps_to_unlock(record, settings, history, now)
                    .chain(self.step_to_keep(verdict, history))
                    .collect(),
            ),
        };
        let cause = self.needs_customer_key().then_some(Cause::Encrypted);
        Some(Finding { cause, ..self.finding(kind, message, history, now) }.with_steps(steps))
    }

    /// `force-unlock` can't open a workspace that has no state yet.
    fn steps_to_unlock(
        &self,
        record: &LockRecord,
        settings: &StateSettings,
        history: History,
        now: Timestamp,
    ) -> impl Iterator<Item = NextStep> {
        let no_state = self.state.scheme == Scheme::S3 && self.last_write.is_none();
        let idle = Span::between(self.idle_since(history, now).unwrap_or(now), now);
        let reap = |purpose| settings.reap_step(purpose, &self.state, idle);
        let steps = match settings.workspace {
            Some(_) if no_state => [Some(reap(UNLOCK_NOW)), None],
            _ => [
                Some(force_unlock(settings, record)),
                (no_state && settings.may_be_workspace).then(|| reap("If Terraform can't find that workspace")),
            ],
        };
        steps.into_iter().flatten()
    }

    /// Only a deployment, which has seen the lock before, releases it unasked.
    fn step_to_keep(&self, verdict: Verdict, history: History) -> Option<NextStep> {
        let will_be_released = matches!(verdict, Verdict::Stale(WhyItStays::Until(_))) && history.first_seen.is_some();
        let ack = ["ack", &self.finding_id(Kind::LockStale), "--reason", "still running"];
        will_be_released.then(|| NextStep::tfwarden("If it is still running, keep the lock", &ack))
    }

    pub fn reaped(&self, confirmed: bool, settings: &StateSettings, history: History, now: Timestamp) -> Finding {
        let outcome = match confirmed {
            true => "It was released.",
            false => "It is gone, but our delete was never confirmed, so its holder may have released it.",
        };
        let mut message = format!("{} {outcome}", self.holder("held", history, now));
        let mut next_steps = Vec::new();
        if self.may_have_changed_things() {
            message += " The state may be behind what that run did, and errored.tfstate may exist where it ran.";
            next_steps
                .push(settings.terraform_step("If that file exists, push it", &["state", "push", "errored.tfstate"]));
            next_steps.push(settings.terraform_step("Check before the next apply", &["plan"]));
        }
        Finding { confirmed: Some(confirmed), ..self.finding(Kind::LockReaped, message, history, now) }
            .with_steps(next_steps)
    }

    pub fn may_have_changed_things(&self) -> bool {
        !self.record.as_ref().is_some_and(LockRecord::is_plan)
    }

    fn holder(&self, verb: &str, history: History, now: Timestamp) -> String {
        let facts = self.facts(history, now);
        let span = |seconds: Option<i64>| seconds.map_or("an unknown time".into(), |s| Span::seconds(s).to_string());
        let who = if facts.who.is_empty() { "An unnamed run" } else { &facts.who };
        let command = shortened(self.record.as_ref().map_or("", LockRecord::command), 200);
        let age = span(facts.age_seconds);
        let idle = span(facts.idle_seconds);
        format!("{who} {verb} the lock ({command}) for {age}, with no sign of life for {idle}.")
    }

    pub fn finding_id(&self, kind: Kind) -> String {
        self.finding(kind, String::new(), History::default(), Timestamp::UNIX_EPOCH).id
    }

    fn finding(&self, kind: Kind, message: String, history: History, now: Timestamp) -> Finding {
        let finding = Finding::lock(kind, Severity::Warning, &self.state, &self.id(), message);
        Finding { lock: Some(self.facts(history, now)), ..finding }
    }
}

const UNLOCK_NOW: &str = "If that run is dead, unlock now";

fn force_unlock(settings: &StateSettings, record: &LockRecord) -> NextStep {
    settings.terraform_step(UNLOCK_NOW, &["force-unlock", &record.id])
}

impl Verdict {
    /// What will happen to the lock, and when.
    pub fn outlook(self, now: Timestamp) -> String {
        let wait = |time| Span::between(now, time);
        match self {
            Verdict::Unreadable => "It is unreadable, and stays.".into(),
            Verdict::Fresh { warn_at: None, .. } => "It stays.".into(),
            Verdict::Fresh { warn_at: Some(warn), release_at: None } => {
                format!("Warning in {}; no release.", wait(warn))
            }
            Verdict::Fresh { warn_at: Some(warn), release_at: Some(release) } => {
                format!("Warning in {}; release in {}.", wait(warn), wait(release))
            }
            Verdict::Stale(WhyItStays::Until(time)) => format!("It will be released in {}.", wait(time)),
            Verdict::Stale(WhyItStays::WarnOnly) => "It will not be released automatically.".into(),
            Verdict::Stale(WhyItStays::Muted) => "It stays while the state is muted.".into(),
            Verdict::Stale(WhyItStays::Acknowledged) => "It stays while it is acknowledged.".into(),
            Verdict::Stale(WhyItStays::NoTime) => "Its time is missing or in the future, so it stays.".into(),
            Verdict::Expired => "It is due for release.".into(),
        }
    }
}

/// So many expired locks at once suggest a wrong clock or limit, which a person should look at.
pub fn cap_reached(bucket: &Location, cap: usize, waiting: usize) -> Finding {
    let url = bucket.to_string();
    let message = format!("So many locks have expired that only {cap} were released in this run, and {waiting} wait.");
    let mute = ["mute", &format!("{url}/*"), "--for", "4h", "--reason", "many expired locks"];
    let steps = [NextStep::tfwarden("See the locks", &["locks", &url]), NextStep::tfwarden("Stop the releases", &mute)];
    let finding = Finding::lock(Kind::LockStale, Severity::Critical, bucket, "cap", message);
    Finding { cause: Some(Cause::ReleaseCap), ..finding }.with_steps(steps)
}
