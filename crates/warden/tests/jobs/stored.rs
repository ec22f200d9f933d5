//! The `format-1` files hold what releases have written. They must never be edited, and must always open.

use std::collections::BTreeMap;

use rules::additions::{Addition, KnownTool};
use rules::alert::Alert;
use rules::repair::Attempts;
use rules::{Kind, Span, Status};
use serde_json::{Value, json};
use warden::plan::plan_cache;
use warden::ports::{Item, Job};
use warden::store::ESTATE_NAME;
use warden::worker::progress;

use crate::cli::{ADMIN, role};
use crate::every_kind::table;
use crate::evidence::{rule, with_rules};
use crate::inbox::Inbox;
use crate::reverts::{RULE, database};
use crate::routes::ROUTES;
use crate::world::{World, at, state};

/// That of `every_kind`. The first release did not look for what a stale apply had made, so that would be news.
const CONFIG: &str = "drift.unmanaged = true\nchecks.skip = ['orphaned']\nstates = [{match = 'prod/*', owner = 'sre', directory = 'live/{folder}'}]";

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
    deployed.check_state(&at("k")).await.unwrap();
    deployed.reap().await.unwrap();
    deployed.send_due_alerts().await.unwrap();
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
    #[serde(default)]
    jobs: Vec<Job>,
    #[serde(default)]
    alert: Alert,
}

fn world_from(sample: &str) -> (World, Alert) {
    let scans: Scans = serde_json::from_str(sample).unwrap();
    let world = world_with(scans.records);
    world.get().blobs = scans.blobs.into_iter().map(|(name, json)| (name, json.to_string().into())).collect();
    world.get().counters = scans.counters;
    world.get().jobs = scans.jobs;
    (world, scans.alert)
}

/// An upgrade in the middle of the run `asked`, whose finding in `new` is still waiting.
fn world_of_format_1_scans() -> (World, Alert) {
    let (world, alert) = world_from(include_str!("format-1-scans.json"));
    world.wait(Span::hours(6));
    ["clean", "drifted", "busy", "new"].iter().for_each(|key| world.apply(key));
    world.resize("drifted", 2);
    world.resize("new", 3);
    (world, alert)
}

#[tokio::test(start_paused = true)]
async fn a_run_that_the_first_release_began_is_finished_and_only_its_waiting_findings_is_sent() {
    let (world, _) = world_of_format_1_scans();
    let deployed = world.deployed("");
    assert_eq!(deployed.overview().await.unwrap().unmatched_records, 1);
    let env = deployed.as_role("operator").env;
    // Its reads lack what a plan now checks them by, so they count as missing.
    let cache = plan_cache(&env, &deployed.store(), &world, &at("clean")).await;
    assert!(matches!(cache, Err(warden::Error::NotFound(_))));

    world.work_once(&world.worker("")).await;
    let progress = progress(&deployed.store(), "asked").await.unwrap();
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
    let alerted: Vec<_> = world.alerted().into_iter().map(|finding| (finding.state, finding.status)).collect();
    assert_eq!(alerted, [("s3://b/drifted".into(), Status::Absorbed)]);
}

#[tokio::test]
async fn an_alert_that_the_first_release_delivered_is_not_delivered_again() {
    let (world, alert) = world_of_format_1_scans();
    let deployed = world.deployed("[[slack]]\nwebhook = 'hook'");
    assert_eq!(deployed.notify(&Inbox::default(), &alert).await, Ok(0));
    assert_eq!(deployed.notify(&Inbox::default(), &Alert { id: "another".into(), ..alert }).await, Ok(1));
}

/// The estate of `every_kind`, as it was when a sample was taken: `prod/orders` is acknowledged, and `muted` is muted.
fn broken_estate(sample: &str) -> World {
    let world = world_from(sample).0;
    world.build_estate();
    world.wait(Span::hours(1));
    world.break_everything();
    world.wait(Span::hours(2));
    world
}

async fn open(world: &World) -> Vec<(String, Kind, bool)> {
    let findings = world.deployed(CONFIG).overview().await.unwrap().findings.into_iter();
    let mut open: Vec<_> =
        findings.map(|open| (open.finding.state, open.finding.kind, open.acknowledged.is_some())).collect();
    open.sort();
    open
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_is_silent_and_keeps_every_finding_acknowledgement_and_mute() {
    for capacity in [9, 40] {
        let world = broken_estate(include_str!("format-1-every-kind.json"));
        let before = open(&world).await;
        assert_eq!((before.len(), before.iter().filter(|(.., acknowledged)| *acknowledged).count()), (20, 1));
        // The first release put the capacity into this finding's id.
        world.change("orders", table(capacity, "data"));
        for _ in 0..2 {
            world.run_schedules(CONFIG).await;
            assert_eq!((open(&world).await, world.take_alerted()), (before.clone(), vec![]));
        }
        world.get().locks.clear();
        world.wait(Span::hours(48));
        world.run_schedules(CONFIG).await;
        assert_eq!(world.take_titles(), ["Drift in muted"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_further_change_made_during_an_upgrade_is_alerted() {
    let world = broken_estate(include_str!("format-1-every-kind.json"));
    world.change("orders", table(9, "another"));
    world.run_schedules(CONFIG).await;
    assert_eq!(world.take_alerted(), ["aws_dynamodb_table.orders new"]);
}

#[tokio::test(start_paused = true)]
async fn a_finding_that_the_first_release_died_before_recording_is_recorded_and_alerted_once() {
    let world = broken_estate(include_str!("format-1-every-kind.json"));
    world.get().records.retain(|(partition, _), item| partition != "finding" || !item.json.contains("prod/db"));
    for expected in [vec!["aws_db_instance.main new".to_string()], vec![]] {
        world.run_schedules(CONFIG).await;
        assert_eq!((open(&world).await.len(), world.take_alerted()), (20, expected));
    }
}

#[tokio::test(start_paused = true)]
async fn an_index_that_another_release_built_is_built_again() {
    let world = broken_estate(include_str!("format-1-every-kind.json"));
    let index = || serde_json::from_slice::<Value>(&world.get().blobs[ESTATE_NAME]).unwrap();
    world.scheduled_scan(CONFIG).await;
    let mut older = index();
    older["value"]["s3://b/prod/db"]["builder"] = "older".into();
    older["value"]["s3://b/prod/db"]["names_by_service"] = serde_json::json!({});
    world.get().blobs.insert(ESTATE_NAME.into(), older.to_string().into());
    world.scheduled_scan(CONFIG).await;
    assert_eq!(index()["value"]["s3://b/prod/db"]["names_by_service"]["rds"].as_array().unwrap().len(), 1);
}

/// `make test-upgrade` took this from a real deployment of the first release.
#[tokio::test]
async fn every_finding_of_a_real_deployment_opens() {
    let records: Vec<(String, String, Value)> = serde_json::from_str(include_str!("format-1-deployed.json")).unwrap();
    let is_open = |(partition, _, json): &&(String, String, Value)| partition == "finding" && json["closed"].is_null();
    let stored = records.iter().filter(is_open).count();
    let open = open(&world_with(records)).await;
    assert_eq!((open.len(), open.iter().filter(|(.., acknowledged)| *acknowledged).count()), (stored, 1));
}

/// In the sample an apply has absorbed a database's being made public, and undone an acknowledged change to a queue.
#[tokio::test(start_paused = true)]
async fn stored_absorbed_drift_stays_open_until_the_cloud_is_put_back() {
    let world = world_from(include_str!("format-1-absorbed.json")).0;
    let database = |public| serde_json::json!({"id": "db", "publicly_accessible": public});
    world.apply_all("db", &[("aws_db_instance.a", database(true))]);
    world.apply("queue");
    world.wait(Span::hours(12));
    world.scheduled_scan("").await;
    let expected = vec![("s3://b/db".into(), Kind::DriftChanged, false)];
    assert_eq!((open(&world).await, world.take_alerted()), (expected, vec![]));
    world.change("db", database(false));
    world.wait(Span::hours(6));
    world.scheduled_scan("").await;
    assert_eq!(world.take_alerted(), ["aws_db_instance.a resolved"]);
}

/// In the sample a database has been made public for the fourth time in a day, and the code of `queue` ignores its size.
#[tokio::test(start_paused = true)]
async fn stored_reverts_still_count_and_recorded_code_still_hides_what_it_ignores() {
    let world = world_from(include_str!("format-1-reverts.json")).0;
    world.apply_all("k", &[("aws_db_instance.a", database(false, "a"))]);
    world.change("db", database(true, "b"));
    world.wait(Span::hours(8));
    world.revert(&world.queued_revert()).await.unwrap();
    let told: Vec<_> = world.alerted().iter().map(|finding| finding.revert).collect();
    assert_eq!(told, [Some(rules::finding::RevertOutcome::Stopped)]);

    world.apply("queue");
    world.resize("queue", 2);
    world.scheduled_scan(RULE).await;
    assert!(open(&world).await.iter().all(|(state, ..)| state == "s3://b/k"));
    let code = warden::store::recorded_code(&world, &at("queue")).await.unwrap().unwrap();
    assert_eq!(code.checkout.var_files, ["prod.tfvars"]);
}

/// In the sample `q0` was destroyed, `q1` has left `a` and still exists, `a` and `b` both manage `q8`, and an audit is queued.
#[tokio::test(start_paused = true)]
async fn a_stored_audit_is_not_repeated_and_its_findings_end() {
    let world = world_from(include_str!("format-1-audit.json")).0;
    world.wait(Span::minutes(2));
    world.change("q0", Value::Null);
    for (key, numbers) in [("a", 0..9), ("a", 2..9), ("b", 8..9)] {
        world.put_queues(key, numbers);
    }
    assert_eq!((world.settled().await, open(&world).await.len()), (vec![], 2));
    world.write_queues("a", 1..9).await;
    assert_eq!(world.settled().await, [("a".into(), Kind::Orphaned, Status::Resolved)]);
}

/// In the sample a plan showed the queue to be applied, and its output not.
#[tokio::test]
async fn recorded_hashes_open_and_a_record_without_them_proves_nothing() {
    let applied = async |sample| {
        warden::store::recorded_code(&world_from(sample).0, &at("queue")).await.unwrap().unwrap().applied
    };
    let hashes = applied(include_str!("format-1-applied.json")).await.unwrap();
    assert_eq!((hashes["aws_sqs_queue.q"].len(), hashes["output.url"].len()), (24, 0));
    assert_eq!(applied(include_str!("format-1-reverts.json")).await, None);
}

/// In the sample a page is open, Teams is owed that alert, a weekly summary waits, and a drill has left a receipt.
#[tokio::test(start_paused = true)]
async fn what_a_route_was_owed_is_sent_and_a_stored_page_closes() {
    let (world, inbox) = (world_from(include_str!("format-1-routes.json")).0, Inbox::default());
    let deployed = world.deployed(ROUTES);
    world.wait(Span::hours(200));
    deployed.acknowledge(None).await;
    deployed.catch_up(&inbox).await.unwrap();
    assert_eq!(inbox.take(), ["pager: close", "teams: State rolled back in k"]);
    deployed.send_due_alerts().await.unwrap();
    assert_eq!(world.take_titles(), ["Weekly summary: 1 open finding in 1 state"]);
    let store = deployed.store();
    assert_eq!(store.values::<warden::store::Receipt>("").await.unwrap()[0].routes.len(), 4);
    assert_eq!(store.values::<warden::store::DrillTurn>("").await.unwrap().len(), 1);
}

/// In the sample `q1` has left `a`, and only the index still knows of it. Slack has refused one alert for good and is
/// refusing another, the webhook has had the first part of a long one, and the text topic is owed one.
#[tokio::test(start_paused = true)]
async fn a_stored_index_keeps_its_orphan_and_each_route_goes_on_where_it_stopped() {
    let world = world_from(include_str!("format-1-index.json")).0;
    let inbox = Inbox::default();
    let deployed = world.deployed(ROUTES);
    world.get().written = 1;
    world.put_queues("a", 2..9);
    world.wait(Span::hours(1));
    let behind = deployed.overview().await.unwrap().undelivered;
    assert_eq!(behind.iter().map(|route| (route.waiting, route.refused)).collect::<Vec<_>>(), [(1, 1), (1, 0)]);
    deployed.catch_up(&inbox).await.unwrap();
    assert_eq!(inbox.messages("slack"), ["waits"]);
    assert_eq!(inbox.messages("hook"), ["3"]);
    world.run_schedules(ROUTES).await;
    assert_eq!(world.get().texts[0], "Orphaned resource in a");
    assert!(open(&world).await.contains(&("s3://b/a".into(), Kind::Orphaned, false)));
    assert!(world.alerted().iter().all(|finding| finding.kind != Kind::Orphaned));
}

/// In the sample a revert changed four resources, Terraform has attached a policy to one, and a person has taken back
/// what `drift-revert` did.
#[tokio::test(start_paused = true)]
async fn a_saved_revert_is_taken_back_and_the_evidence_beside_it_opens() {
    let world = world_from(include_str!("format-1-undo.json")).0;
    let function = json!({"id": "f", "environment": [{"variables": {"LEVEL": "info"}}]});
    let resources = [
        ("aws_db_instance.a", database(false, "a")),
        ("aws_iam_role.r", role("r", &[])),
        ("aws_lambda_function.f", function),
        ("aws_security_group.g", with_rules(&[])),
    ];
    world.apply_all("k", &resources);
    world.change("r", role("r", &[]));
    world.cli().undo("20260101-000000-e9790e").await.unwrap();
    let cloud = world.get().cloud.clone();
    assert_eq!(cloud["db"], json!({"publicly_accessible": true, "tags": {"team": "b"}}));
    assert_eq!(cloud["r"], role("r", &[ADMIN]));
    assert_eq!(cloud["f"]["environment"][0]["variables"], json!({"LEVEL": "debug"}));
    assert_eq!(cloud["sg"]["ingress"], json!([rule(22, "0.0.0.0/0")]));

    let store = world.deployed("").store();
    assert_eq!(store.values::<Addition>("").await.unwrap()[0].tool, Some(KnownTool::Terraform));
    assert!(store.values::<Attempts>("").await.unwrap()[0].0[0].taken_back.is_some());
    let code = warden::store::recorded_code(&world, &at("k")).await.unwrap().unwrap().facts.resources;
    assert!(code["aws_route.new"].is_unapplied && code["aws_security_group.g"].lists.contains_key("ingress"));
}

#[tokio::test(start_paused = true)]
async fn what_was_stored_before_there_was_a_log_goes_into_it() {
    let world = broken_estate(include_str!("format-1-every-kind.json"));
    let before = world.episodes().await;
    world.scheduled_scan(CONFIG).await;
    world.get().records.retain(|(partition, _), _| !["finding", "ack"].contains(&partition.as_str()));
    let after = world.episodes().await;
    assert!(
        before.len() >= 20
            && before.iter().all(|old| after.iter().any(|new| (&new.id, new.opened) == (&old.id, old.opened)))
    );
    assert!(after.iter().any(|episode| episode.acknowledged_by.is_some()));
}

/// In the sample a table was deleted and made again, a mute waits for the log, and a failed apply's job is queued.
#[tokio::test(start_paused = true)]
async fn a_stored_log_opens_with_what_waits_beside_it() {
    let sample = include_str!("format-1-log.json");
    let world = world_from(sample).0;
    let lines: Vec<Value> =
        serde_json::from_value(serde_json::from_str::<Value>(sample).unwrap()["log"].take()).unwrap();
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    world.get().blobs.insert("log/2026/01/01/000000-0.jsonl".into(), text.into());
    let outcomes: Vec<_> = world.episodes().await.into_iter().map(|episode| episode.outcome).collect();
    assert_eq!(outcomes, [Some(rules::log::Outcome::MadeAgain)]);
    assert!(world.logged().await.iter().any(|entry| entry.event == rules::log::Event::Muted));
    assert!(matches!(world.get().jobs[..], [Job::Unsaved { .. }]));
    let store = world.deployed("").store();
    assert_eq!(
        store.values::<warden::store::Maker>("").await.unwrap()[0].actor.source_identity.as_deref(),
        Some("on-call")
    );
    assert!(store.values::<warden::store::Ack>("").await.unwrap()[0].0.deferred);
}
