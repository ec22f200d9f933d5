//! A lock of our own, for the commands that write a state or a digest.

use rules::lock::{LockPart, OWN_OPERATIONS};
use rules::{Location, Span};
use tfstate::LockRecord;

use super::release::release_part;
use crate::ports::{Body, Locks, StateWriter};
use crate::{Env, Error, Result, first_error, join_limited};

pub struct OwnLock<'a> {
    pub state: &'a Location,
    pub operation: &'a str,
    pub who: &'a str,
    /// A lock file is encrypted as this is.
    pub like: &'a Body,
}

impl OwnLock<'_> {
    /// Whatever fails, the lock is gone afterwards, or the error says how to clear it.
    pub async fn around<T>(
        &self,
        env: &Env,
        writer: &dyn StateWriter,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let state = self.state;
        let locks = env.backend(self.state).await?.locks;
        let record = LockRecord {
            id: uuid::Uuid::new_v4().to_string(),
            operation: format!("{OWN_OPERATIONS}{}", self.operation),
            info: String::new(),
            who: self.who.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            created: Some(env.now().to_string()),
            path: format!("{}/{}", state.bucket, state.key),
        };
        let (result, released) = match writer.acquire(&state.key, &record, self.like).await {
            Ok(Some(parts)) => (work.await, release_all(&*locks, &parts).await),
            Ok(None) => return Err(self.held_by_another(env, &*locks).await),
            // A part may have been taken before the failure, or by the very call that failed.
            Err(error) => match locks.locks_on(&state.key).await {
                Ok(mut parts) => {
                    parts.retain(|part| belongs_to(part, &record));
                    (Err(error), release_all(&*locks, &parts).await)
                }
                Err(unknown) if error.is_transient() || unknown.is_transient() => (Err(error), Err(unknown)),
                Err(_) => return Err(error),
            },
        };
        let Err(cause) = released else { return result };
        let clear = env.config.settings(state).reap_step("clear it with", state, Span::seconds(0));
        let left = format!("our lock {} may still be held ({cause}); {}", record.id, clear);
        Err(match result {
            Ok(_) => Error::Unavailable(format!("done, but {left}")),
            Err(error) => error.with(&format!("; and {left}")),
        })
    }

    async fn held_by_another(&self, env: &Env, locks: &dyn Locks) -> Error {
        let state = self.state;
        let mut parts = locks.locks_on(&self.state.key).await.unwrap_or_default();
        if parts.is_empty() {
            // Only a survey finds a row whose id spells the key in another way.
            parts = locks.survey(&state.key).await.unwrap_or_default().parts;
            parts.retain(|part| part.key == state.key);
        }
        let Some(holder) = parts.into_iter().find_map(|part| part.record) else {
            return Error::Invalid(format!("{state} is locked; wait, or see who holds it with tfwarden locks"));
        };
        let unlock =
            env.config.settings(state).terraform_step("wait, or if that run is dead", &["force-unlock", &holder.id]);
        Error::Invalid(format!("{state} is locked by {} ({}); {}", holder.who, holder.command(), unlock))
    }
}

/// GCS gives a lock an ID of its own, and an Azure lease has only its token.
fn belongs_to(part: &LockPart, ours: &LockRecord) -> bool {
    let is_ours = |record: &LockRecord| LockRecord { id: ours.id.clone(), ..record.clone() } == *ours;
    part.token == ours.id || part.record.as_ref().is_some_and(is_ours)
}

async fn release_all(locks: &dyn Locks, parts: &[LockPart]) -> Result<()> {
    first_error(join_limited(1, parts.iter().map(|part| release_part(locks, part))).await).map(drop)
}
