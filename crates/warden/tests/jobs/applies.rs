//! What an apply does to findings of drift, in orders and mixes that are slow to stage with Terraform.

use rules::{Kind, Span, Status};
use serde_json::{Value, json};

use crate::world::World;

fn database(public: bool, tag: &str) -> Value {
    json!({"id": "db", "publicly_accessible": public, "tags": {"team": tag}})
}

async fn scan(world: &World) -> Vec<String> {
    world.wait(Span::hours(6));
    world.scheduled_scan("").await;
    world.take_alerted()
}

#[tokio::test(start_paused = true)]
async fn what_was_absorbed_stays_open_beside_other_drift_and_under_a_new_address() {
    let world = World::new(0);
    world.apply_all("k", &[("aws_db_instance.a", database(false, "a"))]);
    world.change("db", database(true, "a"));
    assert_eq!(scan(&world).await, ["aws_db_instance.a new"]);

    let serial = world.get().written;
    world.apply_all("k", &[("aws_db_instance.a", database(true, "a"))]);
    world.apply_all("k", &[("aws_db_instance.b", database(true, "a"))]);
    world.change("db", database(true, "b"));
    world.wait(Span::hours(6));
    world.scheduled_scan("").await;
    let mut alerted: Vec<_> = world.alerted().iter().map(|one| (one.kind, one.status, one.absorbed_serial)).collect();
    alerted.sort();
    assert_eq!(
        alerted,
        [(Kind::DriftChanged, Status::New, None), (Kind::DriftChanged, Status::Absorbed, Some(serial as u64))]
    );
    world.take_alerted();

    world.change("db", database(true, "a"));
    assert_eq!(scan(&world).await, ["aws_db_instance.b resolved"]);
    world.change("db", database(false, "a"));
    assert_eq!(scan(&world).await, ["aws_db_instance.a resolved"]);
    assert_eq!(scan(&world).await, [""; 0]);

    // Once an apply has brought the state back too, the same change is plain drift again.
    world.apply_all("k", &[("aws_db_instance.b", database(false, "a"))]);
    assert_eq!(scan(&world).await, [""; 0]);
    world.change("db", database(true, "a"));
    assert_eq!(scan(&world).await, ["aws_db_instance.b new"]);
}

#[tokio::test(start_paused = true)]
async fn an_absorbed_item_ends_quietly_once_a_sibling_manages_it() {
    let (world, role) =
        (World::new(0), |policies: &[&str]| json!({"id": "r", "name": "r", "managed_policy_arns": policies}));
    world.apply_all("k", &[("aws_iam_role.r", role(&[]))]);
    world.change("r", role(&["admin"]));
    scan(&world).await;
    world.apply_all("k", &[("aws_iam_role.r", role(&["admin"]))]);
    assert_eq!(scan(&world).await, ["aws_iam_role.r absorbed"]);
    world.apply_all(
        "other",
        &[("aws_iam_role_policy_attachment.a", json!({"id": "a", "role": "r", "policy_arn": "admin"}))],
    );
    assert_eq!(scan(&world).await, [""; 0]);
    assert_eq!(world.deployed("").overview().await.unwrap().findings.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_protection_stays_open_when_the_state_forgets_it() {
    let (world, queue) = (World::new(0), ("aws_sqs_queue.q", json!({"id": "q"})));
    world.apply_all("k", &[("aws_flow_log.f", json!({"id": "f"})), queue.clone()]);
    world.change("f", Value::Null);
    assert_eq!(scan(&world).await, ["aws_flow_log.f new"]);
    world.apply_all("k", std::slice::from_ref(&queue));
    assert_eq!(scan(&world).await, ["aws_flow_log.f absorbed"]);
    world.apply_all("k", &[("aws_flow_log.f", json!({"id": "new"})), queue]);
    assert_eq!(scan(&world).await, ["aws_flow_log.f resolved"]);
}
