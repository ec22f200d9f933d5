//! What every job needs. On its own it serves the commands that work without a deployment.

use std::sync::Arc;

use jiff::Timestamp;
use rules::config::Config;
use rules::{KeyedHasher, Location};

use crate::ports::{Backend, Backends};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Env {
    pub config: Arc<Config>,
    pub backends: Arc<dyn Backends>,
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    pub hasher: KeyedHasher,
}

impl Env {
    /// Its fingerprints mean nothing once the process ends. Jobs that store or compare them need the stored key.
    pub fn new(config: Arc<Config>, backends: Arc<dyn Backends>) -> Result<Self> {
        Ok(Env { config, backends, clock: Arc::new(Timestamp::now), hasher: KeyedHasher::for_one_run(&random()?) })
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub async fn backend(&self, location: &Location) -> Result<Backend> {
        self.backends.open(location).await
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::Unavailable(format!("no random numbers: {error}")))?;
    Ok(bytes)
}
