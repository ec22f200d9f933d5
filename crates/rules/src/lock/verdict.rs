//! When a lock is stale, and when it may be released. A wrong release is far worse than a late one.

use jiff::Timestamp;
use tfstate::LockRecord;

use super::model::Lock;
use crate::config::StateSettings;
use crate::{Limit, Span};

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
    /// The latest `Created` of its parts, unless any is missing or in the future.
    pub(super) fn created(&self, now: Timestamp) -> Option<Timestamp> {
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
        let idle_since = self.idle_since(history, now);
        // Every run of a team that has such a key takes such a lock, so only an old one is worth a word.
        if self.needs_customer_key() {
            return match idle_since.and_then(|since| policy.warn_after.reached_at(since)) {
                Some(warn_at) if warn_at <= now => Verdict::Unreadable,
                warn_at => Verdict::Fresh { warn_at, release_at: None },
            };
        }
        if self.record.is_none() {
            return Verdict::Unreadable;
        }
        let Some(since) = idle_since else {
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
}
