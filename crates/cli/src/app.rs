//! Wires the adapters to the jobs.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use jiff::Timestamp;
use rules::config::Config;
use rules::log::Entry;
use rules::{Location, Scheme};
use tfplugin::{Installer, Pool, Writer};
use warden::drift::{Reader, Scanner};
use warden::ports::{Accounts, StateWriter};
use warden::repair::{Reverter, StopRequest};
use warden::{Deployed, Env, MaybeDeployed};

use crate::args::{Cli, Plugins};
use crate::backends::{Adapters, Connection};
use crate::project::data_folder;

#[derive(Clone)]
pub struct App {
    pub config: Config,
    /// Where Terraform was initialised, if not here.
    pub working: Vec<PathBuf>,
    /// A signal makes it, for a command that must clean up first.
    pub stop: StopRequest,
    /// The global flags that a suggested command needs too.
    pub flags: Vec<String>,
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

/// Unlike a cache, it must last.
pub fn private_folder() -> local::PrivateFolder {
    let state = variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
    local::PrivateFolder(state.map(|state| state.join("tfwarden")))
}

impl App {
    pub fn new(cli: &Cli, stop: StopRequest) -> Self {
        let config = cli.config.clone().filter(|text| std::env::var("TFWARDEN_CONFIG").ok().as_ref() != Some(text));
        let flags = [("--config", &config), ("--profile", &cli.profile), ("--region", &cli.region)];
        let flags =
            flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value.clone()?])).flatten().collect();
        let connection = Connection::new(cli.profile.clone(), cli.region.clone());
        App {
            config: Config::default(),
            working: Vec::new(),
            stop,
            flags,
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
        if let Some(table) = table {
            self.config.set_lock_table(location, table.trim());
        }
        self
    }

    /// What `--profile` and `--region` mean to a Terraform that this runs.
    pub fn settings_for_terraform(&self) -> Vec<(&'static str, String)> {
        let names = [("--profile", "AWS_PROFILE"), ("--region", "AWS_DEFAULT_REGION")];
        let setting =
            |pair: &[String]| Some((names.iter().find(|(flag, _)| *flag == pair[0])?.1, pair.get(1)?.clone()));
        self.flags.chunks(2).filter_map(setting).collect()
    }

    /// The global flags for a tfwarden that starts in another directory.
    pub fn flags_for_anywhere(&self) -> Vec<String> {
        let anywhere =
            |text: &String| std::fs::canonicalize(text).map_or(text.clone(), |path| path.to_string_lossy().into());
        let config = self.config_location.iter().flat_map(|text| ["--config".into(), anywhere(text)]);
        config.chain(self.flags.chunks(2).filter(|pair| pair[0] != "--config").flatten().cloned()).collect()
    }

    pub async fn aws(&self) -> &aws::Aws {
        self.connection.aws().await
    }

    /// Who is running this, for the log.
    pub async fn identity(&self) -> warden::Result<String> {
        self.aws().await.caller().await
    }

    /// Tells the deployment that watches the state, if one does, of a change that has been made. `entries` is given the
    /// person and the time.
    pub async fn log(&self, state: &Location, entries: impl FnOnce(&str, Timestamp) -> Vec<Entry>) {
        let logged = async {
            let Some(Deployed { env, store, .. }) = self.watching(state).await? else { return Ok(()) };
            anyhow::Ok(warden::log::append(&store, &entries(&self.identity().await?, env.now())).await?)
        };
        if let Err(error) = logged.await {
            crate::log::say(&format!("this was done, but is missing from the deployment's log: {error}"));
        }
    }

    pub fn env(&self) -> warden::Result<Env> {
        let config = Arc::new(self.config.clone());
        Env::new(config.clone(), Arc::new(Adapters::new(&self.connection, config).router()))
    }

    /// For the commands that change a state or a digest.
    pub async fn writer(&self, location: &Location) -> Result<Arc<dyn StateWriter>> {
        Ok(Adapters::new(&self.connection, Arc::new(self.config.clone())).writer(location).await?)
    }

    /// For a command that needs no deployment, and knows more with one.
    pub async fn deployment(&self) -> MaybeDeployed {
        if self.config.deployment.is_none() {
            return MaybeDeployed::None;
        }
        self.deployed().await.map(Box::new).map_or_else(MaybeDeployed::OutOfReach, MaybeDeployed::Reached)
    }

    /// The only way to the deployment. Its `env` has the deployment's key, so keyed hashes mean the same here.
    pub async fn deployed(&self) -> warden::Result<Deployed> {
        let aws = self.connection.aws().await;
        let store = aws::store(aws, &self.config)?;
        let mut env = self.env()?;
        // Until a function has made the key, nothing is stored that needs it.
        env.hasher = store.existing_hasher().await?.unwrap_or(env.hasher);
        aws::deployed(aws, env, store)
    }

    /// The buckets that were named, or else those of the configuration.
    pub fn scopes(&self, named: &[Location]) -> Result<Vec<Location>> {
        let scopes: Vec<_> = if named.is_empty() { self.config.buckets().cloned().collect() } else { named.into() };
        anyhow::ensure!(!scopes.is_empty(), "name a bucket, such as s3://BUCKET, or set TFWARDEN_CONFIG");
        Ok(scopes)
    }

    /// With the deployment's key, if there is one, so that its index can be used.
    pub fn env_of(&self, deployment: &MaybeDeployed) -> Result<Env> {
        Ok(deployment.reached().map_or_else(|| self.env(), |deployed| Ok(deployed.env.clone()))?)
    }

    /// The deployment, if the configuration names one that watches this bucket.
    pub async fn watching(&self, location: &Location) -> Result<Option<Deployed>> {
        let is_watched = self.config.buckets().any(|bucket| bucket.covers(location));
        Ok(if is_watched && self.config.deployment.is_some() { Some(self.deployed().await?) } else { None })
    }

    /// A state's own folder is never searched: whoever sent the state could have put a program there.
    pub fn installer(&self, plugins: &Plugins) -> Result<Installer> {
        let home = variable("HOME").unwrap_or_default().join(".terraform.d");
        let configured = self.config.drift.plugin_dir.as_ref().map(PathBuf::from);
        let here = self.working.is_empty().then(PathBuf::new);
        let initialised = self.working.iter().chain(&here).map(|folder| folder.join(data_folder()).join("providers"));
        let usual = [variable("TF_PLUGIN_CACHE_DIR"), Some(home.join("plugins")), Some(home.join("plugin-cache"))];
        let (folders, http) = match &plugins.plugin_dir[..] {
            [] => (
                configured.into_iter().chain(initialised).chain(usual.into_iter().flatten()).collect(),
                Some(aws::http_client()?),
            ),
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

    pub async fn caller_account(&self) -> Result<String> {
        Ok(self.accounts().await.account(None).await?)
    }

    pub async fn accounts(&self) -> Arc<aws::Sts> {
        Arc::new(aws::Sts::new(self.connection.aws().await.clone(), None))
    }

    pub async fn scanner(&self, plugins: &Plugins, deployment: &MaybeDeployed) -> Result<Scanner> {
        Ok(self.scanner_and_pool(plugins, deployment).await?.0)
    }

    pub async fn reverter(&self, plugins: &Plugins, deployment: &MaybeDeployed) -> Result<Reverter> {
        let (scanner, pool) = self.scanner_and_pool(plugins, deployment).await?;
        Ok(Reverter { scanner, writer: Arc::new(Writer(pool)) })
    }

    async fn scanner_and_pool(&self, plugins: &Plugins, deployment: &MaybeDeployed) -> Result<(Scanner, Arc<Pool>)> {
        let env = self.env_of(deployment)?;
        let accounts = self.accounts().await;
        let secrets = Arc::new(self.connection.clone());
        let pool = Arc::new(Pool::new(env.config.clone(), self.installer(plugins)?, accounts.clone(), secrets));
        Ok((Scanner { reader: Reader::new(env.clone(), pool.clone(), accounts), env, progress: None }, pool))
    }
}
