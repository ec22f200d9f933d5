//! What the steps of a drill share.

use std::time::Duration;

use rules::config::Deployment;
use tokio::time::{Instant, sleep};

use super::answer::{Answer, Request};
use super::step::{Broken, DrillStep, StepOutcome, Tried};
use crate::ports::DrillCalls;
use crate::{Deployed, Error, Result};

pub struct Drill<'a> {
    pub deployed: &'a Deployed,
    pub deployment: &'a Deployment,
    pub calls: &'a dyn DrillCalls,
    /// Whom the test message names.
    pub who: String,
    /// How long to wait for each link.
    pub patience: Duration,
    /// Hears of each step as it ends.
    pub tell: &'a (dyn Fn(&DrillStep) + Sync),
}

impl Drill<'_> {
    pub(super) fn step(&self, name: impl Into<String>, began: Instant, tried: Tried) -> DrillStep {
        let (outcome, detail, cure) = match tried {
            Ok(seen) => (StepOutcome::Passed, seen, None),
            Err(Broken { problem, cure }) => (StepOutcome::Broken, problem, Some(cure)),
        };
        let seconds = (began.elapsed().as_secs_f64() * 10.0).round() / 10.0;
        let step = DrillStep { name: name.into(), outcome, seconds, detail, cure };
        (self.tell)(&step);
        step
    }

    /// `None` once patience has run out.
    pub(super) async fn wait_for<T>(&self, look: impl AsyncFn() -> Result<Option<T>>) -> Result<Option<T>> {
        let began = Instant::now();
        loop {
            let is_last = began.elapsed() >= self.patience;
            match look().await {
                Ok(None) if !is_last => {}
                Err(error) if error.is_transient() && !is_last => {}
                found => return found,
            }
            sleep((began.elapsed() / 10).clamp(Duration::from_millis(200), Duration::from_secs(2))).await;
        }
    }

    pub(super) fn log_of(&self, function: &str) -> String {
        format!("the log group /aws/lambda/{}-{function}", self.deployment.name)
    }

    /// A scanner's first run downloads the provider, so an answer may take longer than an event does.
    pub(super) async fn ask(&self, function: &str, request: &Request) -> Result<Answer, Broken> {
        let cure = format!(
            "Apply the module again, which puts the role of {function} back, and see that no other policy denies it. More is in {}.",
            self.log_of(function)
        );
        let answer = match self.calls.invoke(function, request.payload(), self.patience * 3).await {
            Ok(answer) => serde_json::from_value::<Answer>(answer).map_err(|_| {
                Broken::new(
                    format!("{function} is of a release that has no drill."),
                    "Apply the module with this release's zips.",
                )
            })?,
            Err(error @ Error::Denied(_)) => return Err(error.into()),
            Err(error) => return Err(Broken::new(format!("The drill {error}."), cure)),
        };
        match &answer.problem {
            Some(problem) => Err(Broken::new(format!("{function} failed: {}.", problem.trim_end_matches('.')), cure)),
            None => Ok(answer),
        }
    }
}
