//! Acknowledgements, deferrals and mutes, as they are stored.

use jiff::Timestamp;
use rules::finding::{FindingRecord, Silence, Silences};
use rules::log::Entry;
use rules::short_hash;

use crate::ports::Expect;
use crate::store::{Ack, Mute, Store, Stored, entry_write, finding_key, put};
use crate::{Error, Result};

pub(crate) struct StoredSilences {
    pub mutes: Vec<Stored<Mute>>,
    pub acks: Vec<Stored<Ack>>,
}

impl StoredSilences {
    pub async fn load(store: &Store) -> Result<Self> {
        let (mutes, acks) = futures::try_join!(store.list(""), store.list(""))?;
        Ok(StoredSilences { mutes, acks })
    }

    pub fn ack(&self, record: &FindingRecord) -> Option<&Stored<Ack>> {
        let key = record.episode_key();
        self.acks.iter().find(|ack| ack.key == key)
    }

    pub fn values(&self) -> Silences {
        Silences {
            mutes: self.mutes.iter().map(|mute| mute.value.0.clone()).collect(),
            acknowledgements: self.acks.iter().map(|ack| (ack.key.clone(), ack.value.0.clone())).collect(),
        }
    }
}

pub async fn load(store: &Store) -> Result<Silences> {
    Ok(StoredSilences::load(store).await?.values())
}

/// Muting a glob again replaces its mute, so a length of zero ends one.
pub async fn mute(store: &Store, silence: Silence, now: Timestamp) -> Result<()> {
    let logged = entry_write(&Entry::mute(&silence, now))?;
    let muted = put(&short_hash([&silence.subject]), &Mute(silence), Expect::Anything)?.0;
    store.commit(vec![muted, logged]).await.map(drop)
}

/// Fails if the finding ended or was replaced just before, since its successor would not be acknowledged.
pub async fn acknowledge(store: &Store, record: &FindingRecord, silence: Silence, now: Timestamp) -> Result<()> {
    let logged = Entry::silence(record, &silence, now).as_ref().map(entry_write).transpose()?;
    let key = record.episode_key();
    let value = Ack(silence);
    let (write, revision) = put(&key, &value, Expect::Anything)?;
    let written =
        store.commit([write].into_iter().chain(logged).collect()).await?.then_some(Stored { key, revision, value });
    let current = store.value::<FindingRecord>(&finding_key(&record.finding)).await?;
    let still_open = current.is_some_and(|current| current.is_open() && current.episode == record.episode);
    // A job that closed the finding after our write has already moved or removed the acknowledgement.
    match written {
        Some(ack) if !still_open && store.delete_unless_changed(&ack).await? => {
            let id = &record.finding.id;
            Err(Error::NotFound(format!(
                "the finding {id} has just ended or changed; tfwarden status lists what is open"
            )))
        }
        _ => Ok(()),
    }
}
