//! The topic for people. What it does not take waits apart from the outbox, so that the JSON topic gets no alert twice.

use jiff::Timestamp;
use rules::Span;
use rules::alert::Alert;

use crate::ports::Topic;
use crate::store::{Store, UnsentText, unchanged};
use crate::{Env, Error, Result};

const CLAIM: Span = Span::minutes(2);

/// It fails only if the alert could be neither published nor stored.
pub(super) async fn send(store: &Store, topic: &dyn Topic, alert: &Alert) -> Result<()> {
    if !alert.is_for_people() {
        return Ok(());
    }
    // It must not overtake those that wait.
    if store.list::<UnsentText>("").await?.is_empty() {
        match topic.publish_text(alert).await {
            Ok(()) => return Ok(()),
            // Whoever runs the drill is waiting to hear of this.
            Err(error) if alert.drill => return Err(error),
            Err(error) => tracing::warn!(%error, alert = alert.id, "it waits for the schedule"),
        }
    }
    store.set(&alert.id, UnsentText { alert: alert.clone(), claimed_until: Timestamp::UNIX_EPOCH }).await
}

/// Publishes what waits, oldest first.
pub(super) async fn catch_up(env: &Env, store: &Store, topic: &dyn Topic) -> Result<()> {
    let mut waiting = store.list::<UnsentText>("").await?;
    waiting.sort_by_key(|row| row.value.alert.time);
    let mut result = Ok(());
    for row in waiting {
        if row.value.claimed_until > env.now() {
            break;
        }
        let claim = UnsentText { claimed_until: CLAIM.after(env.now()), ..row.value.clone() };
        let Some(claimed) = store.put(&row.key, claim, unchanged(Some(&row))).await? else { break };
        match topic.publish_text(&row.value.alert).await {
            Ok(()) => _ = store.delete_unless_changed(&claimed).await?,
            // The fault may be this alert's, so it holds up no other.
            Err(error @ Error::Invalid(_)) => result = Err(error),
            Err(error) => return Err(error),
        }
    }
    result
}
