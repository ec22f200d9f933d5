//! What `revert` or `accept` does about some of a resource's differences, as it is reported.

use std::collections::HashSet;

use serde::Serialize;

use crate::finding::Actor;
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
    /// For `adopt`: what it is imported by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub outcome: TaskOutcome,
    /// The drift, from the state's value to the cloud's.
    pub changes: Vec<Change>,
    /// What a revert or an undo does, from the cloud's value to the new one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub makes: Vec<Change>,
    /// If it was refused until a person names it: what `--item` takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// Why it was refused, or failed.
    pub reason: Option<String>,
    /// For a change that `accept` leaves out of the code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_apply_undoes: Option<bool>,
    /// Who made the change, if a deployment knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<Actor>,
    /// The ways that remain.
    pub next_steps: Vec<NextStep>,
}

impl Task {
    /// `finding` describes just the differences that the task is about.
    pub fn planned(finding: Finding) -> Self {
        let Finding { address, changes, mut next_steps, .. } = finding;
        next_steps.retain(|step| step.tool != Tool::TfwardenRevert);
        Task { changes, next_steps, ..Task::at(address.unwrap_or_default()) }
    }

    pub fn at(address: String) -> Self {
        Task {
            address,
            id: None,
            outcome: TaskOutcome::Planned,
            changes: Vec::new(),
            makes: Vec::new(),
            item: None,
            reason: None,
            next_apply_undoes: None,
            actor: None,
            next_steps: Vec::new(),
        }
    }

    pub fn end(&mut self, outcome: TaskOutcome, reason: impl ToString) {
        self.outcome = outcome;
        self.reason = Some(reason.to_string());
    }

    pub fn succeed(&mut self) {
        self.outcome = TaskOutcome::Done;
        self.reason = None;
        self.next_apply_undoes = None;
        self.next_steps.clear();
    }
}

/// Once `accept` has written its edits, only what it refused is still drift.
pub fn edits_are_made(tasks: &mut [Task], report: &mut Report) {
    tasks.iter_mut().filter(|task| task.outcome == TaskOutcome::Planned).for_each(Task::succeed);
    let left: HashSet<_> = tasks.iter().filter(|task| task.reason.is_some()).map(|task| &task.address).collect();
    report.findings.retain(|one| !one.is_drift() || one.address.as_ref().is_some_and(|at| left.contains(at)));
}

/// A revert of named items answers for those alone.
pub fn keep_what_was_named(tasks: &[Task], report: &mut Report) {
    let left: HashSet<_> =
        tasks.iter().filter(|one| one.outcome != TaskOutcome::Done).map(|one| &one.address).collect();
    if !tasks.is_empty() {
        report.findings.retain(|one| one.address.as_ref().is_some_and(|address| left.contains(address)));
        report.summary.unchecked = 0;
    }
}

pub fn outcome(tasks: &[Task], report: &Report) -> Outcome {
    if tasks.iter().any(|task| task.outcome != TaskOutcome::Done) { Outcome::Findings } else { report.outcome() }
}
