//! The steps that stage nothing: roles, the queue, schedules, feeds and subscribers.

use std::time::Duration;

use rules::drill::{ScheduleFault, schedule_fault, silent_feeds};
use rules::{Span, counted};
use tokio::time::Instant;

use super::alerts::Stage;
use super::answer::Task;
use super::context::Drill;
use super::step::{Broken, DrillStep, Tried};
use crate::Deployed;
use crate::ports::Job;
use crate::store::{Done, FeedHealth, LastRun};
use crate::worker::progress;

impl Drill<'_> {
    pub(super) async fn roles(&self, stage: &Stage, began: Instant) -> Vec<DrillStep> {
        let answer = match self.ask("drift-scan", &stage.request(Task::Roles)).await {
            Ok(answer) if !answer.broken_roles.is_empty() => answer,
            tried => {
                let seen = tried.map(|answer| format!("drift-scan assumed {}.", counted(answer.roles, "role")));
                return vec![self.step("reader roles", began, seen)];
            }
        };
        let cure =
            "Create the role with modules/reader-role or modules/organization, so that it trusts the scanner's role.";
        let step = |role: rules::Finding| {
            self.step(format!("role {}", role.state), began, Err(Broken::new(role.message, cure)))
        };
        answer.broken_roles.into_iter().map(step).collect()
    }

    pub(super) async fn queue(&self, id: &str) -> Tried {
        let Deployed { env, store, queue, .. } = self.deployed;
        if !self.calls.is_work_queue_connected().await? {
            let problem = "The work queue is not connected to drift-scan, so no scan gets past its listing.";
            return Err(Broken::new(
                problem,
                "Apply the module again, which enables the queue's event source mapping.",
            ));
        }
        let sent = env.now();
        queue.send(&[Job::Checkup { id: id.into(), test_alert_from: None }], Duration::ZERO).await?;
        if self.wait_for(async || Ok(progress(store, id).await?.jobs)).await?.is_some() {
            return Ok("drift-scan took a job from it.".into());
        }
        if store.values::<Done>("").await?.iter().any(|done| done.at >= sent) {
            return Ok("drift-scan is working through a scan's jobs, which are ahead of the drill's.".into());
        }
        Err(Broken::new(
            "drift-scan took no job from the work queue, and finished none.",
            format!(
                "Look for errors in {}, and for throttling in the account's Lambda concurrency.",
                self.log_of("drift-scan")
            ),
        ))
    }

    pub(super) async fn schedule(&self, function: &str, every: Span) -> Tried {
        let schedule = self.calls.schedule(function).await?;
        let now = self.deployed.env.now();
        let last_run = self.deployed.store.value::<LastRun>(function).await?.map(|run| run.at);
        let put_back = "Apply the module again, which puts the schedule back.";
        match (schedule_fault(schedule, every, last_run, now), last_run) {
            (None, Some(at)) => Ok(format!("It is on, and a run finished {} ago.", Span::between(at, now))),
            (None, None) => Ok("It is on, and its first run has yet to finish.".into()),
            (Some(ScheduleFault::Missing), _) => Err(Broken::new("The schedule does not exist.", put_back)),
            (Some(ScheduleFault::Disabled), _) => Err(Broken::new("The schedule is disabled.", put_back)),
            (Some(ScheduleFault::Overdue(quiet)), _) => Err(Broken::new(
                format!("It should run every {every}, and no run has finished for {quiet}."),
                format!("Look in the dead-letter queue, and in {}.", self.log_of(function)),
            )),
        }
    }

    pub(super) async fn feeds(&self, stage: &Stage) -> Tried {
        let Deployed { env, store, .. } = self.deployed;
        // A scanner that does not answer fails other steps.
        let in_use = self.ask("drift-scan", &stage.request(Task::Accounts)).await.unwrap_or_default().accounts;
        let mut expected = [&self.deployment.feed_accounts[..], &in_use].concat();
        expected.sort();
        expected.dedup();
        let look = async || {
            let feeds = store.values::<FeedHealth>("").await?;
            let alive = feeds.iter().filter(|feed| feed.is_alive(env.now())).count();
            Ok::<_, crate::Error>((alive, silent_feeds(&feeds, &expected, env.now())))
        };
        self.wait_for(async || Ok(look().await?.1.is_empty().then_some(()))).await?;
        match look().await? {
            (alive, silent) if silent.is_empty() => Ok(format!("Records are coming from {}.", counted(alive, "feed"))),
            (_, silent) => Err(Broken::new(
                format!("No CloudTrail record has come from {}.", silent.join("; ")),
                "See that a trail logs write calls there, and that the event forwarder is applied. A new feed can take 5 minutes.",
            )),
        }
    }

    pub(super) async fn subscribers(&self) -> Tried {
        let mut subscribers = Vec::new();
        for topic in self.deployment.text_topic_arn.iter().chain([&self.deployment.topic_arn]) {
            subscribers.extend(self.calls.subscribers(topic).await?);
        }
        let notify = format!(":function:{}-notify", self.deployment.name);
        subscribers.retain(|one| !one.endpoint.ends_with(&notify));
        // Any other endpoint may be a URL with a secret in it.
        let name = |one: &crate::ports::Subscriber| {
            if one.protocol.starts_with("email") {
                one.endpoint.clone()
            } else {
                format!("an {} subscriber", one.protocol)
            }
        };
        let pending: Vec<_> = subscribers.iter().filter(|one| !one.confirmed).map(name).collect();
        let routes = self.deployed.env.config.destinations().len();
        if !pending.is_empty() {
            let problem = format!("No alert goes to {} until the subscription is confirmed.", pending.join(", "));
            Err(Broken::new(problem, "Follow the link in the message from AWS Notifications."))
        } else if subscribers.is_empty() && routes == 0 {
            Err(Broken::new("Nobody would hear of an alert.", "Give the module alerts.emails, or a route in settings."))
        } else {
            Ok(format!("Alerts go to {} and {}.", counted(routes, "route"), counted(subscribers.len(), "subscriber")))
        }
    }
}
