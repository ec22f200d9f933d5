//! The objects in our bucket.

use std::collections::{BTreeMap, HashMap};

use rules::Location;
use rules::code::KnownCode;
use rules::index::NameFilter;
use rules::plan::cache::CleanRead;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::format::{FORMAT, decode, encode};
use super::keys::code_name;
use crate::Result;
use crate::ports::{Blob, Blobs};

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

/// Saves it only over the object that has this ETag, or over nothing. `None` if someone else wrote first.
pub async fn replace(
    blobs: &dyn Blobs,
    name: &str,
    value: &impl Serialize,
    etag: Option<&str>,
) -> Result<Option<String>> {
    blobs.replace(name, encode(&Saved { format: FORMAT, value })?.into(), etag).await
}

pub struct Tagged<T> {
    /// An error if the object is there, and makes no sense.
    pub value: Result<T>,
    pub etag: String,
}

pub async fn load_tagged<T: DeserializeOwned>(blobs: &dyn Blobs, name: &str) -> Result<Option<Tagged<T>>> {
    let Some(Blob { bytes, etag }) = blobs.get(name).await? else { return Ok(None) };
    let saved = decode::<Saved<Box<RawValue>>>(name, FORMAT, &bytes);
    let value = saved.and_then(|Saved { format, value }| decode(name, format, value.get().as_bytes()));
    Ok(Some(Tagged { value, etag }))
}

pub async fn load<T: DeserializeOwned>(blobs: &dyn Blobs, name: &str) -> Result<Option<T>> {
    load_tagged(blobs, name).await?.map(|tagged| tagged.value).transpose()
}

/// A cache that another release wrote in another shape counts as missing.
pub async fn load_cache<T: DeserializeOwned>(blobs: &dyn Blobs, name: &str) -> Result<Option<T>> {
    Ok(load_tagged(blobs, name).await?.and_then(|tagged| tagged.value.ok()))
}

pub async fn recorded_code(blobs: &dyn Blobs, state: &Location) -> Result<Option<KnownCode>> {
    load(blobs, &code_name(state)).await
}
