//! What the judgement of one version means for a state's findings.

use jiff::Timestamp;

use super::history::Advance;
use crate::finding::{Check, Ending, FindingRecord, Found, Nature, Observation};
use crate::{Actor, Finding, Kind, Severity};

pub struct JudgedVersion {
    found: Vec<Found>,
    undone: Vec<String>,
    torn_down: bool,
    readable: bool,
    written: Timestamp,
}

impl JudgedVersion {
    pub fn new(
        Advance { findings, undone, torn_down, waits_for_audit, .. }: Advance,
        readable: bool,
        actor: Option<&Actor>,
        written: Timestamp,
    ) -> Self {
        let found = |finding: Finding| {
            let nature = match finding.kind {
                // A restore or a planned teardown leaves nothing to do.
                _ if finding.severity == Severity::Info => Nature::Notice,
                Kind::MassRemoval if waits_for_audit => Nature::Unconfirmed,
                _ => Nature::Incident,
            };
            Found::once(nature, Finding { actor: actor.cloned(), ..finding }, written)
        };
        JudgedVersion { found: findings.into_iter().map(found).collect(), undone, torn_down, readable, written }
    }
}

impl Observation for JudgedVersion {
    fn check(&self) -> Check {
        Check::Version
    }

    fn found(&self) -> &[Found] {
        &self.found
    }

    fn ended(&self, open: &FindingRecord) -> Option<(Ending, Timestamp)> {
        if self.undone.contains(&open.finding.id) {
            return Some((Ending::Quiet, self.written.max(open.read_at)));
        }
        // This version was judged against the last readable one, which covers those in between.
        let covered = self.readable && open.finding.kind == Kind::Unchecked;
        (self.torn_down || covered).then_some((Ending::Quiet, self.written))
    }
}
