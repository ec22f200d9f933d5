//! Each call of each command fails in turn. The result is then the true one, or says that something could not be read.
//! A command that acts never does what it would not have done with no failure.

use std::collections::BTreeSet;

use rules::{Gap, Kind, Report, Span};
use serde_json::{Value, json};
use warden::Result;
use warden::locks::{Judge, KnownLocks};
use warden::versions::MoveSearch;

use crate::cli::{ADMIN, Cli, attachment, lines, output, planned, remote_state, role, says_unchecked};
use crate::repairs::{IGNORING, group};
use crate::reverts::database;
use crate::world::{Fault, World, at};

const VALUE: &str = "vpc-0123456789";
const ROLE: &str = r#"
resource "aws_iam_role" "r" {
  managed_policy_arns = ["kept", "lost"]
}
"#;

#[derive(Debug, Default, PartialEq)]
struct Answer {
    said: Vec<String>,
    says_unread: bool,
    /// In the cloud or in the code.
    changed: BTreeSet<String>,
}

impl From<Report> for Answer {
    fn from(report: Report) -> Self {
        let said = lines(report.findings.iter().filter(|finding| finding.kind != Kind::Unchecked));
        Answer { said, says_unread: says_unchecked(&report), ..Answer::default() }
    }
}

fn with_gaps(said: impl serde::Serialize, gaps: &[Gap]) -> Answer {
    Answer { said: vec![json!(said).to_string()], says_unread: !gaps.is_empty(), ..Answer::default() }
}

fn stored_role() -> Value {
    role("r", &["kept", "lost"])
}

fn live_role() -> Value {
    role("r", &["kept", "theirs", ADMIN])
}

/// Every difference here has something that may explain it, in another state, an earlier version or the deployment.
async fn estate(is_deployed: bool) -> World {
    let world = World::new(0);
    let main = [
        ("aws_iam_role.r", stored_role()),
        ("aws_db_instance.a", database(false, "a")),
        ("aws_security_group.g", group(&[], "a")),
    ];
    world.apply_with("main", &main, output("vpc", "the-one-before"));
    world.apply_with("main", &main, output("vpc", VALUE));
    let theirs = ("aws_iam_role_policy_attachment.a", attachment("r", "theirs"));
    let reader = ("data.terraform_remote_state.main", remote_state("main", "vpc", "the-one-before"));
    let user = ("aws_sqs_queue.user", json!({"id": "user", "vpc": "the-one-before"}));
    let destroyed = ("aws_iam_role_policy_attachment.b", attachment("r", "lost"));
    world.apply_all("team", &[theirs.clone(), reader.clone(), user.clone(), destroyed]);
    world.apply_all("team", &[theirs, reader, user]);
    world.change("r/lost", Value::Null);
    world.change("r", live_role());
    world.change("db", database(true, "a"));
    for (key, numbers) in [("old", 0..10), ("new", 3..10), ("old", 0..2)] {
        world.wait(Span::minutes(1));
        world.put_queues(key, numbers);
    }
    world.get().lock("stale", "dead", "OperationTypePlan");
    world.wait(Span::hours(3));
    if is_deployed {
        world.record("main", &format!("{IGNORING}{ROLE}")).await;
        world.scheduled_scan("").await;
        world.work_off("").await;
        let open = world.deployed("").open_findings().await;
        let database = open.iter().find(|one| one.finding.address.as_deref() == Some("aws_db_instance.a")).unwrap();
        let silence = crate::deployment::silence(&database.finding.id, None);
        warden::findings::silences::acknowledge(
            &world.deployed("").store(),
            database,
            silence,
            world.deployed("").now(),
        )
        .await
        .unwrap();
    }
    world.change("sg", group(&[], "b"));
    world.get().reads_are_calls = true;
    world
}

async fn holds_for(command: impl AsyncFn(&Cli) -> Result<Answer>) {
    for is_deployed in [false, true] {
        let estate = estate(is_deployed).await;
        let run = async |fault| {
            let world = estate.copy();
            world.fail_at(fault);
            let cli = if is_deployed { world.cli_with_deployment() } else { world.cli() };
            let failed = |_| Answer { says_unread: true, ..Answer::default() };
            let mut answer = command(&cli).await.unwrap_or_else(failed);
            answer.changed.extend(world.get().acted.clone());
            (answer, world.calls())
        };
        let (truth, calls) = run(None).await;
        assert!(!truth.says_unread && !truth.said.is_empty(), "{truth:?}");
        for call in 1..=calls {
            for fault in [Fault::Refuse, Fault::Deny, Fault::Die] {
                let (answer, _) = run(Some((call, fault))).await;
                let case = format!("{fault:?} at call {call}, deployed: {is_deployed}\n{answer:#?}\n{truth:#?}");
                assert!(answer == truth || answer.says_unread, "{case}");
                assert!(answer.changed.is_subset(&truth.changed), "{case}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn drift() {
    holds_for(async |cli| Ok(cli.drift("main").await?.into())).await;
    holds_for(async |cli| Ok(cli.drift("").await?.into())).await;
}

#[tokio::test(start_paused = true)]
async fn audit() {
    holds_for(async |cli| Ok(cli.audit().await?.into())).await;
}

#[tokio::test(start_paused = true)]
async fn revert() {
    holds_for(async |cli| {
        let reverted = cli.revert("main", &[]).await?;
        let said = reverted.tasks.iter().map(|task| format!("{} {:?}", task.address, task.outcome)).collect();
        let could_not_confirm = reverted.tasks.iter().any(|task| task.outcome == rules::repair::TaskOutcome::Failed);
        Ok(Answer { said, says_unread: says_unchecked(&reverted.report) || could_not_confirm, ..Answer::default() })
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn accept() {
    holds_for(async |cli| {
        let accepted = cli.accept("main", &format!("{IGNORING}{ROLE}")).await?;
        Ok(Answer { changed: accepted.lines.into_iter().collect(), ..accepted.report.into() })
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn review() {
    let role = planned("aws_iam_role.r", "update", &stored_role(), &live_role());
    let drifted = planned("aws_db_instance.a", "update", &database(false, "a"), &database(true, "a"));
    let undone = planned("aws_db_instance.a", "update", &database(true, "a"), &database(false, "a"));
    let outputs = json!({"vpc": {"actions": ["delete"]}});
    let plan = json!({"resource_drift": [role, drifted], "resource_changes": [undone], "output_changes": outputs});
    holds_for(async |cli| Ok(cli.review("main", plan.clone()).await?.into())).await;
}

#[tokio::test(start_paused = true)]
async fn check_and_history() {
    holds_for(async |cli| Ok(cli.check("old").await?.into())).await;
    holds_for(async |cli| {
        let rows = warden::versions::history(&cli.env, MoveSearch::Command(&cli.scanner()), &at("old"), 5).await?;
        Ok(Report::on(rows.len(), rows.into_iter().flat_map(|row| row.findings).collect()).into())
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn owner_and_blame() {
    holds_for(async |cli| {
        let owners = warden::estate::owner(&cli.env, &cli.deployment, &[at("")], "q5").await?;
        Ok(with_gaps(&owners, &owners.unread))
    })
    .await;
    holds_for(async |cli| {
        let blame = warden::estate::blame(&cli.env, &cli.deployment, &at("main"), "aws_iam_role.r", 10).await?;
        Ok(with_gaps(&blame.changes, &blame.unread))
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn locks_and_status() {
    holds_for(async |cli| {
        let known = KnownLocks::default();
        Ok(warden::locks::review(&cli.env, &at(""), Judge::Person(None), &known, false).await?.0.into())
    })
    .await;
    holds_for(async |cli| Ok(with_gaps(cli.world.deployed("").overview().await?, &[]))).await;
}
