//! Opens containers and buckets, each once.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use rules::config::Config;
use rules::{Location, Scheme};
use tokio::sync::Mutex;
use warden::Result;
use warden::ports::{Backend, Backends, Locks, SecretSource, StateWriter, States};

use crate::rest::{Http, NewClient};
use crate::{azure, gcs};

type Opened = (Backend, Arc<dyn StateWriter>);

pub struct Clouds {
    config: Arc<Config>,
    secrets: Arc<dyn SecretSource>,
    http: NewClient,
    opened: Mutex<HashMap<Location, Opened>>,
}

impl Clouds {
    pub const SCHEMES: [Scheme; 2] = [Scheme::Azure, Scheme::Gcs];

    pub fn new(config: Arc<Config>, secrets: Arc<dyn SecretSource>, http: NewClient) -> Self {
        Clouds { config, secrets, http, opened: Mutex::default() }
    }

    pub async fn writer(&self, location: &Location) -> Result<Arc<dyn StateWriter>> {
        Ok(self.connect(location).await?.1)
    }

    async fn connect(&self, location: &Location) -> Result<Opened> {
        let mut all = self.opened.lock().await;
        let root = location.with_key("");
        if let Some(opened) = all.get(&root) {
            return Ok(opened.clone());
        }
        let secret = match self.config.backend(location).and_then(|backend| backend.credentials.as_ref()) {
            Some(reference) => Some(self.secrets.fetch(reference).await?),
            None => None,
        };
        let opened = match location.scheme {
            Scheme::Azure => ports(azure::Container::new(Http::new(self.http)?, root.clone(), secret)?),
            _ => ports(gcs::Bucket::new(Http::new(self.http)?, root.clone(), secret)?),
        };
        all.insert(root, opened.clone());
        Ok(opened)
    }
}

fn ports(store: impl States + Locks + StateWriter + 'static) -> Opened {
    let store = Arc::new(store);
    (Backend::without_digests(store.clone()), store)
}

#[async_trait]
impl Backends for Clouds {
    async fn open(&self, location: &Location) -> Result<Backend> {
        Ok(self.connect(location).await?.0)
    }
}
