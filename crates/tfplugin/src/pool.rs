//! Shares provider processes among reads, and replaces one that has crashed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rules::Cause;
use rules::compare::{Proposal, Reading, proposal};
use rules::config::Config;
use rules::drift::ChildQuery;
use rules::mask::Secrets;
use rules::plan::instance::PlannedValues;
use rules::resource_types::is_global;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value, json};
use tfstate::Object;
use tokio::sync::{OnceCell, RwLock};
use warden::Result;
use warden::ports::{Accounts, Imported, Plugin, Prior, Providers, ReadFailure, Schemas, SecretSource, Target};

use crate::install::{Installer, major_version};
use crate::schemas::Catalogue;
use crate::session::{Session, failed};

const MAX_PROCESSES: usize = 4;
/// The AWS provider's code is in memory once, however many processes run it. Each adds its own data.
const SHARED_MEGABYTES: usize = 500;
const MEGABYTES_OF_A_PROCESS: usize = 300;
/// A failure to start is remembered this long, so that a thousand reads don't each try again.
const REMEMBER_FAILURE: Duration = Duration::from_secs(30);
/// What a provider needs in order to reach the network as we do.
const PASSED_ON: [&str; 13] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "AWS_CA_BUNDLE",
    "AWS_USE_FIPS_ENDPOINT",
    "AWS_USE_DUALSTACK_ENDPOINT",
    "TMPDIR",
    "PATH",
];

type Attempt = (Instant, Result<Arc<Catalogue>>);

struct Slot {
    target: Target,
    /// A process keeps the credentials that it started with, so new ones need a new process.
    credentials: Vec<(String, SecretString)>,
    created: Instant,
    session: OnceCell<Result<Arc<Session>, ReadFailure>>,
}

pub struct Pool {
    config: Arc<Config>,
    installer: Installer,
    most_processes: usize,
    accounts: Arc<dyn Accounts>,
    secret_source: Arc<dyn SecretSource>,
    catalogues: tokio::sync::Mutex<HashMap<Plugin, Attempt>>,
    /// The least recently used comes first.
    slots: Mutex<Vec<Arc<Slot>>>,
    /// Held alone while a read is tried by itself, to learn whether it is the one that crashes the provider.
    company: RwLock<()>,
}

fn exposed(variables: &[(String, SecretString)]) -> impl Iterator<Item = (&str, &str)> {
    variables.iter().map(|(name, value)| (name.as_str(), value.expose_secret()))
}

/// As many as fit in three quarters of a function's memory, or else one.
fn most_processes() -> usize {
    let megabytes = std::env::var("AWS_LAMBDA_FUNCTION_MEMORY_SIZE").ok().and_then(|text| text.parse::<usize>().ok());
    let fitting = |megabytes: usize| (megabytes * 3 / 4).saturating_sub(SHARED_MEGABYTES) / MEGABYTES_OF_A_PROCESS;
    megabytes.map_or(MAX_PROCESSES, fitting).clamp(1, MAX_PROCESSES)
}

fn crashed<T>(result: &Result<T, ReadFailure>) -> bool {
    result.as_ref().is_err_and(|failure| failure.cause == Cause::ProviderCrashed)
}

impl Pool {
    pub fn new(
        config: Arc<Config>,
        installer: Installer,
        accounts: Arc<dyn Accounts>,
        secret_source: Arc<dyn SecretSource>,
    ) -> Self {
        Pool {
            config,
            installer,
            most_processes: most_processes(),
            accounts,
            secret_source,
            catalogues: Default::default(),
            slots: Mutex::default(),
            company: RwLock::new(()),
        }
    }

    fn slots(&self) -> MutexGuard<'_, Vec<Arc<Slot>>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn catalogue(&self, plugin: &Plugin) -> Result<Arc<Catalogue>> {
        let mut catalogues = self.catalogues.lock().await;
        if let Some((_, known)) =
            catalogues.get(plugin).filter(|(at, known)| known.is_ok() || at.elapsed() < REMEMBER_FAILURE)
        {
            return known.clone();
        }
        let loaded =
            async { Catalogue::load(&self.installer.find(plugin).await?, &self.installer.cache).await.map(Arc::new) }
                .await;
        catalogues.insert(plugin.clone(), (Instant::now(), loaded.clone()));
        loaded
    }

    /// With `any_region`, a process for another region of the same partition will do.
    async fn slot(&self, target: &Target, any_region: bool) -> Result<Arc<Slot>, ReadFailure> {
        let credentials = match target.region.is_empty() {
            true => Vec::new(),
            false => self
                .accounts
                .environment(target.role.as_deref())
                .await
                .map_err(|error| ReadFailure::of(&error, Cause::RoleFailed))?,
        };
        let partition = |target: &Target| rules::arn::partition(&target.region);
        let serves = |slot: &Arc<Slot>| {
            (&slot.target.plugin, &slot.target.role) == (&target.plugin, &target.role)
                && exposed(&slot.credentials).eq(exposed(&credentials))
                && (slot.target.region == target.region || (any_region && partition(&slot.target) == partition(target)))
        };
        loop {
            {
                let mut slots = self.slots();
                slots.retain(|slot| {
                    !matches!(slot.session.get(), Some(Err(_))) || slot.created.elapsed() < REMEMBER_FAILURE
                });
                // Whoever is still reading with the old credentials keeps that process until they are done.
                slots.retain(|slot| {
                    (&slot.target.plugin, &slot.target.role) != (&target.plugin, &target.role)
                        || exposed(&slot.credentials).eq(exposed(&credentials))
                });
                let found = slots.iter().position(serves).map(|at| slots.remove(at));
                if let (true, Some(idle)) =
                    (slots.len() >= self.most_processes, slots.iter().position(|slot| Arc::strong_count(slot) == 1))
                {
                    slots.remove(idle);
                }
                let new = || {
                    Arc::new(Slot {
                        target: target.clone(),
                        credentials: credentials.clone(),
                        created: Instant::now(),
                        session: OnceCell::new(),
                    })
                };
                if let Some(slot) = found.or_else(|| (slots.len() < self.most_processes).then(new)) {
                    slots.push(slot.clone());
                    return Ok(slot);
                }
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn start(&self, Slot { target, credentials, .. }: &Slot) -> Result<Arc<Session>, ReadFailure> {
        let installed = self.installer.find(&target.plugin).await.map_err(failed)?;
        let configured = self.config.providers.get(&target.plugin.source).cloned().unwrap_or_default();
        let mut settings = configured.settings;
        let mut secrets = Secrets::default();
        for (name, reference) in &configured.secrets {
            let secret = self
                .secret_source
                .fetch(reference)
                .await
                .map_err(|error| ReadFailure::of(&error, Cause::ProviderFailed))?;
            secrets.add_text(secret.expose_secret());
            settings.insert(name.clone(), secret.expose_secret().into());
        }
        let mut defaults = Map::new();
        if !target.region.is_empty() {
            let own_endpoint = credentials.iter().any(|(name, _)| name == "AWS_ENDPOINT_URL");
            // By default the provider retries a throttled call for more than a quarter of an hour.
            let aws = [
                ("max_retries", json!(2)),
                ("skip_region_validation", json!(true)),
                ("s3_use_path_style", json!(own_endpoint)),
            ];
            defaults.extend(aws.map(|(name, value)| (name.into(), value)));
            settings.insert("region".into(), target.region.clone().into());
        }
        let passed_on = |name: &OsString| {
            name.to_str().is_some_and(|name| PASSED_ON.contains(&name) || name.starts_with("AWS_ENDPOINT_URL_"))
        };
        let ours = std::env::vars_os()
            .filter(|(name, _)| passed_on(name))
            .chain([("HOME".into(), self.installer.cache.join("home").into())]);
        let environment = ours.chain(exposed(credentials).map(|(name, value)| (name.into(), value.into()))).collect();
        let catalogue = self.catalogue(&target.plugin);
        let deadline = self.config.drift.read_timeout.as_std();
        let started = Session::start(&installed, environment, catalogue, (defaults, settings), deadline).await;
        started.map(Arc::new).map_err(|failure| ReadFailure { text: secrets.hide_in_error(&failure.text), ..failure })
    }

    /// Never tries again: a call that crashed may have taken effect.
    pub(crate) async fn once<T, F>(
        &self,
        target: &Target,
        any_region: bool,
        call: impl FnOnce(Arc<Session>) -> F,
    ) -> Result<T, ReadFailure>
    where
        F: Future<Output = Result<T, ReadFailure>>,
    {
        let slot = self.slot(target, any_region).await?;
        let result = call(slot.session.get_or_init(|| self.start(&slot)).await.clone()?).await;
        if crashed(&result) {
            self.slots().retain(|other| !Arc::ptr_eq(other, &slot));
        }
        result
    }

    /// One odd object can crash the process, and with it every call in flight. Each of those is tried again alone.
    async fn run<T, F>(
        &self,
        target: &Target,
        any_region: bool,
        call: impl Fn(Arc<Session>) -> F,
    ) -> Result<T, ReadFailure>
    where
        F: Future<Output = Result<T, ReadFailure>>,
    {
        let attempt = || self.once(target, any_region, &call);
        let together = self.company.read().await;
        let result = attempt().await;
        drop(together);
        if !crashed(&result) {
            return result;
        }
        let _alone = self.company.write().await;
        attempt().await
    }
}

#[async_trait]
impl Providers for Pool {
    async fn schemas(&self, plugin: &Plugin) -> Result<Arc<dyn Schemas>> {
        Ok(self.catalogue(plugin).await?)
    }

    async fn warm(&self, target: &Target) {
        // The first read meets the same failure, and reports it.
        _ = self.run(target, true, |_| async { Ok(()) }).await;
    }

    async fn read(&self, target: &Target, object: &Object) -> Result<Reading, ReadFailure> {
        let catalogue = self.catalogue(&target.plugin).await.map_err(failed)?;
        // From version 6 the AWS provider takes each object's region from the object.
        let major = major_version(catalogue.version());
        let has_region =
            catalogue.resource(object.type_name()).is_some_and(|schema| schema.root.field("region").is_some());
        let region = Some(target.region.as_str()).filter(|region| !region.is_empty() && major >= Some(6) && has_region);
        let any_region = region.is_some() || is_global(object.type_name());
        self.run(target, any_region, |session| async move { session.read(object, region).await }).await
    }

    async fn children(&self, target: &Target, query: &ChildQuery) -> Result<Option<Vec<Value>>, ReadFailure> {
        let catalogue = self.catalogue(&target.plugin).await.map_err(failed)?;
        let any_region = major_version(catalogue.version()) >= Some(6) || is_global(&query.type_name);
        self.run(target, any_region, |session| async move { session.children(query, &target.region).await }).await
    }

    async fn respelt(&self, target: &Target, object: &Object, reading: &Reading) -> Result<Vec<String>, ReadFailure> {
        let catalogue = self.catalogue(&target.plugin).await.map_err(failed)?;
        let Some(proposal) = &catalogue.resource(object.type_name()).and_then(|schema| proposal(&schema, reading))
        else {
            return Ok(Vec::new());
        };
        let prior = Prior { type_name: object.type_name(), attributes: &reading.live, private: object.private() };
        let planned = self.plan(target, &prior, proposal).await?.attributes;
        let stays =
            |name: &&String| planned.get(*name).is_some_and(|value| value.as_ref() == Some(&reading.live[name]));
        Ok(proposal.attributes.iter().filter(stays).cloned().collect())
    }

    async fn plan(
        &self,
        target: &Target,
        prior: &Prior<'_>,
        proposal: &Proposal,
    ) -> Result<PlannedValues, ReadFailure> {
        let catalogue = self.catalogue(&target.plugin).await.map_err(failed)?;
        let any_region = major_version(catalogue.version()) >= Some(6) || is_global(prior.type_name);
        self.run(target, any_region, |session| async move { session.plan(prior, proposal).await }).await
    }

    async fn import(&self, target: &Target, type_name: &str, id: &str) -> Result<Option<Imported>, ReadFailure> {
        self.run(target, is_global(type_name), |session| async move { session.import(type_name, id).await }).await
    }

    async fn list(&self, target: &Target, type_name: &str) -> Result<Vec<Value>, ReadFailure> {
        self.run(target, false, |session| async move { session.list(type_name).await }).await
    }
}
