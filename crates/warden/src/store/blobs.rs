//! The objects in our bucket, beside each state's `Indexed`.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use rules::Location;
use rules::drift::plan_cache::CleanRead;
use rules::estate::names::NameFilter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::format::{FORMAT, decode, encode};
use crate::Result;
use crate::ports::Blobs;

/// The watched states, as last listed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub at: Timestamp,
    /// With their ETags.
    pub states: BTreeMap<Location, String>,
    /// Buckets that can't be listed. Their states stand as last indexed, or their siblings would look like drift.
    pub unlisted: Vec<Location>,
}

/// The names in each state, with the ETag that they are of.
#[derive(Default, Serialize, Deserialize)]
pub struct Names(pub BTreeMap<Location, (String, NameFilter)>);

/// What one shard's scan found unchanged.
#[derive(Serialize, Deserialize)]
pub struct CachedReads {
    /// Of the state that was scanned.
    pub etag: String,
    pub shards: u32,
    /// By the fingerprint of the stored object.
    #[serde(rename = "vouchers")]
    pub reads: HashMap<String, CleanRead>,
}

#[derive(Serialize, Deserialize)]
struct Saved<T> {
    format: u32,
    value: T,
}

pub async fn save(blobs: &dyn Blobs, name: &str, value: &impl Serialize) -> Result<()> {
    blobs.put(name, encode(&Saved { format: FORMAT, value })?.into()).await
}

pub async fn load<T: DeserializeOwned>(blobs: &dyn Blobs, name: &str) -> Result<Option<T>> {
    let Some(bytes) = blobs.get(name).await? else { return Ok(None) };
    let Saved::<Box<RawValue>> { format, value } = decode(name, FORMAT, &bytes)?;
    decode(name, format, value.get().as_bytes()).map(Some)
}
