//! The deployed scanner: the jobs on its queue, and the CloudTrail records that it follows.

mod audit;
mod checkup;
mod cloudtrail;
mod context;
mod report;
mod run;
mod shard;
mod summary;
mod tidy;
mod unmanaged;
mod unsaved;

use tokio::time::Instant;

pub(crate) use checkup::try_every_role;
pub use cloudtrail::follow;
pub use context::Worker;
pub use run::{RunProgress, Worked, progress};

use crate::ports::Job;
use crate::{Error, Result};

/// Reads that are not done by `deadline` go into another job, which leaves time to record the rest.
#[tracing::instrument(skip_all, fields(%job))]
pub async fn work(worker: &Worker, job: &Job, deadline: Option<Instant>) -> Result<Worked> {
    match job {
        Job::Run { id, scope, scheduled } => run::start(worker, id, scope.as_ref(), *scheduled).await,
        Job::Scan(shard) => shard::scan(worker, shard, deadline).await,
        Job::Recheck { state, calls, postponed } => {
            let summary = cloudtrail::recheck(worker, state, calls, *postponed, deadline).await?;
            Ok(Worked { summary, ..Worked::default() })
        }
        Job::Match { calls, received } => {
            cloudtrail::match_again(worker, calls, *received, deadline).await.map(|()| Worked::default())
        }
        Job::Unmanaged { run } => unmanaged::search(worker, run, deadline).await,
        Job::Unsaved { state, finding, objects } => {
            unsaved::raise(worker, state, finding, objects).await.map(|()| Worked::default())
        }
        Job::Audit(job) => audit::work(worker, job, deadline).await,
        Job::Revert(_) => Err(Error::Invalid("a job for drift-revert is on the scanner's queue".into())),
        Job::Checkup { id, test_alert_from } => checkup::run(worker, id, test_alert_from.as_deref()).await,
    }
}
