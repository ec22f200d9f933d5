//! Delivers alerts from the JSON topic to Slack.

mod slack;

use aws::function::{deployment, report_bad_event, start_logging};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use rules::alert::Alert;
use serde_json::Value;
use tokio::sync::OnceCell;
use warden::Deployed;

use slack::Slack;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    start_logging();
    let started = OnceCell::new();
    let start = || async {
        let (aws, deployed) = deployment().await?;
        Ok::<_, warden::Error>((deployed, Slack::new(aws::Secrets(aws))?))
    };
    lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| async {
        handle(started.get_or_try_init(start).await?, event.payload).await
    }))
    .await
}

/// An error makes Lambda try again, and in the end puts the event in the dead-letter queue.
async fn handle((deployed, slack): &(Deployed, Slack), payload: Value) -> Result<(), Error> {
    let mut results = Vec::new();
    for record in payload["Records"].as_array().map_or(std::slice::from_ref(&payload), Vec::as_slice) {
        let alert = record["Sns"]["Message"].as_str().and_then(|message| serde_json::from_str::<Alert>(message).ok());
        match alert.filter(|alert| !alert.id.is_empty()) {
            Some(alert) => results
                .push(deployed.notify(slack, &alert).await.map(|routes| tracing::info!(alert.id, routes, "delivered"))),
            None => report_bad_event(deployed, "it is not an alert"),
        }
    }
    Ok(results.into_iter().collect::<Result<(), _>>()?)
}
