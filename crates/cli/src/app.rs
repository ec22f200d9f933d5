//! Wires the adapters to the jobs.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use rules::config::{self, Config};
use rules::{Globs, Location, Scheme};
use tfplugin::{Installer, Pool, Writer};
use warden::drift::{Reader, Reverter, Scanner};
use warden::ports::StateWriter;
use warden::{Deployed, Env};

use crate::args::{Cli, Plugins};
use crate::backends::{Adapters, Connection};
use crate::project::data_folder;

#[derive(Clone)]
pub struct App {
    pub config: Config,
    /// Where Terraform was initialised, if not here.
    pub working: Option<PathBuf>,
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

impl App {
    pub fn new(cli: &Cli) -> Self {
        let connection = Connection::new(cli.profile.clone(), cli.region.clone());
        App {
            config: Config::default(),
            working: None,
            config_location: cli.config.clone().filter(|text| !text.is_empty()),
            connection,
        }
    }

    pub async fn load_config(&mut self) -> Result<()> {
        if let Some(text) = &self.config_location {
            let location = text.parse().map_err(|problem| anyhow!("--config: {problem}"))?;
            self.config = aws::read_config(self.connection.aws().await, &location).await?;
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
                events: false,
                kms_key: None,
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

    pub async fn aws(&self) -> &aws::Aws {
        self.connection.aws().await
    }

    pub fn env(&self) -> Result<Env> {
        let config = Arc::new(self.config.clone());
        Ok(Env::new(config.clone(), Arc::new(Adapters::new(&self.connection, config).router()))?)
    }

    /// For the commands that change a state or a digest.
    pub async fn writer(&self, location: &Location) -> Result<Arc<dyn StateWriter>> {
        Ok(Adapters::new(&self.connection, Arc::new(self.config.clone())).writer(location).await?)
    }

    pub async fn deployed(&self) -> Result<Deployed> {
        let aws = self.connection.aws().await;
        Ok(aws::deployed(aws, self.env()?, aws::store(aws, &self.config)?)?)
    }

    /// Its keyed hashes mean the same as the deployment's.
    pub async fn deployed_with_key(&self) -> Result<Deployed> {
        let aws = self.connection.aws().await;
        let store = aws::store(aws, &self.config)?;
        Ok(aws::deployed(aws, Env { hasher: store.hasher().await?, ..self.env()? }, store)?)
    }

    /// For a command that needs no deployment, and knows more with one.
    pub async fn deployed_if_any(&self) -> Option<Deployed> {
        self.config.deployment.as_ref()?;
        self.deployed_with_key()
            .await
            .inspect_err(|error| tracing::warn!("the deployment was not asked: {error:#}"))
            .ok()
    }

    /// The buckets that were named, or else those of the configuration.
    pub fn scopes(&self, named: &[Location]) -> Result<Vec<Location>> {
        let scopes: Vec<_> = if named.is_empty() { self.config.buckets().cloned().collect() } else { named.into() };
        anyhow::ensure!(!scopes.is_empty(), "name a bucket, such as s3://BUCKET, or set TFWARDEN_CONFIG");
        Ok(scopes)
    }

    /// With the deployment's key, if there is one, so that its index can be used.
    pub fn env_of(&self, deployed: Option<&Deployed>) -> Result<Env> {
        deployed.map_or_else(|| self.env(), |deployed| Ok(deployed.env.clone()))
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
            Some(self.working.clone().unwrap_or_default().join(data_folder()).join("providers")),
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

    pub async fn accounts(&self) -> Arc<aws::Sts> {
        Arc::new(aws::Sts::new(self.connection.aws().await.clone(), None))
    }

    pub async fn scanner(&self, plugins: &Plugins, deployed: Option<&Deployed>) -> Result<Scanner> {
        Ok(self.scanner_and_pool(plugins, deployed).await?.0)
    }

    pub async fn reverter(&self, plugins: &Plugins, deployed: Option<&Deployed>) -> Result<Reverter> {
        let (scanner, pool) = self.scanner_and_pool(plugins, deployed).await?;
        Ok(Reverter { scanner, writer: Arc::new(Writer(pool)) })
    }

    async fn scanner_and_pool(&self, plugins: &Plugins, deployed: Option<&Deployed>) -> Result<(Scanner, Arc<Pool>)> {
        let env = self.env_of(deployed)?;
        let accounts = self.accounts().await;
        let secrets = Arc::new(self.connection.clone());
        let pool = Arc::new(Pool::new(env.config.clone(), self.installer(plugins)?, accounts.clone(), secrets));
        Ok((Scanner { reader: Reader::new(env.clone(), pool.clone(), accounts), env, progress: None }, pool))
    }
}
