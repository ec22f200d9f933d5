//! Delivers alerts from the JSON topic, and alarms from the readable one, to Slack.

mod alarm;
mod slack;

use function::{HashKey, report_bad_event, serve};
use lambda_runtime::LambdaEvent;
use rules::alert::Alert;
use serde_json::Value;
use warden::notify::notify;
use warden::{Deployed, first_error};

use alarm::Alarm;
use slack::Slack;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(HashKey::Unused, async |aws, deployed| Ok((deployed, Slack::new(aws::Secrets(aws))?)), handle).await
}

async fn handle(
    (Deployed { env, store, .. }, slack): &(Deployed, Slack),
    LambdaEvent { payload, .. }: LambdaEvent<Value>,
) -> warden::Result<()> {
    let mut alerts = Vec::new();
    for record in payload["Records"].as_array().map_or(std::slice::from_ref(&payload), Vec::as_slice) {
        let message = record["Sns"]["Message"].as_str().unwrap_or_default();
        match (serde_json::from_str::<Alarm>(message), serde_json::from_str::<Alert>(message)) {
            (Ok(alarm), _) => alerts.extend(alarm.alert(env.now())),
            (_, Ok(alert)) if !alert.id.is_empty() => alerts.push(alert),
            _ => report_bad_event(env, "it is neither an alert nor an alarm"),
        }
    }
    let mut results = Vec::new();
    for alert in alerts {
        results
            .push(notify(env, store, slack, &alert).await.map(|routes| tracing::info!(alert.id, routes, "delivered")));
    }
    first_error(results).map(drop)
}
