//! Warns about stale locks and releases expired ones. Any payload but a drill's request is taken for the schedule.

use function::{HashKey, emit, serve};
use lambda_runtime::LambdaEvent;
use serde_json::Value;
use warden::findings::schedule::send_due_alerts;
use warden::locks::reap;
use warden::{Deployed, drill};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(HashKey::Unused, async |_, deployed| Ok(deployed), handle).await
}

async fn handle(
    Deployed { env, store, findings, queue, .. }: &Deployed,
    event: LambdaEvent<Value>,
) -> warden::Result<Value> {
    if let Some(request) = drill::Request::read(&event.payload) {
        return Ok(drill::answer(env, findings, &request).await);
    }
    let released = reap(env, store, findings, &**queue).await;
    // One bucket that can't be listed must not stop every waiting alert.
    send_due_alerts(env, store, findings, "lock-reaper").await?;
    let released = released?;
    tracing::info!(released, "swept");
    emit(env, &[("LockSweeps", 1)]);
    Ok(Value::Null)
}
