//! How many findings are open, for every place that says so.

use serde::{Deserialize, Serialize};

use super::model::{Open, Overview};
use crate::{Severity, counted};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BySeverity {
    pub critical: usize,
    pub warning: usize,
    pub info: usize,
}

impl BySeverity {
    pub fn add(&mut self, severity: Severity) {
        match severity {
            Severity::Critical => self.critical += 1,
            Severity::Warning => self.warning += 1,
            Severity::Info => self.info += 1,
        }
    }

    pub fn total(self) -> usize {
        self.critical + self.warning + self.info
    }

    fn in_words(self) -> String {
        let parts = [(self.critical, "critical"), (self.warning, "warning"), (self.info, "info")];
        let parts = parts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
        parts.collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// With those that are deferred.
    pub open: BySeverity,
    pub deferred: BySeverity,
    pub acknowledged: BySeverity,
    /// Findings of the kind `unchecked`, which are in none of the other counts.
    pub unchecked: usize,
}

impl Overview {
    pub fn counts(&self) -> Counts {
        Counts::of(&self.findings)
    }
}

impl Counts {
    pub fn of(findings: &[Open]) -> Self {
        let mut counts = Counts::default();
        for Open { finding, acknowledged, deferred, .. } in findings {
            if !finding.is_counted() {
                counts.unchecked += 1;
            } else if acknowledged.is_some() {
                counts.acknowledged.add(finding.severity);
            } else {
                counts.open.add(finding.severity);
                deferred.iter().for_each(|_| counts.deferred.add(finding.severity));
            }
        }
        counts
    }

    /// `has_doubts` says that not everything has been read lately.
    pub fn in_words(self, has_doubts: bool) -> String {
        let Counts { open, deferred, acknowledged, unchecked } = self;
        let mut sentences = Vec::new();
        if open.total() > 0 {
            sentences.push(format!("{}: {}.", counted(open.total(), "open finding"), open.in_words()));
        }
        if deferred.total() > 0 {
            sentences.push(format!("Deferred, among those: {}.", deferred.in_words()));
        }
        if acknowledged.total() > 0 {
            let noun = counted(acknowledged.total(), "acknowledged finding");
            sentences.push(format!("{noun}: {}.", acknowledged.in_words()));
        }
        if unchecked > 0 {
            sentences.push(format!("{} of what could not be checked.", counted(unchecked, "notice")));
        }
        match sentences.is_empty() {
            true if has_doubts => "No finding is known, but not everything has been checked.".into(),
            true => "Nothing found.".into(),
            false => sentences.join(" "),
        }
    }
}
