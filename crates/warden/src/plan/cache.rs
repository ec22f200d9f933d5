//! What a scan found unchanged, kept so that `tfwarden plan` need not read it again.

use std::collections::HashMap;

use rules::Location;
use rules::cloudtrail::name_hashes;
use rules::plan::cache::{CleanRead, Feed, fingerprint, matched};
use rules::resource_types::{is_global, logged_in, service};

use crate::drift::Scan;
use crate::ports::{Blobs, ShardJob};
use crate::store::{CachedReads, FeedHealth, LastCall, Store, Unmatched, load_cache, plan_cache_name, save};
use crate::{Env, Error, Result, first_error, join_limited};

#[derive(Default)]
pub struct PlanCache {
    /// By the fingerprint of the stored object.
    pub objects: HashMap<String, CleanRead>,
    pub feed: Feed,
    /// Of the version that was scanned.
    pub etag: String,
}

/// With `continued`, an earlier job has saved its part of the shard.
pub(crate) async fn save_clean_reads(
    env: &Env,
    blobs: &dyn Blobs,
    scan: &Scan,
    job: &ShardJob,
    continued: bool,
) -> Result<()> {
    let clean_read = |index: &usize| {
        let read = scan.read(*index)?;
        let object = scan.object(*index);
        let type_name = object.type_name();
        let stored = &read.reading.stored;
        let clean_read = CleanRead {
            empty_values: matched(&read.schema, &read.reading)?,
            address: object.address.to_string(),
            began: read.began,
            account: read.account.clone(),
            region: read.region.clone(),
            service: service(type_name, stored["arn"].as_str()).into(),
            logged_in: logged_in(type_name).unwrap_or(&read.region).into(),
            global: is_global(type_name),
            provider_version: scan.schemas_for(object)?.version().into(),
            names: name_hashes(&env.hasher, type_name, stored).into_iter().collect(),
        };
        Some((fingerprint(&env.hasher, type_name, stored), clean_read))
    };
    let name = plan_cache_name(&job.state, job.shard);
    let etag = scan.loaded().etag();
    let earlier = if continued { load_cache::<CachedReads>(blobs, &name).await? } else { None };
    let mut reads = earlier.filter(|earlier| earlier.etag == etag).map(|earlier| earlier.reads).unwrap_or_default();
    // Another run may have saved a clean read of what this job has just found drifted.
    for index in scan.chosen().iter().filter(|_| continued) {
        if let Some(read) = scan.read(*index) {
            reads.remove(&fingerprint(&env.hasher, scan.object(*index).type_name(), &read.reading.stored));
        }
    }
    reads.extend(scan.chosen().iter().filter_map(clean_read));
    save(blobs, &name, &CachedReads { etag: etag.into(), shards: job.shards, reads }).await
}

/// The clean reads of the state's current version.
pub async fn plan_cache(env: &Env, store: &Store, blobs: &dyn Blobs, state: &Location) -> Result<PlanCache> {
    let shard = async |shard| load_cache::<CachedReads>(blobs, &plan_cache_name(state, shard)).await;
    let states = env.backend(state).await?.states;
    let (head, first, named, unmatched, alive) = futures::try_join!(
        states.head(&state.key),
        shard(0),
        store.list::<LastCall>(""),
        store.values::<Unmatched>(""),
        store.values::<FeedHealth>(""),
    )?;
    let first = first.ok_or_else(|| Error::NotFound(format!("{state} has not been scanned")))?;
    let rest = first_error(join_limited(16, (1..first.shards).map(&shard)).await)?;
    let shards = std::iter::once(first).chain(rest.into_iter().flatten());
    let current: Vec<_> = shards.filter(|shard| head.as_ref().is_some_and(|head| head.etag == shard.etag)).collect();
    if current.is_empty() {
        return Err(Error::NotFound(format!("{state} has been written since its last scan")));
    }
    let feed = Feed {
        named: named.into_iter().map(|named| (named.key, named.value.0)).collect(),
        unmatched: unmatched.into_iter().map(|calls| ((calls.account, calls.service), calls.last)).collect(),
        alive: alive.into_iter().map(|alive| ((alive.account, alive.region), (alive.from, alive.last))).collect(),
    };
    let etag = head.map(|head| head.etag).unwrap_or_default();
    Ok(PlanCache { etag, objects: current.into_iter().flat_map(|shard| shard.reads).collect(), feed })
}
