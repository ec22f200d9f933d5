//! Stages a drill, tries every link at once, and cleans up.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};
use rules::drill::{Staged, TypeRead};
use rules::{Location, Scheme, Span};
use tokio::time::Instant;

use super::alerts::Stage;
use super::answer::{Request, Task};
use super::context::Drill;
use super::step::{Broken, DrillStep, Tried};
use crate::env::random;
use crate::store::{DrillTurn, Lease};
use crate::{Deployed, Error, Result, first_error};

/// One drill runs at a time, since all use the same keys. The lease is short, so one that was killed soon holds up no other.
const LEASE: Span = Span::seconds(40);

/// Once `stop` is ready it only cleans up. `None` if another drill is running.
pub async fn drill(drill: &Drill<'_>, stop: impl Future<Output = ()>) -> Result<Option<Vec<DrillStep>>> {
    let Deployed { env, store, .. } = drill.deployed;
    let id = hex::encode(random::<6>()?);
    let buckets: Vec<_> = env.config.buckets().filter(|bucket| bucket.scheme == Scheme::S3).collect();
    if buckets.is_empty() {
        return Err(Error::Invalid("a drill needs a watched bucket in S3, and this deployment has none".into()));
    }
    let Some(topic) = &drill.deployment.drill_topic_arn else {
        return Err(Error::Invalid("the deployment is of a release that has no drill; apply the newer module".into()));
    };
    let run = async {
        // No write is interrupted, or it could land after the clean-up.
        let began = Instant::now();
        let stages = join_all(buckets.iter().map(|bucket| stage(drill, &id, bucket))).await;
        let first = &stages[0].staged;
        let drifted = drill.calls.put(&first.drifted, first.drifted_state(topic)).await.map(drop);
        let mut steps = tokio::select! {
            steps = try_links(drill, &stages, drifted, began) => steps,
            () = stop => Vec::new(),
        };
        let began = Instant::now();
        steps.push(drill.step("clean up", began, clean_up(drill, &stages).await));
        steps
    };
    let Some(lease) = Lease::<DrillTurn>::take(env, store, "turn", LEASE, Duration::ZERO).await? else {
        return Ok(None);
    };
    Ok(Some(lease.around(run).await))
}

/// Has the scanner read one object of each type in each account.
pub async fn read_every_type(drill: &Drill<'_>) -> Result<Vec<TypeRead>> {
    let bucket = drill.deployed.env.config.buckets().next().cloned();
    let bucket = bucket.ok_or_else(|| Error::Invalid("this deployment watches no bucket".into()))?;
    let answer = drill.ask("drift-scan", &Request { id: String::new(), bucket, task: Task::Types }).await;
    answer.map(|answer| answer.types).map_err(|Broken { problem, cure }| Error::Invalid(format!("{problem} {cure}")))
}

async fn stage(drill: &Drill<'_>, id: &str, bucket: &Location) -> Stage {
    let staged = Staged::new(id, bucket);
    let bad_write = async {
        drill.calls.put(&staged.bad_write, staged.good_state()).await?;
        drill.calls.put(&staged.bad_write, staged.bad_state()).await
    };
    let lock_file = staged.lock_file();
    let (bad_version, lock) =
        futures::join!(bad_write, drill.calls.put(&lock_file, staged.lock(drill.deployed.env.now())));
    Stage { bucket: bucket.clone(), staged, bad_version, lock: lock.map(drop) }
}

async fn try_links<'a>(
    drill: &'a Drill<'a>,
    stages: &'a [Stage],
    drifted: Result<()>,
    began: Instant,
) -> Vec<DrillStep> {
    let first = &stages[0];
    let mut links: Vec<(String, LocalBoxFuture<Tried>)> = Vec::new();
    for stage in stages {
        links.push((format!("bad write in {}", stage.bucket), drill.bad_write(stage).boxed_local()));
        links.push((format!("stale lock in {}", stage.bucket), drill.stale_lock(stage).boxed_local()));
    }
    links.push(("drift".into(), drill.drift(first, drifted).boxed_local()));
    links.push(("work queue".into(), drill.queue(&first.staged.id).boxed_local()));
    for (function, minutes) in &drill.deployment.schedules {
        links
            .push((format!("schedule of {function}"), drill.schedule(function, Span::minutes(*minutes)).boxed_local()));
    }
    if !drill.deployment.feed_accounts.is_empty() {
        links.push(("CloudTrail feeds".into(), drill.feeds(first).boxed_local()));
    }
    links.push(("subscribers".into(), drill.subscribers().boxed_local()));
    let single = join_all(links.into_iter().map(async |(name, link)| drill.step(name, began, link.await)));
    let (single, roles, routes) = futures::join!(single, drill.roles(first, began), drill.routes(first, began));
    [single, roles, routes].concat()
}

/// It also removes what a drill that was killed has left.
async fn clean_up(drill: &Drill<'_>, stages: &[Stage]) -> Tried {
    let objects = stages
        .iter()
        .flat_map(|Stage { staged, .. }| [staged.bad_write.clone(), staged.lock_file(), staged.drifted.clone()]);
    match first_error(join_all(objects.map(async |object| drill.calls.remove(&object).await)).await) {
        Ok(_) => Ok("The drill's objects are gone.".into()),
        Err(error) => Err(Broken {
            cure: "Delete what is under tfwarden-drill/. No job looks at it, and the next drill deletes it too.".into(),
            ..error.into()
        }),
    }
}
