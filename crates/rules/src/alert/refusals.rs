//! Tells a route that refuses everything, as one with a wrong key does, from a message that a working route refuses.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// By the keys of the waiting messages.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Refusals {
    /// Refused since the route last took a message.
    refused: BTreeSet<String>,
    /// Refused, and the route has taken another message since.
    passed_over: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterRefusal {
    /// The route may be at fault, so the message waits.
    Wait,
    /// The route refused it, took another, and has refused it again.
    GiveUp,
}

impl Refusals {
    pub fn note_refused(&mut self, key: &str) -> AfterRefusal {
        if self.passed_over.contains(key) {
            return AfterRefusal::GiveUp;
        }
        self.refused.insert(key.into());
        AfterRefusal::Wait
    }

    pub fn note_taken(&mut self, key: &str) {
        self.passed_over.append(&mut self.refused);
        self.passed_over.remove(key);
    }

    pub fn was_refused(&self, key: &str) -> bool {
        self.refused.contains(key) || self.passed_over.contains(key)
    }

    /// Whether the route's last answer was a refusal.
    pub fn is_refusing(&self) -> bool {
        !self.refused.is_empty()
    }

    pub fn keep_only(&mut self, still_waits: impl Fn(&str) -> bool) {
        self.refused.retain(|key| still_waits(key));
        self.passed_over.retain(|key| still_waits(key));
    }
}
