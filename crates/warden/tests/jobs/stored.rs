//! The `format-1` files hold what the first release wrote. They must never be edited, and must always open.

use std::collections::BTreeMap;

use rules::alert::Alert;
use rules::config::SlackRoute;
use rules::{Kind, Span, Status};
use serde_json::Value;
use warden::drift::Job;
use warden::notify::Destination;
use warden::ports::Item;

use crate::world::{World, at, state};

fn world_with(records: Vec<(String, String, Value)>) -> World {
    let world = World::new(0);
    for (partition, key, json) in records {
        let item = Item { key: key.clone(), format: 1, revision: "r".into(), json: json.to_string(), expires: None };
        world.get().records.insert((partition, key), item);
    }
    world
}

fn world_of_format_1() -> World {
    let world = world_with(serde_json::from_str(include_str!("format-1.json")).unwrap());
    world.get().put("k", Some(&state("a", 5, 0..9)));
    world.get().put("k", Some(&state("a", 4, 0..9)));
    world.get().lock("k", "dead", "OperationTypeApply");
    world
}

#[tokio::test]
async fn what_the_first_release_stored_keeps_its_ids_and_acknowledgements_and_repeats_no_alert() {
    let world = world_of_format_1();
    let deployed = world.deployed("");
    world.wait(Span::hours(3));
    deployed.check_state(&at("k"), &[]).await.unwrap();
    deployed.reap().await.unwrap();
    deployed.send_due_alerts("test").await.unwrap();
    assert_eq!(world.alerted(), []);
    let open: Vec<_> = deployed
        .overview()
        .await
        .unwrap()
        .findings
        .into_iter()
        .map(|open| (open.finding.kind, open.acknowledged.is_some()))
        .collect();
    assert_eq!(open, [(Kind::SerialRegressed, true), (Kind::LockStale, false)]);
}

#[tokio::test]
async fn a_record_from_a_newer_release_is_refused_and_not_misread() {
    let world = world_of_format_1();
    world.get().records.values_mut().for_each(|item| item.format = 2);
    assert!(world.deployed("").overview().await.unwrap_err().to_string().contains("newer tfwarden"));
}

#[derive(serde::Deserialize)]
struct Scans {
    records: Vec<(String, String, Value)>,
    counters: BTreeMap<String, u32>,
    #[serde(rename = "shelf")]
    blobs: Vec<(String, Value)>,
    jobs: Vec<Job>,
    alert: Alert,
}

/// An upgrade in the middle of the run `asked`, whose news about `new` is still held.
fn world_of_format_1_scans() -> (World, Alert) {
    let scans: Scans = serde_json::from_str(include_str!("format-1-scans.json")).unwrap();
    let world = world_with(scans.records);
    world.get().blobs = scans.blobs.into_iter().map(|(name, json)| (name, json.to_string().into())).collect();
    world.get().counters = scans.counters;
    world.get().jobs = scans.jobs;
    world.wait(Span::hours(6));
    ["clean", "drifted", "busy", "new"].iter().for_each(|key| world.apply(key));
    world.resize("drifted", 2);
    world.resize("new", 3);
    (world, scans.alert)
}

#[tokio::test(start_paused = true)]
async fn a_run_that_the_first_release_began_is_finished_and_only_its_held_news_is_sent() {
    let (world, _) = world_of_format_1_scans();
    let deployed = world.deployed("");
    assert_eq!(deployed.overview().await.unwrap().unmatched_records, 1);
    let vouchers = deployed.vouchers(&at("clean")).await.unwrap();
    let clean_read = vouchers.objects.values().next().unwrap();
    assert!(vouchers.feed.named.contains_key(&clean_read.names[0]) && vouchers.feed.alive.len() == 1);

    world.work_once(&world.worker("")).await;
    let progress = deployed.run_progress("asked").await.unwrap();
    assert_eq!((progress.jobs, progress.done, progress.report.summary.checked), (Some(5), 5, 4));
    deployed.reap().await.unwrap();
    world.scheduled_scan("").await;
    assert_eq!(world.take_titles(), ["Drift in new"]);
    let open: Vec<_> = deployed.overview().await.unwrap().findings.into_iter().map(|open| open.finding.id).collect();
    assert_eq!(open, ["4ce7fadeb555127c", "88acd1146d324502"]);
}

#[tokio::test(start_paused = true)]
async fn the_first_releases_evidence_still_tells_absorbed_drift_from_resolved() {
    let (world, _) = world_of_format_1_scans();
    let text = String::from_utf8(world.get().current("drifted").unwrap().bytes.to_vec()).unwrap();
    world.get().put("drifted", Some(&text.replace(r#""size":1"#, r#""size":2"#)));
    world.scheduled_scan("").await;
    let told: Vec<_> = world.alerted().into_iter().map(|finding| (finding.state, finding.status)).collect();
    assert_eq!(told, [("s3://b/drifted".into(), Status::Absorbed)]);
}

struct Listening;

#[async_trait::async_trait]
impl Destination for Listening {
    async fn post(&self, _: &SlackRoute, _: &Alert) -> warden::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn an_alert_that_the_first_release_delivered_is_not_delivered_again() {
    let (world, alert) = world_of_format_1_scans();
    let deployed = world.deployed("[[slack]]\nwebhook = 'hook'");
    assert_eq!(deployed.notify(&Listening, &alert).await, Ok(0));
    assert_eq!(deployed.notify(&Listening, &Alert { id: "another".into(), ..alert }).await, Ok(1));
}
