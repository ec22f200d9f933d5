//! What people read and programs parse, for each kind of finding. Ids are stored, so they must never change.

use rules::Span;
use rules::alert::Alert;
use serde_json::{Value, json};

use crate::every_kind::{CONFIG, local, table};
use crate::world::{World, state};

/// The alerts of an estate that breaks, and is then partly put right.
async fn alerts() -> Vec<Alert> {
    let world = World::new(0);
    world.build_estate();
    world.run_schedules(CONFIG).await;
    world.break_everything();
    world.run_schedules(CONFIG).await;
    world.run_schedules(CONFIG).await;
    world.get().put("restored", Some(&local(state("a", 5, 0..9))));
    world.change("main", json!({}));
    world.apply_all("prod/orders", &[("aws_dynamodb_table.orders", table(9, "data"))]);
    world.wait(Span::hours(12));
    world.run_schedules(CONFIG).await;
    let mut alerts = world.get().alerts.clone();
    alerts.sort_by_key(|alert| (alert.time, alert.states.clone(), alert.findings[0].kind));
    alerts
}

fn lines(all: impl IntoIterator<Item = String>) -> String {
    all.into_iter().map(|line| line + "\n").collect()
}

/// The words of a Slack message, without its structure.
fn words(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) if value["text"].is_string() => vec![fields["text"].as_str().unwrap().into()],
        Value::Object(fields) => fields.values().flat_map(words).collect(),
        Value::Array(items) => items.iter().flat_map(words).collect(),
        _ => Vec::new(),
    }
}

#[tokio::test(start_paused = true)]
async fn ids_json_email_and_slack_are_as_recorded() {
    let alerts = alerts().await;
    let findings = alerts.iter().flat_map(|alert| &alert.findings);
    let id = |finding: &rules::Finding| format!("{} {} {} {}", finding.id, finding.kind, finding.status, finding.state);
    insta::assert_snapshot!("ids", lines(findings.map(id)));
    insta::assert_snapshot!("json", lines(alerts.iter().map(|alert| json!(alert).to_string())));
    let email = |alert| format!("Subject: {}\n{}", render::subject(alert), render::email(alert));
    insta::assert_snapshot!("email", lines(alerts.iter().map(email)));
    insta::assert_snapshot!("slack", lines(alerts.iter().map(|alert| lines(words(&render::slack(alert)["blocks"])))));
}
