//! The jobs. Each gathers facts through the traits in [`ports`], decides in `rules`, and acts with conditional writes.

pub mod alerts;
pub mod check;
pub mod doctor;
pub mod drift;
pub mod history;
pub mod housekeeping;
pub mod locks;
pub mod notify;
mod outages;
pub mod ports;
pub mod reaper;
pub mod records;
pub mod restore;
pub mod status;

use std::sync::Arc;

use jiff::Timestamp;
use rules::config::Config;
use rules::{KeyedHasher, Location};

use ports::{Backend, Backends, Blobs, Queue, Topic};
pub use ports::{Error, Result};
use records::Store;

/// Calls to a store that one job has in flight.
const PARALLEL_CALLS: usize = 32;

/// What every job needs. On its own it serves the commands that work without a deployment.
#[derive(Clone)]
pub struct Env {
    pub config: Arc<Config>,
    pub backends: Arc<dyn Backends>,
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    pub hasher: KeyedHasher,
}

impl Env {
    /// Its fingerprints mean nothing once the process ends.
    pub fn new(config: Arc<Config>, backends: Arc<dyn Backends>) -> Result<Self> {
        Ok(Env { config, backends, clock: Arc::new(Timestamp::now), hasher: KeyedHasher::for_one_run(&random()?) })
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub async fn backend(&self, location: &Location) -> Result<Arc<dyn Backend>> {
        self.backends.open(location).await
    }
}

/// A env with a memory and a voice.
#[derive(Clone)]
pub struct Deployed {
    pub env: Env,
    pub book: Store,
    pub blobs: Arc<dyn Blobs>,
    pub topic: Arc<dyn Topic>,
    pub queue: Arc<dyn Queue>,
}

impl Deployed {
    /// Switches to the deployment's own key, which jobs that store or compare fingerprints need.
    pub async fn with_stored_key(mut self) -> Result<Self> {
        self.env.hasher = self.book.key().await?;
        Ok(self)
    }
}

impl std::ops::Deref for Deployed {
    type Target = Env;

    fn deref(&self) -> &Env {
        &self.env
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::Unavailable(format!("no random numbers: {error}")))?;
    Ok(bytes)
}

/// The first error, once every item has had its turn.
fn first_error<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let results: Vec<_> = results.into_iter().collect();
    results.iter().filter_map(|result| result.as_ref().err()).for_each(|error| tracing::error!(%error));
    results.into_iter().collect()
}

/// Runs the futures a few at a time. The results keep their order.
pub async fn join_limited<F: Future>(width: usize, futures: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let turns = tokio::sync::Semaphore::new(width);
    let mut waiting = Vec::new();
    for future in futures {
        waiting.push(async {
            let _turn = turns.acquire().await;
            future.await
        });
    }
    futures::future::join_all(waiting).await
}
