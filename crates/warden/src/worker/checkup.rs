//! What `doctor` asks of the deployment: to try its roles, and perhaps to send a test alert.

use rules::finding::{Check, Seen};
use rules::{Finding, Report};

use super::context::Worker;
use super::run::Worked;
use crate::doctor::try_roles;
use crate::findings::outbox::Batch;
use crate::store::{Done, Run};
use crate::{Deployed, Result};

pub(super) async fn run(worker: &Worker, id: &str, test_alert_from: Option<&str>) -> Result<Worked> {
    let Deployed { env, store, findings, .. } = &worker.deployed;
    store.set(id, Run { started: env.now(), jobs: 1, ..Run::default() }).await?;
    if let Some((person, bucket)) = test_alert_from.zip(env.config.buckets().next()) {
        let finding = Finding::test_alert(bucket, id, person);
        let seen = Seen::notice(Check::Setup, finding, env.now());
        let batch = Batch::new(id);
        findings.observe(bucket, &seen, &batch).await?;
        findings.outbox.send(&batch).await?;
    }
    let Report { summary, findings } = try_every_role(worker).await?;
    store.set(&format!("{id}#roles"), Done { at: env.now(), summary, findings }).await?;
    Ok(Worked::default())
}

pub(crate) async fn try_every_role(worker: &Worker) -> Result<Report> {
    let env = &worker.deployed.env;
    let mut in_use = Vec::new();
    if env.config.drift.role_pattern.is_some() {
        for (state, facts) in worker.index.states().await?.to_scan() {
            let by_pattern = env.config.settings(state).accounts.role_in(&facts.account);
            in_use.extend(by_pattern.map(|_| facts.account.clone()));
        }
    }
    Ok(try_roles(env, &*worker.scanner.reader.accounts, &in_use).await)
}
