//! What each state holds, in keyed hashes: enough to explain one state by another, and to match CloudTrail records.
//!
//! It is brought up to date whenever it is used, by comparing ETags, so it never depends on an event having arrived.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use rules::Location;
use rules::drift::place::account_of_arn;
use rules::drift::{Cause, SiblingItems};
use rules::trail::name_hashes;
use serde::{Deserialize, Serialize};

use super::jobs::{LastScan, Worker};
use super::scan::stored_sibling_items;
use super::scanner::Opened;
use crate::outages::Lister;
use crate::ports::Version;
use crate::records::{key_of, load, save};
use crate::{Result, first_error, join_limited};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Indexed {
    etag: String,
    role: Option<String>,
    pub is_state: bool,
    pub objects: usize,
    pub claims: SiblingItems,
    /// The claims of siblings that have left this state since we first indexed it.
    pub former_claims: Vec<String>,
    #[serde(rename = "handles")]
    pub name_hashes: HashSet<String>,
}

pub(super) type Entries = BTreeMap<Location, Arc<Indexed>>;

#[derive(Default)]
pub(super) struct Index {
    pub states: Entries,
    /// Buckets that can't be listed. Their states stand as last indexed, or their siblings would look like drift.
    pub unlisted: Vec<Location>,
}

impl Index {
    pub fn is_unlisted(&self, state: &Location) -> bool {
        self.unlisted.iter().any(|bucket| bucket.covers(state))
    }
}

const FORMER_CLAIMS_KEPT: usize = 5000;

fn entry_name(state: &Location) -> String {
    format!("index/{}.json", key_of(state))
}

impl Worker {
    /// Every watched state.
    pub(super) async fn index(&self) -> Result<Index> {
        let (deployed, mut cache) = (&self.deployed, self.index.lock().await);
        let listings = join_limited(4, deployed.buckets().map(|bucket| deployed.candidates(bucket))).await;
        let (mut index, mut candidates) = (Index::default(), Vec::new());
        for (bucket, listing) in deployed.buckets().zip(deployed.settle_listings(Lister::Scans, listings).await?) {
            match listing? {
                Some(listed) => candidates.extend(listed),
                None => index.unlisted.push(bucket.clone()),
            }
        }
        let refresh = candidates.iter().map(|(state, version)| self.indexed(state, version, cache.get(state).cloned()));
        let entries = first_error(join_limited(8, refresh).await)?;
        let last_known = self.last_known(&index, &cache).await?;
        *cache = last_known.into_iter().chain(candidates.into_iter().map(|(state, _)| state).zip(entries)).collect();
        index.states = cache.clone();
        index.states.retain(|_, entry| entry.is_state);
        Ok(index)
    }

    async fn last_known(&self, index: &Index, cache: &Entries) -> Result<Entries> {
        if index.unlisted.is_empty() {
            return Ok(Entries::new());
        }
        let scans = self.deployed.book.values::<LastScan>("").await?;
        let states: BTreeSet<_> =
            scans.iter().map(|scan| &scan.state).filter(|state| index.is_unlisted(state)).collect();
        let recall = async |state: &Location| match cache.get(state) {
            Some(cached) => Ok((state.clone(), cached.clone())),
            None => Ok((state.clone(), load(&*self.deployed.blobs, &entry_name(state)).await?.unwrap_or_default())),
        };
        join_limited(8, states.into_iter().map(&recall)).await.into_iter().collect()
    }

    async fn indexed(&self, state: &Location, version: &Version, cached: Option<Arc<Indexed>>) -> Result<Arc<Indexed>> {
        let (name, role) = (entry_name(state), self.deployed.config.settings(state).role);
        let is_current = |entry: &Indexed| entry.etag == version.etag && entry.role == role;
        if let Some(cached) = cached.filter(|cached| is_current(cached)) {
            return Ok(cached);
        }
        let old = load::<Indexed>(&*self.deployed.blobs, &name).await?.unwrap_or_default();
        if is_current(&old) {
            return Ok(Arc::new(old));
        }
        let opened = self.scanner.open_candidate(state, version).await?;
        let mut entry = Indexed {
            etag: version.etag.clone(),
            role: role.clone(),
            is_state: opened.is_some(),
            ..Indexed::default()
        };
        match opened {
            Some(Opened::State(loaded)) => {
                // The role is not assumed, so that a broken one keeps no sibling out of the index.
                let home = self.deployed.config.deployment.as_ref().and_then(|home| home.reader_role.as_deref());
                let account = match role.as_deref().or(home).and_then(account_of_arn) {
                    Some(account) => account.into(),
                    None => self.scanner.accounts.account(None).await?,
                };
                entry.objects = loaded.state.objects.len();
                entry.claims = stored_sibling_items(&self.deployed, &loaded.state, &account);
                let each = loaded
                    .state
                    .managed()
                    .flat_map(|o| name_hashes(&self.deployed.hasher, o.type_name(), &o.attributes.value()));
                entry.name_hashes = each.collect();
            }
            // It may be readable next time, with no new write, once someone has mended a permission.
            Some(Opened::Unscannable(finding)) if !finding.has_cause(Cause::Encrypted) => {
                return Ok(Arc::new(Indexed { etag: String::new(), is_state: true, ..old }));
            }
            _ => {}
        }
        let left = old.claims.into_iter().chain(old.former_claims).filter(|claim| !entry.claims.contains(claim));
        entry.former_claims = left.take(FORMER_CLAIMS_KEPT).collect();
        save(&*self.deployed.blobs, &name, &entry).await?;
        Ok(Arc::new(entry))
    }
}
