//! `revert` and `accept` act on what was read, and on nothing that is only a guess.

use rules::repair::{Doubt, Task, TaskOutcome, Unread};
use rules::{Outcome, Span};
use serde_json::{Value, json};
use warden::store::code_name;
use warden::{Error, MaybeDeployed};

use crate::cli::{ADMIN, Cli, Flags, attachment, lines, planned, role, says_unchecked};
use crate::reverts::database;
use crate::world::{World, at, denied, unavailable};

pub const IGNORING: &str = r#"
resource "aws_db_instance" "a" {
  publicly_accessible = false
}
resource "aws_security_group" "g" {
  lifecycle {
    ignore_changes = [tags]
  }
}
"#;

/// `team` attaches one policy to the role in `iam`.
fn shared_role() -> World {
    let world = World::new(0);
    world.apply_all("iam", &[("aws_iam_role.r", role("r", &[]))]);
    world.apply_all("team", &[("aws_iam_role_policy_attachment.a", attachment("r", ADMIN))]);
    world.change("r", role("r", &[ADMIN]));
    world
}

/// The database has been made public, and the group has been given the tag that `IGNORING` ignores.
fn with_an_ignored_tag() -> World {
    let world = World::new(0);
    world.apply_all("db", &[("aws_db_instance.a", database(false, "a")), ("aws_security_group.g", group(&[], "a"))]);
    world.change("db", database(true, "a"));
    world.change("sg", group(&[], "b"));
    world
}

pub fn acted(world: &World) -> Vec<String> {
    std::mem::take(&mut world.get().acted)
}

pub fn refusals(tasks: &[Task]) -> Vec<String> {
    tasks.iter().filter(|task| task.outcome == TaskOutcome::Refused).filter_map(|task| task.reason.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_item_goes_only_if_every_other_state_was_read_and_none_manages_it() {
    let encrypted = json!({"serial": 1, "encryption_version": "v0", "encrypted_data": "AAAA"}).to_string();
    let hide: [&dyn Fn(&World); 4] = [
        &|world| _ = world.get().broken.insert("list", denied()),
        &|world| world.break_at("read", "team", denied()),
        &|world| world.break_at("read", "team", unavailable()),
        &|world| _ = world.get().put("team", Some(&encrypted)),
    ];
    for (case, hide) in hide.iter().enumerate() {
        let world = shared_role();
        hide(&world);
        for addresses in [&[][..], &["aws_iam_role.r"]] {
            let reverted = world.cli().revert("iam", addresses).await.unwrap();
            assert_eq!(refusals(&reverted.tasks), [Unread::OtherStates.to_string()], "case {case}");
            assert!(says_unchecked(&reverted.report) && acted(&world).is_empty(), "case {case}");
        }
        let accepted = world.cli().accept("iam", "resource \"aws_iam_role\" \"r\" {}").await.unwrap();
        assert_eq!((refusals(&accepted.tasks).len(), accepted.lines), (1, vec![]), "case {case}");
    }

    let world = shared_role();
    assert!(world.cli().revert("iam", &[]).await.unwrap().tasks.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_the_state_holds_is_put_back_whatever_other_states_may_say() {
    let world = shared_role();
    world.apply_all("vpn", &[("aws_security_group.g", group(&[], "a"))]);
    world.change("sg", group(&[], "b"));
    world.break_at("read", "team", denied());
    let reverted = world.cli().revert("vpn", &["aws_security_group.g"]).await.unwrap();
    assert_eq!((reverted.report.outcome(), acted(&world).len()), (Outcome::Clean, 1));
}

pub fn group(ports: &[u16], team: &str) -> Value {
    let rule = |port| json!({"protocol": "udp", "from_port": port, "to_port": port, "cidr_blocks": ["0.0.0.0/0"]});
    json!({"id": "sg", "arn": format!("arn:aws:ec2:us-east-1:{}:security-group/sg", crate::scanner::ACCOUNT), "tags": {"team": team}, "ingress": ports.iter().map(rule).collect::<Vec<_>>()})
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_an_apply_may_have_added_stays_until_a_person_names_it() {
    let world = World::new(0);
    world.apply_all("vpn", &[("aws_security_group.g", group(&[], "a"))]);
    world.apply_all("vpn", &[("aws_security_group.g", group(&[1194], "a"))]);
    world.change("sg", group(&[1194], "b"));
    let reverted = world.cli().revert("vpn", &["aws_security_group.g"]).await.unwrap();
    assert_eq!(acted(&world), [r#"sg: set tags to {"team":"a"}"#]);
    assert_eq!(refusals(&reverted.tasks), [Doubt::MayBeInCode.to_string()]);

    let item = reverted.tasks.iter().find_map(|task| task.item.as_deref()).unwrap();
    world.cli().revert_with("vpn", Flags { items: &[item], ..Flags::default() }).await.unwrap();
    assert_eq!(world.get().cloud["sg"]["ingress"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn the_same_attachment_in_another_account_explains_nothing() {
    let world = shared_role();
    let in_dev =
        json!({"id": "r", "name": "r", "arn": "arn:aws:iam::222222222222:role/r", "managed_policy_arns": [ADMIN]});
    world
        .apply_all("team", &[("aws_iam_role.r", in_dev), ("aws_iam_role_policy_attachment.a", attachment("r", ADMIN))]);

    let drift = planned("aws_iam_role.r", "update", &role("r", &[]), &role("r", &[ADMIN]));
    let reviewed = world.cli().review("iam", json!({"resource_drift": [drift]})).await.unwrap();
    assert_eq!(lines(&reviewed.findings), ["plan_absorbs_drift iam aws_iam_role.r"]);
    world.cli().revert("iam", &[]).await.unwrap();
    assert_eq!(acted(&world), [format!("r: remove \"{ADMIN}\"")]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_reverted_while_the_recorded_code_or_the_deployment_is_unread() {
    let world = with_an_ignored_tag();
    world.record("db", IGNORING).await;

    world.break_at("blob", &code_name(&at("db")), unavailable());
    let reverted = world.cli_with_deployment().revert("db", &[]).await.unwrap();
    assert_eq!(refusals(&reverted.tasks), vec![Unread::Code.to_string(); 2]);
    world.mend();

    let cli = Cli { deployment: MaybeDeployed::OutOfReach(denied()), ..world.cli() };
    assert_eq!(refusals(&cli.revert("db", &[]).await.unwrap().tasks), vec![Unread::Deployment.to_string(); 2]);
    assert_eq!(acted(&world), [""; 0]);

    world.cli_with_deployment().revert("db", &[]).await.unwrap();
    assert_eq!(acted(&world), ["db: set publicly_accessible to false"]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_reverted_during_an_apply_or_while_the_locks_are_unread() {
    let world = World::new(0);
    world.apply_all("db", &[("aws_db_instance.a", database(false, "a"))]);
    world.change("db", database(true, "a"));
    world.get().lock("db", "live", "OperationTypeApply");
    assert!(matches!(world.cli().revert("db", &[]).await, Err(Error::Invalid(_))));
    world.get().locks.clear();
    world.get().broken.insert("locks", denied());
    assert!(matches!(world.cli().revert("db", &[]).await, Err(Error::Denied(_))));
    assert_eq!(acted(&world), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn acknowledged_drift_is_reverted_only_by_name() {
    let world = World::new(0);
    world.apply("k");
    world.resize("k", 2);
    world.apply_all("db", &[("aws_db_instance.a", database(false, "a"))]);
    world.change("db", database(true, "a"));
    world.scheduled_scan("").await;
    world.deployed("").acknowledge(Some(Span::hours(1))).await;
    let cli = world.cli_with_deployment();
    assert_eq!(refusals(&cli.revert("db", &[]).await.unwrap().tasks), [Doubt::Acknowledged.to_string()]);
    cli.revert("db", &["aws_db_instance.a"]).await.unwrap();
    assert_eq!(acted(&world), ["db: set publicly_accessible to false"]);
}

#[tokio::test(start_paused = true)]
async fn accept_edits_what_changed_and_leaves_what_the_code_ignores() {
    let world = with_an_ignored_tag();
    assert_eq!(world.cli().accept("db", IGNORING).await.unwrap().lines, ["publicly_accessible = true"]);
}
