//! Notes each alert of a drill, and sends its test message to every destination, whatever the filters.

use std::time::Duration;

use futures::future::join_all;
use rules::alert::Alert;
use rules::config::Destination;
use tokio::time::Instant;

use crate::ports::{Message, Sender, Undelivered};
use crate::store::{Receipt, Store, state_key};
use crate::{Env, Result};

/// Someone is waiting, and a test message that came later would only puzzle its readers.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn receive(env: &Env, store: &Store, sender: &dyn Sender, alert: &Alert) -> Result<usize> {
    let send = async |destination: Destination| {
        // Closing a page that was never opened shows that the key is taken, and wakes nobody.
        let message = if destination.pages() { Message::ClosePage("tfwarden/drill") } else { Message::Alert(alert) };
        let failure = sender.send(destination, message, Instant::now() + PATIENCE).await.err();
        let problem = failure.map(|(Undelivered::Refused(error) | Undelivered::Failed(error))| error.to_string());
        (destination.to_string(), problem)
    };
    let mut sent = 0;
    for finding in &alert.findings {
        let key = state_key(&finding.state);
        let is_news =
            |known: Option<&Receipt>| known.is_none_or(|known| known.finding != *finding && known.at <= alert.time);
        if !is_news(store.value(&key).await?.as_ref()) {
            continue;
        }
        let destinations = env.config.destinations().into_iter().filter(|_| alert.is_for_people());
        let routes = join_all(destinations.map(&send)).await;
        sent += routes.iter().filter(|(_, problem)| problem.is_none()).count();
        // The next drill may have left its receipt while a slow destination kept this one waiting.
        let receipt = Receipt { at: alert.time, finding: finding.clone(), routes };
        store.update(&key, |known| is_news(known).then(|| receipt.clone())).await?;
    }
    Ok(sent)
}
