//! What a command found, and the exit code that follows from it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Finding, Gap, Kind, Severity, Status};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub checked: usize,
    pub unchecked: usize,
    pub skipped: usize,
    /// Differences that ignore rules hid.
    pub ignored: usize,
}

impl std::ops::AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        self.checked += other.checked;
        self.unchecked += other.unchecked;
        self.skipped += other.skipped;
        self.ignored += other.ignored;
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub summary: Summary,
    pub findings: Vec<Finding>,
}

impl From<Summary> for Report {
    fn from(summary: Summary) -> Self {
        Report { summary, findings: Vec::new() }
    }
}

/// The exit codes, which follow `terraform plan -detailed-exitcode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Clean = 0,
    Findings = 2,
    Unchecked = 3,
}

impl Report {
    /// The report on `things` items, of which the `unchecked` findings stand for one each.
    pub fn on(things: usize, findings: Vec<Finding>) -> Self {
        let unchecked = findings.iter().filter(|finding| finding.kind == Kind::Unchecked).count();
        Report {
            summary: Summary { checked: things.saturating_sub(unchecked), unchecked, ..Summary::default() },
            findings,
        }
    }

    /// Shows what could not be read, once for each thing.
    pub fn add_gaps<'a>(&mut self, gaps: impl IntoIterator<Item = &'a Gap>) {
        let mut shown: HashSet<_> = self.findings.iter().map(|finding| finding.id.clone()).collect();
        for finding in gaps.into_iter().map(Gap::finding) {
            if shown.insert(finding.id.clone()) {
                self.summary.unchecked += 1;
                self.findings.push(finding);
            }
        }
    }

    pub fn outcome(&self) -> Outcome {
        let open = || self.findings.iter().filter(|f| f.severity > Severity::Info && f.status != Status::Resolved);
        if open().any(|finding| finding.kind != Kind::Unchecked) {
            Outcome::Findings
        } else if self.summary.unchecked > 0 || open().next().is_some() {
            Outcome::Unchecked
        } else {
            Outcome::Clean
        }
    }
}
