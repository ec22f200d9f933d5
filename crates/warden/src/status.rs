//! Gathers what the deployment knows, for `status` and `report`.

use rules::finding::FindingRecord;
use rules::overview::{Facts, JudgedState, Overview};

use crate::findings::silences;
use crate::notify::undelivered;
use crate::store::{Cursor, LastRun, SeenLock, Store, Unmatched};
use crate::{Env, Result};

pub async fn overview(env: &Env, store: &Store) -> Result<Overview> {
    let (cursors, scans, findings, locks, silences, last_runs, calls, unmatched) = futures::try_join!(
        store.values::<Cursor>(""),
        store.values(""),
        store.values::<FindingRecord>(""),
        store.values::<SeenLock>(""),
        silences::load(store),
        store.list::<LastRun>(""),
        store.values(""),
        store.values::<Unmatched>(""),
    )?;
    let now = env.now();
    let judged = |Cursor { state, checked, deleted, history, .. }| JudgedState {
        state,
        at: checked,
        deleted,
        serial: history.last.map(|last| last.facts.serial),
    };
    let facts = Facts {
        judged: cursors.into_iter().map(judged).collect(),
        scans,
        findings: findings.into_iter().filter(|record| !record.finding.is_drill()).collect(),
        locks: locks.iter().map(|seen| (seen.lock.state.clone(), seen.lock.facts(seen.history(), now))).collect(),
        silences,
        last_runs: last_runs.into_iter().map(|run| (run.key, run.value.at)).collect(),
        calls,
        undelivered: undelivered(env, store).await?,
        unmatched_records: unmatched.iter().map(|unmatched| unmatched.count).sum(),
    };
    Ok(Overview::build(&env.config, facts, now))
}
