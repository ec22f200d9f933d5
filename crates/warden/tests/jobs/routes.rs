//! What each destination gets, when one is down, limited or asked twice.

use std::collections::BTreeSet;
use std::sync::Mutex;

use rules::alert::Alert;
use rules::config::Destination;
use rules::{Finding, Kind, Span};
use tokio::time::Instant;
use warden::Error;
use warden::ports::{Message, Sender, Undelivered};

use crate::deployment::Deployment;
use crate::reverts::database;
use crate::world::{Fault, World, at, state};

pub const ROUTES: &str = "slack = [{webhook = 'slack'}]\nteams = [{webhook = 'teams'}]\n\
    pagerduty = [{routing_key = 'pager'}]\nwebhooks = [{url = 'hook', secret = 's'}]";
const PAGER: &str = "pagerduty = [{routing_key = 'pager'}]";

#[derive(Default)]
pub struct Inbox {
    pub down: Mutex<BTreeSet<&'static str>>,
    got: Mutex<Vec<(String, String)>>,
    pub dead_letters: Mutex<Vec<String>>,
    open_pages: Mutex<BTreeSet<String>>,
}

#[async_trait::async_trait]
impl Sender for Inbox {
    async fn send(&self, to: Destination<'_>, message: Message<'_>, _: Instant) -> Result<(), Undelivered> {
        if self.down.lock().unwrap().contains(to.reference()) {
            return Err(Undelivered::Failed(Error::Unavailable("down".into())));
        }
        let said = match message {
            Message::Alert(alert) => &alert.title,
            Message::OpenPage(page) => {
                self.open_pages.lock().unwrap().insert(page.key.clone());
                "open"
            }
            Message::ClosePage(key) => {
                self.open_pages.lock().unwrap().remove(key);
                "close"
            }
        };
        self.got.lock().unwrap().push((to.reference().into(), said.into()));
        Ok(())
    }
    async fn keep_dead_letter(&self, body: String) -> Result<(), Error> {
        self.dead_letters.lock().unwrap().push(body);
        Ok(())
    }
}

impl Inbox {
    /// By destination, and then in the order of arrival.
    pub fn take(&self) -> Vec<String> {
        let mut got = std::mem::take(&mut *self.got.lock().unwrap());
        got.sort_by(|a, b| a.0.cmp(&b.0));
        got.into_iter().map(|(to, said)| format!("{to}: {said}")).collect()
    }

    fn open_pages(&self) -> usize {
        self.open_pages.lock().unwrap().len()
    }
}

impl Deployment {
    async fn deliver(&self, inbox: &Inbox) {
        let alerts = std::mem::take(&mut self.world.get().alerts);
        for alert in alerts {
            self.notify(inbox, &alert).await.unwrap();
        }
    }

    async fn corrupt(&self, key: &str) {
        self.world.get().put(key, Some(&state("a", 5, 0..9)));
        self.world.get().put(key, Some("{"));
        self.check_state(&at(key)).await.unwrap();
    }
}

fn numbered(world: &World, number: usize) -> Alert {
    world.wait(Span::seconds(1));
    let finding = Finding::setup(Kind::Misconfigured, "s3://b/k", "", String::new());
    Alert { title: number.to_string(), ..Alert::new(number.to_string(), world.get().now(), false, vec![finding]) }
}

#[tokio::test(start_paused = true)]
async fn a_destination_that_is_down_delays_no_other_and_gets_everything_in_order_later() {
    let (world, inbox) = (World::new(0), Inbox::default());
    let deployed = world.deployed(ROUTES);
    inbox.down.lock().unwrap().insert("teams");
    for alert in [numbered(&world, 1), numbered(&world, 2)] {
        assert_eq!((deployed.notify(&inbox, &alert).await, deployed.notify(&inbox, &alert).await), (Ok(2), Ok(0)));
    }
    assert_eq!(inbox.take(), ["hook: 1", "hook: 2", "slack: 1", "slack: 2"]);
    world.wait(Span::hours(72));
    assert!(deployed.catch_up(&inbox).await.is_err());
    inbox.down.lock().unwrap().clear();
    assert_eq!((deployed.catch_up(&inbox).await, deployed.catch_up(&inbox).await), (Ok(2), Ok(0)));
    assert_eq!(inbox.take(), ["teams: 1", "teams: 2"]);
}

#[tokio::test(start_paused = true)]
async fn teams_gets_no_more_than_its_limit_in_five_minutes_and_the_rest_afterwards() {
    let (world, inbox) = (World::new(0), Inbox::default());
    let deployed = world.deployed("teams = [{webhook = 'teams'}]");
    for number in 0..40 {
        deployed.notify(&inbox, &numbered(&world, number)).await.unwrap();
    }
    let mut got = inbox.take();
    assert!((20..25).contains(&got.len()), "{}", got.len());
    world.wait(Span::minutes(5));
    deployed.catch_up(&inbox).await.unwrap();
    got.extend(inbox.take());
    assert_eq!(got, (0..40).map(|number| format!("teams: {number}")).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn no_fault_of_the_table_loses_a_message() {
    for (call, fault) in
        (1..45).flat_map(|call| [Fault::Refuse, Fault::LoseReply, Fault::Die].map(|fault| (call, fault)))
    {
        let (world, inbox) = (World::new(call as u64), Inbox::default());
        let (deployed, alert) = (world.deployed(ROUTES), numbered(&world, 1));
        world.fail_at(Some((call, fault)));
        let first = deployed.notify(&inbox, &alert).await;
        world.fail_at(None);
        world.wait(Span::minutes(1));
        if first.is_err() {
            deployed.notify(&inbox, &alert).await.unwrap();
        }
        deployed.catch_up(&inbox).await.unwrap();
        let got: BTreeSet<_> = inbox.take().into_iter().collect();
        assert_eq!(got, ["hook: 1", "slack: 1", "teams: 1"].map(String::from).into(), "{fault:?} at call {call}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_opens_for_each_critical_finding_and_closes_when_it_ends_or_is_acknowledged() {
    let (world, inbox) = (World::new(0), Inbox::default());
    let deployed = world.deployed(PAGER);
    deployed.corrupt("a.tfstate").await;
    deployed.corrupt("b.tfstate").await;
    deployed.notify(&inbox, &numbered(&world, 1)).await.unwrap();
    deployed.deliver(&inbox).await;
    deployed.catch_up(&inbox).await.unwrap();
    assert_eq!((inbox.take().len(), inbox.open_pages()), (2, 2));

    world.get().put("a.tfstate", Some(&state("a", 6, 0..9)));
    deployed.check_state(&at("a.tfstate")).await.unwrap();
    deployed.deliver(&inbox).await;
    deployed.catch_up(&inbox).await.unwrap();
    assert_eq!(inbox.open_pages(), 1);

    deployed.acknowledge(Some(Span::hours(1))).await;
    deployed.catch_up(&inbox).await.unwrap();
    assert_eq!(inbox.open_pages(), 0);
    world.wait(Span::hours(2));
    deployed.send_due_alerts().await.unwrap();
    deployed.deliver(&inbox).await;
    assert_eq!(inbox.open_pages(), 1);
}

#[tokio::test(start_paused = true)]
async fn drift_that_ends_while_the_pager_is_down_wakes_nobody_afterwards() {
    let (world, inbox) = (World::new(0), Inbox::default());
    let deployed = world.deployed(PAGER);
    world.apply_all("k", &[("aws_db_instance.a", database(false, "a"))]);
    for (public, is_down, open_pages) in [(true, false, 1), (false, false, 0), (true, true, 0), (false, true, 0)] {
        inbox.down.lock().unwrap().extend(is_down.then_some("pager"));
        world.change("db", database(public, "a"));
        world.wait(Span::hours(6));
        world.scheduled_scan(PAGER).await;
        deployed.deliver(&inbox).await;
        assert_eq!(inbox.open_pages(), open_pages);
    }
    inbox.down.lock().unwrap().clear();
    deployed.catch_up(&inbox).await.unwrap();
    assert_eq!(inbox.take(), ["pager: open", "pager: close", "pager: close"]);
}
