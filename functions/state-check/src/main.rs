//! Judges each new version of a state. It takes S3 events, by any route, and the schedule of the sweep.

mod event;

use std::sync::Arc;

use aws::function::{emit, report_bad_event, serve};
use lambda_runtime::LambdaEvent;
use serde_json::Value;
use warden::{Deployed, join_limited};

use event::Event;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(start, handle).await
}

async fn start(aws: aws::Aws, mut deployed: Deployed) -> warden::Result<Deployed> {
    clouds::add_to(&mut deployed.env, Arc::new(aws::Secrets(aws)), aws::http_client);
    deployed.with_stored_key().await
}

async fn handle(deployed: &Deployed, LambdaEvent { payload, .. }: LambdaEvent<Value>) -> warden::Result<()> {
    let mut results = Vec::new();
    let mut written = Vec::new();
    for event in event::read(&payload) {
        match event {
            Event::Bad(problem) => report_bad_event(deployed, problem),
            Event::Sweep => {
                let swept = deployed.sweep_states().await;
                results.push(deployed.send_due_alerts("state-check").await);
                results.push(swept.map(|()| emit(deployed, &[("StateSweeps", 1)])));
            }
            Event::Write { states, hint } => {
                for state in states.into_iter().filter(|state| deployed.watches(state)) {
                    results.push(deployed.check_state(&state, std::slice::from_ref(&hint)).await);
                    written.push(state);
                }
            }
        }
    }
    // Only now, since a mismatch has to be waited out and must not hold up the alerts.
    results.extend(join_limited(16, written.iter().map(|state| deployed.check_digest(state))).await);
    results.into_iter().collect()
}
