//! A lock, and the rows and objects that it is made of.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tfstate::LockRecord;

use crate::{Location, short_hash};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mechanism {
    Lockfile,
    Dynamodb,
    Lease,
}

/// One row or one object. Terraform takes two for a lock when both mechanisms are on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockPart {
    pub key: String,
    pub mechanism: Mechanism,
    /// What a delete is conditional on: the exact `Info`, or the ETag.
    pub token: String,
    pub record: Option<LockRecord>,
    /// By the server's clock, where the store keeps one.
    pub written: Option<Timestamp>,
    /// The key in the row's id, where that is another spelling of `key`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_key: Option<String>,
    /// The lock file is encrypted with `sse_customer_key`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_customer_key: bool,
}

/// The operation of each lock that tfwarden takes starts with this.
pub const OWN_OPERATIONS: &str = "tfwarden-";

impl LockPart {
    pub fn new(key: &str, mechanism: Mechanism, token: String, record: Option<LockRecord>) -> Self {
        LockPart { key: key.into(), mechanism, token, record, written: None, row_key: None, needs_customer_key: false }
    }

    pub fn is_tfwardens(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.operation.starts_with(OWN_OPERATIONS))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub state: Location,
    pub record: Option<LockRecord>,
    #[serde(rename = "halves")]
    pub parts: Vec<LockPart>,
    pub last_write: Option<Timestamp>,
}

/// Joins parts that have the same state and ID. An encrypted lock file is taken to belong to its state's row.
pub fn pair(bucket: &Location, mut parts: Vec<LockPart>, last_write: impl Fn(&str) -> Option<Timestamp>) -> Vec<Lock> {
    let mut locks = BTreeMap::<(String, String), Lock>::new();
    parts.sort_by_key(|part| part.needs_customer_key);
    for part in parts {
        let first_of_state =
            locks.range((part.key.clone(), String::new())..).next().filter(|((key, _), _)| *key == part.key);
        let id = match (&part.record, first_of_state) {
            (Some(record), _) => record.id.clone(),
            (None, Some(((_, id), _))) if part.needs_customer_key => id.clone(),
            (None, _) => part.token.clone(),
        };
        let new = || Lock {
            state: bucket.with_key(&part.key),
            record: part.record.clone(),
            parts: Vec::new(),
            last_write: last_write(&part.key),
        };
        locks.entry((part.key.clone(), id)).or_insert_with(new).parts.push(part);
    }
    locks.values_mut().for_each(|lock| lock.parts.sort_by_key(|part| part.mechanism));
    locks.into_values().collect()
}

impl Lock {
    /// Stable for as long as this holder has this lock.
    pub fn id(&self) -> String {
        let holder = self.record.as_ref().map(|record| &record.id).or(self.parts.first().map(|part| &part.token));
        short_hash([&self.state.to_string(), holder.unwrap_or(&String::new())])
    }

    pub fn needs_customer_key(&self) -> bool {
        self.parts.iter().any(|part| part.needs_customer_key)
    }
}
