//! The CLI and the deployment look at the same estates, and find the same.

use std::collections::BTreeSet;

use fastrand::Rng;
use rules::finding::Check;
use rules::{Finding, Kind, Span, Status};
use serde_json::{Value, json};

use crate::cli::{ADMIN, attachment, lines, output, remote_state, role};
use crate::estate::queue;
use crate::reverts::database;
use crate::world::{World, denied};

/// A few states, with drift, siblings, backups, leftovers and things that can't be read.
fn estate(seed: u64) -> World {
    let world = World::new(seed);
    let mut dice = Rng::with_seed(seed);
    for n in 0..dice.usize(2..5) {
        let key = format!("s{n}.tfstate");
        let name = format!("role{n}");
        let mut resources = vec![("aws_iam_role.r", role(&name, &[])), ("aws_sqs_queue.q", queue(n))];
        resources.extend(dice.bool().then(|| ("aws_sqs_queue.shared", queue(100))));
        let read = if dice.bool() { "value-then" } else { "value-now" };
        resources.extend((n > 0).then(|| ("data.terraform_remote_state.s", remote_state("s0.tfstate", "o", read))));
        let with_one_more = [resources.clone(), vec![("aws_sqs_queue.left", queue(200 + n))]].concat();
        world.apply_with(&key, &with_one_more, output("o", "value-then"));
        world.apply_with(&key, &resources, output("o", "value-now"));
        if dice.bool() {
            world.change(&format!("q{}", 200 + n), Value::Null);
        }
        match dice.u8(..6) {
            0 => world.resize(&format!("q{n}"), 2),
            1 => world.change(&format!("q{n}"), Value::Null),
            2 => _ = world.get().read_errors.insert(format!("q{n}"), "AccessDenied".into()),
            _ => {}
        }
        let sibling = ("aws_iam_role_policy_attachment.a", attachment(&name, ADMIN));
        let in_dev = ("aws_vpc.v", json!({"id": format!("v{n}"), "arn": "arn:aws:ec2:us-east-1:222222222222:vpc/v"}));
        world.change(&name, role(&name, if dice.u8(..4) > 0 { &[ADMIN] } else { &[] }));
        match dice.u8(..5) {
            0 => world.apply_all(&format!("team{n}.tfstate"), &[sibling]),
            1 => world.apply_all(&format!("team{n}.tfstate.old"), &[sibling]),
            2 => world.apply_all(&format!("dev{n}.tfstate"), &[sibling, in_dev]),
            _ => {}
        }
    }
    match dice.u8(..6) {
        0 => world.break_at("read", "s1.tfstate", denied()),
        1 => {
            let encrypted = json!({"serial": 1, "encryption_version": "v0", "encrypted_data": "AAAA"});
            world.get().put("sealed.tfstate", Some(&encrypted.to_string()));
        }
        _ => {}
    }
    world
}

fn ids<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> BTreeSet<String> {
    findings.into_iter().map(|one| format!("{} {} {} {}", one.id, one.kind, one.severity, one.state)).collect()
}

#[tokio::test(start_paused = true)]
async fn they_report_the_same_findings_with_the_same_ids() {
    let mut kinds = BTreeSet::new();
    for seed in 0..60 {
        let world = estate(seed);
        for _ in 0..2 {
            world.wait(Span::hours(6));
            world.scheduled_scan("").await;
            world.work_off("").await;
        }
        let open = world.deployed("").open_findings().await;
        let is_scanned = |check| matches!(check, Check::Drift | Check::Coverage | Check::Estate);
        let deployed: Vec<_> = open.iter().filter(|one| is_scanned(one.check)).map(|one| &one.finding).collect();

        let [with, without] = [world.cli_with_deployment(), world.cli()];
        let with = [with.drift("").await.unwrap().findings, with.audit().await.unwrap().findings].concat();
        let without = [without.drift("").await.unwrap().findings, without.audit().await.unwrap().findings].concat();
        assert_eq!(ids(&with), ids(deployed), "seed {seed}");
        assert_eq!(lines(&without), lines(&with), "seed {seed}");
        kinds.extend(with.iter().map(|finding| finding.kind));
    }
    let expected = [
        Kind::DriftChanged,
        Kind::DriftDeleted,
        Kind::Unchecked,
        Kind::Orphaned,
        Kind::OwnedTwice,
        Kind::StaleReference,
    ];
    assert_eq!(kinds, expected.into());
}

#[tokio::test(start_paused = true)]
async fn a_backup_explains_nothing_and_a_state_that_was_not_named_does() {
    for (key, expected) in [("team.tfstate", &[][..]), ("team.tfstate.old", &["drift_changed iam aws_iam_role.r"])] {
        let world = World::new(0);
        world.apply_all("iam", &[("aws_iam_role.r", role("r", &[]))]);
        world.apply_all(key, &[("aws_iam_role_policy_attachment.a", attachment("r", ADMIN))]);
        world.change("r", role("r", &[ADMIN]));
        world.scheduled_scan("").await;
        assert_eq!(lines(&world.alerted()), expected);
        assert_eq!(lines(&world.cli().drift("iam").await.unwrap().findings), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn drift_shows_a_critical_change_that_an_apply_has_absorbed() {
    let world = World::new(0);
    world.apply_all("db", &[("aws_db_instance.a", database(false, "a"))]);
    world.change("db", database(true, "a"));
    world.scheduled_scan("").await;
    world.apply_all("db", &[("aws_db_instance.a", database(true, "a"))]);
    world.wait(Span::minutes(1));
    let found = world.cli_with_deployment().drift("db").await.unwrap().findings;
    assert_eq!((ids(&found), found[0].status), (ids(&world.alerted()), Status::Absorbed));
}
