//! Delivers alerts to Slack, Teams, PagerDuty and webhooks. What a destination is owed is stored before it is sent, so
//! one that is down delays no other, and gets it all in order when it is back.

mod backlog;
mod drill;
mod turn;
mod undelivered;

use rules::alert::Alert;
use rules::alert::routing::deliveries;

use crate::ports::Sender;
use crate::store::Store;
use crate::{Env, Result, first_error};

use backlog::Backlog;
use futures::future::join_all;
pub(crate) use undelivered::undelivered;

/// Returns how many messages were sent. A failure that may pass is no error, since the schedule will try again.
#[tracing::instrument(skip_all, fields(alert = alert.id))]
pub async fn notify(env: &Env, store: &Store, sender: &dyn Sender, alert: &Alert) -> Result<usize> {
    if alert.drill {
        return drill::receive(env, store, sender, alert).await;
    }
    let deliver = async |(destination, part)| {
        let backlog = Backlog { env, store, destination };
        backlog.add(&part).await?;
        match turn::send_all(&backlog, sender).await {
            Err(error) if error.is_transient() => {
                tracing::warn!(%error, "it waits for the schedule");
                Ok(0)
            }
            sent => sent,
        }
    };
    Ok(first_error(join_all(deliveries(&env.config, alert).into_iter().map(&deliver)).await)?.into_iter().sum())
}

/// On a schedule: sends what is still owed, and closes the pages whose findings have ended or been acknowledged.
#[tracing::instrument(skip_all)]
pub async fn catch_up(env: &Env, store: &Store, sender: &dyn Sender) -> Result<usize> {
    let send = async |destination| turn::send_all(&Backlog { env, store, destination }, sender).await;
    Ok(first_error(join_all(env.config.destinations().into_iter().map(&send)).await)?.into_iter().sum())
}
