//! Warns about stale locks and releases expired ones. Only the schedule invokes it, and the payload means nothing.

use std::sync::Arc;

use aws::function::{emit, serve};
use lambda_runtime::LambdaEvent;
use serde_json::Value;
use warden::Deployed;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(start, handle).await
}

async fn start(aws: aws::Aws, mut deployed: Deployed) -> warden::Result<Deployed> {
    clouds::add_to(&mut deployed.env, Arc::new(aws::Secrets(aws)), aws::http_client);
    Ok(deployed)
}

async fn handle(deployed: &Deployed, _: LambdaEvent<Value>) -> warden::Result<()> {
    let released = deployed.reap().await;
    // One bucket that can't be listed must not stop every waiting alert.
    deployed.send_due_alerts("lock-reaper").await?;
    let released = released?;
    tracing::info!(released, "swept");
    emit(deployed, &[("LockSweeps", 1)]);
    Ok(())
}
