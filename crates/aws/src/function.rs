//! What the four functions share: start-up, logs, metrics, and S3's way of encoding keys.

use std::sync::Arc;

use serde_json::{Value, json};
use warden::{Deployed, Error, Result, Warden};

use crate::{Aws, S3Backends};

pub fn start_logging() {
    // The SDK logs at the same level, and nothing that it says there helps an operator.
    let ours = tracing_subscriber::filter::filter_fn(|event| {
        *event.level() <= tracing::Level::INFO && !event.target().starts_with("aws_")
    });
    let format =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false).with_writer(std::io::stderr);
    use tracing_subscriber::prelude::*;
    tracing_subscriber::registry().with(format.with_filter(ours)).init();
}

/// Runs at the first invocation, where a failure is retried and reported like any other, and not during init.
pub async fn deployment() -> Result<(Aws, Deployed)> {
    let location = std::env::var("TFWARDEN_CONFIG").unwrap_or_default().parse();
    let location = location.map_err(|problem| Error::Invalid(format!("TFWARDEN_CONFIG: {problem}")))?;
    let aws = Aws::connect(None, None).await;
    let config = Arc::new(aws.config(&location).await?);
    let deployed = aws.deployed(Warden::new(config.clone(), Arc::new(S3Backends::new(aws.clone(), config)))?)?;
    Ok((aws, deployed))
}

/// Prints metrics in CloudWatch's embedded format, which needs no call and no permission.
pub fn emit(deployed: &Deployed, metrics: &[(&str, usize)]) {
    let names: Vec<_> = metrics.iter().map(|(name, _)| json!({"Name": name, "Unit": "Count"})).collect();
    let mut line = json!({
        "Deployment": deployed.config.deployment.as_ref().map(|deployment| &deployment.name),
        "_aws": {
            "Timestamp": deployed.now().as_millisecond(),
            "CloudWatchMetrics": [{"Namespace": "tfwarden", "Dimensions": [["Deployment"]], "Metrics": names}],
        },
    });
    metrics.iter().for_each(|(name, value)| line[name] = Value::from(*value));
    println!("{line}");
}

/// An event that no retry will mend. Its content is not logged: it could be anything.
pub fn report_bad_event(deployed: &Deployed, problem: &str) {
    tracing::error!(problem, "skipped an event");
    emit(deployed, &[("BadEvents", 1)]);
}

/// A space is `+`, and the rest is percent-encoded.
pub fn form_decoded(key: &str) -> String {
    percent_encoding::percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into()
}
