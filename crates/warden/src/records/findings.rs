//! The findings that the deployment knows, from the first alert to the last.

use jiff::Timestamp;
use rules::drift::ledger::Evidence;
use rules::{Finding, Kind, Severity, Span, Status};
use serde::{Deserialize, Serialize};

use super::{Batch, Record, Stored, state_key, unchanged};
use crate::ports::Expect;
use crate::{Deployed, Result};

/// How long a closed finding stays in the timeline.
const KEPT: Span = Span::hours(30 * 24);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingRecord {
    pub finding: Finding,
    pub evidence: Vec<Evidence>,
    /// The same drift after a repair is a new episode, and is news again.
    pub episode: u32,
    pub opened: Timestamp,
    pub closed: Option<Timestamp>,
    /// Its alert has been put in the outbox.
    pub alerted: bool,
}

impl Record for FindingRecord {
    const PARTITION: &'static str = "finding";

    /// A finding about one version has no later read to resolve it, so it also ages out.
    fn expires(&self) -> Option<Timestamp> {
        self.closed.or(self.finding.version.as_ref().map(|_| self.opened)).map(|time| KEPT.after(time))
    }
}

impl FindingRecord {
    pub fn key(&self) -> String {
        entry_key(&self.finding.state, &self.finding.id)
    }

    /// What an acknowledgement covers.
    pub fn episode_key(&self) -> String {
        format!("{}#{}", self.finding.id, self.episode)
    }

    pub(crate) fn letter_key(&self) -> String {
        format!("{}#{}", self.episode_key(), self.finding.status)
    }
}

fn entry_key(state: &str, id: &str) -> String {
    format!("{}#{id}", state_key(state))
}

impl Deployed {
    pub async fn open_findings(&self, state: Option<&str>) -> Result<Vec<Stored<FindingRecord>>> {
        let mut entries =
            self.book.list::<FindingRecord>(&state.map(|state| entry_key(state, "")).unwrap_or_default()).await?;
        entries.retain(|entry| entry.value.closed.is_none());
        Ok(entries)
    }

    /// Records a finding, and posts its alert if it is news. Running it twice changes nothing.
    pub async fn raise(&self, finding: Finding, evidence: Vec<Evidence>, batch: &Batch) -> Result<FindingRecord> {
        let finding = Finding { owner: self.config.owner_of(&finding), ..finding }.bounded();
        let stored = self.book.get::<FindingRecord>(&entry_key(&finding.state, &finding.id)).await?;
        let happens_once = finding.version.is_some() || matches!(finding.kind, Kind::LockReaped | Kind::TestAlert);
        let now = self.now();
        let mut entry = match stored.as_ref().map(|stored| stored.value.clone()) {
            Some(known) if happens_once => return Ok(known),
            Some(known) if known.closed.is_none() && known.alerted && known.finding.status == finding.status => {
                return Ok(known);
            }
            Some(known) if known.closed.is_none() => FindingRecord {
                finding: Finding { actor: finding.actor.or(known.finding.actor), ..finding },
                alerted: false,
                ..known
            },
            past => {
                // Nothing is left to do about a release or a restore, so they go straight to the timeline.
                let over = happens_once && (finding.version.is_none() || finding.severity == Severity::Info);
                let episode = past.map_or(0, |past| past.episode + 1);
                FindingRecord { finding, evidence, episode, opened: now, closed: over.then_some(now), alerted: false }
            }
        };
        let first_sight = stored.as_ref().is_none_or(|stored| stored.value.closed.is_some());
        let is_transient = first_sight && entry.finding.cause.as_deref().is_some_and(rules::drift::Cause::is_transient);
        if !is_transient && !batch.mutes(&entry.finding.state) {
            self.post(&entry.letter_key(), entry.finding.clone(), batch).await?;
            entry.alerted = true;
        }
        self.book.put(&entry.key(), &entry, unchanged(stored.as_ref())).await?;
        Ok(entry)
    }

    /// Closes a finding. `last_word` is announced, if anyone was told of the finding and still wants to hear.
    pub async fn close(&self, stored: &Stored<FindingRecord>, last_word: Option<Finding>, batch: &Batch) -> Result<()> {
        let mut entry = FindingRecord { closed: Some(self.now()), ..stored.value.clone() };
        entry.finding.status = Status::Resolved;
        if let Some(finding) = last_word {
            entry.finding = finding;
            let acknowledged = self.acknowledgement(&entry).await?.is_some();
            if entry.alerted && !acknowledged && !batch.mutes(&entry.finding.state) {
                self.post(&entry.letter_key(), entry.finding.clone(), batch).await?;
            }
        }
        self.book.put(&stored.key, &entry, Expect::Revision(&stored.revision)).await.map(drop)
    }

    /// Closes, without a word, the open findings of one state that `which` picks.
    pub async fn close_quietly(&self, state: &str, which: impl Fn(&Finding) -> bool, batch: &Batch) -> Result<()> {
        for stored in self.open_findings(Some(state)).await? {
            if which(&stored.value.finding) {
                self.close(&stored, None, batch).await?;
            }
        }
        Ok(())
    }
}
