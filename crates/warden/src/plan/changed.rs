//! Gathers what `plan --changed` decides from: the state, its recorded hashes, and the fresh clean reads.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use rules::Location;
use rules::plan::cache::{ReadBy, Trust};
use rules::plan::{Scope, scope};
use tfcode::graph::Graph;

use super::cache::PlanCache;
use crate::states::{Loaded, Opened, open};
use crate::store::recorded_code;
use crate::{Deployed, Env, Error, Result};

/// A state, with the hashes of the code that was applied to make this very version.
pub struct Applied {
    pub loaded: Box<Loaded>,
    pub hashes: BTreeMap<String, String>,
    pub var_files: Vec<String>,
    /// The names of those that the apply was given.
    pub variables: Vec<String>,
}

pub struct ScopeAsOf {
    pub scope: Scope,
    /// The oldest read of the cloud that it rests on.
    pub scanned: Option<Timestamp>,
}

/// The error says why no hashes can be trusted.
pub async fn applied(Deployed { env, blobs, .. }: &Deployed, state: &Location) -> Result<Applied> {
    let refuse = |why: &str| Err(Error::NotFound(why.into()));
    let (opened, recorded) = futures::try_join!(open(env, state), recorded_code(&**blobs, state))?;
    let Opened::State(loaded) = opened else { return refuse("the state is empty, or can't be read") };
    let Some(recorded) = recorded else { return refuse("tfwarden record has not been run for this state") };
    match recorded.applied {
        _ if recorded.etag != loaded.etag() => refuse("the state has been written since tfwarden record"),
        None => refuse("tfwarden record could not show that the code was applied"),
        Some(hashes) => Ok(Applied {
            loaded,
            hashes,
            var_files: recorded.checkout.var_files,
            variables: recorded.checkout.variables,
        }),
    }
}

/// Whether the state has been written since it had this ETag, or an apply is at work on it.
pub async fn has_moved_on(env: &Env, state: &Location, etag: &str) -> Result<bool> {
    let backend = env.backend(state).await?;
    let (head, locks) = futures::try_join!(backend.states.head(&state.key), backend.locks.locks_on(&state.key))?;
    Ok(head.is_none_or(|head| head.etag != etag)
        || locks.iter().any(|lock| !lock.record.as_ref().is_some_and(|record| record.is_plan())))
}

impl Applied {
    pub fn scope(&self, graph: &Graph, cache: &PlanCache, trust: &Trust, provider_version: &str) -> ScopeAsOf {
        let reads = cache.objects.values().filter(|_| cache.etag == self.loaded.etag());
        // That the plan will look where the scan did follows from the providers' settings, which are hashed.
        let fresh = reads.filter(|read| {
            trust.doubt(read, &ReadBy { account: &read.account, region: &read.region, provider_version }).is_none()
        });
        let scanned = fresh.clone().map(|read| read.began).min();
        let clean: HashMap<_, _> = fresh.map(|read| (read.address.as_str(), &read.empty_values)).collect();
        ScopeAsOf { scope: scope(graph, &self.hashes, &self.loaded.state, &clean), scanned }
    }
}
