//! A drift finding's life through the real jobs: what ends it, what changes it, and what an acknowledgement covers.

use std::time::Duration;

use rules::finding::Stage;
use rules::{Severity, Span};
use serde_json::json;
use warden::ports::Job;
use warden::worker::work;

use crate::deployment::silence;
use crate::every_kind::table;
use crate::world::{World, at};

const NEW: &str = "aws_sqs_queue.q new";
const RESOLVED: &str = "aws_sqs_queue.q resolved";
const NOTHING: [&str; 0] = [];

async fn one_queue() -> World {
    let world = World::new(0);
    world.start_clock();
    world.apply("k");
    scan(&world, "").await;
    world
}

/// Returns what it alerted.
async fn scan(world: &World, config: &str) -> Vec<String> {
    world.scheduled_scan(config).await;
    world.take_alerted()
}

async fn acknowledged(world: &World) -> Vec<bool> {
    world.deployed("").overview().await.unwrap().findings.iter().map(|open| open.acknowledged.is_some()).collect()
}

/// While one scan waits for the reply to a read, the size changes and its CloudTrail record arrives.
async fn overtake_a_scan(world: &World, size: u32, reads_first: Duration) {
    let worker = world.worker("");
    let overtake = async {
        tokio::time::sleep(reads_first).await;
        world.get().held_reads.insert("k".into(), Duration::from_secs(60));
        tokio::time::sleep(Duration::from_secs(20)).await;
        assert!(world.get().held_reads.is_empty(), "the scan must be waiting");
        world.resize("k", size);
        world.announce(&worker, "sqs", "k").await.unwrap();
    };
    tokio::join!(overtake, world.scheduled_scan(""));
}

#[tokio::test(start_paused = true)]
async fn an_older_clean_read_does_not_resolve_a_newer_finding() {
    let world = one_queue().await;
    overtake_a_scan(&world, 2, Duration::ZERO).await;
    assert_eq!((world.take_alerted(), acknowledged(&world).await), (vec![NEW.into()], vec![false]));
}

#[tokio::test(start_paused = true)]
async fn an_older_read_neither_reopens_nor_replaces() {
    for (size, alerted, open) in [(1, RESOLVED, 0), (3, NEW, 1)] {
        let world = one_queue().await;
        world.resize("k", 2);
        scan(&world, "").await;
        // It is the second read, which confirms the first, whose reply is held up.
        world.get().held_reads.insert("k".into(), Duration::from_secs(15));
        overtake_a_scan(&world, size, Duration::from_secs(12)).await;
        let findings = world.deployed("").open_findings().await;
        assert_eq!((world.take_alerted(), findings.len()), (vec![alerted.into()], open));
        assert!(findings.iter().all(|open| open.finding.changes[0].after == 3));
    }
}

#[tokio::test(start_paused = true)]
async fn an_open_finding_gains_its_actor_and_owner_in_silence_and_a_higher_severity_with_an_alert() {
    let world = one_queue().await;
    world.resize("k", 2);
    assert_eq!(scan(&world, "").await, [NEW]);
    world.announce(&world.worker(""), "sqs", "k").await.unwrap();
    let owner = "states = [{match = '*', owner = 'sre'}]";
    assert_eq!(scan(&world, owner).await, NOTHING);
    let finding = world.deployed("").open_findings().await.remove(0).finding;
    assert_eq!((finding.actor.unwrap().who.unwrap(), finding.owner.unwrap()), ("admin".into(), "sre".into()));

    assert_eq!(scan(&world, "severity = [{type = '*', level = 'critical'}]").await, [NEW]);
    assert_eq!(scan(&world, "").await, NOTHING);
    world.resize("k", 1);
    world.scheduled_scan("").await;
    let alert = world.get().alerts.remove(0);
    assert_eq!((alert.severity, alert.findings[0].reach()), (Severity::Info, Severity::Critical));
}

#[tokio::test(start_paused = true)]
async fn a_call_made_long_after_the_drift_was_found_is_not_blamed_for_it() {
    let world = one_queue().await;
    world.resize("k", 2);
    scan(&world, "").await;
    world.wait(Span::hours(1));
    world.announce(&world.worker(""), "sqs", "k").await.unwrap();
    assert_eq!(world.deployed("").open_findings().await[0].finding.actor, None);
}

#[tokio::test(start_paused = true)]
async fn an_acknowledgement_survives_a_controller_and_a_partial_repair_but_not_a_further_change() {
    let world = World::new(0);
    world.apply_all("k", &[("aws_dynamodb_table.t", table(5, "web"))]);
    let live = |capacity, tags| world.change("orders", json!({"read_capacity": capacity, "tags": tags}));
    live(6, json!({"team": "data", "extra": "1"}));
    assert_eq!(scan(&world, "").await.len(), 1);
    world.deployed("").acknowledge(None).await;
    for (capacity, tags) in [
        (7, json!({"team": "data", "extra": "1"})),
        (5, json!({"team": "data", "extra": "1"})),
        (8, json!({"team": "data"})),
    ] {
        live(capacity, tags);
        assert_eq!((scan(&world, "").await, acknowledged(&world).await), (vec![], vec![true]));
    }
    live(8, json!({"team": "another"}));
    assert_eq!(
        (scan(&world, "").await, acknowledged(&world).await),
        (vec!["aws_dynamodb_table.t new".into()], vec![false])
    );
    live(9, json!({"team": "web"}));
    assert_eq!(scan(&world, "").await, ["aws_dynamodb_table.t resolved"]);
    assert_eq!(world.deployed("").open_findings().await[0].finding.severity, Severity::Info);
}

#[tokio::test(start_paused = true)]
async fn findings_and_acknowledgements_follow_resources_to_new_addresses_in_any_shard() {
    let (world, config) = (World::new(0), "drift.shard_size = 1");
    let apply = |names: [&str; 3]| {
        let names = names.map(|name| format!("aws_sqs_queue.{name}"));
        world.apply_all("k", &[0, 1, 2].map(|n| (names[n].as_str(), json!({"id": n.to_string(), "size": 1}))));
    };
    apply(["a", "b", "c"]);
    world.resize("0", 2);
    scan(&world, config).await;
    world.deployed("").acknowledge(None).await;
    world.resize("1", 3);
    scan(&world, config).await;
    for names in [["x", "y", "z"], ["y", "z", "x"], ["a", "b", "c"]] {
        apply(names);
        assert_eq!(scan(&world, config).await, NOTHING);
        let open = world.deployed("").overview().await.unwrap().findings.into_iter();
        let mut open: Vec<_> = open.map(|open| (open.acknowledged.is_none(), open.finding.address.unwrap())).collect();
        open.sort();
        assert_eq!(
            open,
            [(false, format!("aws_sqs_queue.{}", names[0])), (true, format!("aws_sqs_queue.{}", names[1]))]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_acknowledgement_ends_with_its_finding() {
    let world = one_queue().await;
    let deployed = world.deployed("");
    world.resize("k", 2);
    scan(&world, "").await;
    let first = deployed.open_findings().await.remove(0);
    deployed.acknowledge(None).await;
    let left_by_the_first_release =
        world.get().records.iter().find(|((partition, _), _)| partition == "ack").map(|(k, v)| (k.clone(), v.clone()));
    world.resize("k", 1);
    assert_eq!(scan(&world, "").await, NOTHING);
    assert!(
        warden::findings::silences::acknowledge(&deployed.store(), &first, silence("", None), deployed.now())
            .await
            .is_err()
    );
    assert!(world.get().records.keys().all(|(partition, _)| partition != "ack"));

    // After 30 days the closed record is gone, and the same drift is episode 0 again.
    world.get().records.retain(|(partition, _), _| partition != "finding");
    world.get().records.extend(left_by_the_first_release);
    world.resize("k", 2);
    assert_eq!((scan(&world, "").await, acknowledged(&world).await), (vec![NEW.into()], vec![false]));
}

#[tokio::test(start_paused = true)]
async fn the_timeline_keeps_each_incident_and_invents_no_resolution() {
    use Stage::{Changed, Found, Made, Resolved};
    for (sizes, expected) in [
        (&[2, 1, 2][..], &[Found, Resolved, Found][..]),
        (&[3, 2], &[Found, Changed]),
        (&[3, 2, 3, 1], &[Found, Changed, Changed, Resolved]),
    ] {
        let world = one_queue().await;
        for size in sizes {
            world.resize("k", *size);
            assert_eq!(scan(&world, "").await, [if *size == 1 { RESOLVED } else { NEW }]);
        }
        let timeline = world.deployed("").overview().await.unwrap().timeline;
        assert_eq!(timeline.iter().rev().map(|event| event.stage).collect::<Vec<_>>(), expected);
    }
    let world = one_queue().await;
    world.resize("k", 2);
    world.announce(&world.worker(""), "sqs", "k").await.unwrap();
    let timeline = world.deployed("").overview().await.unwrap().timeline;
    assert!(timeline[1].at < timeline[0].at && [timeline[1].stage, timeline[0].stage] == [Made, Found]);
}

#[tokio::test(start_paused = true)]
async fn good_news_never_overtakes_the_alert_that_it_follows() {
    let world = one_queue().await;
    world.apply("other");
    world.resize("k", 2);
    let worker = world.worker("");
    work(&worker, &Job::run("slow".into(), Some(at(""))), None).await.unwrap();
    // The run's other job is still to come, so this finding waits in the outbox.
    let job = world.get().jobs.iter().find(|job| matches!(job, Job::Scan(scan) if scan.state == at("k"))).cloned();
    work(&worker, &job.unwrap(), None).await.unwrap();
    assert_eq!(world.take_alerted(), NOTHING);
    world.resize("k", 1);
    world.announce(&worker, "sqs", "k").await.unwrap();
    assert_eq!(world.take_alerted(), [NEW, RESOLVED]);
}

#[tokio::test(start_paused = true)]
async fn unmanaged_findings_outlast_a_new_order_of_buckets_and_end_with_the_search() {
    let world = one_queue().await;
    world.get().queues.push(json!({"id": "by-hand", "name": "by-hand"}));
    assert_eq!(scan(&world, "drift.unmanaged = true").await.len(), 1);
    let another_first = "drift.unmanaged = true\n[[backends]]\nurl = 's3://b/elsewhere'";
    assert_eq!((scan(&world, another_first).await, acknowledged(&world).await), (vec![], vec![false]));
    assert_eq!((scan(&world, "").await, acknowledged(&world).await), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_test_alert_is_sent_before_its_job_ends() {
    let world = World::new(0);
    let job = Job::Checkup { id: "checkup".into(), test_alert_from: Some("on-call".into()) };
    work(&world.worker(""), &job, None).await.unwrap();
    assert_eq!(world.take_alerted(), ["test_alert new"]);
}
