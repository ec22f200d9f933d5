//! Keeps findings with their resources when those go from one state to another.

use rules::Location;
use rules::estate::{Audit, Estate, MovedAway, Removal};
use rules::finding::{Check, FindingRecord, Found, Inherited, Seen};

use crate::findings::outbox::Batch;
use crate::{Deployed, Result};

/// Drift goes on in its resource's new state.
pub(crate) async fn follow_drift(
    Deployed { env, findings, .. }: &Deployed,
    estate: &Estate<'_>,
    records: &[FindingRecord],
    batch: &Batch,
) -> Result<()> {
    for record in records.iter().filter(|one| one.check == Check::Drift && (one.is_open() || one.left_its_state())) {
        let at = env.now();
        let Some(followed) = estate.follow(record, at) else { continue };
        let inherited = Inherited { record: record.clone(), state: followed.state, address: followed.address };
        findings.observe(&inherited.state, &inherited, batch).await?;
        if let (true, Ok(state)) = (followed.has_left && record.is_open(), record.finding.state.parse()) {
            findings.observe(&state, &MovedAway { record, at }, batch).await?;
        }
    }
    Ok(())
}

/// A removal ends once all that it lost is known to have moved. One that has waited for this audit, and stands, is alerted.
pub(crate) async fn settle_removals(
    Deployed { env, findings, .. }: &Deployed,
    audit: &Audit<'_>,
    records: &[FindingRecord],
    batch: &Batch,
) -> Result<()> {
    for record in records.iter().filter(|record| record.check == Check::Version && record.is_open()) {
        let Ok(state) = record.finding.state.parse::<Location>() else { continue };
        let at = env.now().max(record.read_at);
        match audit.estate.removal(record, |state, departure| audit.fate(state, departure)) {
            Some(Removal::Explained) => findings.observe(&state, &MovedAway { record, at }, batch).await?,
            Some(Removal::Stands) if record.unconfirmed => {
                let confirmed = Seen::only(Check::Version, vec![Found::standing(record.finding.clone(), at)]);
                findings.observe(&state, &confirmed, batch).await?;
            }
            _ => {}
        }
    }
    Ok(())
}
