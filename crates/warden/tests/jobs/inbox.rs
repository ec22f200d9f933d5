//! Slack, Teams, PagerDuty and a webhook, each of which can be down, slow or wrongly set up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rules::Finding;
use rules::config::Destination;
use tokio::time::{Instant, sleep_until};
use warden::Error;
use warden::ports::{Message, Sender, Undelivered};

/// No destination takes a message that has a finding which says this.
pub const UNACCEPTABLE: &str = "unacceptable";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mood {
    #[default]
    Working,
    Down,
    /// It answers 400 to everything.
    Refusing,
    /// Each answer takes this long.
    Slow(Duration),
}

#[derive(Default)]
pub struct Received {
    moods: BTreeMap<String, Mood>,
    got: Vec<(String, String)>,
    /// By destination, in the order of arrival.
    pub findings: BTreeMap<String, Vec<Finding>>,
    pub dead_letters: Vec<String>,
    pub open_pages: BTreeSet<String>,
}

#[derive(Default)]
pub struct Inbox(Mutex<Received>);

#[async_trait::async_trait]
impl Sender for Inbox {
    async fn send(&self, to: Destination<'_>, message: Message<'_>, give_up: Instant) -> Result<(), Undelivered> {
        let refused = || Undelivered::Refused(Error::Invalid("400".into()));
        let failed = || Undelivered::Failed(Error::Unavailable("no answer".into()));
        let mood = self.get().moods.get(to.reference()).copied().unwrap_or_default();
        match mood {
            Mood::Working => {}
            Mood::Down => return Err(failed()),
            Mood::Refusing => return Err(refused()),
            Mood::Slow(delay) => {
                let answered = Instant::now() + delay;
                sleep_until(answered.min(give_up)).await;
                if answered > give_up {
                    return Err(failed());
                }
            }
        }
        let mut received = self.get();
        let said = match message {
            Message::Alert(alert) if alert.findings.iter().any(|one| one.message == UNACCEPTABLE) => {
                return Err(refused());
            }
            Message::Alert(alert) => {
                received.findings.entry(to.reference().into()).or_default().extend(alert.findings.clone());
                &alert.title
            }
            Message::OpenPage(page) => {
                received.open_pages.insert(page.key.clone());
                "open"
            }
            Message::ClosePage(key) => {
                received.open_pages.remove(key);
                "close"
            }
        };
        received.got.push((to.reference().into(), said.into()));
        Ok(())
    }
    async fn keep_dead_letter(&self, body: String) -> Result<(), Error> {
        self.get().dead_letters.push(body);
        Ok(())
    }
}

impl Inbox {
    pub fn get(&self) -> MutexGuard<'_, Received> {
        self.0.lock().unwrap()
    }

    pub fn set(&self, destination: &str, mood: Mood) {
        self.get().moods.insert(destination.into(), mood);
    }

    /// By destination, and then in the order of arrival.
    pub fn take(&self) -> Vec<String> {
        let mut got = std::mem::take(&mut self.get().got);
        got.sort_by(|a, b| a.0.cmp(&b.0));
        got.into_iter().map(|(to, said)| format!("{to}: {said}")).collect()
    }

    pub fn open_pages(&self) -> usize {
        self.get().open_pages.len()
    }

    /// The message of each finding that one destination has got.
    pub fn messages(&self, destination: &str) -> Vec<String> {
        self.get().findings.get(destination).into_iter().flatten().map(|finding| finding.message.clone()).collect()
    }
}
