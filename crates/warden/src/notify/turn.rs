//! One sender at a time serves a destination, within its rate limit.

use std::time::Duration;

use jiff::Timestamp;
use rules::Span;
use rules::config::Destination;
use tokio::time::{Instant, sleep};

use super::backlog::Backlog;
use crate::ports::{Sender, Undelivered};
use crate::store::{Sending, Stored, unchanged};
use crate::{Error, Result};

/// Longer than the function's timeout.
const CLAIM: Span = Span::seconds(55);
/// No message is begun after the first of these, and none is waited for after the second.
const LAST_START: Duration = Duration::from_secs(20);
const GIVE_UP: Duration = Duration::from_secs(42);
const WAIT_FOR_TURN: Duration = Duration::from_secs(3);

/// A little under what each service documents, which leaves room for a drill's message.
fn rate_limit(destination: Destination) -> Option<(usize, Span)> {
    match destination {
        Destination::Teams(_) => Some((22, Span::minutes(5))),
        Destination::PagerDuty { .. } => Some((100, Span::minutes(1))),
        Destination::Slack(_) | Destination::Webhook { .. } => None,
    }
}

/// Returns how many messages it sent. What it leaves goes with the next alert, or on the schedule.
pub(super) async fn send_all(backlog: &Backlog<'_>, sender: &dyn Sender) -> Result<usize> {
    let mut turn = Turn { backlog, sender, began: Instant::now(), recent: Vec::new(), sent: 0, refused: None };
    // Whoever finds the turn taken leaves its message to the holder, so the holder looks again after letting go.
    while !backlog.owed().await?.is_empty() {
        let Some(claim) = claim(backlog).await? else {
            if turn.began.elapsed() > WAIT_FOR_TURN {
                break;
            }
            sleep(Duration::from_millis(fastrand::u64(150..450))).await;
            continue;
        };
        turn.recent.clone_from(&claim.value.recent);
        let finished = turn.send_owed().await;
        let free = Sending { claimed_until: Timestamp::UNIX_EPOCH, recent: turn.recent.clone() };
        backlog.store.put(&claim.key, free, unchanged(Some(&claim))).await?;
        if !finished? {
            break;
        }
    }
    turn.refused.map_or(Ok(turn.sent), Err)
}

async fn claim(backlog: &Backlog<'_>) -> Result<Option<Stored<Sending>>> {
    let (now, known) = (backlog.env.now(), backlog.store.get::<Sending>(&backlog.key()).await?);
    let Sending { claimed_until, recent } = known.as_ref().map(|known| known.value.clone()).unwrap_or_default();
    if now < claimed_until {
        return Ok(None);
    }
    backlog
        .store
        .put(&backlog.key(), Sending { claimed_until: CLAIM.after(now), recent }, unchanged(known.as_ref()))
        .await
}

struct Turn<'a> {
    backlog: &'a Backlog<'a>,
    sender: &'a dyn Sender,
    began: Instant,
    recent: Vec<Timestamp>,
    sent: usize,
    refused: Option<Error>,
}

impl Turn<'_> {
    /// False if time or the rate limit stopped it.
    async fn send_owed(&mut self) -> Result<bool> {
        for owed in self.backlog.owed().await? {
            let Some(message) = owed.message() else {
                self.backlog.settle(&owed).await?;
                continue;
            };
            if self.began.elapsed() > LAST_START || !self.count_against_limit() {
                return Ok(false);
            }
            match self.sender.send(self.backlog.destination, message, self.began + GIVE_UP).await {
                Ok(()) => {
                    self.sent += 1;
                    self.backlog.settle(&owed).await?;
                }
                Err(Undelivered::Refused(error)) => {
                    self.refused = Some(error);
                    self.backlog.give_up(&owed).await?;
                }
                Err(Undelivered::Failed(error)) => return Err(error),
            }
        }
        Ok(true)
    }

    /// False if there is no room for another message.
    fn count_against_limit(&mut self) -> bool {
        let Some((most, within)) = rate_limit(self.backlog.destination) else { return true };
        let now = self.backlog.env.now();
        self.recent.retain(|at| within.after(*at) > now);
        let has_room = self.recent.len() < most;
        self.recent.extend(has_room.then_some(now));
        has_room
    }
}
