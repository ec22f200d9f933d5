//! Wires the adapters to the jobs. Nothing touches AWS until a command needs it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use aws::{Aws, S3Backends};
use bytes::Bytes;
use rules::config::{self, Config};
use rules::{Globs, Location, Scheme};
use tfplugin::{Installer, Pool};
use tokio::sync::OnceCell;
use warden::drift::Scanner;
use warden::ports::{Backend, Backends, SecretSource};
use warden::{Deployed, Env};

use crate::args::{Cli, Plugins};

#[derive(Clone, Default)]
struct Connection {
    profile: Option<String>,
    region: Option<String>,
    aws: Arc<OnceCell<Aws>>,
}

impl Connection {
    async fn aws(&self) -> &Aws {
        self.aws.get_or_init(|| Aws::connect(self.profile.as_deref(), self.region.as_deref())).await
    }
}

#[async_trait]
impl SecretSource for Connection {
    async fn fetch(&self, reference: &str) -> warden::Result<String> {
        aws::Secrets(self.aws().await.clone()).fetch(reference).await
    }
}

struct FileOrS3 {
    connection: Connection,
    config: Arc<Config>,
    s3: OnceCell<S3Backends>,
}

#[async_trait]
impl Backends for FileOrS3 {
    async fn open(&self, location: &Location) -> warden::Result<Arc<dyn Backend>> {
        match location.scheme {
            Scheme::File => Ok(Arc::new(local::Files)),
            _ => {
                let s3 = self.s3.get_or_init(|| async {
                    S3Backends::new(self.connection.aws().await.clone(), self.config.clone())
                });
                s3.await.open(location).await
            }
        }
    }
}

#[derive(Clone)]
pub struct App {
    pub config: Config,
    config_location: Option<String>,
    connection: Connection,
}

pub fn is_stdin(location: &Location) -> bool {
    location.scheme == Scheme::File && location.key == "-"
}

pub async fn stdin() -> Result<Bytes> {
    tokio::task::spawn_blocking(|| local::read_limited(std::io::stdin(), 0))
        .await?
        .context("could not read standard input")
}

/// As Terraform names a lock's holder.
pub fn who() -> String {
    let user = ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok()).unwrap_or_default();
    format!("{user}@{}", rustix::system::uname().nodename().to_string_lossy())
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn cache_folder() -> PathBuf {
    let shared = || std::env::temp_dir().join(format!("tfwarden-{}", rustix::process::getuid().as_raw()));
    variable("XDG_CACHE_HOME")
        .or_else(|| Some(variable("HOME")?.join(".cache")))
        .map_or_else(shared, |cache| cache.join("tfwarden"))
}

pub fn data_folder() -> PathBuf {
    variable("TF_DATA_DIR").unwrap_or(".terraform".into())
}

impl App {
    pub fn new(cli: &Cli) -> Self {
        let connection =
            Connection { profile: cli.profile.clone(), region: cli.region.clone(), ..Connection::default() };
        App {
            config: Config::default(),
            config_location: cli.config.clone().filter(|text| !text.is_empty()),
            connection,
        }
    }

    pub async fn load_config(&mut self) -> Result<()> {
        if let Some(text) = &self.config_location {
            self.config = self
                .connection
                .aws()
                .await
                .config(&text.parse().map_err(|problem| anyhow!("--config: {problem}"))?)
                .await?;
        }
        Ok(())
    }

    /// A flag overrides what the configuration says about that bucket's lock table.
    pub fn with_table(&mut self, location: &Location, table: Option<String>) -> &Self {
        let Some(table) = table.map(|table| table.trim().to_string()) else { return self };
        let (bucket, none) = (location.with_key(""), Globs::default);
        if self.config.backend(location).is_none() {
            let backend = config::Backend {
                url: bucket.clone(),
                region: None,
                lock_table: None,
                credentials: None,
                managed: false,
                include: none(),
                exclude: none(),
            };
            self.config.backends.push(backend);
        }
        self.config
            .backends
            .iter_mut()
            .filter(|backend| bucket.covers(&backend.url))
            .for_each(|backend| backend.lock_table = Some(table.clone()));
        self
    }

    pub fn env(&self) -> Result<Env> {
        let (config, connection) = (Arc::new(self.config.clone()), self.connection.clone());
        let mut env = Env::new(
            config.clone(),
            Arc::new(FileOrS3 { connection: connection.clone(), config, s3: OnceCell::new() }),
        )?;
        clouds::add_to(&mut env, Arc::new(connection), aws::http_client);
        Ok(env)
    }

    pub async fn deployed(&self) -> Result<Deployed> {
        Ok(self.connection.aws().await.deployed(self.env()?)?)
    }

    /// The deployment, if the configuration names one that watches this bucket.
    pub async fn watching(&self, location: &Location) -> Result<Option<Deployed>> {
        let watched = self.config.deployment.is_some() && self.config.backend(location).is_some();
        if watched { self.deployed().await.map(Some) } else { Ok(None) }
    }

    /// A state's own folder is never searched: whoever sent the state could have put a program there.
    pub fn installer(&self, plugins: &Plugins) -> Result<Installer> {
        let home = variable("HOME").unwrap_or_default().join(".terraform.d");
        let configured = self.config.drift.plugin_dir.as_ref().map(PathBuf::from);
        let usual = [
            configured,
            Some(data_folder().join("providers")),
            variable("TF_PLUGIN_CACHE_DIR"),
            Some(home.join("plugins")),
            Some(home.join("plugin-cache")),
        ];
        let (folders, http) = match &plugins.plugin_dir[..] {
            [] => (usual.into_iter().flatten().collect(), Some(aws::http_client()?)),
            given => (given.to_vec(), None),
        };
        Ok(Installer {
            config: Arc::new(self.config.clone()),
            folders,
            cache: cache_folder(),
            http,
            blobs: None,
            busy: Default::default(),
        })
    }

    pub async fn scanner(&self, plugins: &Plugins) -> Result<Scanner> {
        let (env, aws) = (self.env()?, self.connection.aws().await);
        let accounts = Arc::new(aws::Sts::new(aws.clone(), None));
        let providers = Pool::new(
            env.config.clone(),
            self.installer(plugins)?,
            accounts.clone(),
            Arc::new(self.connection.clone()),
        );
        Ok(Scanner::new(env, Arc::new(providers), accounts))
    }
}
