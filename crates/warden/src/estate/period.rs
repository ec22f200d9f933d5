//! The findings of a period, for an auditor.

use jiff::Timestamp;
use rules::estate::inventory::{Episode, episodes};
use rules::finding::FindingRecord;

use crate::findings::silences;
use crate::store::Store;
use crate::{Env, Result};

pub async fn findings_within(env: &Env, store: &Store, period: [Timestamp; 2]) -> Result<Vec<Episode>> {
    let (mut records, silences) = futures::try_join!(store.values::<FindingRecord>(""), silences::load(store))?;
    records.retain(|record| !record.finding.is_drill());
    Ok(episodes(&records, &silences, period, env.now()))
}
