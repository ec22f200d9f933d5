//! Terraform's `azurerm` and `gcs` backends.
//!
//! `object_store` finds and refreshes credentials, and signs. It has no leases, version listings or conditional deletes,
//! so the few calls are made directly.

mod azure;
mod gcs;
mod rest;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use rules::config::Config;
use rules::{Location, Scheme};
use tokio::sync::Mutex;
use warden::ports::{Backend, Backends, SecretSource, Version};
use warden::{Env, Result};

type Http = fn() -> Result<reqwest::Client>;

struct Clouds {
    config: Arc<Config>,
    others: Arc<dyn Backends>,
    secrets: Arc<dyn SecretSource>,
    http: Http,
    opened: Mutex<HashMap<Location, Arc<dyn Backend>>>,
}

/// Adds `az://` and `gs://` to what `env` can open.
pub fn add_to(env: &mut Env, secrets: Arc<dyn SecretSource>, http: Http) {
    let (config, others) = (env.config.clone(), env.backends.clone());
    env.backends = Arc::new(Clouds { config, others, secrets, http, opened: Mutex::default() });
}

#[async_trait]
impl Backends for Clouds {
    async fn open(&self, location: &Location) -> Result<Arc<dyn Backend>> {
        if !matches!(location.scheme, Scheme::Azure | Scheme::Gcs) {
            return self.others.open(location).await;
        }
        let (mut opened, root) = (self.opened.lock().await, location.with_key(""));
        if let Some(backend) = opened.get(&root) {
            return Ok(backend.clone());
        }
        let secret = match self.config.backend(location).and_then(|backend| backend.credentials.as_ref()) {
            Some(reference) => Some(self.secrets.fetch(reference).await?),
            None => None,
        };
        let backend: Arc<dyn Backend> = match location.scheme {
            Scheme::Azure => Arc::new(azure::Container::new((self.http)()?, root.clone(), secret)?),
            _ => Arc::new(gcs::Bucket::new((self.http)()?, root.clone(), secret)?),
        };
        opened.insert(root, backend.clone());
        Ok(backend)
    }
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

/// One stored version in a listing, which gives a key's versions oldest first.
struct Listed {
    key: String,
    version: Version,
    live: bool,
}

/// Each key's versions, newest first. Neither store has delete markers, so a key with no live version is given one.
fn by_key(listing: Vec<Listed>) -> Vec<(String, Vec<Version>)> {
    let mut keys = std::collections::BTreeMap::<String, Vec<Listed>>::new();
    listing.into_iter().for_each(|entry| keys.entry(entry.key.clone()).or_default().push(entry));
    let history = |(key, mut entries): (String, Vec<Listed>)| {
        entries.sort_by_key(|entry| (entry.live, entry.version.modified));
        let marker = entries.last().filter(|newest| !newest.live).map(|newest| Version {
            id: format!("deleted-{}", newest.version.id),
            modified: newest.version.modified,
            deleted: true,
            ..Version::default()
        });
        let mut versions: Vec<_> =
            marker.into_iter().chain(entries.into_iter().rev().map(|entry| entry.version)).collect();
        versions.dedup_by(|older, newer| older.id == newer.id);
        (key, versions)
    };
    keys.into_iter().map(history).collect()
}

fn newest(listing: Vec<Listed>) -> Vec<(String, Version)> {
    by_key(listing).into_iter().filter_map(|(key, versions)| Some((key, versions.into_iter().next()?))).collect()
}

fn versions_of(listing: Vec<Listed>, key: &str, until: &[String], limit: usize) -> Vec<Version> {
    let mut versions = by_key(listing).into_iter().find(|(other, _)| other == key).unwrap_or_default().1;
    versions.truncate(
        versions.iter().position(|version| until.contains(&version.id)).map_or(limit, |at| limit.min(at + 1)),
    );
    versions
}
