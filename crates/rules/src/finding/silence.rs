//! Acknowledgements and mutes.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::FindingRecord;
use crate::Globs;

/// A person's decision to keep a finding or some states quiet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silence {
    /// A finding's id for an acknowledgement, and a state glob for a mute.
    pub subject: String,
    pub reason: String,
    pub by: String,
    pub until: Option<Timestamp>,
}

impl Silence {
    pub fn is_active(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn covers(&self, state: &str) -> bool {
        let globs = Globs::new([self.subject.as_str()]);
        matches!((globs, state.parse()), (Ok(globs), Ok(state)) if globs.matches_state(&state))
    }
}

/// All that are stored, those that have run out included.
#[derive(Clone, Debug, Default)]
pub struct Silences {
    pub mutes: Vec<Silence>,
    /// By [`FindingRecord::episode_key`].
    pub acknowledgements: HashMap<String, Silence>,
}

impl Silences {
    pub fn is_muted(&self, state: &str, now: Timestamp) -> bool {
        self.mutes.iter().any(|mute| mute.is_active(now) && mute.covers(state))
    }

    /// When the last mute of a state ran out.
    pub fn unmuted_at(&self, state: &str, now: Timestamp) -> Option<Timestamp> {
        self.mutes.iter().filter(|mute| !mute.is_active(now) && mute.covers(state)).filter_map(|mute| mute.until).max()
    }

    /// Whether any episode of this finding is acknowledged.
    pub fn is_acknowledged(&self, id: &str, now: Timestamp) -> bool {
        self.acknowledgements.iter().any(|(key, ack)| key.split('#').next() == Some(id) && ack.is_active(now))
    }

    pub fn acknowledgement(&self, record: &FindingRecord, now: Timestamp) -> Option<&Silence> {
        self.acknowledgements.get(&record.episode_key()).filter(|ack| ack.is_active(now))
    }
}
