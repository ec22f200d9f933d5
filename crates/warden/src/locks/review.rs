//! `locks` and `reap`: a person looks at a bucket's locks, and may release the expired ones.

use std::collections::HashMap;

use rules::finding::Silences;
use rules::lock::{History, Lock, Policy, Verdict};
use rules::{Finding, Location, LockFacts, Report, Span};
use serde::Serialize;

use super::release::{Release, release, survey};
use crate::findings::silences;
use crate::store::{SeenLock, Store};
use crate::{Env, Result};

/// Who is deciding.
#[derive(Clone, Copy, Debug)]
pub enum Judge {
    /// The function, which warns first.
    Schedule,
    /// A person, by the configured limits or by one of their own.
    Person(Option<Span>),
}

impl Judge {
    pub(super) fn verdict(self, env: &Env, lock: &Lock, history: History) -> Verdict {
        let settings = env.config.settings(&lock.state);
        let standing = Policy::standing(&settings, env.config.locks.notice, lock);
        let policy = match self {
            Judge::Schedule => standing,
            Judge::Person(None) => Policy { notice: None, ..standing },
            Judge::Person(Some(limit)) => Policy::by_hand(&settings, limit, lock),
        };
        lock.judge(policy, history, env.now())
    }
}

/// What a deployment knows about locks. With no deployment, it is empty.
#[derive(Default)]
pub struct KnownLocks {
    /// By lock id.
    pub seen: HashMap<String, SeenLock>,
    silences: Silences,
}

impl KnownLocks {
    pub async fn load(store: &Store) -> Result<Self> {
        let (seen, silences) = futures::try_join!(store.list::<SeenLock>(""), silences::load(store))?;
        Ok(KnownLocks { seen: seen.into_iter().map(|stored| (stored.key, stored.value)).collect(), silences })
    }
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub state: Location,
    #[serde(flatten)]
    pub facts: LockFacts,
    pub outlook: String,
    pub released: bool,
}

/// Lists the locks, and with `apply` releases the expired ones.
pub async fn review(
    env: &Env,
    scope: &Location,
    judge: Judge,
    known: &KnownLocks,
    apply: bool,
) -> Result<(Report, Vec<Row>)> {
    let locks = survey(env, scope).await?;
    let mut findings = Vec::new();
    let mut rows = Vec::new();
    for lock in &locks {
        let settings = env.config.settings(&lock.state);
        let now = env.now();
        // A person's own limit counts from the lock's own times, but overrules no mute or acknowledgement.
        let seen = known.seen.get(&lock.id()).filter(|_| !matches!(judge, Judge::Person(Some(_))));
        let history = lock.with_silences(seen.map(SeenLock::history).unwrap_or_default(), &known.silences, now);
        let verdict = judge.verdict(env, lock, history);
        let warning = lock.warning(verdict, &settings, history, now);
        let release = if apply && verdict == Verdict::Expired { Some(release(env, lock).await) } else { None };
        let (finding, outlook) = match &release {
            None => (warning, verdict.outlook(now)),
            Some(Ok(Release::NotOurs)) => (None, "It changed or vanished, and was left alone.".into()),
            Some(Ok(done)) => {
                (Some(lock.reaped(*done == Release::Confirmed, &settings, history, now)), "Released.".into())
            }
            Some(Err(error)) => {
                let failed = format!("The release failed: {error}.");
                (warning.map(|finding| Finding { message: format!("{} {failed}", finding.message), ..finding }), failed)
            }
        };
        findings.extend(finding);
        let released = matches!(release, Some(Ok(Release::Confirmed | Release::Unconfirmed)));
        rows.push(Row { state: lock.state.clone(), facts: lock.facts(history, now), outlook, released });
    }
    Ok((Report::on(locks.len(), findings), rows))
}
