//! The summary at the end of a first scan, and once a week.

use rules::alert::summary::{Occasion, ScanSummary, is_weekly_summary_due};
use rules::drift::coverage::LastScan;
use rules::log::Trends;

use super::context::Worker;
use crate::findings::outbox::Batch;
use crate::log::{self, Source};
use crate::store::{FIRST_RUN_KEY, Run, SUMMARISED_KEY, Since};
use crate::{Deployed, Result, status};

/// For a run over everything. One that finds no state at all is the first scan only of a new deployment.
pub(super) async fn occasion(
    Deployed { env, store, .. }: &Deployed,
    &Run { started, first_scan, .. }: &Run,
    is_empty: bool,
) -> Result<Option<Occasion>> {
    let first_run = store.first(FIRST_RUN_KEY, Since(started)).await?.0;
    if first_scan || (is_empty && first_run == started) {
        return Ok(Some(Occasion::FirstScan));
    }
    if !env.config.drift.weekly_summary {
        return Ok(None);
    }
    let due = |last: Option<&Since>| {
        let last = last.map_or(first_run, |last| last.0);
        is_weekly_summary_due(last, env.config.drift.interval, started).then_some(Since(started))
    };
    Ok(store.update(SUMMARISED_KEY, due).await?.map(|_| Occasion::Weekly))
}

pub(super) async fn add(worker: &Worker, occasion: Occasion, batch: &Batch) -> Result<()> {
    let deployed @ Deployed { env, store, findings, .. } = &worker.deployed;
    let (mut scans, overview, index) =
        futures::try_join!(store.values::<LastScan>(""), status::overview(env, store), worker.index.states())?;
    scans.retain(|scan| index.holds(&scan.state));
    let mut summary = ScanSummary::of(occasion, &env.config, scans, &overview.findings);
    summary.states = index.to_scan().count();
    if occasion == Occasion::Weekly {
        let entries = log::read(deployed, Source::Cache).await?;
        summary.trends = Some(Trends::of(&entries, &overview.findings, env.now()).for_a_message());
    }
    findings.outbox.add_summary(summary, batch).await
}
