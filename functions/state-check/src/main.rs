//! Judges each new version of a state. It takes S3 events, by any route, the schedule of the sweep, and a drill's request.

mod event;

use function::{HashKey, emit, report_bad_event, serve};
use lambda_runtime::LambdaEvent;
use serde_json::Value;
use warden::findings::schedule::send_due_alerts;
use warden::queue::ask_for_audit;
use warden::versions::{check_digest, check_state, sweep_states};
use warden::{Deployed, drill, first_error, join_limited};

use event::Event;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(HashKey::Stored, async |_, deployed| Ok(deployed), handle).await
}

async fn handle(deployed: &Deployed, LambdaEvent { payload, .. }: LambdaEvent<Value>) -> warden::Result<Value> {
    match drill::Request::read(&payload) {
        Some(request) => Ok(drill::answer(&deployed.env, &deployed.findings, &request).await),
        None => check(deployed, &payload).await.map(|()| Value::Null),
    }
}

async fn check(deployed: &Deployed, payload: &Value) -> warden::Result<()> {
    let Deployed { env, store, findings, queue, .. } = deployed;
    let mut results = Vec::new();
    let mut written = Vec::new();
    for event in event::read(payload) {
        match event {
            Event::Bad(problem) => report_bad_event(env, problem),
            Event::Sweep => {
                let swept = sweep_states(deployed).await;
                results.push(send_due_alerts(env, store, findings, "state-check").await);
                results.push(swept.map(|()| emit(env, &[("StateSweeps", 1)])));
            }
            Event::Write { states, hint } => {
                for state in states {
                    if !env.config.watches(&state) {
                        drill::judge_event(env, findings, &state, &hint).await;
                        continue;
                    }
                    results.push(check_state(deployed, &state, std::slice::from_ref(&hint)).await);
                    written.push(state);
                }
            }
        }
    }
    if !written.is_empty() {
        results.push(ask_for_audit(env, &**queue, false).await);
    }
    // Only now, since a mismatch has to be waited out and must not hold up the alerts.
    results.extend(join_limited(16, written.iter().map(|state| check_digest(env, findings, state))).await);
    first_error(results).map(drop)
}
