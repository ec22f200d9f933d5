//! What every schedule does last: it sends the alerts that are due, and notes that it ran.

use super::outbox::Batch;
use super::writer::Findings;
use crate::findings::silences;
use crate::store::{LastRun, Store};
use crate::{Env, Result, first_error};

pub(crate) fn reminders() -> Batch {
    Batch::new("reminders")
}

#[tracing::instrument(skip_all)]
pub async fn send_due_alerts(env: &Env, store: &Store, findings: &Findings, function: &str) -> Result<()> {
    let remind = async {
        let silences = silences::load(store).await?;
        let mut all = silences.mutes.iter().chain(silences.acknowledgements.values());
        if all.any(|silence| !silence.is_active(env.now())) {
            findings.review_silences(&reminders()).await?;
        }
        Ok(())
    };
    first_error([remind.await, findings.outbox.send(&reminders()).await])?;
    store.set(function, LastRun { at: env.now() }).await?;
    findings.outbox.catch_up_on_text().await
}
