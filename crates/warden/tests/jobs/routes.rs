//! What each destination gets, when one is down, limited or asked twice.

use std::collections::BTreeSet;
use std::time::Duration;

use rules::alert::{Alert, webhook_parts};
use rules::drill::Staged;
use rules::{Finding, Kind, Severity, Span};
use warden::store::Receipt;

use crate::deployment::Deployment;
use crate::inbox::{Inbox, Mood, UNACCEPTABLE};
use crate::reverts::database;
use crate::world::{Fault, World, at, denied, state};

pub const ROUTES: &str = "slack = [{webhook = 'slack'}]\nteams = [{webhook = 'teams'}]\n\
    pagerduty = [{routing_key = 'pager'}]\nwebhooks = [{url = 'hook', secret = 's'}]";
const PAGER: &str = "pagerduty = [{routing_key = 'pager'}]";

impl Deployment {
    pub async fn deliver(&self, inbox: &Inbox) {
        let alerts = std::mem::take(&mut self.world.get().alerts);
        for alert in alerts {
            self.notify(inbox, &alert).await.unwrap();
        }
    }

    pub async fn corrupt(&self, key: &str) {
        self.world.get().put(key, Some(&state("a", 5, 0..9)));
        self.world.get().put(key, Some("{"));
        self.check_state(&at(key)).await.unwrap();
    }
}

/// About a state of its own.
pub fn saying(number: usize, message: &str) -> Finding {
    Finding::setup(Kind::Misconfigured, &format!("s3://b/{number}"), "", message.into())
}

pub fn alert_of(world: &World, title: &str, findings: Vec<Finding>) -> Alert {
    world.wait(Span::seconds(1));
    Alert { title: title.into(), ..Alert::new(title.into(), world.get().now(), false, findings) }
}

pub fn numbered(world: &World, number: usize) -> Alert {
    alert_of(world, &number.to_string(), vec![saying(number, &number.to_string())])
}

#[tokio::test(start_paused = true)]
async fn a_destination_that_is_down_delays_no_other_and_gets_everything_in_order_later() {
    let (world, inbox) = (World::new(0), Inbox::default());
    let deployed = world.deployed(ROUTES);
    inbox.set("teams", Mood::Down);
    for alert in [numbered(&world, 1), numbered(&world, 2)] {
        assert_eq!((deployed.notify(&inbox, &alert).await, deployed.notify(&inbox, &alert).await), (Ok(2), Ok(0)));
    }
    assert_eq!(inbox.take(), ["hook: 1", "hook: 2", "slack: 1", "slack: 2"]);
    world.wait(Span::hours(72));
    assert!(deployed.catch_up(&inbox).await.is_err());
    inbox.set("teams", Mood::Working);
    assert_eq!((deployed.catch_up(&inbox).await, deployed.catch_up(&inbox).await), (Ok(2), Ok(0)));
    assert_eq!(inbox.take(), ["teams: 1", "teams: 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_for_teams_is_merged_within_its_limit_and_what_is_critical_goes_first() {
    let world = World::new(0);
    let inbox = Inbox::default();
    let deployed = world.deployed("teams = [{webhook = 'teams'}]");
    world.start_clock();
    let began = deployed.now();
    inbox.set("teams", Mood::Down);
    for number in 0..150 {
        deployed.notify(&inbox, &numbered(&world, number)).await.unwrap();
    }
    inbox.set("teams", Mood::Working);
    let critical = Finding { severity: Severity::Critical, ..saying(999, "critical") };
    deployed.notify(&inbox, &alert_of(&world, "critical", vec![critical])).await.unwrap();
    deployed.catch_up(&inbox).await.unwrap();
    let messages = inbox.messages("teams");
    assert_eq!((messages.len(), messages[0].as_str(), inbox.take().len()), (151, "critical", 2));
    assert!(deployed.now() < Span::hours(1).after(began));
}

#[tokio::test(start_paused = true)]
async fn teams_gets_no_more_than_25_cards_in_five_minutes() {
    let world = World::new(0);
    let inbox = Inbox::default();
    let deployed = world.deployed("teams = [{webhook = 'teams'}]");
    world.start_clock();
    let end = Span::minutes(5).after(deployed.now());
    let mut sent = 0;
    while deployed.now() < end {
        let alerts: Vec<_> = (sent..sent + 5).map(|number| numbered(&world, number)).collect();
        futures::future::try_join_all(alerts.iter().map(|alert| deployed.notify(&inbox, alert))).await.unwrap();
        sent += alerts.len();
    }
    assert!(sent > 40 && inbox.take().len() <= 25);
    deployed.catch_up(&inbox).await.unwrap();
    assert_eq!(inbox.messages("teams").len(), sent);
}

#[tokio::test(start_paused = true)]
async fn what_a_route_refuses_while_it_is_wrongly_set_up_waits_and_arrives() {
    let world = World::new(0);
    let inbox = Inbox::default();
    let deployed = world.deployed("slack = [{webhook = 'slack'}]\npagerduty = [{routing_key = 'pager'}]");
    ["slack", "pager"].iter().for_each(|route| inbox.set(route, Mood::Refusing));
    for number in 0..6 {
        deployed.corrupt(&format!("{number}.tfstate")).await;
        let alert = world.get().alerts.remove(0);
        assert!(deployed.notify(&inbox, &alert).await.is_err());
        world.wait(Span::minutes(5));
        assert!(deployed.catch_up(&inbox).await.is_err());
    }
    let behind = deployed.overview().await.unwrap().undelivered;
    assert_eq!(behind.iter().map(|route| (route.waiting, route.refused)).collect::<Vec<_>>(), [(6, 0), (6, 0)]);

    ["slack", "pager"].iter().for_each(|route| inbox.set(route, Mood::Working));
    deployed.catch_up(&inbox).await.unwrap();
    assert_eq!((inbox.messages("slack").len(), inbox.open_pages()), (6, 6));
    assert!(inbox.get().dead_letters.is_empty() && deployed.overview().await.unwrap().undelivered.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_alert_that_a_working_route_refuses_is_kept_and_counted_and_holds_up_no_other() {
    let world = World::new(0);
    let inbox = Inbox::default();
    let deployed = world.deployed("slack = [{webhook = 'slack'}]");
    assert!(deployed.notify(&inbox, &alert_of(&world, "odd", vec![saying(0, UNACCEPTABLE)])).await.is_err());
    deployed.notify(&inbox, &numbered(&world, 1)).await.unwrap();
    assert_eq!(inbox.take(), ["slack: 1"]);
    assert!(matches!(&inbox.get().dead_letters[..], [letter] if letter.contains(UNACCEPTABLE)));
    let behind = deployed.overview().await.unwrap().undelivered;
    assert_eq!((behind[0].waiting, behind[0].refused), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_slow_webhook_gets_each_part_of_a_long_alert_once_and_then_the_next_alert() {
    let world = World::new(0);
    let inbox = Inbox::default();
    let deployed = world.deployed("webhooks = [{url = 'hook', secret = 's'}]");
    let wordy = |number| Finding { addresses: vec!["a".repeat(500); 20], ..saying(number, &number.to_string()) };
    let long = alert_of(&world, "long", (0..30).map(wordy).collect());
    assert_eq!(webhook_parts(&long).len(), 10);
    inbox.set("hook", Mood::Slow(Duration::from_secs(10)));
    assert_eq!(deployed.notify(&inbox, &long).await, Ok(3));
    deployed.notify(&inbox, &numbered(&world, 30)).await.unwrap();
    for _ in 0..2 {
        deployed.catch_up(&inbox).await.unwrap();
    }
    assert_eq!(inbox.messages("hook"), (0..=30).map(|number| number.to_string()).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn the_json_topic_gets_one_copy_while_only_the_text_topic_refuses() {
    let world = World::new(0);
    let deployed = world.deployed("");
    world.get().broken.insert("publish_text", denied());
    deployed.corrupt("k.tfstate").await;
    for _ in 0..3 {
        world.wait(Span::minutes(5));
        assert!(deployed.send_due_alerts().await.is_err());
    }
    world.mend();
    world.wait(Span::minutes(5));
    deployed.send_due_alerts().await.unwrap();
    let world = world.get();
    assert_eq!((world.alerts.len(), world.texts.len()), (1, 1));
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
        inbox.set("pager", if is_down { Mood::Down } else { Mood::Working });
        world.change("db", database(public, "a"));
        world.wait(Span::hours(6));
        world.scheduled_scan(PAGER).await;
        deployed.deliver(&inbox).await;
        assert_eq!(inbox.open_pages(), open_pages);
    }
    inbox.set("pager", Mood::Working);
    deployed.catch_up(&inbox).await.unwrap();
    assert_eq!(inbox.take(), ["pager: open", "pager: close", "pager: close"]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_message_of_one_drill_leaves_the_receipt_of_the_next() {
    let world = World::new(0);
    let deployed = world.deployed("slack = [{webhook = 'slack'}]");
    let message = |id| alert_of(&world, id, vec![Staged::new(id, &at("")).test_alert("on-call")]);
    let (earlier, later) = (message("earlier"), message("later"));
    let (slow, quick) = (Inbox::default(), Inbox::default());
    slow.set("slack", Mood::Slow(Duration::from_secs(5)));
    let next_drill = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        deployed.notify(&quick, &later).await
    };
    assert_eq!(futures::join!(deployed.notify(&slow, &earlier), next_drill), (Ok(1), Ok(1)));
    let receipts = deployed.store().values::<Receipt>("").await.unwrap();
    assert_eq!(receipts.into_iter().map(|receipt| receipt.finding).collect::<Vec<_>>(), later.findings);
}
