//! `revert --undo`, and what is saved for it.

use rules::repair::{CannotUndo, TaskOutcome};
use rules::{Kind, Span};
use serde_json::{Value, json};
use warden::repair::StopRequest;

use crate::cli::{ADMIN, Flags, role};
use crate::evidence::{drifted, rule, with_rules};
use crate::repairs::{acted, refusals};
use crate::reverts::{RULE, database};
use crate::scanner::ACCOUNT;
use crate::world::{World, denied};

fn function(variables: Value) -> Value {
    json!({"id": "f", "arn": format!("arn:aws:lambda:us-east-1:{ACCOUNT}:function:f"), "environment": [{"variables": variables}]})
}

/// One resource for each way in which a change is saved.
fn estate() -> World {
    let world = World::new(0);
    let stored = [
        ("aws_db_instance.a", database(false, "a")),
        ("aws_iam_role.r", role("r", &[])),
        ("aws_lambda_function.f", function(json!({"LEVEL": "info", "DB_PASSWORD": "canary-stored"}))),
        ("aws_security_group.g", with_rules(&[])),
    ];
    world.apply_all("k", &stored);
    world.change("db", database(true, "b"));
    world.change("r", role("r", &[ADMIN]));
    world.change("f", function(json!({"LEVEL": "debug", "DB_PASSWORD": "canary-live"})));
    world.change("sg", with_rules(&[rule(22, "0.0.0.0/0")]));
    world
}

async fn revert_all(world: &World) -> String {
    let all = ["aws_db_instance.a", "aws_iam_role.r", "aws_lambda_function.f", "aws_security_group.g"];
    world.cli().revert("k", &all).await.unwrap().undo.unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_cloud_is_put_back_as_it_was_once_and_no_secret_is_reverted_or_saved() {
    let world = estate();
    let before = world.get().cloud.clone();
    let name = revert_all(&world).await;
    assert_eq!(world.get().cloud["f"], function(json!({"LEVEL": "info", "DB_PASSWORD": "canary-live"})));
    assert!(world.get().blobs.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("canary")));

    let tasks = world.cli().undo(&name.to_uppercase()).await.unwrap();
    assert_eq!(tasks.iter().map(|task| task.outcome).collect::<Vec<_>>(), [TaskOutcome::Done; 4]);
    assert_eq!(world.get().cloud, before);
    assert!(world.cli().undo(&name).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn it_stops_where_the_cloud_or_the_state_has_moved_on_and_keeps_later_changes_beside_its_own() {
    let world = estate();
    let name = revert_all(&world).await;
    world.change("f", function(json!({"LEVEL": "warn", "DB_PASSWORD": "canary-live"})));
    world.change("sg", with_rules(&[rule(80, "0.0.0.0/0")]));
    world.apply_all("k", &[("aws_lambda_function.f", function(json!({}))), ("aws_security_group.g", with_rules(&[]))]);
    acted(&world);
    let refused = refusals(&world.cli().undo(&name).await.unwrap());
    assert_eq!(refused, [CannotUndo::MovedOn, CannotUndo::LeftState, CannotUndo::LeftState].map(|why| why.to_string()));
    assert_eq!(world.get().cloud["sg"], with_rules(&[rule(80, "0.0.0.0/0"), rule(22, "0.0.0.0/0")]));
    assert_eq!(acted(&world).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_changed_that_could_not_be_saved_or_after_a_signal() {
    let world = estate();
    world.get().broken.insert("put_blob", denied());
    assert!(world.cli().revert("k", &[]).await.is_err());
    world.mend();
    let stop = StopRequest::default();
    stop.make();
    assert!(world.cli().revert_with("k", Flags { stop, ..Flags::default() }).await.is_err());
    assert_eq!((acted(&world), world.get().locks.len()), (vec![], 0));
}

#[tokio::test(start_paused = true)]
async fn what_a_person_has_put_back_is_not_reverted_again_until_it_is_made_anew_on_another_day() {
    let world = drifted("aws_db_instance.a", database(false, "a"), database(true, "a"));
    let scan_and_revert = async || {
        world.wait(Span::minutes(1));
        world.scheduled_scan(RULE).await;
        let job = world.queued_revert();
        world.wait(Span::minutes(1));
        world.revert(&job).await.unwrap();
        world.get().cloud["db"]["publicly_accessible"] == false
    };
    assert!(scan_and_revert().await);
    let notice = world.alerted().into_iter().find(|finding| finding.kind == Kind::DriftReverted).unwrap();
    let name = notice.next_steps[0].command.as_ref().unwrap().split(' ').nth(3).unwrap();
    world.cli_with_deployment().undo(name).await.unwrap();
    assert!(!scan_and_revert().await);

    world.change("db", database(false, "a"));
    world.wait(Span::hours(25));
    world.scheduled_scan(RULE).await;
    world.change("db", database(true, "a"));
    assert!(scan_and_revert().await);
}
