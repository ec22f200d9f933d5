//! What `revert` or `accept` does about some of a resource's differences, as it is reported.

use std::collections::HashSet;

use serde::Serialize;

use crate::steps::{NextStep, Tool};
use crate::{Change, Finding, Outcome, Report};

/// The names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskOutcome {
    Planned,
    Done,
    Refused,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Task {
    pub address: String,
    pub outcome: TaskOutcome,
    pub changes: Vec<Change>,
    /// Why it was refused, or failed.
    pub reason: Option<String>,
    /// The ways that remain.
    pub next_steps: Vec<NextStep>,
}

impl Task {
    /// `finding` describes just the differences that the task is about.
    pub fn planned(finding: Finding) -> Self {
        let Finding { address, changes, mut next_steps, .. } = finding;
        next_steps.retain(|step| step.tool != Tool::TfwardenRevert);
        Task { address: address.unwrap_or_default(), outcome: TaskOutcome::Planned, changes, reason: None, next_steps }
    }

    pub fn end(&mut self, outcome: TaskOutcome, reason: impl ToString) {
        self.outcome = outcome;
        self.reason = Some(reason.to_string());
    }

    pub fn succeed(&mut self) {
        self.outcome = TaskOutcome::Done;
        self.reason = None;
        self.next_steps.clear();
    }
}

/// Once `accept` has written its edits, only what it refused is still drift.
pub fn edits_are_made(tasks: &mut [Task], report: &mut Report) {
    tasks.iter_mut().filter(|task| task.outcome == TaskOutcome::Planned).for_each(Task::succeed);
    let left: HashSet<_> = tasks.iter().filter(|task| task.reason.is_some()).map(|task| &task.address).collect();
    report.findings.retain(|one| !one.is_drift() || one.address.as_ref().is_some_and(|at| left.contains(at)));
}

pub fn outcome(tasks: &[Task], report: &Report) -> Outcome {
    if tasks.iter().any(|task| task.outcome != TaskOutcome::Done) { Outcome::Findings } else { report.outcome() }
}
