//! All acknowledgements and mutes together.

use std::collections::HashMap;

use jiff::Timestamp;

use super::record::FindingRecord;
use super::silence::Silence;

/// All that are stored, those that have run out included.
#[derive(Clone, Debug, Default)]
pub struct Silences {
    pub mutes: Vec<Silence>,
    /// With the deferrals, by [`FindingRecord::episode_key`].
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
        let mut wanted = self.acknowledgements.iter().filter(|(_, ack)| !ack.deferred && ack.is_active(now));
        wanted.any(|(key, _)| key.split('#').next() == Some(id))
    }

    /// Someone wants this change, so nothing may undo it.
    pub fn acknowledgement(&self, record: &FindingRecord, now: Timestamp) -> Option<&Silence> {
        self.keeping_quiet(record, now).filter(|ack| !ack.deferred)
    }

    /// Its acknowledgement or its deferral.
    pub fn keeping_quiet(&self, record: &FindingRecord, now: Timestamp) -> Option<&Silence> {
        self.acknowledgements.get(&record.episode_key()).filter(|ack| ack.is_active(now))
    }
}
