//! The deployment's copy of the index: one object in our bucket, which only the scanner writes, and only over the
//! version that it read. A record in our table says when it was last listed.

use std::sync::Arc;

use jiff::Timestamp;
use rules::Location;
use rules::index::{IndexedStates, Lookups, Presence, StateFacts};

use super::gather::{Gathered, Known, gather, list_all};
use super::reach::Reach;
use crate::findings::outages::list_buckets;
use crate::store::{ESTATE_NAME, LISTING_KEY, Lister, Listing, NAMES_NAME, Names, load_tagged, replace, save};
use crate::{Deployed, Error, Result};

/// Each lost attempt leaves less to do, since the winner has read the same states.
const ATTEMPTS: usize = 6;

/// The index as one process last saw it.
pub(super) struct Snapshot {
    /// `None` if nothing is stored.
    pub etag: Option<String>,
    pub index: Arc<IndexedStates>,
}

struct Copy {
    etag: Option<String>,
    states: Known,
}

/// `last` spares the download if it is still the stored one.
async fn load_copy(deployed: &Deployed, listing: Option<&Listing>, last: Option<Snapshot>) -> Result<Copy> {
    if let Some(last) = last.filter(|last| listing.is_some_and(|listing| last.etag.as_ref() == Some(&listing.etag))) {
        return Ok(Copy { etag: last.etag, states: Arc::unwrap_or_clone(last.index).states });
    }
    let Some(stored) = load_tagged(&*deployed.blobs, ESTATE_NAME).await? else {
        return Ok(Copy { etag: None, states: Known::new() });
    };
    let states = stored.value.inspect_err(|error| tracing::warn!("the index is built anew: {error}"));
    Ok(Copy { etag: Some(stored.etag), states: states.unwrap_or_default() })
}

/// The index as it was last listed, unless that was before `oldest` or under another configuration.
pub(super) async fn listed_since(
    deployed: &Deployed,
    oldest: Timestamp,
    retries_history: bool,
    last: Option<Snapshot>,
) -> Result<Snapshot> {
    let config = &deployed.env.config;
    let listing = deployed.store.value::<Listing>(LISTING_KEY).await?;
    let fresh = listing.as_ref().filter(|listing| listing.at >= oldest);
    let is_as_listed = |last: &Snapshot| {
        fresh.is_some_and(|fresh| last.index.at == fresh.at && last.etag.as_ref() == Some(&fresh.etag))
    };
    let last = match last {
        Some(last) if is_as_listed(&last) => return Ok(last),
        last => last,
    };
    let copy = load_copy(deployed, listing.as_ref(), last).await?;
    let fits = |(state, facts): (&Location, &StateFacts)| {
        config.watches(state) && facts.is_built_as_now(&config.settings(state))
    };
    let Some(fresh) = fresh.filter(|_| copy.etag.is_some() && copy.states.iter().all(fits)) else {
        return list_again(deployed, copy, retries_history).await;
    };
    let listed = config.buckets().filter(|bucket| fresh.unlisted.iter().all(|gap| gap.about != **bucket));
    let index = IndexedStates::new(copy.states, listed.cloned().collect(), fresh.unlisted.clone(), fresh.at);
    Ok(Snapshot { etag: copy.etag, index: Arc::new(index) })
}

async fn list_again(deployed: &Deployed, mut copy: Copy, retries_history: bool) -> Result<Snapshot> {
    let Deployed { env, store, findings, .. } = deployed;
    let scopes: Vec<_> = env.config.buckets().cloned().collect();
    let history = Reach::back_to(Reach::USUAL_HISTORY.before(env.now()));
    let reach = Reach { lookups: Lookups::With, retries_history, ..history };
    for _ in 0..ATTEMPTS {
        let listings = list_all(env, &scopes, &copy.states, reach).await;
        let outcome = |bucket: &Location| {
            let failure = listings.by_scope.get(bucket).and_then(|listing| listing.as_ref().err());
            std::future::ready(failure.cloned().map_or(Ok(()), Err))
        };
        for (_, reported) in list_buckets(env, store, findings, Lister::Scans, outcome).await? {
            reported?;
        }
        let Gathered { index, changed } = gather(env, listings, copy.states, reach).await;
        let etag = match copy.etag {
            Some(etag) if !changed => Some(etag),
            etag => save_copy(deployed, &index.states, etag.as_deref()).await?,
        };
        if let Some(etag) = etag {
            let listing = Listing { at: index.at, etag: etag.clone(), unlisted: index.unlisted.clone() };
            let if_newer =
                |last: Option<&Listing>| last.is_none_or(|last| last.at <= index.at).then(|| listing.clone());
            store.update(LISTING_KEY, if_newer).await?;
            return Ok(Snapshot { etag: Some(etag), index: Arc::new(index) });
        }
        copy = load_copy(deployed, None, None).await?;
    }
    Err(keeps_changing())
}

/// `change` says whether it has changed anything. It is called again if someone else writes first.
pub(super) async fn change(
    deployed: &Deployed,
    Snapshot { mut etag, index }: Snapshot,
    change: impl Fn(&mut Known) -> bool,
) -> Result<Snapshot> {
    let mut index = Arc::unwrap_or_clone(index);
    for _ in 0..ATTEMPTS {
        if !change(&mut index.states) {
            return Ok(Snapshot { etag, index: Arc::new(index) });
        }
        if let Some(saved) = save_copy(deployed, &index.states, etag.as_deref()).await? {
            let with_etag = |last: Option<&Listing>| {
                let last = last.filter(|last| Some(&last.etag) == etag.as_ref())?;
                Some(Listing { etag: saved.clone(), ..last.clone() })
            };
            deployed.store.update(LISTING_KEY, with_etag).await?;
            return Ok(Snapshot { etag: Some(saved), index: Arc::new(index) });
        }
        let copy = load_copy(deployed, None, None).await?;
        etag = copy.etag;
        index = IndexedStates::new(copy.states, index.listed, index.unlisted, index.at);
    }
    Err(keeps_changing())
}

/// Returns the new ETag, or `None` if someone else wrote first.
async fn save_copy(deployed: &Deployed, states: &Known, etag: Option<&str>) -> Result<Option<String>> {
    let blobs = &*deployed.blobs;
    let Some(saved) = replace(blobs, ESTATE_NAME, states, etag).await? else { return Ok(None) };
    // Each entry has its state's ETag, so an older copy of these does no harm.
    let readable = states.iter().filter(|(_, facts)| !matches!(facts.presence, Presence::Unreadable(..)));
    let names =
        readable.map(|(state, facts)| (state.clone(), (facts.etag.clone(), facts.names.clone().unwrap_or_default())));
    save(blobs, NAMES_NAME, &Names(names.collect())).await?;
    Ok(Some(saved))
}

fn keeps_changing() -> Error {
    Error::Unavailable("other workers keep changing the index".into())
}
