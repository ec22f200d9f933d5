//! The log for auditors, deferrals, and the trends that are read from the log.

use rules::finding::Silence;
use rules::log::{Entry, Episode, Event, Outcome, Trends, episodes};
use rules::{Kind, Span};
use serde_json::{Value, json};
use warden::findings::silences::acknowledge;
use warden::log::{Source, read};

use crate::deployment::silence;
use crate::reverts::{RULE, database};
use crate::world::World;

impl World {
    pub async fn logged(&self) -> Vec<Entry> {
        read(&self.deployed("").as_role("operator"), Source::Log).await.unwrap()
    }

    pub async fn episodes(&self) -> Vec<Episode> {
        let now = self.get().now();
        episodes(&self.logged().await, now)
    }

    async fn defer_all(&self, length: Span) {
        let deployed = self.deployed("");
        for open in deployed.open_findings().await {
            let deferral = Silence { deferred: true, ..silence(&open.finding.id, Some(length.after(deployed.now()))) };
            acknowledge(&deployed.store(), &open, deferral, deployed.now()).await.unwrap();
        }
    }

    async fn scan_after(&self, hours: i64, config: &str) {
        self.wait(Span::hours(hours));
        self.scheduled_scan(config).await;
    }

    /// As the table does after 30 days.
    pub fn forget_closed_findings(&self) {
        self.get()
            .records
            .retain(|(partition, _), item| partition != "finding" || item.json.contains(r#""closed":null"#));
    }
}

#[tokio::test(start_paused = true)]
async fn each_episode_keeps_its_outcome_and_its_ended_acknowledgement_and_no_object_is_written_twice() {
    let world = World::new(0);
    world.apply("k");
    world.resize("k", 2);
    world.scan_after(1, "").await;
    let first: Vec<_> = world.get().blobs.clone().into_iter().filter(|(name, _)| name.starts_with("log/")).collect();
    world.deployed("").acknowledge(Some(Span::hours(1))).await;
    world.scan_after(2, "").await;
    for size in [1, 2] {
        world.resize("k", size);
        world.scan_after(1, "").await;
    }
    world.forget_closed_findings();

    let episodes = world.episodes().await;
    let brief: Vec<_> = episodes.iter().map(|one| (one.outcome, one.acknowledged_by.as_deref())).collect();
    assert_eq!(brief, [(Some(Outcome::Undone), Some("ci@runner")), (None, None)]);
    assert_eq!(episodes[0].open_seconds / 3600, 3);
    let scans = world.logged().await.into_iter().filter_map(|entry| entry.coverage).map(|one| one.resources.checked);
    assert_eq!(scans.collect::<Vec<_>>(), [1; 4]);
    assert!(!first.is_empty() && first.iter().all(|(name, bytes)| world.get().blobs[name] == *bytes));
    assert!(world.get().records.keys().all(|(partition, _)| partition != "log"));
    assert!(world.get().blobs.contains_key("report.html"));
}

#[tokio::test(start_paused = true)]
async fn a_deferred_finding_is_quiet_and_counted_until_its_date() {
    let world = World::new(0);
    world.apply("k");
    world.resize("k", 2);
    world.scan_after(1, "").await;
    world.take_alerted();
    world.defer_all(Span::hours(48)).await;
    world.scan_after(24, "").await;
    let counts = world.deployed("").overview().await.unwrap().counts();
    assert_eq!((counts.open.total(), counts.deferred.total(), world.take_alerted().len()), (1, 1, 0));
    for alerts in [1, 0] {
        world.scan_after(25, "").await;
        assert_eq!(world.take_alerted().len(), alerts);
    }
    assert_eq!(world.episodes().await[0].deferred_reason.as_deref(), Some("an incident"));
}

#[tokio::test(start_paused = true)]
async fn a_deferral_is_no_protection_from_a_revert_and_the_log_says_who_reverted() {
    let world = World::new(0);
    world.apply_all("k", &[("aws_db_instance.a", database(false, "a"))]);
    world.change("db", database(true, "a"));
    world.scan_after(1, RULE).await;
    world.defer_all(Span::hours(48)).await;
    world.revert(&world.queued_revert()).await.unwrap();
    assert_eq!(world.get().cloud["db"]["publicly_accessible"], false);
    world.scan_after(1, RULE).await;
    let drift = world.episodes().await.into_iter().find(|one| one.kind == Kind::DriftChanged).unwrap();
    assert_eq!(drift.outcome, Some(Outcome::Reverted));
    let reverts = world.logged().await.into_iter().filter(|entry| entry.event == Event::Reverted);
    assert_eq!(reverts.map(|entry| entry.who.unwrap()).collect::<Vec<_>>(), ["drift-revert"]);
}

#[tokio::test(start_paused = true)]
async fn trends_count_each_week_and_name_what_drifts_again() {
    let config = "drift.weekly_summary = true\nstates = [{match = 'k', owner = 'sre'}]";
    let world = World::new(0);
    world.apply("k");
    for size in [2, 1, 2, 1, 2] {
        world.resize("k", size);
        world.scan_after(7 * 24 - 1, config).await;
        world.scan_after(1, config).await;
    }
    let overview = world.deployed(config).overview().await.unwrap();
    let trends = Trends::of(&world.logged().await, &overview.findings, Span::minutes(1).after(overview.time));
    assert_eq!(trends.weeks.iter().map(|week| week.open.total()).collect::<Vec<_>>(), [1, 0, 1, 0, 1]);
    assert_eq!(trends.weeks[3].median_seconds_to_close.map(|seconds| seconds / 86_400), Some(7));
    assert_eq!((trends.weeks[4].by_owner["sre"], trends.repeats[0].times), (1, 3));
    let weekly = world.get().alerts.iter().rfind(|alert| alert.summary.is_some()).map(render::email).unwrap();
    assert!(weekly.contains("has drifted 3 times in 90 days"), "{weekly}");
}

#[tokio::test(start_paused = true)]
async fn a_deleted_database_is_critical_and_an_empty_one_is_no_good_news() {
    let world = World::new(0);
    let table = [("aws_dynamodb_table.t", json!({"id": "orders", "name": "orders"}))];
    world.apply_all("k", &table);
    world.scan_after(1, "").await;
    world.take_titles();
    world.change("orders", Value::Null);
    world.scan_after(1, "").await;
    assert_eq!(world.alerted()[0].severity, rules::Severity::Critical);
    assert_eq!(world.take_titles(), ["Resource deleted in k"]);
    world.change("orders", table[0].1.clone());
    world.apply_all("k", &table);
    world.scan_after(1, "").await;
    assert!(!world.alerted()[0].is_good_news());
    assert_eq!(world.episodes().await[0].outcome, Some(Outcome::MadeAgain));
}
