//! What `revert` or `accept` does about some of a resource's differences, as it is reported.

use rules::drift::{Classified, LiveObject, Secrets};
use rules::{Change, Report};
use serde::Serialize;

use super::here::findings_of;
use super::scan::{Outcome, Scan};
use crate::Env;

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
    pub next_steps: Vec<String>,
}

impl Task {
    pub(crate) fn planned(env: &Env, scan: &Scan, index: usize, differences: &[Classified], secrets: &Secrets) -> Self {
        let found =
            live_object(scan, index).map(|live| scan.context(env).describe(&live, differences, secrets).finding);
        let (changes, mut next_steps) = found.map(|found| (found.changes, found.next_steps)).unwrap_or_default();
        next_steps.retain(|step| !step.contains(": tfwarden revert "));
        Task {
            address: scan.object(index).address.to_string(),
            outcome: TaskOutcome::Planned,
            changes,
            reason: None,
            next_steps,
        }
    }

    pub(crate) fn end(&mut self, outcome: TaskOutcome, reason: impl ToString) {
        (self.outcome, self.reason) = (outcome, Some(reason.to_string()));
    }
}

pub(crate) fn live_object(scan: &Scan, index: usize) -> Option<LiveObject<'_>> {
    let Outcome::Read(read) = &scan.outcomes[index] else { return None };
    Some(LiveObject { object: scan.object(index), live: &read.reading.live, region: &read.region, read_at: read.began })
}

/// The drift as it was last read.
pub(super) fn report(env: &Env, scan: &Scan) -> Report {
    let verdicts = scan.verdicts(env);
    Report { summary: verdicts.summary, findings: findings_of(&scan.loaded.location, verdicts) }
}
