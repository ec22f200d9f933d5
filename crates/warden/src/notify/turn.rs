//! One sender at a time serves a destination, within its rate limit. Nothing stops waiting until the destination has
//! taken it, or it is in the dead-letter queue.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use rules::Span;
use rules::alert::backlog::{RateLimit, how_many_merge, merged};
use rules::alert::refusals::AfterRefusal;
use rules::alert::webhook_parts;
use rules::config::Destination;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::backlog::{Backlog, Owed};
use crate::ports::{Message, Sender, Undelivered};
use crate::store::{Lease, Refused, Sending};
use crate::{Error, Result};

/// Longer than the function's timeout.
const LEASE: Span = Span::seconds(55);
/// No message is begun after the first of these, and none is waited for after the second.
const LAST_START: Duration = Duration::from_secs(22);
const GIVE_UP: Duration = Duration::from_secs(42);
const WAIT_FOR_LEASE: Duration = Duration::from_secs(3);
/// After this many refusals in a row, the destination is left alone until the next run.
const MOST_REFUSALS: usize = 3;

/// Returns how many messages it sent. What it leaves goes with the next alert, or on the schedule.
pub(super) async fn send_all(backlog: &Backlog<'_>, sender: &dyn Sender) -> Result<usize> {
    let Backlog { env, store, .. } = backlog;
    let began = Instant::now();
    let mut sent = 0;
    // Whoever finds the lease taken leaves its message to the holder, so the holder looks again after letting go.
    while !backlog.owed().await?.is_empty() {
        let Some(mut lease) = Lease::take(env, store, &backlog.key(), LEASE, WAIT_FOR_LEASE).await? else { break };
        let mut turn = Turn { backlog, sender, began, progress: lease.record(), sent: 0 };
        let ended = turn.send_owed().await;
        sent += turn.sent;
        turn.progress.problem = ended.as_ref().err().map(Error::to_string);
        lease.release().await?;
        if ended? == Ended::OutOfTime {
            break;
        }
    }
    Ok(sent)
}

#[derive(PartialEq, Eq)]
enum Ended {
    LookAgain,
    OutOfTime,
}

enum Answer {
    Taken,
    Refused(Error),
    OutOfTime,
}

struct Turn<'a> {
    backlog: &'a Backlog<'a>,
    sender: &'a dyn Sender,
    began: Instant,
    progress: &'a mut Sending,
    sent: usize,
}

impl Turn<'_> {
    async fn send_owed(&mut self) -> Result<Ended> {
        let mut waiting = self.waiting().await?;
        let mut refusals = Vec::new();
        // A destination that has been refusing is tried with single alerts.
        let mut most_merged = if self.progress.refusals.is_refusing() { 1 } else { usize::MAX };
        while !waiting.is_empty() && refusals.len() < MOST_REFUSALS {
            if let Some(pause) = self.pause() {
                if self.began.elapsed() + pause > LAST_START {
                    return Ok(Ended::OutOfTime);
                }
                sleep(pause).await;
                // What has come meanwhile may go in the same summary.
                return Ok(Ended::LookAgain);
            }
            // Only a message that it takes can show that the destination works, so each gets the last try in turn.
            if refusals.len() + 1 == MOST_REFUSALS {
                waiting.make_contiguous().sort_by_key(|owed| self.progress.refusals.how_lately_refused(owed.key()));
            }
            let count = self.how_many_go_together(&waiting, most_merged);
            let group = &waiting.make_contiguous()[..count];
            let Some(first) = group.first() else { break };
            match self.send(group).await? {
                Answer::OutOfTime => return Ok(Ended::OutOfTime),
                Answer::Taken => {
                    self.progress.refusals.note_taken(first.key(), self.backlog.env.now());
                    match count {
                        1 => self.backlog.settle(first).await?,
                        _ => self.backlog.settle_together(group).await?,
                    }
                    // What it refused just before must be tried again at once, to keep the order as far as may be.
                    if !refusals.is_empty() {
                        return Ok(Ended::LookAgain);
                    }
                    most_merged = usize::MAX;
                }
                Answer::Refused(_) if count > 1 => {
                    most_merged = count / 2;
                    continue;
                }
                Answer::Refused(error) => {
                    match self.progress.refusals.note_refused(first.key(), self.backlog.env.now()) {
                        AfterRefusal::Wait => refusals.push(error),
                        AfterRefusal::GiveUp => self.keep_as_dead_letter(first, &error).await?,
                    }
                }
            }
            waiting.drain(..count);
        }
        refusals.pop().map_or(Ok(Ended::LookAgain), Err)
    }

    /// What needs a message. What needs none is settled here.
    async fn waiting(&mut self) -> Result<VecDeque<Owed>> {
        let mut waiting = VecDeque::new();
        for owed in self.backlog.owed().await? {
            match owed.message() {
                Some(_) => waiting.push_back(owed),
                None => self.backlog.settle(&owed).await?,
            }
        }
        let keys: HashSet<_> = waiting.iter().map(Owed::key).collect();
        self.progress.refusals.keep_only(|key| keys.contains(key));
        self.progress.parts_sent.retain(|key, _| keys.contains(key.as_str()));
        Ok(waiting)
    }

    /// How long the rate limit holds up the next message.
    fn pause(&mut self) -> Option<Duration> {
        let limit = RateLimit::of(self.backlog.destination)?;
        let now = self.backlog.env.now();
        limit.forget_old(&mut self.progress.recent, now);
        limit.not_before(&self.progress.recent).filter(|due| *due > now).map(|due| Span::between(now, due).as_std())
    }

    /// An alert that has been refused goes alone, so that it can take no other with it.
    fn how_many_go_together(&self, waiting: &VecDeque<Owed>, most: usize) -> usize {
        let destination = self.backlog.destination;
        let never_refused = waiting.iter().take_while(|owed| !self.progress.refusals.was_refused(owed.key()));
        let alerts: Vec<_> = never_refused.filter_map(Owed::alert).collect();
        let room = RateLimit::of(destination).map(|limit| limit.room(&self.progress.recent));
        how_many_merge(destination, &alerts, room).min(most).min(waiting.len())
    }

    async fn send(&mut self, group: &[Owed]) -> Result<Answer> {
        match (group, self.backlog.destination) {
            ([Owed::Alert(row)], Destination::Webhook { .. }) => {
                let done = self.progress.parts_sent.get(&row.key).copied().unwrap_or(0);
                for (index, part) in webhook_parts(&row.value.0).iter().enumerate().skip(done) {
                    match self.post(Message::Alert(part)).await? {
                        Answer::Taken => self.progress.parts_sent.insert(row.key.clone(), index + 1),
                        other => return Ok(other),
                    };
                }
                Ok(Answer::Taken)
            }
            ([only], _) => match only.message() {
                Some(message) => self.post(message).await,
                None => Ok(Answer::Taken),
            },
            _ => {
                let summary = merged(&group.iter().filter_map(Owed::alert).collect::<Vec<_>>());
                self.post(Message::Alert(&summary)).await
            }
        }
    }

    async fn post(&mut self, message: Message<'_>) -> Result<Answer> {
        let Backlog { env, destination, .. } = *self.backlog;
        if self.began.elapsed() > LAST_START {
            return Ok(Answer::OutOfTime);
        }
        let answer = match self.sender.send(destination, message, self.began + GIVE_UP).await {
            Err(Undelivered::Refused(error)) => return Ok(Answer::Refused(error)),
            Err(Undelivered::Failed(error)) => Err(error),
            Ok(()) => {
                self.sent += 1;
                Ok(Answer::Taken)
            }
        };
        // A message that got no answer may have arrived.
        self.progress.recent.extend(RateLimit::of(destination).map(|_| env.now()));
        answer
    }

    async fn keep_as_dead_letter(&self, owed: &Owed, error: &Error) -> Result<()> {
        let Backlog { env, destination, .. } = self.backlog;
        let problem = error.to_string();
        let letter =
            json!({"route": destination.to_string(), "problem": problem, "message": owed.message()}).to_string();
        self.sender.keep_dead_letter(letter.clone()).await?;
        self.backlog.give_up(owed, &Refused { at: env.now(), problem, letter }).await
    }
}
