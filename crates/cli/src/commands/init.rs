//! `init`: looks at an existing bucket, and prints the module block for it.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rules::adoption::{BucketFacts, account_rules};
use rules::{Cause, Finding, Location, Report, Scheme};
use serde_json::json;
use warden::adoption::look_at_states;
use warden::ports::Accounts;

use crate::app::App;
use crate::output::Output;

const UNREAD_NAMED: usize = 10;

pub async fn init(app: &App, bucket: &Location, lock_table: Option<String>) -> Result<Output> {
    ensure!(bucket.scheme == Scheme::S3, "init takes a bucket in S3, as s3://BUCKET or s3://BUCKET/PREFIX");
    let env = app.env()?;
    let mut around = aws::surroundings(app.aws().await, &bucket.bucket, lock_table.is_none()).await?;
    around.lock_tables.extend(lock_table.map(|table| table.trim().to_string()).filter(|table| !table.is_empty()));
    let (states, mut unchecked) = look_at_states(&env, bucket).await?;
    ensure!(!states.contains_key(&bucket.key), "{bucket} is one state; name its bucket, or a folder in it");
    let unknown = |problem: &String| Finding::unchecked(bucket, problem, Cause::Denied, format!("init {problem}."));
    unchecked.splice(0..0, around.unknown.iter().map(unknown));

    let safeguards = env.backend(bucket).await?.states.safeguards().await?;
    let missing = safeguards.iter().filter(|guard| guard.on == Some(false));
    let mut notes: Vec<_> = missing.map(|guard| format!("{}: {}", guard.name, guard.detail)).collect();
    notes.extend(unchecked.iter().take(UNREAD_NAMED).map(|finding| format!("{}: {}", finding.state, finding.message)));
    if unchecked.len() > UNREAD_NAMED {
        notes.push(format!("{} more were not read. --format json lists them.", unchecked.len() - UNREAD_NAMED));
    }
    let facts =
        BucketFacts { bucket: bucket.clone(), account: app.accounts().await.account(None).await?, around, states };
    let block = render::module_block(&facts, &notes);
    let mut found = json!(facts.events());
    found["region"] = json!(facts.around.region);
    found["kms_key_arns"] = json!(facts.kms_keys());
    found["lock_table"] = json!(facts.around.lock_tables.first());
    found["accounts"] = json!(facts.states.values().flat_map(|state| &state.accounts).collect::<BTreeSet<_>>());
    found["rules"] = json!(account_rules(&facts));
    found["module"] = json!(block);
    Output::new(&Report::on(facts.states.len().max(unchecked.len()), unchecked), found, block)
}
