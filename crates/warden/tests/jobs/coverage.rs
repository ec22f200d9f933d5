//! What a scan could not read, and whether `status` may look green.

use std::time::Duration;

use rules::{Cause, Outcome, Span};
use serde_json::json;
use tokio::time::Instant;
use warden::plan::plan_cache;
use warden::ports::Job;
use warden::worker::{progress, work};

use crate::every_kind::table;
use crate::scanner::UNAVAILABLE;
use crate::world::{World, at};

const SHARDED: &str = "drift.shard_size = 2";
const UNCHECKED: &str = "unchecked new";

/// Queues `0` and up, and the table `orders`.
fn estate(queues: usize) -> World {
    let (world, names) = (World::new(0), (0..queues).map(|n| format!("aws_sqs_queue.q{n}")).collect::<Vec<_>>());
    let queues = names.iter().enumerate().map(|(n, name)| (name.as_str(), json!({"id": n.to_string(), "size": 1})));
    world.apply_all("k", &queues.chain([("aws_dynamodb_table.t", table(5, "web"))]).collect::<Vec<_>>());
    world.start_clock();
    world
}

fn fail(world: &World, ids: impl IntoIterator<Item = impl ToString>, error: &str) {
    world.get().read_errors.extend(ids.into_iter().map(|id| (id.to_string(), error.into())));
}

async fn scan(world: &World) -> Vec<String> {
    world.scheduled_scan(SHARDED).await;
    world.take_alerted()
}

#[tokio::test(start_paused = true)]
async fn a_standing_denial_even_acknowledged_does_not_hide_a_new_one() {
    let world = estate(8);
    let addresses =
        async || world.deployed("").open_findings().await.into_iter().flat_map(|open| open.finding.addresses).count();
    fail(&world, 0..4, "AccessDenied");
    assert_eq!((scan(&world).await, addresses().await), (vec![UNCHECKED.into()], 4));
    world.deployed("").acknowledge(None).await;
    fail(&world, 4..8, "AccessDenied");
    assert_eq!((scan(&world).await, addresses().await), (vec![], 8));

    fail(&world, ["orders"], "AccessDenied");
    world.scheduled_scan(SHARDED).await;
    assert!(world.alerted()[0].addresses.contains(&"aws_dynamodb_table.t".into()));
    assert_eq!(
        (world.take_alerted().len(), world.deployed("").overview().await.unwrap().outcome()),
        (1, Outcome::Unchecked)
    );
    assert_eq!(scan(&world).await.len(), 0);
    world.get().read_errors.clear();
    assert_eq!((scan(&world).await, addresses().await), (vec![], 0));
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_may_pass_is_told_when_it_repeats_and_several_shards_are_no_repeat() {
    for (error, cause) in [
        ("Throttling", Cause::Throttled),
        (UNAVAILABLE, Cause::Unavailable),
        ("read: connection reset by peer", Cause::Unavailable),
    ] {
        let world = estate(8);
        for (failing, alerts) in [(true, 0), (false, 0), (true, 0), (true, 1), (true, 0)] {
            world.get().read_errors.clear();
            fail(&world, (0..8).filter(|_| failing), error);
            assert_eq!(scan(&world).await.len(), alerts, "{error}");
            let causes: Vec<_> =
                world.deployed("").open_findings().await.iter().filter_map(|open| open.finding.cause).collect();
            assert_eq!(causes, Vec::from_iter(failing.then_some(cause)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_fails_twice_is_asked_a_third_time() {
    let world = estate(1);
    world.get().outages.insert("0".into(), 2);
    assert_eq!(scan(&world).await.len(), 0);
    assert_eq!(world.deployed("").overview().await.unwrap().summary.checked, 2);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_loses_no_drift_and_the_rest_is_read_by_further_jobs() {
    let (world, config) = (estate(19), "drift.concurrency = 1");
    world.get().read_time = Duration::from_secs(10);
    (0..19).step_by(2).for_each(|n| world.resize(&n.to_string(), 2));
    let (worker, mut jobs) = (world.worker(config), 0);
    world.get().jobs.push(Job::run("run".into(), None));
    while let Some(job) = { world.get().jobs.pop() } {
        work(&worker, &job, Some(Instant::now() + Duration::from_secs(75))).await.unwrap();
        jobs += 1;
    }
    let deployed = world.deployed(config);
    let summary = progress(&deployed.store(), "run").await.unwrap().report.summary;
    assert!(jobs > 3);
    assert_eq!((summary.checked, summary.unchecked, world.alerted().len(), world.take_titles().len()), (20, 0, 10, 1));
    assert_eq!(plan_cache(&worker.deployed.env, &deployed.store(), &world, &at("k")).await.unwrap().objects.len(), 10);
}

#[tokio::test(start_paused = true)]
async fn status_is_clean_only_when_every_state_has_been_read_lately() {
    let world = estate(1);
    let deployed = world.deployed("");
    let doubts = async || {
        deployed.sweep_states().await.unwrap();
        let overview = deployed.overview().await.unwrap();
        assert_eq!(overview.outcome() == Outcome::Clean, overview.doubts.is_empty());
        overview.doubts.join(" ")
    };
    assert_eq!(doubts().await, "Nothing was checked: no resource has been read yet. 1 state has never been scanned.");
    world.scheduled_scan("").await;
    world.wait(Span::hours(8));
    assert_eq!(doubts().await, "");
    world.apply("new");
    assert_eq!(doubts().await, "1 state has never been scanned.");
    world.scheduled_scan("").await;
    world.wait(Span::hours(10));
    assert_eq!(doubts().await, "2 states have an overdue scan, which should run every 6h.");
}

#[tokio::test(start_paused = true)]
async fn a_scan_of_a_key_that_holds_no_state_says_so() {
    for content in ["", "a note"] {
        let world = estate(1);
        world.get().put("other", Some(content));
        world.get().jobs.push(Job::run("run".into(), Some(at("other"))));
        let worker = world.worker("");
        while !world.work_once(&worker).await.is_empty() {}
        let report = progress(&worker.deployed.store, "run").await.unwrap().report;
        assert_eq!((report.outcome(), report.findings[0].cause), (Outcome::Unchecked, Some(Cause::NotAState)));
    }
}
