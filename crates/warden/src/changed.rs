//! Gathers what `plan --changed` decides from: the state, its recorded hashes, and the fresh clean reads.

use std::collections::{BTreeMap, HashMap};

use rules::changed::{Scope, scope};
use rules::drift::plan_cache::{Reader, Trust};
use rules::{Location, Span};
use tfcode::graph::Graph;

use crate::states::{Loaded, Opened, open};
use crate::worker::PlanCache;
use crate::{Deployed, Env, Error, Result, code};

/// A state, with the hashes of the code that was applied to make this very version.
pub struct Applied {
    pub loaded: Box<Loaded>,
    pub hashes: BTreeMap<String, String>,
    /// The var-files and the names of the variables that the apply was given.
    pub inputs: [Vec<String>; 2],
}

/// The error says why no hashes can be trusted.
pub async fn applied(Deployed { env, blobs, .. }: &Deployed, state: &Location) -> Result<Applied> {
    let refuse = |why: &str| Err(Error::NotFound(why.into()));
    let (opened, recorded) = futures::try_join!(open(env, state), code::recorded(&**blobs, state))?;
    let Opened::State(loaded) = opened else { return refuse("the state is empty, or can't be read") };
    let Some(recorded) = recorded else { return refuse("tfwarden record has not been run for this state") };
    match recorded.applied {
        _ if recorded.etag != loaded.etag() => refuse("the state has been written since tfwarden record"),
        None => refuse("tfwarden record could not show that the code was applied"),
        Some(hashes) => {
            Ok(Applied { loaded, hashes, inputs: [recorded.checkout.var_files, recorded.checkout.variables] })
        }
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
    /// `ages` are the longest that a read may be trusted, without a live feed and with one.
    pub fn scope(
        &self,
        env: &Env,
        graph: &Graph,
        cache: &PlanCache,
        ages: (Span, Option<Span>),
        provider_version: &str,
    ) -> Scope {
        let trust = Trust { now: env.now(), max_age: ages.0, fed_age: ages.1, feed: &cache.feed };
        let reads = cache.objects.values().filter(|_| cache.etag == self.loaded.etag());
        // That the plan will look where the scan did follows from the providers' settings, which are hashed.
        let fresh = reads.filter(|read| {
            trust.doubt(read, &Reader { account: &read.account, region: &read.region, provider_version }).is_none()
        });
        let clean: HashMap<_, _> =
            fresh.filter_map(|read| Some((read.address.as_deref()?, &read.empty_values))).collect();
        scope(graph, &self.hashes, &self.loaded.state, &clean)
    }
}
