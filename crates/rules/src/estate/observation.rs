//! What an audit means for a state's findings.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::finding::{Check, Ending, FindingRecord, Found, Observation};
use crate::{Kind, Severity};

pub struct Audited<'a> {
    pub found: Vec<Found>,
    /// The ids of the open findings that the audit could not look at.
    pub unseen: &'a HashSet<String>,
    pub at: Timestamp,
}

impl Observation for Audited<'_> {
    fn check(&self) -> Check {
        Check::Estate
    }

    fn found(&self) -> &[Found] {
        &self.found
    }

    fn ended(&self, FindingRecord { finding, .. }: &FindingRecord) -> Option<(Ending, Timestamp)> {
        let is_quiet =
            finding.severity == Severity::Info || matches!(finding.kind, Kind::SecretInState | Kind::Unchecked);
        (!self.unseen.contains(&finding.id))
            .then_some((if is_quiet { Ending::Quiet } else { Ending::Settled }, self.at))
    }
}

/// Ends one finding, whose resources have turned up in another state.
pub struct MovedAway<'a> {
    pub record: &'a FindingRecord,
    pub at: Timestamp,
}

impl Observation for MovedAway<'_> {
    fn check(&self) -> Check {
        self.record.check
    }

    fn found(&self) -> &[Found] {
        &[]
    }

    fn ended(&self, open: &FindingRecord) -> Option<(Ending, Timestamp)> {
        // Drift has not ended: it goes on in the other state.
        let ending = if open.finding.is_drift() { Ending::Quiet } else { Ending::Moved };
        (open.finding.id == self.record.finding.id).then_some((ending, self.at.max(open.read_at)))
    }
}
