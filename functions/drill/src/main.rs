//! Runs a drill on a schedule, and counts its broken links for an alarm. The payload means nothing.

use std::time::Duration;

use function::{HashKey, emit, serve};
use lambda_runtime::LambdaEvent;
use serde_json::Value;
use warden::Deployed;
use warden::drill::{Drill, DrillStep, StepOutcome, drill};

/// A step waits five times this at most, which the function's timeout allows.
const PATIENCE: Duration = Duration::from_secs(90);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    let start = async |aws, deployed: Deployed| Ok((aws::Drilling::new(&aws, deployed.env.config.clone())?, deployed));
    serve(HashKey::Unused, start, handle).await
}

async fn handle(
    (calls, deployed): &(aws::Drilling, Deployed),
    _: LambdaEvent<Value>,
) -> warden::Result<Vec<DrillStep>> {
    let tell = |DrillStep { name, outcome, seconds, detail, cure }: &DrillStep| {
        tracing::info!(name, ?outcome, seconds, detail, cure, "step")
    };
    let deployment = aws::deployment(&deployed.env.config)?;
    let scheduled = Drill { deployed, deployment, calls, who: "The schedule".into(), patience: PATIENCE, tell: &tell };
    let steps = drill(&scheduled, std::future::pending()).await?.unwrap_or_default();
    emit(&deployed.env, &[("DrillFailures", steps.iter().filter(|step| step.outcome == StepOutcome::Broken).count())]);
    Ok(steps)
}
