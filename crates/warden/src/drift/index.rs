//! What each state holds, in keyed hashes: enough to explain one state by another, and to match CloudTrail records.
//!
//! It is brought up to date whenever it is used, by comparing ETags, so it never depends on an event having arrived.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rules::Location;
use rules::drift::Claims;
use rules::trail::handles;
use serde::{Deserialize, Serialize};

use super::jobs::Worker;
use super::scan::stored_claims;
use super::scanner::Opened;
use crate::ports::Version;
use crate::records::{key_of, shelve, unshelve};
use crate::{Result, together};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Indexed {
    etag: String,
    role: Option<String>,
    pub is_state: bool,
    pub objects: usize,
    pub claims: Claims,
    /// The claims of siblings that have left this state since we first indexed it.
    pub former_claims: Vec<String>,
    pub handles: HashSet<String>,
}

pub(super) type Index = BTreeMap<Location, Arc<Indexed>>;

const FORMER_CLAIMS_KEPT: usize = 5000;

impl Worker {
    /// Every watched state. A bucket that can't be listed fails the whole, because its siblings would look like drift.
    pub(super) async fn index(&self) -> Result<Index> {
        let mut cache = self.index.lock().await;
        let listings =
            together(4, self.deployed.config.backends.iter().map(|backend| self.deployed.candidates(&backend.url)))
                .await;
        let mut candidates = Vec::new();
        for (backend, listing) in self.deployed.config.backends.iter().zip(listings) {
            match listing {
                Err(error) if !error.may_pass() => tracing::error!(%error, bucket = %backend.url, "not indexed"),
                listing => candidates.extend(listing?),
            }
        }
        let entries = together(
            8,
            candidates.iter().map(|(state, version)| self.indexed(state, version, cache.get(state).cloned())),
        )
        .await;
        *cache = candidates
            .into_iter()
            .zip(entries)
            .map(|((state, _), entry)| Ok((state, entry?)))
            .collect::<Result<_>>()?;
        Ok(cache
            .iter()
            .filter(|(_, entry)| entry.is_state)
            .map(|(state, entry)| (state.clone(), entry.clone()))
            .collect())
    }

    async fn indexed(&self, state: &Location, version: &Version, cached: Option<Arc<Indexed>>) -> Result<Arc<Indexed>> {
        let (name, role) = (format!("index/{}.json", key_of(state)), self.deployed.config.settings(state).role);
        let is_current = |entry: &Indexed| entry.etag == version.etag && entry.role == role;
        if let Some(cached) = cached.filter(|cached| is_current(cached)) {
            return Ok(cached);
        }
        let old = unshelve::<Indexed>(&*self.deployed.shelf, &name).await?.unwrap_or_default();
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
                let account = match role.as_deref().and_then(rules::drift::place::account_of_arn) {
                    Some(account) => account.into(),
                    None => self.scanner.accounts.account(None).await?,
                };
                entry.objects = loaded.state.objects.len();
                entry.claims = stored_claims(&self.deployed, &loaded.state, &account);
                let each = loaded
                    .state
                    .managed()
                    .flat_map(|o| handles(&self.deployed.keyed, o.type_name(), &o.attributes.value()));
                entry.handles = each.collect();
            }
            // It may be readable next time, with no new write, once someone has mended a permission.
            Some(Opened::Unscannable(finding)) if finding.cause.as_deref() != Some("encrypted") => {
                return Ok(Arc::new(Indexed { etag: String::new(), is_state: true, ..old }));
            }
            _ => {}
        }
        let left = old.claims.into_iter().chain(old.former_claims).filter(|claim| !entry.claims.contains(claim));
        entry.former_claims = left.take(FORMER_CLAIMS_KEPT).collect();
        shelve(&*self.deployed.shelf, &name, &entry).await?;
        Ok(Arc::new(entry))
    }
}
