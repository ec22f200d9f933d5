//! Acknowledgements, mutes and test alerts: the ways in which people steer what is sent.

use rules::alert::Silence;
use rules::{Finding, Kind, Severity, Status};
use serde::{Deserialize, Serialize};

use crate::ports::Expect;
use crate::records::{Batch, FindingRecord, Record, Stored};
use crate::{Deployed, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ack(pub Silence);

impl Record for Ack {
    const PARTITION: &'static str = "ack";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mute(pub Silence);

impl Record for Mute {
    const PARTITION: &'static str = "mute";
}

impl Deployed {
    pub async fn acknowledge(&self, entry: &FindingRecord, silence: Silence) -> Result<()> {
        self.book.set(&entry.episode_key(), &Ack(silence)).await
    }

    pub async fn acknowledgement(&self, entry: &FindingRecord) -> Result<Option<Silence>> {
        Ok(self.book.value::<Ack>(&entry.episode_key()).await?.map(|ack| ack.0).filter(|ack| ack.is_active(self.now())))
    }

    /// Muting a glob again replaces its mute, so a length of zero ends one.
    pub async fn mute(&self, silence: Silence) -> Result<()> {
        self.book.set(&rules::short_hash([&silence.subject]), &Mute(silence)).await
    }

    pub async fn active_mutes(&self) -> Result<Vec<Silence>> {
        let mutes = self.book.values::<Mute>("").await?;
        Ok(mutes.into_iter().map(|mute| mute.0).filter(|mute| mute.is_active(self.now())).collect())
    }

    pub async fn send_test_alert(&self, id: &str, by: &str) -> Result<()> {
        let scope = self.buckets().next().map(ToString::to_string).unwrap_or_default();
        let message = format!("{by} asked for this alert, to see that alerts arrive. Nothing is wrong.");
        let batch = self.batch(id.into()).await?;
        self.raise(Finding::new(Kind::TestAlert, Severity::Warning, &scope, &[id], message), Vec::new(), &batch)
            .await?;
        self.flush(Some(id)).await
    }

    /// When a mute or an acknowledgement ends, says what it was hiding that is still open.
    pub(crate) async fn end_silences(&self, batch: &Batch) -> Result<()> {
        let now = self.now();
        let (mutes, acks) = futures::try_join!(self.book.list::<Mute>(""), self.book.list::<Ack>(""))?;
        let ended_mutes: Vec<_> = mutes.iter().filter(|mute| !mute.value.0.is_active(now)).collect();
        let ended_acks: Vec<_> = acks.iter().filter(|ack| !ack.value.0.is_active(now)).collect();
        if ended_mutes.is_empty() && ended_acks.is_empty() {
            return Ok(());
        }
        for stored in self.open_findings(None).await? {
            let (entry, state) = (&stored.value, &stored.value.finding.state);
            let ack = acks.iter().find(|ack| ack.key == entry.episode_key());
            let mute = ended_mutes.iter().find(|mute| mute.value.0.covers(state));
            let ended = ack.map(|ack| &ack.revision).or(mute.map(|mute| &mute.revision));
            if let Some(ended) =
                ended.filter(|_| !batch.mutes(state) && ack.is_none_or(|ack| !ack.value.0.is_active(now)))
            {
                self.remind(&stored, ended, batch).await?;
            }
        }
        for mute in ended_mutes {
            self.book.delete_unless_changed(mute).await?;
        }
        for ack in ended_acks {
            self.book.delete_unless_changed(ack).await?;
        }
        Ok(())
    }

    async fn remind(&self, stored: &Stored<FindingRecord>, occasion: &str, batch: &Batch) -> Result<()> {
        let entry = &stored.value;
        if entry.alerted {
            let finding = Finding { status: Status::Known, ..entry.finding.clone() };
            return self.post(&format!("{}#{occasion}", entry.episode_key()), finding, batch).await;
        }
        self.post(&entry.letter_key(), entry.finding.clone(), batch).await?;
        self.book
            .put(&stored.key, &FindingRecord { alerted: true, ..entry.clone() }, Expect::Revision(&stored.revision))
            .await
            .map(drop)
    }
}
