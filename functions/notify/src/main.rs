//! Delivers alerts from the JSON topic to Slack.

mod slack;

use aws::function::{report_bad_event, serve};
use lambda_runtime::LambdaEvent;
use rules::alert::Alert;
use serde_json::Value;
use warden::Deployed;

use slack::Slack;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(async |aws, deployed| Ok((deployed, Slack::new(aws::Secrets(aws))?)), handle).await
}

async fn handle(
    (deployed, slack): &(Deployed, Slack),
    LambdaEvent { payload, .. }: LambdaEvent<Value>,
) -> warden::Result<()> {
    let mut results = Vec::new();
    for record in payload["Records"].as_array().map_or(std::slice::from_ref(&payload), Vec::as_slice) {
        let alert = record["Sns"]["Message"].as_str().and_then(|message| serde_json::from_str::<Alert>(message).ok());
        match alert.filter(|alert| !alert.id.is_empty()) {
            Some(alert) => results
                .push(deployed.notify(slack, &alert).await.map(|routes| tracing::info!(alert.id, routes, "delivered"))),
            None => report_bad_event(deployed, "it is not an alert"),
        }
    }
    results.into_iter().collect()
}
