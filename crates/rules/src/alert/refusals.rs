//! Tells a route that refuses everything, as one with a wrong key does, from a message that a working route refuses.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Span;

/// For this long after it has taken a message, a route counts as working.
const PROOF_LASTS: Span = Span::minutes(1);

/// By the keys of the waiting messages.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Refusals {
    /// Refused since the route last took a message, the latest refusal last.
    refused: Vec<String>,
    /// Refused, and the route has taken another message since.
    passed_over: BTreeSet<String>,
    last_taken: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterRefusal {
    /// The route may be at fault, so the message waits.
    Wait,
    /// The route refused it, has just taken another, and has refused it again.
    GiveUp,
}

impl Refusals {
    pub fn note_refused(&mut self, key: &str, now: Timestamp) -> AfterRefusal {
        if self.passed_over.contains(key) && now <= PROOF_LASTS.after(self.last_taken) {
            return AfterRefusal::GiveUp;
        }
        self.refused.retain(|other| other != key);
        self.refused.push(key.into());
        AfterRefusal::Wait
    }

    pub fn note_taken(&mut self, key: &str, now: Timestamp) {
        self.last_taken = now;
        self.passed_over.extend(self.refused.drain(..));
        self.passed_over.remove(key);
    }

    pub fn was_refused(&self, key: &str) -> bool {
        self.how_lately_refused(key).is_some() || self.passed_over.contains(key)
    }

    /// Greater for a later refusal.
    pub fn how_lately_refused(&self, key: &str) -> Option<usize> {
        self.refused.iter().position(|other| other == key)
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
