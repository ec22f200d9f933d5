//! The steps that end in an alert. `notify` leaves a receipt for each that reaches it.

use rules::Location;
use rules::drill::Staged;
use tokio::time::Instant;

use super::answer::{Request, Task};
use super::context::Drill;
use super::step::{Broken, DrillStep, Tried};
use crate::Result;
use crate::store::{Receipt, state_key};

/// One watched bucket, and how writing each of the drill's objects went.
pub(super) struct Stage {
    pub bucket: Location,
    pub staged: Staged,
    pub bad_version: Result<String>,
    pub lock: Result<()>,
}

impl Stage {
    pub fn request(&self, task: Task) -> Request {
        Request { id: self.staged.id.clone(), bucket: self.bucket.clone(), task }
    }
}

impl Drill<'_> {
    async fn receipt(&self, stage: &Stage, state: &Location) -> Result<Option<Receipt>> {
        let is_ours =
            |receipt: &Receipt| stage.staged.caused(&receipt.finding, stage.bad_version.as_deref().unwrap_or_default());
        self.wait_for(async || Ok(self.deployed.store.value(&state_key(state)).await?.filter(is_ours))).await
    }

    async fn ask_for_alert(
        &self,
        function: &str,
        stage: &Stage,
        task: Task,
        state: &Location,
    ) -> Result<Receipt, Broken> {
        self.ask(function, &stage.request(task)).await?;
        self.receipt(stage, state).await?.ok_or_else(|| {
            Broken::new(
                format!("{function} published the alert, and notify did not get it or could not record it."),
                format!(
                    "Apply the module again, which subscribes notify and puts its role back. More is in {}.",
                    self.log_of("notify")
                ),
            )
        })
    }

    pub(super) async fn bad_write(&self, stage: &Stage) -> Tried {
        stage.bad_version.clone()?;
        let state = &stage.staged.bad_write;
        let backend = self.deployed.env.config.backend(state);
        let has_events = backend.is_some_and(|backend| backend.events);
        if has_events && self.receipt(stage, state).await?.is_some() {
            return Ok("Its event reached state-check, which alerted it.".into());
        }
        self.ask_for_alert("state-check", stage, Task::BadWrite, state).await?;
        if !has_events {
            return Ok(
                "state-check alerted it when asked. This bucket sends no events, so a real one waits for the sweep."
                    .into(),
            );
        }
        let cure = match backend.is_some_and(|backend| backend.managed) {
            true => {
                "Apply the module again, which puts the bucket's notification back, and see that nothing else manages that setting."
            }
            false => {
                "Have the bucket send the events of every key to EventBridge or to the topic, as its entry in attach says."
            }
        };
        Err(Broken::new(
            "The bucket's notification did not reach state-check, which works when it is asked directly.",
            cure,
        ))
    }

    pub(super) async fn stale_lock(&self, stage: &Stage) -> Tried {
        stage.lock.clone()?;
        self.ask_for_alert("lock-reaper", stage, Task::StaleLock, &stage.staged.locked).await?;
        Ok("lock-reaper found it and alerted it.".into())
    }

    pub(super) async fn drift(&self, stage: &Stage, written: Result<()>) -> Tried {
        written?;
        self.ask_for_alert("drift-scan", stage, Task::Drift, &stage.staged.drifted).await?;
        Ok("drift-scan read the topic through the provider, and alerted the difference.".into())
    }

    pub(super) async fn routes(&self, stage: &Stage, began: Instant) -> Vec<DrillStep> {
        let task = Task::Message { from: self.who.clone() };
        let receipt = match self.ask_for_alert("lock-reaper", stage, task, &stage.staged.message).await {
            Ok(receipt) => receipt,
            Err(broken) => return vec![self.step("test message", began, Err(broken))],
        };
        let mut steps = vec![self.step("test message", began, Ok("It is on both topics.".into()))];
        let destinations = self.deployed.env.config.destinations();
        for (name, problem) in receipt.routes {
            let pages = destinations.iter().any(|one| one.pages() && one.to_string() == name);
            let tried = match problem {
                Some(problem) => Err(Broken::new(
                    format!("notify failed: {problem}."),
                    "Put a current URL or key in that parameter or secret, and see that the service is up.",
                )),
                None if pages => Ok("It took an event that pages nobody.".into()),
                None => Ok("It took the test message.".into()),
            };
            steps.push(self.step(format!("route to {name}"), began, tried));
        }
        steps
    }
}
