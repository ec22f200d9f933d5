//! Judges each new version of a state. It takes S3 events, by any route, and the schedule of the sweep.

mod event;

use aws::function::{deployment, emit, report_bad_event, start_logging};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::Value;
use tokio::sync::OnceCell;
use warden::{Deployed, together};

use event::Event;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    start_logging();
    let deployed = OnceCell::new();
    let start = || async { deployment().await?.1.with_stored_key().await };
    lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| async {
        handle(deployed.get_or_try_init(start).await?, event.payload).await
    }))
    .await
}

/// An error makes Lambda try again, and in the end puts the event in the dead-letter queue.
async fn handle(deployed: &Deployed, payload: Value) -> Result<(), Error> {
    let mut results = Vec::new();
    let mut written = Vec::new();
    for event in event::read(&payload) {
        match event {
            Event::Bad(problem) => report_bad_event(deployed, problem),
            Event::Sweep => {
                let swept = deployed.sweep_states().await;
                results.push(deployed.keep_house("state-check").await);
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
    results.extend(together(16, written.iter().map(|state| deployed.check_digest(state))).await);
    Ok(results.into_iter().collect::<Result<(), _>>()?)
}
