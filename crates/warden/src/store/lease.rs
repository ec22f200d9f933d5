//! Lets one worker at a time do something. A lease runs out by itself, so a worker that dies holds up no other for long.

use std::time::Duration;

use jiff::Timestamp;
use rules::Span;
use tokio::time::{Instant, sleep};

use super::records::{DrillTurn, Record, Sending, Since};
use super::typed::{Store, Stored, unchanged};
use crate::{Env, Result};

/// A record that says until when someone has the turn.
pub(crate) trait Leased: Record + Clone + Default {
    fn until(&mut self) -> &mut Timestamp;
}

impl Leased for Sending {
    fn until(&mut self) -> &mut Timestamp {
        &mut self.claimed_until
    }
}

impl Leased for DrillTurn {
    fn until(&mut self) -> &mut Timestamp {
        &mut self.until
    }
}

impl Leased for Since {
    fn until(&mut self) -> &mut Timestamp {
        &mut self.0
    }
}

pub(crate) struct Lease<'a, T> {
    env: &'a Env,
    store: &'a Store,
    length: Span,
    stored: Stored<T>,
}

impl<'a, T: Leased> Lease<'a, T> {
    /// `None` if someone else still has it after `patience`.
    pub async fn take(
        env: &'a Env,
        store: &'a Store,
        key: &str,
        length: Span,
        patience: Duration,
    ) -> Result<Option<Self>> {
        let began = Instant::now();
        loop {
            let known = store.get::<T>(key).await?;
            let mut value = known.as_ref().map(|known| known.value.clone()).unwrap_or_default();
            let now = env.now();
            if *value.until() <= now {
                *value.until() = length.after(now);
                if let Some(stored) = store.put(key, value, unchanged(known.as_ref())).await? {
                    return Ok(Some(Lease { env, store, length, stored }));
                }
            }
            if began.elapsed() >= patience {
                return Ok(None);
            }
            sleep(Duration::from_millis(fastrand::u64(150..450))).await;
        }
    }

    /// What is changed here is stored with the release.
    pub fn record(&mut self) -> &mut T {
        &mut self.stored.value
    }

    async fn hold_until(&mut self, until: Timestamp) -> Result<()> {
        *self.record().until() = until;
        let Stored { key, value, .. } = &self.stored;
        if let Some(written) = self.store.put(key, value.clone(), unchanged(Some(&self.stored))).await? {
            self.stored = written;
        }
        Ok(())
    }

    pub async fn release(mut self) -> Result<()> {
        self.hold_until(Timestamp::UNIX_EPOCH).await
    }

    /// Keeps the lease for as long as `work` takes. If it can't be renewed or released, it runs out.
    pub async fn around<R>(mut self, work: impl Future<Output = R>) -> R {
        let mut work = std::pin::pin!(work);
        loop {
            if let Ok(done) = tokio::time::timeout(self.length.as_std() / 4, &mut work).await {
                _ = self.release().await;
                return done;
            }
            _ = self.hold_until(self.length.after(self.env.now())).await;
        }
    }
}
