//! Large findings, many findings and many states: nothing is cut or jammed, and a job's work does not grow with them.

use rules::Span;
use serde_json::{Value, json};

use crate::world::World;

const NO_AUDIT: &str = "checks.skip = ['owned_twice', 'stale_reference', 'secret_in_state', 'orphaned']";

pub fn long_tags(value: &str) -> Value {
    (0..20).map(|n| (format!("tag{n}"), value.repeat(1000 / value.len()))).collect()
}

#[tokio::test(start_paused = true)]
async fn each_owner_of_a_run_too_large_for_one_alert_hears_of_its_finding() {
    let world = World::new(0);
    let mut config = String::new();
    for n in 0..45 {
        world.apply_all(&format!("team{n}"), &[("aws_dynamodb_table.t", json!({"id": n.to_string(), "tags": {}}))]);
        world.change(&n.to_string(), json!({"tags": long_tags("x")}));
        config += &format!("[[states]]\nmatch = 'team{n}'\nowner = 'owner{n}'\n");
    }
    world.scheduled_scan(&config).await;
    let alerts = world.get().alerts.clone();
    let owners: std::collections::BTreeSet<_> = alerts.iter().flat_map(|alert| &alert.owners).collect();
    assert_eq!((owners.len(), world.alerted().len()), (45, 45));
    for alert in &alerts {
        let email = render::email(alert);
        assert!(alert.title.starts_with("First scan") && alert.omitted == 0 && email.len() < 200_000);
        assert!(alert.findings.iter().all(|finding| email.contains(&finding.id)));
    }
    assert!(world.get().records.keys().all(|(partition, _)| partition != "outbox"));
}

#[tokio::test(start_paused = true)]
async fn thousands_of_differences_are_one_small_finding_and_one_more_is_still_alerted() {
    let world = World::new(0);
    world.apply_all("k", &[("aws_wafv2_ip_set.s", json!({"id": "s", "addresses": []}))]);
    for count in [5000, 5001] {
        let addresses: Vec<_> = (0..count).map(|n| format!("10.{}.{}.0/24", n / 256, n % 256)).collect();
        world.change("s", json!({"addresses": addresses}));
        assert!(world.scheduled_scan("").await);
        let finding = world.alerted().remove(0);
        assert_eq!(finding.message, format!("addresses changed outside Terraform ({count} differences)."));
        assert_eq!((finding.changes.len(), finding.truncated, world.take_alerted().len()), (20, true, 1));
        assert!(world.get().records.values().all(|item| item.json.len() < 20_000));
    }
}

fn role(policies: &[&str]) -> Value {
    json!({"id": "app", "name": "app", "managed_policy_arns": policies})
}

fn attach(world: &World, policy: &str) {
    world.apply_all(
        policy,
        &[("aws_iam_role_policy_attachment.a", json!({"id": policy, "role": "app", "policy_arn": policy}))],
    );
}

#[tokio::test(start_paused = true)]
async fn the_buckets_are_listed_once_for_a_run_and_again_only_for_a_new_difference_that_a_sibling_could_explain() {
    let world = World::new(0);
    world.start_clock();
    for n in 0..30 {
        world.apply(&n.to_string());
        world.resize(&n.to_string(), 2);
    }
    world.apply_all("role", &[("aws_iam_role.app", role(&[]))]);
    attach(&world, "managed");
    let listings = || std::mem::take(&mut world.get().listings);
    for (policies, expected) in [(&["managed"][..], 1), (&["managed", "extra"], 2), (&["managed", "extra"], 1)] {
        world.change("app", role(policies));
        world.scheduled_scan(NO_AUDIT).await;
        assert_eq!(listings(), expected, "{policies:?}");
    }
    world.take_alerted();

    let worker = world.worker("");
    world.announce(&worker, "sqs", "7").await.unwrap();
    assert_eq!(listings(), 0);
    attach(&world, "later");
    world.change("app", role(&["managed", "extra", "later"]));
    world.announce(&worker, "iam", "app").await.unwrap();
    assert_eq!((listings(), world.take_alerted()), (1, vec![]));
}

#[tokio::test(start_paused = true)]
async fn calls_that_name_nothing_share_a_listing_and_a_new_resource_is_still_matched() {
    let world = World::new(0);
    world.start_clock();
    (0..200).for_each(|n| world.apply(&n.to_string()));
    let worker = world.worker("");
    world.announce(&worker, "glue", "first").await.unwrap();
    world.apply("new");
    world.resize("new", 2);
    for name in ["nobody's", "new", "nor this"] {
        world.announce(&worker, "sqs", name).await.unwrap();
    }
    world.wait(Span::minutes(3));
    world.work_once(&worker).await;
    let listings = world.get().listings;
    assert_eq!((listings, world.take_titles()), (2, vec!["Drift in new".into()]));
}

#[tokio::test(start_paused = true)]
async fn listings_of_children_count_against_the_cap_on_reads() {
    let world = World::new(0);
    world.apply_all("k", &[("aws_lambda_function.f", json!({"id": "f", "function_name": "f"}))]);
    world.scheduled_scan("drift.reads_per_second.lambda = 1").await;
    // The function, its permissions and its URL.
    assert_eq!(world.get().reads_reserved, 3);
}
