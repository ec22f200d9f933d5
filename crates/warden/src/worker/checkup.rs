//! What `doctor` asks of the deployment: to try its roles, and perhaps to send a test alert.

use rules::finding::{Check, Found, Nature, Seen};
use rules::{Finding, Kind};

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
    let roles = try_roles(env, &*worker.scanner.reader.accounts).await;
    finish(worker, &run, "roles", roles).await.map(|_| Worked::default())
}
