//! Warns about stale locks and releases expired ones. Only the schedule invokes it, and the payload means nothing.

use aws::function::{emit, serve};
use lambda_runtime::LambdaEvent;
use serde_json::Value;
use warden::Deployed;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(async |_, deployed| Ok(deployed), handle).await
}

async fn handle(deployed: &Deployed, _: LambdaEvent<Value>) -> warden::Result<()> {
    let released = deployed.reap().await;
    // One bucket that can't be listed must not stop every waiting alert.
    deployed.keep_house("lock-reaper").await?;
    let released = released?;
    tracing::info!(released, "swept");
    emit(deployed, &[("LockSweeps", 1)]);
    Ok(())
}
