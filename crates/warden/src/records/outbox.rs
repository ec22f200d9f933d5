//! No alert is lost, and none nags.
//!
//! A finding is posted here before anything else records it. A sender claims the letters of one alert with expiring
//! conditional writes, publishes, and marks them sent. Only a crash or a lost reply between those two repeats an alert,
//! and then under the same id.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rules::alert::{Alert, Silence};
use rules::grouping::{Group, Held, Novelty, due};
use rules::{Finding, Span, short_hash};
use serde::{Deserialize, Serialize};

use super::{Record, Stored};
use crate::ports::Expect;
use crate::{Deployed, PARALLEL_CALLS, Result, first_error, join_limited};

const CLAIM: Span = Span::minutes(2);
/// A sent letter stays this long, so that a job which runs again can't post it again.
const TOMBSTONE: Span = Span::hours(24);

/// Findings that should go out together.
#[derive(Clone, Debug)]
pub struct Batch {
    hold: Hold,
    mutes: Vec<Silence>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Hold {
    /// A job that runs again uses the same name, and so sends what its first attempt left.
    batch: String,
    /// When the schedule sends it anyway.
    until: Timestamp,
    #[serde(default)]
    novelty: Novelty,
    /// It has been claimed as part of a digest.
    digest: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Letter {
    finding: Option<Finding>,
    hold: Hold,
    alert: Option<String>,
    claimed_until: Option<Timestamp>,
    sent: Option<Timestamp>,
}

impl Record for Letter {
    const PARTITION: &'static str = "outbox";

    fn expires(&self) -> Option<Timestamp> {
        self.sent.map(|sent| TOMBSTONE.after(sent))
    }
}

impl Batch {
    pub fn mutes(&self, state: &str) -> bool {
        self.mutes.iter().any(|mute| mute.covers(state))
    }

    /// For a scheduled run, whose news waits for its last worker.
    pub fn held(mut self, until: Timestamp) -> Self {
        self.hold.until = until;
        self
    }

    pub fn with(mut self, novelty: Novelty) -> Self {
        self.hold.novelty = novelty;
        self
    }

    /// For what must be said whatever anyone has muted.
    pub fn unmuted(self) -> Self {
        Batch { mutes: Vec::new(), ..self }
    }

    pub fn name(&self) -> &str {
        &self.hold.batch
    }
}

impl Deployed {
    pub async fn batch(&self, name: String) -> Result<Batch> {
        let hold = Hold { batch: name, until: CLAIM.after(self.now()), novelty: Novelty::Usual, digest: false };
        Ok(Batch { hold, mutes: self.active_mutes().await? })
    }

    pub(crate) async fn post(&self, key: &str, finding: Finding, batch: &Batch) -> Result<()> {
        let letter =
            Letter { finding: Some(finding), hold: batch.hold.clone(), alert: None, claimed_until: None, sent: None };
        self.book.put(key, &letter, Expect::Absent).await.map(drop)
    }

    pub(crate) async fn sent_at(&self, letter_key: &str) -> Result<Option<Timestamp>> {
        Ok(self.book.value::<Letter>(letter_key).await?.and_then(|letter| letter.sent))
    }

    /// Publishes the named batch, and any other whose time is up.
    pub async fn flush(&self, batch: Option<&str>) -> Result<()> {
        let now = self.now();
        let mut letters = self.book.list::<Letter>("").await?;
        letters.retain(|letter| letter.value.sent.is_none());
        let (claimed, fresh): (Vec<_>, Vec<_>) = letters.iter().partition(|letter| letter.value.alert.is_some());
        let mut repeats = BTreeMap::<&Option<String>, Vec<&Stored<Letter>>>::new();
        claimed.into_iter().for_each(|letter| repeats.entry(&letter.value.alert).or_default().push(letter));
        repeats.retain(|_, letters| letters.iter().all(|l| l.value.claimed_until.is_none_or(|until| until <= now)));
        let mut batches = BTreeMap::<&str, Vec<(&Stored<Letter>, Held)>>::new();
        for letter in fresh {
            let Letter { finding: Some(finding), hold, .. } = &letter.value else { continue };
            let held = Held { finding, novelty: hold.novelty, overdue: hold.until <= now };
            batches.entry(&hold.batch).or_default().push((letter, held));
        }
        let mut alerts = BTreeMap::<(&str, Group), Vec<&Stored<Letter>>>::new();
        for (name, waiting) in batches {
            let (letters, held): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            for (letter, group) in letters.into_iter().zip(due(&held, batch == Some(name))) {
                group.into_iter().for_each(|group| alerts.entry((name, group)).or_default().push(letter));
            }
        }
        let first_tries = alerts.iter().map(|((_, group), letters)| (letters, *group == Group::Digest));
        let sends = repeats.values().map(|letters| (letters, false)).chain(first_tries);
        first_error(join_limited(4, sends.map(|(letters, digest)| self.send(letters, digest))).await).map(drop)
    }

    /// Whoever claims the first letter sends the alert, so two senders never split one between them.
    async fn send(&self, letters: &[&Stored<Letter>], digest: bool) -> Result<()> {
        let Some((lead, rest)) = letters.split_first() else { return Ok(()) };
        let id = lead.value.alert.clone().unwrap_or_else(|| short_hash(letters.iter().map(|letter| &letter.key)));
        let digest = digest || lead.value.hold.digest;
        let claim = async |letter: &Stored<Letter>| -> Result<Option<Stored<Letter>>> {
            let value = Letter {
                alert: Some(id.clone()),
                claimed_until: Some(CLAIM.after(self.now())),
                hold: Hold { digest, ..letter.value.hold.clone() },
                ..letter.value.clone()
            };
            let revision = self.book.put(&letter.key, &value, Expect::Revision(&letter.revision)).await?;
            Ok(revision.map(|revision| Stored { key: letter.key.clone(), revision, value }))
        };
        let Some(lead) = claim(lead).await? else { return Ok(()) };
        let rest = first_error(join_limited(PARALLEL_CALLS, rest.iter().map(|letter| claim(letter))).await)?;
        let rest: Vec<_> = rest.into_iter().flatten().collect();
        let findings = std::iter::once(&lead).chain(&rest).filter_map(|letter| letter.value.finding.clone()).collect();
        let published = self.topic.publish(&Alert::new(id.clone(), self.now(), digest, findings)).await;
        let settle = async |letter: &Stored<Letter>| {
            let value = match published {
                Ok(()) => Letter { finding: None, sent: Some(self.now()), ..letter.value.clone() },
                Err(_) => Letter { claimed_until: None, ..letter.value.clone() },
            };
            self.book.put(&letter.key, &value, Expect::Revision(&letter.revision)).await
        };
        first_error(join_limited(PARALLEL_CALLS, rest.iter().map(&settle)).await)?;
        settle(&lead).await?;
        published
    }
}
