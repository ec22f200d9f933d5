//! What `doctor` asks of the deployment: to try its roles, and perhaps to send a test alert.

use jiff::Timestamp;
use rules::finding::{Check, Found, Nature, Seen};
use rules::{Finding, Kind, Report};

use super::context::Worker;
use super::run::{Worked, finish};
use crate::Result;
use crate::doctor::try_roles;
use crate::outbox::Batch;
use crate::store::Run;

pub(super) async fn run(worker: &Worker, id: &str, test_alert_from: Option<&str>) -> Result<Worked> {
    let Worker { env, store, findings, .. } = worker;
    let run = Run { id: id.into(), started: env.now(), jobs: 1, ..Run::default() };
    store.set(id, run.clone()).await?;
    if let Some((person, bucket)) = test_alert_from.zip(env.config.buckets().next()) {
        let message = format!("{person} asked for this alert, to see that alerts arrive. Nothing is wrong.");
        let finding = Finding::setup(Kind::TestAlert, &bucket.to_string(), id, message);
        let seen = Seen::only(Check::Setup, vec![Found::once(Nature::Notice, finding, env.now())]);
        findings.observe(bucket, &seen, &Batch::new(id)).await?;
    }
    let roles = try_every_role(worker).await?;
    finish(worker, &run, "roles", roles).await.map(|_| Worked::default())
}

pub(crate) async fn try_every_role(worker: &Worker) -> Result<Report> {
    let (env, mut in_use) = (&worker.env, Vec::new());
    if env.config.drift.role_pattern.is_some() {
        for (state, entry) in worker.indexer.listed_since(Timestamp::MIN).await?.states {
            let by_pattern = env.config.settings(&state).accounts.role_in(&entry.account);
            in_use.extend(by_pattern.map(|_| entry.account.clone()));
        }
    }
    Ok(try_roles(env, &*worker.scanner.reader.accounts, &in_use).await)
}
