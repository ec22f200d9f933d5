//! What a scan found unchanged, kept so that `tfwarden plan` need not read it again.

use std::collections::HashMap;

use rules::Location;
use rules::drift::service;
use rules::drift::vouch::{CleanRead, Feed, fingerprint, matched};
use rules::trail::name_hashes;
use serde::{Deserialize, Serialize};

use super::jobs::Worker;
use super::live::{FeedHealth, LastCall, Unmatched};
use super::scan::{Outcome, Scan};
use crate::records::{key_of, load, save};
use crate::{Deployed, Error, Result, first_error, join_limited};

#[derive(Serialize, Deserialize)]
struct Shard {
    /// Of the state that was scanned.
    etag: String,
    shards: u32,
    vouchers: HashMap<String, CleanRead>,
}

#[derive(Default)]
pub struct PlanCache {
    /// By the fingerprint of the stored object.
    pub objects: HashMap<String, CleanRead>,
    pub feed: Feed,
}

fn shard_name(state: &Location, shard: u32) -> String {
    format!("vouchers/{}/{shard}.json", key_of(state))
}

impl Worker {
    pub(super) async fn shelve_vouchers(&self, scan: &Scan, shard: u32, shards: u32) -> Result<()> {
        let hasher = &self.deployed.hasher;
        let clean_read = |index: &usize| {
            let (Outcome::Read(read), object) = (&scan.outcomes[*index], scan.object(*index)) else { return None };
            let (type_name, stored) = (object.type_name(), &read.reading.stored);
            let clean_read = CleanRead {
                empty_values: matched(&read.schema, &read.reading)?,
                began: read.began,
                account: read.account.clone(),
                region: read.region.clone(),
                service: service(type_name).into(),
                provider_version: scan.schemas.get(&object.provider.source())?.version().into(),
                names: name_hashes(hasher, type_name, stored).into_iter().collect(),
            };
            Some((fingerprint(hasher, type_name, stored), clean_read))
        };
        let etag = scan.loaded.version.as_ref().map(|version| version.etag.clone()).unwrap_or_default();
        let vouchers = scan.chosen.iter().filter_map(clean_read).collect();
        save(&*self.deployed.blobs, &shard_name(&scan.loaded.location, shard), &Shard { etag, shards, vouchers }).await
    }
}

impl Deployed {
    /// The vouchers for the state's current version.
    pub async fn vouchers(&self, state: &Location) -> Result<PlanCache> {
        let shard = async |shard| load::<Shard>(&*self.blobs, &shard_name(state, shard)).await;
        let backend = self.backend(state).await?;
        let (head, first, named, unmatched, alive) = futures::try_join!(
            backend.head(&state.key),
            shard(0),
            self.book.list::<LastCall>(""),
            self.book.values::<Unmatched>(""),
            self.book.values::<FeedHealth>(""),
        )?;
        let first = first.ok_or_else(|| Error::NotFound(format!("{state} has not been scanned")))?;
        let rest = first_error(join_limited(16, (1..first.shards).map(&shard)).await)?;
        let shards = std::iter::once(first).chain(rest.into_iter().flatten());
        let current: Vec<_> =
            shards.filter(|shard| head.as_ref().is_some_and(|head| head.etag == shard.etag)).collect();
        if current.is_empty() {
            return Err(Error::NotFound(format!("{state} has been written since its last scan")));
        }
        let feed = Feed {
            named: named.into_iter().map(|named| (named.key, named.value.0)).collect(),
            unmatched: unmatched.into_iter().map(|calls| ((calls.account, calls.service), calls.last)).collect(),
            alive: alive.into_iter().map(|alive| ((alive.account, alive.region), (alive.from, alive.last))).collect(),
        };
        Ok(PlanCache { objects: current.into_iter().flat_map(|shard| shard.vouchers).collect(), feed })
    }
}
