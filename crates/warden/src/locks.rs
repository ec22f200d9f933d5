//! Finds locks, and releases exactly the ones that were judged.

use std::collections::HashMap;

use rules::lock::{History, Lock, LockPart, Policy, Verdict, pair};
use rules::{Finding, Location, LockFacts, Report, Span};
use serde::Serialize;

use crate::ports::Backend;
use crate::{Env, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Confirmed,
    /// It is gone, but the answer to our delete was lost.
    Unconfirmed,
    /// It changed hands or vanished, or its state was written. That is normal.
    NotOurs,
}

/// Who is deciding.
#[derive(Clone, Copy, Debug)]
pub enum Judge {
    /// The function, which warns first.
    Schedule,
    /// A person, by the configured limits or by one of their own.
    Person(Option<Span>),
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub state: Location,
    #[serde(flatten)]
    pub facts: LockFacts,
    pub outlook: String,
    pub released: bool,
}

impl Env {
    pub async fn survey_locks(&self, scope: &Location) -> Result<Vec<Lock>> {
        let mut survey = self.backend(scope).await?.survey_locks(&scope.key).await?;
        survey
            .parts
            .retain(|part| scope.covers_key(&part.key) && !self.config.settings(&scope.with_key(&part.key)).excluded);
        Ok(pair(scope, survey.parts, |key| survey.last_writes.get(key).copied()))
    }

    pub fn verdict(&self, lock: &Lock, judge: Judge, history: History) -> Verdict {
        let settings = self.config.settings(&lock.state);
        let standing = Policy::standing(&settings, self.config.locks.notice, lock);
        let policy = match judge {
            Judge::Schedule => standing,
            Judge::Person(None) => Policy { notice: None, ..standing },
            Judge::Person(Some(limit)) => Policy::by_hand(&settings, limit, lock),
        };
        lock.judge(policy, history, self.now())
    }

    pub async fn release(&self, lock: &Lock) -> Result<Release> {
        let backend = self.backend(&lock.state).await?;
        // A listing, because looking at the object itself would need permission to read the state.
        let listed = match backend.list(&lock.state.key).await {
            Err(crate::Error::NotFound(_)) => Vec::new(),
            listed => listed?,
        };
        if listed.iter().find(|(key, _)| *key == lock.state.key).map(|(_, version)| version.modified) != lock.last_write
        {
            return Ok(Release::NotOurs);
        }
        let mut outcomes = Vec::new();
        for part in &lock.parts {
            outcomes.push(release_part(&*backend, part).await?);
        }
        Ok([Release::Unconfirmed, Release::Confirmed]
            .into_iter()
            .find(|o| outcomes.contains(o))
            .unwrap_or(Release::NotOurs))
    }

    /// Lists the locks, and with `apply` releases the expired ones. `known` is the deployment's history, by lock id.
    pub async fn review_locks(
        &self,
        scope: &Location,
        judge: Judge,
        known: &HashMap<String, History>,
        apply: bool,
    ) -> Result<(Report, Vec<Row>)> {
        let locks = self.survey_locks(scope).await?;
        let (mut findings, mut rows) = (Vec::new(), Vec::new());
        for lock in &locks {
            let history = known.get(&lock.id()).copied().unwrap_or_default();
            let (verdict, settings, now) =
                (self.verdict(lock, judge, history), self.config.settings(&lock.state), self.now());
            let warning = lock.warning(verdict, &settings, history, now);
            let release = if apply && verdict == Verdict::Expired { Some(self.release(lock).await) } else { None };
            let (finding, outlook) = match &release {
                None => (warning, verdict.outlook(now)),
                Some(Ok(Release::NotOurs)) => (None, "It changed or vanished, and was left alone.".into()),
                Some(Ok(done)) => {
                    (Some(lock.reaped(*done == Release::Confirmed, &settings, history, now)), "Released.".into())
                }
                Some(Err(error)) => {
                    let failed = format!("The release failed: {error}.");
                    (
                        warning.map(|finding| Finding { message: format!("{} {failed}", finding.message), ..finding }),
                        failed,
                    )
                }
            };
            findings.extend(finding);
            let released = matches!(release, Some(Ok(Release::Confirmed | Release::Unconfirmed)));
            rows.push(Row { state: lock.state.clone(), facts: lock.facts(history, now), outlook, released });
        }
        Ok((Report::on(locks.len(), findings), rows))
    }
}

/// The SDK's own retries would turn a lost reply into "someone else removed it", so they are made here.
async fn release_part(backend: &dyn Backend, part: &LockPart) -> Result<Release> {
    let mut lost_reply = None;
    for _ in 0..3 {
        match backend.release(part).await {
            Ok(true) => return Ok(Release::Confirmed),
            Ok(false) => return Ok(lost_reply.map_or(Release::NotOurs, |_| Release::Unconfirmed)),
            Err(error) if error.is_transient() => lost_reply = Some(error),
            Err(error) => return Err(error),
        }
    }
    let still_there = backend.locks_on(&part.key).await?.iter().any(|now| now.token == part.token);
    lost_reply.filter(|_| still_there).map_or(Ok(Release::Unconfirmed), Err)
}
