//! The chores of every schedule: ending silences, sending what is unsent, and noting that the schedule ran.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::records::Record;
use crate::{Deployed, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastRun {
    pub at: Timestamp,
}

impl Record for LastRun {
    const PARTITION: &'static str = "pulse";
}

impl Deployed {
    pub async fn send_due_alerts(&self, function: &str) -> Result<()> {
        let batch = self.batch("reminders".into()).await?;
        self.end_silences(&batch).await?;
        self.flush(Some(batch.name())).await?;
        self.book.set(function, &LastRun { at: self.now() }).await
    }
}
