//! Delivers alerts from the JSON topic, and alarms from the readable one, to each route. On its schedule it sends
//! what a route could not take, and closes pages.

mod alarm;
mod post;
mod sender;
mod signature;

use function::{HashKey, report_bad_event, serve};
use lambda_runtime::LambdaEvent;
use rules::alert::Alert;
use serde_json::Value;
use warden::notify::{catch_up, notify};
use warden::store::LastRun;
use warden::{Deployed, first_error};

use alarm::Alarm;
use sender::Http;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(HashKey::Unused, start, handle).await
}

struct Notifier {
    deployed: Deployed,
    sender: Http,
}

async fn start(aws: aws::Aws, deployed: Deployed) -> warden::Result<Notifier> {
    let url = std::env::var("TFWARDEN_DEAD_LETTERS_URL").unwrap_or_default();
    let dead_letters = aws::DeadLetters::new(&aws, aws::deployment(&deployed.env.config)?, url);
    Ok(Notifier { deployed, sender: Http::new(aws::Secrets(aws), dead_letters)? })
}

async fn handle(
    Notifier { deployed: Deployed { env, store, .. }, sender }: &Notifier,
    LambdaEvent { payload, .. }: LambdaEvent<Value>,
) -> warden::Result<()> {
    if payload["job"] == "deliver" {
        // The run is noted even if a destination is down, since the schedule itself works.
        let sent = catch_up(env, store, sender).await;
        return store.set("notify", LastRun { at: env.now() }).await.and(sent.map(drop));
    }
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
        results.push(
            notify(env, store, sender, &alert).await.map(|messages| tracing::info!(alert.id, messages, "delivered")),
        );
    }
    first_error(results).map(drop)
}
