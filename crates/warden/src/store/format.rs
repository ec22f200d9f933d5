//! The format version that each item and object carries.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub const FORMAT: u32 = 1;

pub(super) fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Invalid(error.to_string()))
}

pub(super) fn decode<T: DeserializeOwned>(name: &str, format: u32, json: &[u8]) -> Result<T> {
    if format > FORMAT {
        return Err(Error::Invalid(format!("{name} was written by a newer tfwarden; upgrade this one")));
    }
    serde_json::from_slice(json).map_err(|error| Error::Invalid(format!("{name} can't be read: {error}")))
}
