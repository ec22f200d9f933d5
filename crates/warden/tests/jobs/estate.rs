//! The deployment's audit, and moves between states, in each order of writes.

use std::ops::Range;

use rules::{Kind, Severity, Span, Status};
use serde_json::{Value, json};
use warden::queue::ask_for_audit;
use warden::worker::work;

use crate::scanner::ACCOUNT;
use crate::world::{Fault, World, at};

pub fn queue(n: usize) -> Value {
    json!({"id": format!("q{n}"), "arn": format!("arn:aws:sqs:us-east-1:{ACCOUNT}:q{n}"), "size": 1})
}

impl World {
    pub fn put_queues(&self, key: &str, numbers: Range<usize>) {
        let addresses: Vec<_> = numbers.clone().map(|n| format!("aws_sqs_queue.{key}{n}")).collect();
        self.apply_all(key, &addresses.iter().map(String::as_str).zip(numbers.map(queue)).collect::<Vec<_>>());
    }

    pub async fn write_queues(&self, key: &str, numbers: Range<usize>) {
        self.put_queues(key, numbers);
        self.written(key).await;
    }

    /// `q0` is destroyed, `q1` is let go, and `q8` is in both.
    pub async fn write_audited_states(&self) {
        self.write_queues("a", 0..9).await;
        self.change("q0", Value::Null);
        self.write_queues("a", 2..9).await;
        self.write_queues("b", 8..9).await;
    }

    /// What follows a write: the check, and the audit that it asks for.
    pub async fn written(&self, key: &str) {
        let deployed = self.deployed("");
        deployed.check_state(&at(key)).await.unwrap();
        ask_for_audit(&deployed.as_role("state-check").env, self, false).await.unwrap();
        self.wait(Span::seconds(3));
        self.work_once(&deployed.worker()).await;
        self.wait(Span::seconds(1));
    }

    /// What has been alerted by the time that any move would be over.
    pub async fn settled(&self) -> Vec<(String, Kind, Status)> {
        self.wait(Span::minutes(1));
        self.work_once(&self.worker("")).await;
        let told =
            self.alerted().into_iter().map(|one| (one.state.replace("s3://b/", ""), one.kind, one.status)).collect();
        self.get().alerts.clear();
        told
    }
}

fn told(state: &str, kind: Kind, status: Status) -> (String, Kind, Status) {
    (state.into(), kind, status)
}

#[tokio::test(start_paused = true)]
async fn a_split_that_writes_the_new_state_first_is_one_notice() {
    let world = World::new(0);
    world.write_queues("old", 0..10).await;
    world.write_queues("new", 2..10).await;
    world.write_queues("old", 0..2).await;
    let notice = world.alerted().remove(0);
    assert_eq!((notice.severity, notice.related.len(), &*notice.related[0].state), (Severity::Info, 8, "s3://b/new"));
    assert_eq!(world.settled().await, [told("old", Kind::ResourcesMoved, Status::New)]);
    world.run_schedules("").await;
    assert_eq!((world.settled().await, world.deployed("").open_findings().await.len()), (vec![], 0));
}

#[tokio::test(start_paused = true)]
async fn a_removal_is_alerted_at_once_and_ends_when_all_of_it_has_turned_up() {
    let world = World::new(0);
    world.write_queues("old", 0..10).await;
    world.write_queues("old", 0..2).await;
    assert_eq!(world.take_alerted(), ["mass_removal new"]);
    world.write_queues("new", 2..10).await;
    let mut alerted = world.settled().await;
    alerted.sort_by_key(|(_, kind, _)| *kind);
    assert_eq!(
        alerted,
        [told("old", Kind::MassRemoval, Status::Resolved), told("old", Kind::ResourcesMoved, Status::New)]
    );
    assert_eq!(world.deployed("").open_findings().await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn what_went_nowhere_is_still_a_mass_removal() {
    let world = World::new(0);
    world.write_queues("old", 0..10).await;
    world.write_queues("new", 0..2).await;
    (2..10).for_each(|n| world.change(&format!("q{n}"), Value::Null));
    world.write_queues("old", 0..0).await;
    // It is alerted at once, before the audit has asked the cloud about the two that another state has.
    let removal = world.alerted().into_iter().find(|one| one.kind == Kind::MassRemoval).unwrap();
    assert_eq!((removal.removed.len(), removal.related.len()), (10, 2));
    let kinds: Vec<_> = world.settled().await.into_iter().map(|(_, kind, _)| kind).collect();
    assert_eq!(kinds, [Kind::MassRemoval, Kind::ResourcesMoved]);
}

#[tokio::test(start_paused = true)]
async fn a_renamed_key_is_no_deleted_state() {
    let world = World::new(0);
    world.write_queues("old", 0..3).await;
    world.write_queues("new", 0..3).await;
    world.get().put("old", None);
    world.written("old").await;
    assert_eq!(world.settled().await, [told("old", Kind::ResourcesMoved, Status::New)]);
}

#[tokio::test(start_paused = true)]
async fn acknowledged_drift_follows_its_resource_in_either_order() {
    for new_first in [true, false] {
        let world = World::new(0);
        world.write_queues("old", 0..9).await;
        world.resize("q8", 2);
        world.scheduled_scan("").await;
        world.deployed("").acknowledge(None).await;
        world.take_alerted();
        let mut writes = [("new", 8..9), ("old", 0..8)];
        writes.rotate_left(usize::from(!new_first));
        for (key, numbers) in writes {
            world.write_queues(key, numbers).await;
        }
        world.run_schedules("").await;
        assert_eq!(world.settled().await, [told("old", Kind::ResourcesMoved, Status::New)]);
        let open = world.deployed("").overview().await.unwrap().findings.into_iter();
        let open: Vec<_> = open.map(|open| (open.finding.address.unwrap(), open.acknowledged.is_some())).collect();
        assert_eq!(open, [("aws_sqs_queue.new8".into(), true)]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_orphan_and_a_shared_object_are_told_once_and_end_when_mended() {
    let world = World::new(0);
    world.write_audited_states().await;
    let mut alerted = world.settled().await;
    alerted.sort_by_key(|(_, kind, _)| *kind);
    assert_eq!(alerted, [told("a", Kind::OwnedTwice, Status::New), told("a", Kind::Orphaned, Status::New)]);
    world.run_schedules("").await;
    assert_eq!(world.settled().await, []);

    world.write_queues("a", 1..9).await;
    assert_eq!(world.settled().await, [told("a", Kind::Orphaned, Status::Resolved)]);
    world.write_queues("b", 0..0).await;
    assert!(world.settled().await.contains(&told("a", Kind::OwnedTwice, Status::Resolved)));
}

#[tokio::test(start_paused = true)]
async fn only_a_new_secret_is_told_and_no_value_is_stored() {
    let world = World::new(0);
    let database = |id| json!({"id": id, "password": "canary-value"});
    world.apply_all("k", &[("aws_db_instance.a", database("a"))]);
    world.written("k").await;
    assert!(world.take_titles()[0].starts_with("First scan"));
    for expected in [vec!["aws_db_instance.b".to_string()], vec![]] {
        world.apply_all("k", &[("aws_db_instance.a", database("a")), ("aws_db_instance.b", database("b"))]);
        world.written("k").await;
        assert_eq!(world.alerted().into_iter().flat_map(|one| one.addresses).collect::<Vec<_>>(), expected);
        world.take_alerted();
    }
    let world = world.get();
    let stored = format!("{:?} {:?}", world.blobs, world.records.values().map(|item| &item.json).collect::<Vec<_>>());
    assert!(stored.contains("aws_db_instance.b") && !stored.contains("canary"));
}

#[tokio::test(start_paused = true)]
async fn a_write_reads_no_other_state() {
    let calls_with = async |others: usize| {
        let world = World::new(0);
        (1..=others).for_each(|n| world.apply_all(&n.to_string(), &[("aws_sqs_queue.q", queue(100 + n))]));
        world.write_queues("k", 0..3).await;
        world.fail_at(None);
        world.write_queues("k", 0..4).await;
        world.calls()
    };
    assert_eq!(calls_with(40).await, calls_with(1).await);
}

#[tokio::test(start_paused = true)]
async fn an_audit_that_fails_at_any_call_loses_and_repeats_nothing() {
    for (call, fault) in (1..40).flat_map(|call| [(call, Fault::Die), (call, Fault::LoseReply)]) {
        let world = World::new(0);
        world.write_queues("a", 0..9).await;
        world.apply_all("a", &[("aws_sqs_queue.a0", queue(0))]);
        (2..9).for_each(|n| world.change(&format!("q{n}"), Value::Null));
        let worker = world.another_process(Some((call, fault))).worker("");
        world.wait(Span::minutes(1));
        ask_for_audit(&world.deployed("").as_role("state-check").env, &world, false).await.unwrap();
        let job = world.get().jobs[0].clone();
        _ = work(&worker, &job, None).await;
        world.wait(Span::minutes(10));
        world.work_once(&world.worker("")).await;
        world.wait(Span::hours(1));
        world.deployed("").send_due_alerts().await.unwrap();
        assert_eq!(world.take_alerted(), ["aws_sqs_queue.a1 new"], "{fault:?} at {call}");
    }
}
