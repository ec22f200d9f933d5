//! One line of the log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::episode::Episode;
use crate::finding::{FindingRecord, Silence};
use crate::{Kind, Location, Summary, short_hash};

/// In the order in which they can follow each other at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Opened,
    /// Its severity changed, or its author became known.
    Changed,
    Acknowledged,
    Deferred,
    Muted,
    /// Someone ended an acknowledgement, a deferral or a mute before its time.
    Unsilenced,
    Reverted,
    RevertUndone,
    Restored,
    Closed,
    Scanned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanCoverage {
    #[serde(flatten)]
    pub resources: Summary,
    /// The objects that no state owns, if the scan looked for them.
    pub unmanaged: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// A job that runs again may write an entry twice, and then with the same id.
    pub id: String,
    pub at: Timestamp,
    pub event: Event,
    /// A state's URL, a mute's pattern, or the prefix that a scan was limited to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The AWS identity of whoever did it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub who: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The version that a restore put back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Episode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<ScanCoverage>,
}

impl Entry {
    /// `occasion` tells it from every other event of its kind.
    fn new(event: Event, at: Timestamp, occasion: &[&str]) -> Self {
        let id = short_hash([serde_json::json!(event).to_string().as_str()].iter().chain(occasion));
        Entry {
            id,
            at,
            event,
            state: None,
            address: None,
            who: None,
            reason: None,
            until: None,
            version: None,
            finding: None,
            coverage: None,
        }
    }

    fn about(event: Event, at: Timestamp, episode: Episode) -> Self {
        let entry = Entry::new(event, at, &[&episode.id, &episode.opened.to_string(), &at.to_string()]);
        Entry { state: Some(episode.state.clone()), address: episode.address.clone(), finding: Some(episode), ..entry }
    }

    /// The opening and the end of each episode that the record remembers.
    pub fn all_of(record: &FindingRecord, silence: Option<&Silence>) -> Vec<Entry> {
        let mut entries = Vec::new();
        for episode in Episode::all_of(record, silence).into_iter().filter(|_| !record.finding.is_drill()) {
            let at_first = Episode { closed: None, outcome: None, open_seconds: 0, ..episode.clone() };
            entries.push(Entry::about(Event::Opened, episode.opened, at_first));
            entries.extend(episode.closed.map(|closed| Entry::about(Event::Closed, closed, episode)));
        }
        entries
    }

    /// What one write of a finding's record adds to the log.
    pub fn between(
        before: Option<&FindingRecord>,
        after: &FindingRecord,
        silence: Option<&Silence>,
        now: Timestamp,
    ) -> Vec<Entry> {
        let known = before.map(|before| Entry::all_of(before, None)).unwrap_or_default();
        let mut entries = Entry::all_of(after, silence);
        let latest = entries.last().and_then(|entry| entry.finding.clone());
        entries.retain(|entry| known.iter().all(|old| old.id != entry.id));
        let finding = &after.finding;
        let has_changed = before
            .is_some_and(|before| before.finding.severity != finding.severity || before.finding.actor != finding.actor);
        if entries.is_empty() {
            return latest
                .filter(|_| has_changed)
                .map(|episode| Entry::about(Event::Changed, now, episode))
                .into_iter()
                .collect();
        }
        let is_a_new_revert =
            finding.kind == Kind::DriftReverted && entries.iter().any(|entry| entry.event == Event::Opened);
        if let Some(address) = finding.address.as_ref().filter(|_| is_a_new_revert) {
            entries.push(Entry::revert(Event::Reverted, &finding.state, address, "drift-revert", after.opened));
        }
        if let Some((restored, written)) = finding.restored_version.as_ref().zip(finding.version.as_ref()) {
            let who = finding.actor.as_ref().and_then(|actor| actor.who.clone());
            entries.push(Entry::restore(&finding.state, restored, written, who, now));
        }
        entries
    }

    /// An acknowledgement or a deferral, or its early end.
    pub fn silence(record: &FindingRecord, silence: &Silence, now: Timestamp) -> Option<Entry> {
        let event = match (silence.is_active(now), silence.deferred) {
            (false, _) => Event::Unsilenced,
            (true, true) => Event::Deferred,
            (true, false) => Event::Acknowledged,
        };
        let episode = Episode::all_of(record, Some(silence).filter(|_| event != Event::Unsilenced)).pop()?;
        Some(Entry::about(event, now, episode).decided(silence))
    }

    pub fn mute(mute: &Silence, now: Timestamp) -> Entry {
        let event = if mute.is_active(now) { Event::Muted } else { Event::Unsilenced };
        Entry { state: Some(mute.subject.clone()), ..Entry::new(event, now, &[&mute.subject, &now.to_string()]) }
            .decided(mute)
    }

    fn decided(self, Silence { by, reason, until, .. }: &Silence) -> Entry {
        Entry { who: Some(by.clone()), reason: Some(reason.clone()), until: *until, ..self }
    }

    /// `event` is a revert, or the taking back of one.
    pub fn revert(event: Event, state: &str, address: &str, who: &str, now: Timestamp) -> Entry {
        let entry = Entry::new(event, now, &[state, address, &now.to_string()]);
        Entry { state: Some(state.into()), address: Some(address.into()), who: Some(who.into()), ..entry }
    }

    /// `written` is the new version. The CLI and `state-check` both tell of it, under one id.
    pub fn restore(state: &str, restored: &str, written: &str, who: Option<String>, now: Timestamp) -> Entry {
        let entry = Entry::new(Event::Restored, now, &[state, written]);
        Entry { state: Some(state.into()), version: Some(restored.into()), who, ..entry }
    }

    pub fn scan(run: &str, scope: Option<&Location>, coverage: ScanCoverage, now: Timestamp) -> Entry {
        Entry {
            state: scope.map(Location::to_string),
            coverage: Some(coverage),
            ..Entry::new(Event::Scanned, now, &[run])
        }
    }
}
