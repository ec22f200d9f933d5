//! When a lock is stale, and when it may be released. A wrong release is far worse than a late one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tfstate::LockRecord;

use crate::config::StateSettings;
use crate::{Finding, Kind, Limit, Location, LockFacts, Severity, Span, short_hash, shortened, steps};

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Unreadable,
    Fresh { warn_at: Option<Timestamp>, release_at: Option<Timestamp> },
    Stale(Hold),
    Expired,
}

/// Why a stale lock stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Until(Timestamp),
    WarnOnly,
    Muted,
    /// Its own time is missing or in the future.
    NoTime,
}

impl Lock {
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
            None if self.created(now).is_none() => Verdict::Stale(Hold::NoTime),
            None => Verdict::Stale(Hold::WarnOnly),
            Some(_) if history.muted => Verdict::Stale(Hold::Muted),
            Some(at) if now < at || (policy.notice.is_some() && warned.is_none()) => Verdict::Stale(Hold::Until(at)),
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
        let (kind, message, step) = match (verdict, &self.record) {
            (Verdict::Fresh { .. }, _) => return None,
            (_, None) => (
                Kind::LockUnreadable,
                "The state is locked, and the lock's record can't be read. It will not be released.".into(),
                "Make sure that nothing is running, then delete the lock by hand; force-unlock can't.".into(),
            ),
            (_, Some(record)) => (
                Kind::LockStale,
                format!("{} {}", self.holder("has held", history, now), verdict.outlook(now)),
                steps::terraform("If that run is dead, unlock now", settings, &["force-unlock", &record.id]),
            ),
        };
        Some(Finding { next_steps: vec![step], ..self.finding(kind, message, history, now) })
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
            next_steps.push(steps::terraform(
                "If that file exists, push it",
                settings,
                &["state", "push", "errored.tfstate"],
            ));
            next_steps.push(steps::terraform("Check before the next apply", settings, &["plan"]));
        }
        Finding { next_steps, confirmed: Some(confirmed), ..self.finding(Kind::LockReaped, message, history, now) }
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
        let finding = Finding::new(kind, Severity::Warning, &self.state.to_string(), &[&self.id()], message);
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
            Verdict::Stale(Hold::Until(time)) => format!("It will be released in {}.", wait(time)),
            Verdict::Stale(Hold::WarnOnly) => "It will not be released automatically.".into(),
            Verdict::Stale(Hold::Muted) => "It stays while the state is muted.".into(),
            Verdict::Stale(Hold::NoTime) => "Its time is missing or in the future, so it stays.".into(),
            Verdict::Expired => "It is due for release.".into(),
        }
    }
}

/// So many expired locks at once suggest a wrong clock or limit, which a person should look at.
pub fn cap_reached(bucket: &Location, cap: usize, waiting: usize) -> Finding {
    let url = bucket.to_string();
    let message = format!("The reaper stopped at its cap of {cap} releases in one run. {waiting} more expired.");
    Finding {
        cause: Some("release_cap".into()),
        next_steps: vec![
            steps::tfwarden("See the locks", &["locks", &url]),
            steps::tfwarden(
                "Stop the releases",
                &["mute", &format!("{url}/*"), "--for", "4h", "--reason", "many expired locks"],
            ),
        ],
        ..Finding::new(Kind::LockStale, Severity::Critical, &url, &["cap"], message)
    }
}
