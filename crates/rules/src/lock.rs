//! When a lock is stale, and when it may be released. A wrong release is far worse than a late one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tfstate::LockRecord;

use crate::config::StateSettings;
use crate::finding::Silences;
use crate::steps::NextStep;
use crate::{Cause, Finding, Kind, Limit, Location, LockFacts, Severity, Span, short_hash, shortened};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mechanism {
    Lockfile,
    Dynamodb,
    Lease,
}

/// One row or one object. Terraform takes two for a lock when both mechanisms are on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockPart {
    pub key: String,
    pub mechanism: Mechanism,
    /// What a delete is conditional on: the exact `Info`, or the ETag.
    pub token: String,
    pub record: Option<LockRecord>,
    /// By the server's clock, where the store keeps one.
    pub written: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub state: Location,
    pub record: Option<LockRecord>,
    #[serde(rename = "halves")]
    pub parts: Vec<LockPart>,
    pub last_write: Option<Timestamp>,
}

/// Joins parts that have the same state and ID.
pub fn pair(bucket: &Location, parts: Vec<LockPart>, last_write: impl Fn(&str) -> Option<Timestamp>) -> Vec<Lock> {
    let mut locks = BTreeMap::<(String, String), Lock>::new();
    for part in parts {
        let id = part.record.as_ref().map_or_else(|| part.token.clone(), |record| record.id.clone());
        let new = || Lock {
            state: bucket.with_key(&part.key),
            record: part.record.clone(),
            parts: Vec::new(),
            last_write: last_write(&part.key),
        };
        locks.entry((part.key.clone(), id)).or_insert_with(new).parts.push(part);
    }
    locks.values_mut().for_each(|lock| lock.parts.sort_by_key(|part| part.mechanism));
    locks.into_values().collect()
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub warn_after: Limit,
    pub release_after: Limit,
    /// How long a warning must have been out. `None` when a person has decided.
    pub notice: Option<Span>,
}

impl Policy {
    pub fn standing(settings: &StateSettings, notice: Span, lock: &Lock) -> Self {
        let limits = settings.locks;
        let default = |hours| if settings.managed_bucket { Limit::After(Span::hours(hours)) } else { Limit::Never };
        let any = limits.release_after.unwrap_or(default(12));
        // A rule for all operations covers plans too, unless plans would wait longer by it than by default.
        let plan = limits.release_plan_after.unwrap_or(match limits.release_after {
            Some(Limit::After(span)) => Limit::After(span.min(Span::hours(2))),
            Some(Limit::Never) => Limit::Never,
            None => default(2),
        });
        Policy {
            warn_after: limits.warn_after.unwrap_or(Limit::After(Span::hours(1))),
            release_after: if lock.record.as_ref().is_some_and(LockRecord::is_plan) { plan } else { any },
            notice: Some(notice),
        }
    }

    /// `reap --older-than`: one limit for every operation on any bucket, except where a rule says `never`.
    pub fn by_hand(settings: &StateSettings, older_than: Span, lock: &Lock) -> Self {
        let ruled = Policy::standing(&StateSettings { managed_bucket: true, ..settings.clone() }, older_than, lock);
        let release_after = if ruled.release_after == Limit::Never { Limit::Never } else { Limit::After(older_than) };
        Policy { warn_after: Limit::After(older_than), release_after, notice: None }
    }
}

/// What we ourselves know about a lock.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    pub first_seen: Option<Timestamp>,
    pub warned_at: Option<Timestamp>,
    pub muted: bool,
    /// Someone has acknowledged the warning about it.
    pub acknowledged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Unreadable,
    Fresh { warn_at: Option<Timestamp>, release_at: Option<Timestamp> },
    Stale(WhyItStays),
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhyItStays {
    Until(Timestamp),
    WarnOnly,
    Muted,
    Acknowledged,
    /// Its own time is missing or in the future.
    NoTime,
}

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

    /// Stable for as long as this holder has this lock.
    pub fn id(&self) -> String {
        let holder = self.record.as_ref().map(|record| &record.id).or(self.parts.first().map(|part| &part.token));
        short_hash([&self.state.to_string(), holder.unwrap_or(&String::new())])
    }

    /// The latest `Created` of its parts, unless any is missing or in the future.
    fn created(&self, now: Timestamp) -> Option<Timestamp> {
        let times = self.parts.iter().map(|part| part.record.as_ref()?.created_at().filter(|time| *time <= now));
        times.collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    /// The latest sign of life. An old write to the state says nothing of a lock whose own age is unknown.
    pub fn idle_since(&self, history: History, now: Timestamp) -> Option<Timestamp> {
        let written = self.parts.iter().filter_map(|part| part.written);
        let taken = written.chain(self.created(now)).chain(history.first_seen).max()?;
        Some(taken.max(self.last_write.unwrap_or(taken)))
    }

    pub fn judge(&self, policy: Policy, history: History, now: Timestamp) -> Verdict {
        if self.record.is_none() {
            return Verdict::Unreadable;
        }
        let Some(since) = self.idle_since(history, now) else {
            return Verdict::Fresh { warn_at: None, release_at: None };
        };
        let limit = policy.release_after.reached_at(since).filter(|_| self.created(now).is_some());
        // A release needs a warning, so one is due by the limit at the latest.
        let warn_at = policy.warn_after.reached_at(since).into_iter().chain(limit).min();
        let warned = history.warned_at.filter(|warned| *warned >= since);
        let earliest =
            |warning| limit.map(|limit| policy.notice.map_or(limit, |notice| limit.max(notice.after(warning))));
        if let None | Some(true) = warn_at.map(|at| now < at) {
            return Verdict::Fresh { warn_at, release_at: warn_at.and_then(earliest) };
        }
        match earliest(warned.unwrap_or(now)) {
            None if self.created(now).is_none() => Verdict::Stale(WhyItStays::NoTime),
            None => Verdict::Stale(WhyItStays::WarnOnly),
            Some(_) if history.muted => Verdict::Stale(WhyItStays::Muted),
            Some(_) if history.acknowledged => Verdict::Stale(WhyItStays::Acknowledged),
            Some(at) if now < at || (policy.notice.is_some() && warned.is_none()) => {
                Verdict::Stale(WhyItStays::Until(at))
            }
            Some(_) => Verdict::Expired,
        }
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
                [NextStep::terraform("If that run is dead, unlock now", settings, &["force-unlock", &record.id])]
                    .into_iter()
                    .chain(self.step_to_keep(verdict, history))
                    .collect(),
            ),
        };
        Some(self.finding(kind, message, history, now).with_steps(steps))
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
            next_steps.push(NextStep::terraform(
                "If that file exists, push it",
                settings,
                &["state", "push", "errored.tfstate"],
            ));
            next_steps.push(NextStep::terraform("Check before the next apply", settings, &["plan"]));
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
        let (age, idle) = (span(facts.age_seconds), span(facts.idle_seconds));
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
