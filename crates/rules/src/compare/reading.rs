//! What a provider said of one object.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Decoded by the provider's schema. It holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Reading {
    /// The stored object, upgraded to the provider's schema.
    pub stored: Value,
    /// Null if the provider says that the object is gone.
    pub live: Value,
    /// By the attribute under which they are reported.
    pub children: BTreeMap<String, Vec<Value>>,
    /// Attributes, and kinds of children, that could not be read.
    pub unread: BTreeSet<String>,
    /// Attributes that differ, and for which the provider would plan no change.
    pub respelt: BTreeSet<String>,
    /// Whether the cloud has an autoscaler for it. `None` if that was not asked, or not answered.
    pub is_autoscaled: Option<bool>,
}

impl Reading {
    pub fn new(stored: Value, live: Value) -> Self {
        Reading { stored, live, ..Reading::default() }
    }
}
