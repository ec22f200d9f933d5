//! Compares states with the cloud. It takes the schedule, jobs from the work queue, CloudTrail records, and a drill's request.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use function::{HashKey, emit, report_bad_event, serve};
use lambda_runtime::LambdaEvent;
use serde::Deserialize;
use serde_json::{Value, json};
use tfplugin::{Installer, Pool};
use tokio::time::Instant;
use warden::drill;
use warden::findings::schedule::send_due_alerts;
use warden::ports::Job;
use warden::worker::{self, Worked, Worker, follow};

/// Left after the last read, for recording and alerting.
const WRAP_UP: Duration = Duration::from_secs(60);

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(HashKey::Stored, start, handle).await
}

async fn start(aws: aws::Aws, deployed: warden::Deployed) -> warden::Result<Worker> {
    let secrets = Arc::new(aws::Secrets(aws.clone()));
    let config = deployed.env.config.clone();
    // Providers never get this function's own credentials, which can read states and write our records.
    let reader = config.deployment.as_ref().and_then(|deployment| deployment.reader_role.clone());
    let reader =
        reader.ok_or_else(|| warden::Error::Invalid("the configuration has no deployment.reader_role".into()))?;
    let accounts = Arc::new(aws::Sts::new(aws, Some(reader)));
    let installer = Installer::in_function(config.clone(), aws::http_client()?, deployed.blobs.clone());
    let providers = Arc::new(Pool::new(config, installer, accounts.clone(), secrets));
    Ok(Worker::new(deployed, providers, accounts))
}

/// Some local runners give a deadline in the past, which counts as none.
fn deadline(context: &lambda_runtime::Context) -> Option<Instant> {
    let left = context.deadline().duration_since(SystemTime::now()).ok()?;
    Some(Instant::now() + left.saturating_sub(WRAP_UP.min(left / 4)))
}

async fn handle(worker: &Worker, event: LambdaEvent<Value>) -> warden::Result<Value> {
    match drill::Request::read(&event.payload) {
        Some(request) => Ok(drill::answer_as_scanner(worker, &request).await),
        None => Ok(json!(take_work(worker, event).await?)),
    }
}

async fn take_work(
    worker: &Worker,
    LambdaEvent { payload, context }: LambdaEvent<Value>,
) -> warden::Result<SqsBatchResponse> {
    let mut response = SqsBatchResponse::default();
    let deadline = deadline(&context);
    let Ok(batch) = SqsEvent::deserialize(&payload) else {
        match record_in(&payload) {
            Some(record) => follow(worker, std::slice::from_ref(record), deadline).await?,
            None if payload["job"] == "schedule" => {
                work(worker, &Job::Run { id: context.request_id, scope: None, scheduled: true }, deadline).await?
            }
            None => report_bad_event(&worker.deployed.env, "it is not the schedule, a job or a CloudTrail record"),
        }
        return Ok(response);
    };
    let mut records = Vec::new();
    let mut record_ids = Vec::new();
    for message in batch.records {
        let id = message.message_id.unwrap_or_default();
        let body = message.body.unwrap_or_default();
        if let Some(record) = serde_json::from_str(&body).ok().as_ref().and_then(record_in) {
            records.push(record.clone());
            record_ids.push(id);
        } else if let Ok(job) = serde_json::from_str(&body) {
            fail_on_error(work(worker, &job, deadline).await, [id], &mut response);
        } else {
            report_bad_event(&worker.deployed.env, "a message is neither a job nor a CloudTrail record");
        }
    }
    if !records.is_empty() {
        fail_on_error(follow(worker, &records, deadline).await, record_ids, &mut response);
    }
    // Lambda counts no error for a batch that reports its failures.
    if !response.batch_item_failures.is_empty() {
        emit(&worker.deployed.env, &[("JobsFailed", 1)]);
    }
    Ok(response)
}

fn record_in(event: &Value) -> Option<&Value> {
    event.get("detail").filter(|detail| detail.get("eventName").is_some())
}

/// The queue delivers those messages again, and in the end moves them to the dead-letter queue.
fn fail_on_error(result: warden::Result<()>, ids: impl IntoIterator<Item = String>, response: &mut SqsBatchResponse) {
    if let Err(error) = result {
        tracing::error!(%error, "a job failed");
        ids.into_iter().for_each(|id| response.add_failure(id));
    }
}

async fn work(worker: &Worker, job: &Job, deadline: Option<Instant>) -> warden::Result<()> {
    let Worked { summary, ended_scheduled_run } = worker::work(worker, job, deadline).await?;
    let warden::Deployed { env, store, findings, .. } = &worker.deployed;
    // A metric is paid for by the hours in which it is sent.
    if summary.checked + summary.unchecked > 0 {
        emit(env, &[("ResourcesChecked", summary.checked), ("ResourcesUnchecked", summary.unchecked)]);
    }
    if ended_scheduled_run {
        send_due_alerts(env, store, findings, "drift-scan").await?;
        emit(env, &[("ScanRuns", 1)]);
    }
    Ok(())
}
