//! What the functions share: start-up, logs and metrics.

use std::sync::Arc;

use aws::{Aws, S3Backends};
use clouds::Clouds;
use futures::TryFutureExt;
use lambda_runtime::{Diagnostic, LambdaEvent};
use rules::Scheme;
use serde_json::{Value, json};
use tracing_subscriber::prelude::*;
use warden::{Deployed, Env, Error, Result, Router};

/// Whether a function stores or compares keyed hashes, and so needs the deployment's own key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HashKey {
    Stored,
    Unused,
}

/// Serves invocations. `start` runs at the first one, where a failure is retried and reported like any other, and not
/// during init. An error from `handle` makes Lambda try again, and in the end puts the event in the dead-letter queue.
pub async fn serve<S, R: serde::Serialize>(
    key: HashKey,
    start: impl AsyncFn(Aws, Deployed) -> Result<S>,
    handle: impl AsyncFn(&S, LambdaEvent<Value>) -> Result<R>,
) -> Result<(), lambda_runtime::Error> {
    start_logging();
    let started = tokio::sync::OnceCell::new();
    let invoke = async |event| {
        let first = || async { deployment(key).and_then(|(aws, deployed)| start(aws, deployed)).await };
        // Boxed, since the futures of a job nest deeper than the compiler will lay out.
        Box::pin(handle(started.get_or_try_init(first).await?, event)).await
    };
    lambda_runtime::run(lambda_runtime::service_fn(|event| invoke(event).map_err(diagnostic))).await
}

fn diagnostic(error: Error) -> Diagnostic {
    let error_type = match error {
        Error::NotFound(_) => "NotFound",
        Error::Denied(_) => "Denied",
        Error::Invalid(_) => "Invalid",
        Error::Unavailable(_) => "Unavailable",
    };
    Diagnostic { error_type: error_type.into(), error_message: error.to_string() }
}

fn start_logging() {
    // The SDK logs at the same level, and nothing that it says there helps an operator.
    let ours = tracing_subscriber::filter::filter_fn(|event| {
        *event.level() <= tracing::Level::INFO && !event.target().starts_with("aws_")
    });
    let format =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false).with_writer(std::io::stderr);
    tracing_subscriber::registry().with(format.with_filter(ours)).init();
}

async fn deployment(key: HashKey) -> Result<(Aws, Deployed)> {
    let location = std::env::var("TFWARDEN_CONFIG").unwrap_or_default().parse();
    let location = location.map_err(|problem| Error::Invalid(format!("TFWARDEN_CONFIG: {problem}")))?;
    let aws = Aws::connect(None, None).await;
    let config = Arc::new(aws::read_config(&aws, &location).await?);
    let clouds = Clouds::new(config.clone(), Arc::new(aws::Secrets(aws.clone())), aws::http_client_that_waits);
    let backends = Router::default()
        .with(&[Scheme::S3], Arc::new(S3Backends::new(aws.clone(), config.clone())))
        .with(&Clouds::SCHEMES, Arc::new(clouds));
    let store = aws::store(&aws, &config)?;
    let mut env = Env::new(config, Arc::new(backends))?;
    if key == HashKey::Stored {
        env.hasher = store.hasher().await?;
    }
    let deployed = aws::deployed(&aws, env, store)?;
    Ok((aws, deployed))
}

/// Prints metrics in CloudWatch's embedded format, which needs no call and no permission.
pub fn emit(env: &Env, metrics: &[(&str, usize)]) {
    let names: Vec<_> = metrics.iter().map(|(name, _)| json!({"Name": name, "Unit": "Count"})).collect();
    let mut line = json!({
        "Deployment": env.config.deployment.as_ref().map(|deployment| &deployment.name),
        "_aws": {
            "Timestamp": env.now().as_millisecond(),
            "CloudWatchMetrics": [{"Namespace": "tfwarden", "Dimensions": [["Deployment"]], "Metrics": names}],
        },
    });
    metrics.iter().for_each(|(name, value)| line[name] = Value::from(*value));
    println!("{line}");
}

/// An event that no retry will fix. Its content is not logged: it could be anything.
pub fn report_bad_event(env: &Env, problem: &str) {
    tracing::error!(problem, "skipped an event");
    emit(env, &[("BadEvents", 1)]);
}
