//! What could not be read is never shown as clean, and what is not proved harmless is never called so.

use rules::drill::Staged;
use rules::{Kind, Outcome, Severity, Span, Status};
use serde_json::{Value, json};
use tfstate::LockRecord;
use warden::drill::judge_event;
use warden::versions::{Hint, check_digest};
use warden::{Deployed, MaybeDeployed};

use crate::cli::{Cli, lines, output, planned, remote_state, says_unchecked};
use crate::estate::queue;
use crate::reverts::database;
use crate::scanner::UNAVAILABLE;
use crate::world::{World, at, denied, state, unavailable};

/// `q1` has left the state, and still exists.
async fn with_an_orphan() -> World {
    let world = World::new(0);
    world.write_queues("a", 1..9).await;
    world.write_queues("a", 2..9).await;
    assert_eq!(lines(&world.cli().audit().await.unwrap().findings), ["orphaned a aws_sqs_queue.a1"]);
    world
}

#[tokio::test(start_paused = true)]
async fn an_orphan_that_could_not_be_looked_for_is_unchecked() {
    let hide: [&dyn Fn(&World); 3] = [
        &|world| _ = world.get().read_errors.insert("q1".into(), UNAVAILABLE.into()),
        &|world| _ = world.get().read_errors.insert("q1".into(), "AccessDenied".into()),
        &|world| world.break_at("read version", "a", denied()),
    ];
    for (case, hide) in hide.iter().enumerate() {
        let world = with_an_orphan().await;
        hide(&world);
        let report = world.cli().audit().await.unwrap();
        assert_eq!(
            (lines(&report.findings), report.outcome()),
            (vec!["unchecked a".into()], Outcome::Unchecked),
            "{case}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_left_a_state_and_has_a_provider_that_is_not_allowed_is_unchecked() {
    let world = World::new(0);
    let of_another_cloud = |names| state("l", 1, names).replace("provider.aws", "provider.google");
    world.get().put("a.tfstate", Some(&of_another_cloud(0..9)));
    world.get().put("a.tfstate", Some(&of_another_cloud(1..9)));
    assert_eq!(world.cli().audit().await.unwrap().outcome(), Outcome::Unchecked);
    world.run_schedules("").await;
    let open = world.deployed("").open_findings().await;
    assert!(open.iter().any(|record| record.finding.kind == Kind::Unchecked && record.finding.addresses == ["t.r0"]));
}

#[tokio::test(start_paused = true)]
async fn a_passing_fault_resolves_no_orphan_and_the_orphan_is_looked_for_again() {
    let world = with_an_orphan().await;
    assert_eq!(world.settled().await, [("a".into(), Kind::Orphaned, Status::New)]);
    world.get().read_errors.insert("q1".into(), UNAVAILABLE.into());
    world.run_schedules("").await;
    world.mend();
    world.run_schedules("").await;
    assert_eq!(world.settled().await, []);
    world.change("q1", Value::Null);
    world.run_schedules("").await;
    assert_eq!(world.settled().await, [("a".into(), Kind::Orphaned, Status::Resolved)]);
}

#[tokio::test(start_paused = true)]
async fn audits_that_run_at_once_forget_no_orphan() {
    for seed in 0..20 {
        let world = World::new(seed);
        world.write_queues("a", 0..9).await;
        world.write_queues("b", 10..19).await;
        world.put_queues("a", 1..9);
        let second = async {
            tokio::task::yield_now().await;
            world.put_queues("b", 11..19);
            world.scheduled_scan("").await
        };
        futures::join!(world.scheduled_scan(""), second);
        world.work_off("").await;
        // Only the index remembers them once their versions have expired.
        world.get().objects.values_mut().for_each(|versions| _ = versions.remove(0));
        world.run_schedules("").await;
        let open = world.deployed("").open_findings().await;
        let orphans = open.iter().map(|record| &record.finding).filter(|finding| finding.kind == Kind::Orphaned);
        assert_eq!(lines(orphans), ["orphaned a aws_sqs_queue.a0", "orphaned b aws_sqs_queue.b10"], "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_removes_an_output_is_unchecked_while_its_readers_are_unknown() {
    let world = World::new(0);
    world.apply_with("network", &[], output("vpc", "vpc-0123456789"));
    let user = json!({"id": "q", "vpc": "vpc-0123456789"});
    let reader = ("data.terraform_remote_state.network", remote_state("network", "vpc", "vpc-0123456789"));
    world.apply_all("app", &[reader, ("aws_sqs_queue.q", user)]);
    let plan = json!({"output_changes": {"vpc": {"actions": ["delete"]}}});
    assert_eq!(world.cli().review("network", plan.clone()).await.unwrap().outcome(), Outcome::Findings);

    world.get().broken.insert("list", unavailable());
    let report = world.cli().review("network", plan).await.unwrap();
    assert_eq!(report.outcome(), Outcome::Unchecked);
    assert!(render::markdown(&report).contains("could not be listed"));
}

#[tokio::test(start_paused = true)]
async fn a_review_says_when_it_could_not_ask_for_acknowledgements() {
    let cli = Cli { deployment: MaybeDeployed::OutOfReach(denied()), ..World::new(0).cli() };
    assert!(says_unchecked(&cli.review("k", json!({})).await.unwrap()));
}

#[tokio::test(start_paused = true)]
async fn a_deferred_destroy_is_judged_and_an_unknown_action_is_unchecked() {
    let cli = World::new(0).cli();
    let change = |action| planned("aws_db_instance.a", action, &database(false, "a"), &Value::Null);
    let deferred = json!({"deferred_changes": [{"resource_change": change("delete")}]});
    assert_eq!(lines(&cli.review("k", deferred).await.unwrap().findings), ["plan_destroys_data k aws_db_instance.a"]);
    let unknown = json!({"resource_changes": [change("archive")]});
    assert_eq!(cli.review("k", unknown).await.unwrap().outcome(), Outcome::Unchecked);
}

#[test]
fn every_plan_in_a_file_is_read_and_what_is_no_plan_is_named() {
    let plan = json!({"resource_changes": []});
    let two = tfstate::plan::from_json(format!("{plan}\r\n\u{feff}{plan}").as_bytes()).unwrap();
    let cut_short = tfstate::plan::from_json(format!("{plan}\n{{\"resource_changes\": [").as_bytes()).unwrap();
    assert_eq!([two, cut_short].map(|all| (all.plans.len(), all.unread.is_some())), [(2, false), (1, true)]);
}

#[tokio::test(start_paused = true)]
async fn a_state_that_is_cut_short_is_unchecked_under_any_key() {
    let world = World::new(0);
    world.apply("prod/app");
    world.get().put("prod/network", Some(&state("l", 1, 0..9)[..200]));
    world.get().put("prod/notes", Some("Not a state."));
    assert_eq!(lines(&world.cli().drift("prod").await.unwrap().findings), ["unchecked prod/network"]);
}

#[tokio::test(start_paused = true)]
async fn destroying_a_copy_of_a_state_is_no_move() {
    let world = World::new(0);
    world.write_queues("prod", 0..6).await;
    world.write_queues("copy", 0..6).await;
    (0..6).for_each(|n| world.change(&format!("q{n}"), Value::Null));
    world.write_queues("copy", 0..0).await;
    assert_eq!(lines(&world.cli().check("copy").await.unwrap().findings), ["mass_removal copy"]);
    assert_eq!(world.settled().await, [("copy".into(), Kind::MassRemoval, Status::New)]);
}

#[tokio::test(start_paused = true)]
async fn objects_that_were_destroyed_after_a_newer_copy_was_made_have_not_moved() {
    let world = World::new(0);
    world.write_queues("prod", 0..6).await;
    world.write_queues("copy", 0..6).await;
    (0..6).for_each(|n| world.change(&format!("q{n}"), Value::Null));
    world.write_queues("prod", 0..0).await;
    assert_eq!(lines(&world.cli().check("prod").await.unwrap().findings), ["mass_removal prod"]);
    assert_eq!(world.settled().await, [("prod".into(), Kind::MassRemoval, Status::New)]);
}

#[tokio::test(start_paused = true)]
async fn restoring_a_state_that_another_was_pushed_over_is_no_move() {
    let world = World::new(0);
    let write = async |key, lineage, first: usize| {
        let addresses: Vec<_> = (0..10).map(|n| format!("aws_sqs_queue.q{n}")).collect();
        let queues: Vec<_> = addresses.iter().map(String::as_str).zip((first..).map(queue)).collect();
        world.apply_with(key, &queues, json!({"lineage": lineage}));
        world.written(key).await;
    };
    write("prod", "p", 0).await;
    write("staging", "s", 10).await;
    write("prod", "s", 10).await;
    write("prod", "p", 0).await;
    assert!(world.settled().await.iter().all(|(_, kind, _)| *kind != Kind::ResourcesMoved));
    assert_eq!(world.cli().audit().await.unwrap().findings, []);
}

#[tokio::test(start_paused = true)]
async fn a_digest_mismatch_stays_open_when_a_run_fails_on_it() {
    let world = World::new(0);
    let Deployed { env, findings, .. } = &world.deployed("").as_role("state-check");
    world.get().put("k", Some(&state("l", 1, 0..9)));
    world.get().digests.insert("k".into(), "0".repeat(32));
    world.wait(Span::minutes(1));
    check_digest(env, findings, &at("k")).await.unwrap();
    for operation in ["OperationTypePlan", "OperationTypeApply"] {
        let lock = LockRecord { id: "id".into(), operation: operation.into(), ..LockRecord::default() };
        world.wait(Span::minutes(1));
        world.get().put("k.tflock", Some(&json!(lock).to_string()));
        world.get().put("k.tflock", None);
        check_digest(env, findings, &at("k")).await.unwrap();
        assert_eq!(world.deployed("").open_findings().await.len(), 1);
        assert_eq!(lines(&world.cli().check("k").await.unwrap().findings), ["digest_mismatch k"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_late_event_of_one_drill_does_not_judge_the_write_of_the_next() {
    let world = World::new(0);
    let Deployed { env, findings, .. } = &world.deployed("").as_role("state-check");
    let [first, second] = ["first", "second"].map(|id| {
        let staged = Staged::new(id, &at(""));
        world.get().put(&staged.bad_write.key, Some(&staged.good_state()));
        Hint { version: Some(world.get().put(&staged.bad_write.key, Some(&staged.bad_state()))), ..Hint::default() }
    });
    let written = &Staged::new("", &at("")).bad_write;
    judge_event(env, findings, written, &first).await;
    assert_eq!(world.alerted(), []);
    judge_event(env, findings, written, &second).await;
    let alerted: Vec<_> = world.alerted().iter().map(|finding| (finding.kind, finding.severity)).collect();
    assert_eq!(alerted, [(Kind::StateCorrupt, Severity::Info)]);
}
