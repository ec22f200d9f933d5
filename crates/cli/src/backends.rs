//! The CLI's way to AWS, and to each kind of backend. Nothing touches AWS until a command needs it.

use std::sync::Arc;

use async_trait::async_trait;
use aws::{Aws, S3Backends};
use clouds::Clouds;
use rules::config::Config;
use rules::{Location, Scheme};
use secrecy::SecretString;
use tokio::sync::OnceCell;
use warden::ports::{Backend, Backends, SecretSource, StateWriter};
use warden::{Result, Router};

#[derive(Clone)]
pub struct Connection {
    profile: Option<String>,
    region: Option<String>,
    aws: Arc<OnceCell<Aws>>,
}

impl Connection {
    pub fn new(profile: Option<String>, region: Option<String>) -> Self {
        Connection { profile, region, aws: Arc::default() }
    }

    pub async fn aws(&self) -> &Aws {
        self.aws.get_or_init(|| Aws::connect(self.profile.as_deref(), self.region.as_deref())).await
    }
}

#[async_trait]
impl SecretSource for Connection {
    async fn fetch(&self, reference: &str) -> Result<SecretString> {
        aws::Secrets(self.aws().await.clone()).fetch(reference).await
    }
}

struct LazyS3 {
    connection: Connection,
    config: Arc<Config>,
    connected: OnceCell<S3Backends>,
}

impl LazyS3 {
    async fn connected(&self) -> &S3Backends {
        self.connected
            .get_or_init(|| async { S3Backends::new(self.connection.aws().await.clone(), self.config.clone()) })
            .await
    }
}

#[async_trait]
impl Backends for LazyS3 {
    async fn open(&self, location: &Location) -> Result<Backend> {
        self.connected().await.open(location).await
    }
}

pub struct Adapters {
    s3: Arc<LazyS3>,
    clouds: Arc<Clouds>,
}

impl Adapters {
    pub fn new(connection: &Connection, config: Arc<Config>) -> Self {
        let clouds = Arc::new(Clouds::new(config.clone(), Arc::new(connection.clone()), aws::http_client_that_waits));
        Adapters { s3: Arc::new(LazyS3 { connection: connection.clone(), config, connected: OnceCell::new() }), clouds }
    }

    pub fn router(&self) -> Router {
        Router::default()
            .with(&[Scheme::File], Arc::new(local::Files))
            .with(&[Scheme::S3], self.s3.clone())
            .with(&Clouds::SCHEMES, self.clouds.clone())
    }

    pub async fn writer(&self, location: &Location) -> Result<Arc<dyn StateWriter>> {
        match location.scheme {
            Scheme::File => Ok(Arc::new(local::Files)),
            Scheme::S3 => self.s3.connected().await.writer(location).await,
            Scheme::Azure | Scheme::Gcs => self.clouds.writer(location).await,
        }
    }
}
