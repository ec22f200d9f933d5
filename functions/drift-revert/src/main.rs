//! Undoes the critical changes that the scanner has found, where a `[[revert]]` rule asks for it.

use std::sync::Arc;

use aws_lambda_events::sqs::SqsEvent;
use function::{HashKey, report_bad_event, serve};
use lambda_runtime::LambdaEvent;
use serde_json::Value;
use tfplugin::{Installer, Pool, Writer};
use warden::drift::{Reader, Scanner};
use warden::ports::Job;
use warden::repair::AutoReverter;
use warden::repair::Reverter;

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    serve(HashKey::Stored, start, handle).await
}

async fn start(aws: aws::Aws, deployed: warden::Deployed) -> warden::Result<AutoReverter> {
    let env = deployed.env.clone();
    let secrets = Arc::new(aws::Secrets(aws.clone()));
    // Providers never get this function's own credentials, which can read states and write our records.
    let role = env.config.deployment.as_ref().and_then(|deployment| deployment.revert_role.clone());
    let role = role.ok_or_else(|| warden::Error::Invalid("the configuration has no deployment.revert_role".into()))?;
    let accounts = Arc::new(aws::Sts::new(aws, Some(role)));
    let installer = Installer::in_function(env.config.clone(), aws::http_client()?, deployed.blobs.clone());
    let pool = Arc::new(Pool::new(env.config.clone(), installer, accounts.clone(), secrets));
    let scanner = Scanner { reader: Reader::new(env.clone(), pool.clone(), accounts), env, progress: None };
    Ok(AutoReverter { deployed, reverter: Reverter { scanner, writer: Arc::new(Writer(pool)) } })
}

async fn handle(reverter: &AutoReverter, event: LambdaEvent<Value>) -> warden::Result<()> {
    let messages = serde_json::from_value::<SqsEvent>(event.payload).map(|batch| batch.records).unwrap_or_default();
    let jobs: Vec<_> =
        messages.iter().filter_map(|message| serde_json::from_str(message.body.as_ref()?).ok()).collect();
    match &jobs[..] {
        [Job::Revert(job)] => reverter.work(job).await,
        _ => {
            report_bad_event(&reverter.deployed.env, "it is not one job from the revert queue");
            Ok(())
        }
    }
}
