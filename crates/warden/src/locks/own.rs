//! A lock of our own, for the commands that write a state or a digest.

use rules::{Location, steps};
use tfstate::LockRecord;

use crate::ports::{Body, StateWriter};
use crate::{Env, Error, Result, first_error, join_limited};

pub struct OwnLock<'a> {
    pub state: &'a Location,
    pub operation: &'a str,
    pub who: &'a str,
    /// A lock file is encrypted as this is.
    pub like: &'a Body,
}

impl OwnLock<'_> {
    pub async fn around<T>(
        &self,
        env: &Env,
        writer: &dyn StateWriter,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (state, locks) = (self.state, env.backend(self.state).await?.locks);
        let record = LockRecord {
            id: uuid::Uuid::new_v4().to_string(),
            operation: self.operation.into(),
            info: String::new(),
            who: self.who.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            created: Some(env.now().to_string()),
            path: format!("{}/{}", state.bucket, state.key),
        };
        let Some(parts) = writer.acquire(&state.key, &record, self.like).await? else {
            let holder = locks.locks_on(&state.key).await?.into_iter().find_map(|part| part.record).unwrap_or_default();
            let unlock = steps::command(&["terraform", "force-unlock", &holder.id]);
            return Err(Error::Invalid(format!(
                "{state} is locked by {} ({}); wait, or if that run is dead: {unlock}",
                holder.who,
                holder.command()
            )));
        };
        let result = work.await;
        let released = first_error(join_limited(1, parts.iter().map(|part| locks.release(part))).await);
        let still_locked =
            |error| Error::Unavailable(format!("done, but the lock {} is still held: {error}", record.id));
        result.and_then(|value| released.map(|_| value).map_err(still_locked))
    }
}
