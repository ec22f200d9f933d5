//! What the last job of a scan leaves in our bucket: the log, and the report.

use rules::estate::Estate;
use rules::log::{Entry, ScanCoverage};
use rules::{Kind, Summary};

use super::context::Worker;
use crate::store::{REPORT_NAME, Run};
use crate::{Deployed, Error, Result, log, status};

/// `resources` are those that the whole run has read.
pub(super) async fn write(worker: &Worker, run: &Run, resources: Summary) {
    // What is not written now waits in the table, and no finding depends on it, so the scan does not fail with it.
    if let Err(error) = try_to_write(worker, run, resources).await {
        tracing::error!(%error, "the log and the report wait for the next scan");
    }
}

async fn try_to_write(worker: &Worker, run: &Run, resources: Summary) -> Result<()> {
    let deployed @ Deployed { env, store, blobs, .. } = &worker.deployed;
    let overview = status::overview(env, store).await?;
    let unmanaged = overview.findings.iter().filter(|open| open.finding.kind == Kind::Unmanaged).count();
    let coverage =
        ScanCoverage { resources, unmanaged: (env.config.drift.unmanaged && run.scope.is_none()).then_some(unmanaged) };
    log::append(store, &[Entry::scan(&run.id, run.scope.as_ref(), coverage, env.now())]).await?;
    let entries = log::write_out(deployed).await?;
    let index = worker.index.states().await?;
    let page = render::page(&overview, &Estate::new(&env.config, &index), &entries);
    blobs.put(REPORT_NAME, page.map_err(|error| Error::Invalid(error.to_string()))?.into()).await
}
