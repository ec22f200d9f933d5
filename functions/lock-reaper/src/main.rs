//! Warns about stale locks and releases expired ones. Only the schedule invokes it, and the payload means nothing.

use aws::function::{deployment, emit, start_logging};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::Value;
use tokio::sync::OnceCell;
use warden::Deployed;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    start_logging();
    let started = OnceCell::new();
    lambda_runtime::run(service_fn(|_: LambdaEvent<Value>| async {
        handle(&started.get_or_try_init(deployment).await?.1).await
    }))
    .await
}

async fn handle(deployed: &Deployed) -> Result<(), Error> {
    let released = deployed.reap().await;
    // One bucket that can't be listed must not stop every waiting alert.
    deployed.keep_house("lock-reaper").await?;
    tracing::info!(released = released?, "swept");
    emit(deployed, &[("LockSweeps", 1)]);
    Ok(())
}
