//! What a plain revert does, by the evidence at hand. `tests/test_revert.py` has the real provider do it.

use rules::Span;
use rules::additions::KnownTool;
use rules::drift::Obstacle;
use rules::finding::RevertOutcome;
use rules::repair::{Doubt, Refusal, Unread};
use serde_json::{Value, json};
use warden::worker::follow;

use crate::cli::{ADMIN, Flags, attachment, role};
use crate::repairs::{acted, group, refusals};
use crate::reverts::{RULE, database};
use crate::scanner::ACCOUNT;
use crate::world::{World, at, denied};

pub fn rule(port: u16, from: &str) -> Value {
    json!({"protocol": "tcp", "from_port": port, "to_port": port, "cidr_blocks": [from]})
}

pub fn with_rules(rules: &[Value]) -> Value {
    let mut group = group(&[], "a");
    group["ingress"] = rules.into();
    group
}

/// The state `k` holds one resource, which the cloud has otherwise.
pub fn drifted(address: &str, stored: Value, live: Value) -> World {
    let world = World::new(0);
    world.change(stored["id"].as_str().unwrap(), live);
    world.apply_all("k", &[(address, stored)]);
    world
}

fn with_admin() -> World {
    drifted("aws_iam_role.r", role("r", &[]), role("r", &[ADMIN]))
}

/// What a revert of `k` did, and why it left the rest.
async fn reverted(world: &World, flags: Flags<'_>) -> (usize, Vec<String>) {
    let reverted = world.cli_with_deployment().revert_with("k", flags).await.unwrap();
    (acted(world).len(), refusals(&reverted.tasks))
}

async fn plain(world: &World) -> (usize, Vec<String>) {
    reverted(world, Flags::default()).await
}

async fn with_code(world: &World, code: &str) -> (usize, Vec<String>) {
    reverted(world, Flags { code: Some(code), ..Flags::default() }).await
}

fn left(reason: impl ToString) -> (usize, Vec<String>) {
    (0, vec![reason.to_string()])
}

type Stage<'a> = &'a dyn Fn(&World);

const DONE: (usize, Vec<String>) = (1, Vec::new());

async fn deliver(world: &World, agent: &str, policy: &str) {
    world.wait(Span::minutes(1));
    let now = world.get().now();
    let record = json!({"eventID": now, "eventSource": "iam.amazonaws.com", "eventName": "AttachRolePolicy", "eventTime": now,
        "recipientAccountId": ACCOUNT, "userAgent": agent, "requestParameters": {"roleName": "r", "policyArn": policy}});
    follow(&world.worker(""), &[record], None).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_critical_item_goes_unless_something_speaks_for_it_and_then_only_its_id_removes_it() {
    let had_it = |key: &'static str| {
        move |world: &World| {
            let own = if key == "k" { vec![("aws_iam_role.r", role("r", &[]))] } else { Vec::new() };
            world.apply_all(
                key,
                &[own.clone(), vec![("aws_iam_role_policy_attachment.a", attachment("r", ADMIN))]].concat(),
            );
            world.apply_all(key, &own);
            world.wait(Span::hours(100 * 24));
        }
    };
    let listed_it = |world: &World| {
        world.apply_all("k", &[("aws_iam_role.r", role("r", &[ADMIN]))]);
        world.apply_all("k", &[("aws_iam_role.r", role("r", &[]))]);
    };
    let hide_history = |world: &World| {
        world.apply_all("k", &[("aws_iam_role.r", role("r", &[]))]);
        world.break_at("read version", "k", denied());
    };
    let cases: [(Stage, Option<Doubt>); 8] = [
        (&|_| (), None),
        (&had_it("k"), Some(Doubt::WasInAState)),
        (&had_it("team"), Some(Doubt::WasInAState)),
        (&listed_it, Some(Doubt::WasInAState)),
        (&|world| world.get().lock("new", "live", "OperationTypeApply"), Some(Doubt::OtherStateLocked(at("new")))),
        (&|world| world.get().lock("new", "live", "OperationTypePlan"), None),
        (&hide_history, Some(Doubt::Unread(Unread::History))),
        (
            &|world| {
                world.get().lock("new", "dead", "OperationTypeApply");
                world.wait(Span::hours(13));
            },
            None,
        ),
    ];
    for (stage, doubt) in cases {
        let world = with_admin();
        stage(&world);
        let cli = world.cli();
        let first = cli.revert("k", &["aws_iam_role.r"]).await.unwrap();
        assert_eq!(refusals(&first.tasks), Vec::from_iter(doubt.iter().map(Doubt::to_string)));
        if let Some(item) = &first.tasks[0].item {
            assert_eq!(acted(&world), [""; 0]);
            let second = cli.revert_with("k", Flags { items: &[item], ..Flags::default() }).await.unwrap();
            assert_eq!(second.report.outcome(), rules::Outcome::Clean);
        }
        assert_eq!(acted(&world).len(), 1, "{doubt:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn cloudtrail_speaks_only_for_the_item_that_the_latest_call_by_a_tool_made() {
    let terraform = "terraform-provider-aws/6.46.0";
    for (calls, expected) in [
        (vec![(terraform, ADMIN)], left(Doubt::CalledBy(KnownTool::Terraform))),
        (
            vec![("cloudformation.amazonaws.com", ADMIN), ("console", "other")],
            left(Doubt::CalledBy(KnownTool::CloudFormation)),
        ),
        (vec![(terraform, "other")], DONE),
        (vec![(terraform, ADMIN), ("console", ADMIN)], DONE),
    ] {
        let world = with_admin();
        for (agent, policy) in calls {
            deliver(&world, agent, policy).await;
        }
        assert_eq!(plain(&world).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_only_uses_a_resource_gets_no_blame() {
    let world = drifted("aws_security_group.g", with_rules(&[]), with_rules(&[rule(22, "0.0.0.0/0")]));
    let record = json!({"eventID": "e", "eventSource": "ec2.amazonaws.com", "eventName": "RunInstances",
        "recipientAccountId": ACCOUNT, "userIdentity": {"arn": "launcher"}, "requestParameters": {"groupId": "sg"}});
    follow(&world.worker(""), &[record], None).await.unwrap();
    world.work_off("").await;
    world.scheduled_scan("").await;
    let actors: Vec<_> = world.deployed("").open_findings().await.into_iter().map(|open| open.finding.actor).collect();
    assert_eq!(actors, [None]);
}

#[tokio::test(start_paused = true)]
async fn an_exempt_role_that_only_used_a_group_protects_no_later_change_to_it() {
    let config = "[[revert]]\nstate = '*'\nexempt_roles = ['on-call']";
    for (opener, reverts) in [("intruder", 1), ("on-call", 0)] {
        let world = drifted("aws_security_group.g", with_rules(&[]), with_rules(&[]));
        let call = async |role: &str, name: &str| {
            let now = world.get().now();
            let arn = format!("arn:aws:sts::{ACCOUNT}:assumed-role/{role}/session");
            let record = json!({"eventID": name, "eventSource": "ec2.amazonaws.com", "eventName": name, "eventTime": now,
                "recipientAccountId": ACCOUNT, "userIdentity": {"arn": arn}, "requestParameters": {"groupId": "sg"}});
            follow(&world.worker(config), &[record], None).await.unwrap();
        };
        call("on-call", "RunInstances").await;
        world.wait(Span::minutes(10));
        world.change("sg", with_rules(&[rule(22, "0.0.0.0/0")]));
        call(opener, "AuthorizeSecurityGroupIngress").await;
        world.revert_under(config, &world.queued_revert()).await.unwrap();
        assert_eq!(acted(&world).len(), reverts, "{opener}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_only_denies_stays() {
    let own = &format!("arn:aws:iam::{ACCOUNT}:policy/own");
    for (arn, effect, expected) in [
        ("arn:aws:iam::aws:policy/AWSCompromisedKeyQuarantineV3", "Deny", left(Doubt::OnlyDenies)),
        (own, "Deny", left(Doubt::OnlyDenies)),
        (own, "Allow", DONE),
    ] {
        let world = drifted("aws_iam_role.r", role("r", &[]), role("r", &[arn]));
        world.change(own, json!({"policy": json!({"Statement": [{"Effect": effect, "Action": "*"}]}).to_string()}));
        assert_eq!(plain(&world).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_code_settles_a_list_only_where_its_items_are_known() {
    let block = |port: &str| {
        format!("from_port = {port}\nto_port = {port}\nprotocol = \"6\"\ncidr_blocks = [\"10.0.0.0/8\"]\n")
    };
    let code = |body: &str| format!("resource \"aws_security_group\" \"g\" {{\n{body}\n}}\n");
    let fixed = |port| code(&format!("ingress {{\n{}}}", block(port)));
    let dynamic = |ports| {
        code(&format!("dynamic \"ingress\" {{\nfor_each = {ports}\ncontent {{\n{}}}\n}}", block("ingress.value")))
    };
    let [ours, more] = [443, 80].map(|port| rule(port, "10.0.0.0/8"));
    let with_a_new_rule =
        |port| fixed("443") + &format!("resource \"aws_security_group_rule\" \"accepted\" {{\n{}}}", block(port));
    for (code, extra, missing) in [
        (fixed("443"), DONE, DONE),
        (dynamic("[443]"), DONE, DONE),
        (code(""), left(Doubt::MayBeSomeones), left(Doubt::NotListedInCode)),
        (dynamic("[]"), left(Doubt::MayBeSomeones), left(Doubt::NotListedInCode)),
        (dynamic("data.x.y.ports"), left(Doubt::MayBeSomeones), left(Doubt::NotListedInCode)),
        (dynamic("[80]"), left(Doubt::CodeDiffers), left(Doubt::NotListedInCode)),
        (dynamic("[443, 8443]"), DONE, DONE),
        (with_a_new_rule("80"), left(Doubt::CodeDiffers), DONE),
        (with_a_new_rule("var.unknown"), left(Doubt::CodeDiffers), DONE),
        (with_a_new_rule("8443"), DONE, DONE),
    ] {
        let stored = with_rules(std::slice::from_ref(&ours));
        let world = drifted("aws_security_group.g", stored.clone(), with_rules(&[ours.clone(), more.clone()]));
        assert_eq!(with_code(&world, &code).await, extra, "{code}");
        assert_eq!(
            with_code(&drifted("aws_security_group.g", stored, with_rules(&[])), &code).await,
            missing,
            "{code}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_controllers_rule_and_tag_stay_whatever_the_code_says_and_no_alert_offers_to_remove_them() {
    let mut marked = rule(31000, "0.0.0.0/0");
    marked["description"] = "kubernetes.io/rule/nlb/client=a1".into();
    let mut live = with_rules(&[marked]);
    live["tags"]["kubernetes.io/cluster/prod"] = "owned".into();
    let world = drifted("aws_security_group.g", with_rules(&[]), live);
    let code = "resource \"aws_security_group\" \"g\" {\ningress = []\n}";
    assert_eq!(with_code(&world, code).await, (0, vec![Doubt::MadeBy("Kubernetes").to_string()]));
    let [finding] = &world.cli().drift("k").await.unwrap().findings[..] else { panic!() };
    assert_eq!(finding.severity, rules::Severity::Warning);
    assert!(
        finding
            .next_steps
            .iter()
            .all(|step| !step.to_string().contains("--item") && !step.to_string().contains("revoke"))
    );
}

fn policy(statements: &[&Value]) -> Value {
    json!({"id": "b", "bucket": "b", "policy": json!({"Statement": statements}).to_string()})
}

#[tokio::test(start_paused = true)]
async fn awss_own_statements_are_no_drift_and_outlast_a_revert_and_a_deleted_principal_stays_deleted() {
    let allow = |principal: &str| json!({"Effect": "Allow", "Action": "s3:*", "Principal": {"AWS": principal}});
    let logs = |action| {
        json!({"Sid": "AWSLogDeliveryWrite", "Effect": "Allow", "Action": action, "Principal": {"Service": "delivery.logs.amazonaws.com"},
        "Condition": {"StringEquals": {"aws:SourceAccount": ACCOUNT}}})
    };
    let ours = &allow(&format!("arn:aws:iam::{ACCOUNT}:role/app"));
    let with = |live: &[&Value]| drifted("aws_s3_bucket_policy.p", policy(&[ours]), policy(live));
    assert_eq!(plain(&with(&[ours, &logs("s3:PutObject")])).await, (0, vec![]));
    assert_eq!(plain(&with(&[ours, &logs("s3:*")])).await, DONE);
    let world = with(&[ours, &logs("s3:PutObject"), &allow("*")]);
    assert_eq!(plain(&world).await, DONE);
    assert_eq!(world.get().cloud["b"], policy(&[ours, &logs("s3:PutObject")]));

    let world = with(&[&allow("AROA1234567890ABCDEFG")]);
    assert_eq!(world.cli().drift("k").await.unwrap().findings[0].severity, rules::Severity::Warning);
    assert_eq!(with_code(&world, "resource \"aws_s3_bucket_policy\" \"p\" {}").await, left(Doubt::PrincipalDeleted));
}

#[tokio::test(start_paused = true)]
async fn a_value_needs_to_be_critical_or_in_known_code_or_named() {
    let tagged = || drifted("aws_db_instance.a", database(false, "a"), database(false, "b"));
    assert_eq!(plain(&tagged()).await, left(Doubt::CodeUnknown));
    assert_eq!(with_code(&tagged(), "resource \"aws_db_instance\" \"a\" {}").await, DONE);
    assert_eq!(reverted(&tagged(), Flags { addresses: &["aws_db_instance.a"], ..Flags::default() }).await, DONE);

    let exposed = || drifted("aws_db_instance.a", database(false, "a"), database(true, "a"));
    let edited = "resource \"aws_db_instance\" \"a\" {\npublicly_accessible = true\n}";
    assert_eq!(with_code(&exposed(), edited).await, left(Doubt::CodeDiffers));
    let world = exposed();
    world.apply_all("new", &[("aws_db_instance.a", database(true, "a"))]);
    assert_eq!(plain(&world).await, left(Doubt::AlsoManagedBy(at("new"))));
    let world = exposed();
    world.apply_all("k", &[("aws_db_instance.a", database(true, "a"))]);
    world.apply_with("k", &[("aws_db_instance.a", database(false, "a"))], json!({"serial": 0}));
    assert_eq!(plain(&world).await, left(Doubt::RolledBack));
}

#[tokio::test(start_paused = true)]
async fn what_the_provider_would_do_on_the_side_is_turned_off_or_refused() {
    let with = |name: &str, value: Value| {
        let mut stored = database(false, "a");
        stored[name] = value;
        drifted("aws_db_instance.a", stored, json!({"publicly_accessible": true}))
    };
    assert_eq!(plain(&with("apply_immediately", true.into())).await, DONE);
    let blue_green = with("blue_green_update", json!([{"enabled": true}]));
    assert_eq!(plain(&blue_green).await, left(Obstacle::Replaces("blue_green_update")));

    let template = |tokens, default| json!({"id": "lt-0123abcd", "default_version": default, "metadata_options": [{"http_tokens": tokens}]});
    let with = |default| drifted("aws_launch_template.t", template("required", 1), template("optional", default));
    let world = with(1);
    plain(&world).await;
    assert_eq!(world.get().cloud["lt-0123abcd"], template("required", 1));
    assert_eq!(plain(&with(2)).await, (0, vec![Obstacle::NotAllowed.to_string(), Obstacle::NotAlone.to_string()]));
}

#[tokio::test(start_paused = true)]
async fn a_key_is_never_enabled_and_is_disabled_only_by_its_id_and_never_the_callers_own() {
    let with = |id: &str, stored: &str, live: &str| {
        let world = World::new(0);
        let identity = ("data.aws_caller_identity.me", json!({"id": ACCOUNT, "account_id": ACCOUNT}));
        world.apply_all("k", &[("aws_iam_access_key.k", json!({"id": id, "status": stored})), identity]);
        world.change(id, json!({"status": live}));
        world
    };
    assert_eq!(plain(&with("AKIAOLD", "Active", "Inactive")).await, left(Obstacle::EnablesAKey));
    assert_eq!(plain(&with("AKIAOLD", "Inactive", "Active")).await, left(Doubt::AccessKey));
    assert_eq!(plain(&with("AKIAOWN", "Inactive", "Active")).await, left(Refusal::OwnKey));
}

#[tokio::test(start_paused = true)]
async fn it_acts_only_in_an_account_that_the_state_or_a_person_names() {
    let policy = |action| json!({"id": "app:own", "role": "app", "name": "own", "policy": json!({"Statement": [{"Effect": "Allow", "Action": action}]}).to_string()});
    let with = |account: Option<&str>| {
        let world = World::new(0);
        let source = account
            .map(|id| ("data.aws_iam_role.app", json!({"id": "app", "arn": format!("arn:aws:iam::{id}:role/app")})));
        world.apply_all("k", &Vec::from_iter(source.into_iter().chain([("aws_iam_role_policy.p", policy("s3:Get*"))])));
        world.change("app:own", policy("*"));
        world
    };
    let other = Refusal::OtherAccount { named: "222222222222".into(), actual: ACCOUNT.into() };
    assert_eq!(plain(&with(Some("222222222222"))).await, left(other));
    assert_eq!(plain(&with(Some(ACCOUNT))).await, DONE);
    assert_eq!(plain(&with(None)).await, left(Refusal::AccountUnknown(ACCOUNT.into())));
    assert_eq!(reverted(&with(None), Flags { account: Some(ACCOUNT), ..Flags::default() }).await, DONE);
    let wrong = Flags { account: Some("222222222222"), ..Flags::default() };
    assert!(with(None).cli().revert_with("k", wrong).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn capacity_is_an_autoscalers_only_where_there_is_one() {
    let table = |units: u32| json!({"id": "orders", "name": "orders", "arn": format!("arn:aws:dynamodb:us-east-1:{ACCOUNT}:table/orders"), "read_capacity": units});
    let target = (
        "aws_appautoscaling_target.t",
        json!({"id": "t", "resource_id": "table/orders", "service_namespace": "dynamodb"}),
    );
    for (in_the_cloud, in_a_state) in [(false, false), (true, false), (false, true)] {
        let world = drifted("aws_dynamodb_table.t", table(5), table(1));
        if !in_the_cloud {
            world.change("autoscaler", Value::Null);
        }
        world.apply_all("scaling", &Vec::from_iter(in_a_state.then(|| target.clone())));
        let is_scaled = in_the_cloud || in_a_state;
        let severity = world.cli().drift("k").await.unwrap().findings[0].severity;
        assert_eq!(severity == rules::Severity::Info, is_scaled);
        let named = reverted(&world, Flags { addresses: &["aws_dynamodb_table.t"], ..Flags::default() }).await;
        assert_eq!(named, if is_scaled { left(Doubt::Expected) } else { DONE });
    }
}

#[tokio::test(start_paused = true)]
async fn an_alerts_command_covers_only_its_change_and_stops_if_that_has_changed() {
    let [ssh, rdp] = [22, 3389].map(|port| rule(port, "0.0.0.0/0"));
    let world = drifted("aws_security_group.g", with_rules(&[]), with_rules(std::slice::from_ref(&ssh)));
    world.scheduled_scan("").await;
    let steps = world.deployed("").open_findings().await.remove(0).finding.next_steps;
    let command = steps.iter().find_map(|step| step.command.as_ref()?.split_once("--item ")).unwrap().1;
    let flags = |items| Flags { items, ..Flags::default() };
    let item = [command.split(' ').next().unwrap()];

    world.change("sg", with_rules(std::slice::from_ref(&rdp)));
    assert!(world.cli().revert_with("k", flags(&item)).await.is_err());
    world.change("sg", with_rules(&[ssh, rdp.clone()]));
    assert_eq!(world.cli().revert_with("k", flags(&item)).await.unwrap().report.outcome(), rules::Outcome::Clean);
    assert_eq!(world.get().cloud["sg"]["ingress"], json!([rdp]));
}

#[tokio::test(start_paused = true)]
async fn drift_revert_waits_for_a_running_apply_and_says_once_why_it_leaves_a_split() {
    let world = with_admin();
    world.get().lock("team", "live", "OperationTypeApply");
    world.scheduled_scan(RULE).await;
    let job = world.queued_revert();
    let told = || world.alerted().into_iter().filter_map(|finding| finding.revert).collect::<Vec<_>>();
    world.revert(&job).await.unwrap();
    assert_eq!(told(), []);

    world.get().locks.clear();
    world.apply_all("team", &[("aws_iam_role_policy_attachment.a", attachment("r", ADMIN))]);
    world.apply_all("team", &[]);
    world.revert(&job).await.unwrap();
    world.revert(&job).await.unwrap();
    assert_eq!((told(), acted(&world)), (vec![RevertOutcome::Stopped], vec![]));
}

#[tokio::test(start_paused = true)]
async fn no_alert_offers_to_give_back_what_terraform_may_have_taken_away() {
    let world = drifted("aws_iam_role.r", role("r", &[ADMIN]), role("r", &[]));
    let steps = world.cli().drift("k").await.unwrap().findings.remove(0).next_steps;
    assert!(steps.iter().all(|step| !step.to_string().contains("--apply")), "{steps:?}");
    assert_eq!(plain(&world).await, left(Doubt::NotListedInCode));
}
