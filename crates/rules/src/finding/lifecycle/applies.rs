//! What an apply does to a finding of drift: it can absorb the change, or undo it.

use std::collections::HashSet;

use jiff::Timestamp;

use super::life::Life;
use super::transition::{Reason, Transition};
use crate::finding::model::{Finding, Kind, Severity, Status};
use crate::finding::observation::{Found, Nature, Observation};
use crate::finding::record::{Ending, Evidence, FindingRecord, Stage};
use crate::finding::silence::Silence;
use crate::shortened;

impl Life<'_> {
    pub fn after_applies(
        &self,
        known: &[&FindingRecord],
        seen: &impl Observation,
        found_ids: &HashSet<&String>,
    ) -> Vec<Transition> {
        let written = seen.found().iter().filter(|found| found.finding.kind == Kind::DriftAbsorbed);
        let mut transitions: Vec<_> = written.flat_map(|found| self.after_write(known, found)).collect();
        let followed = known.iter().filter(|record| record.finding.is_drift() && record.is_followed());
        for record in followed.filter(|record| !found_ids.contains(&record.finding.id)) {
            let acknowledged = self.silences.acknowledgement(record, self.now).filter(|_| record.is_open());
            if let Some(acknowledgement) = acknowledged.filter(|_| seen.undone_by_apply(record)) {
                let notice = Found::once(Nature::Notice, undone(record, acknowledgement), record.read_at);
                if !known.iter().any(|other| other.finding.id == notice.finding.id) {
                    transitions.push(Transition { why: Reason::Undone, ..self.open(&notice, None, None, &[]) });
                }
            }
            let Some((ending, read_at)) = seen.ended(record).filter(|(_, at)| *at >= record.read_at) else {
                continue;
            };
            transitions.extend(match ending {
                Ending::StaysOpen { serial } if record.is_open() => self.absorb(record, serial, read_at),
                Ending::StaysOpen { serial } => Some(self.made_again(record, serial, read_at)),
                _ if record.is_open() || ending == Ending::ResolvedInCloud => None,
                _ => Some(self.step(&FindingRecord { still_in_state: false, ..(*record).clone() }, Reason::Updated)),
            });
        }
        transitions
    }

    /// A scan may have found the change first, and then its finding goes on.
    fn after_write(&self, known: &[&FindingRecord], found: &Found) -> Option<Transition> {
        let past = known.iter().copied().find(|record| record.finding.id == found.finding.id);
        if past.is_some_and(|past| past.is_open() || past.finding.version == found.finding.version) {
            return None;
        }
        let has_it_all = |record: &&&FindingRecord| {
            let has = |new: &Evidence| record.evidence.iter().any(|old| old.gained == new.gained);
            let same_object = record.object == found.object || record.finding.address == found.finding.address;
            // One that a later read has ended knows more than this write does.
            (record.is_open() || record.read_at > found.read_at) && same_object && found.evidence.iter().all(has)
        };
        match (known.iter().filter(has_it_all).max_by_key(|record| record.is_open()), found.finding.absorbed_serial) {
            (Some(record), Some(serial)) if record.is_open() => self.absorb(record, serial, found.read_at),
            (Some(_), _) => None,
            _ => Some(self.open(found, past, None, &[])),
        }
    }

    fn absorb(&self, open: &FindingRecord, serial: u64, read_at: Timestamp) -> Option<Transition> {
        if open.is_absorbed() {
            return None;
        }
        let mut step = self.step(open, Reason::Absorbed);
        let record = &mut step.record;
        record.add_moment(Stage::Absorbed, self.now);
        record.read_at = read_at.max(open.read_at);
        record.alerted &= open.finding.status == Status::Absorbed;
        record.finding = open.finding.clone().absorbed_in(serial);
        Some(self.alert_if_due(step))
    }

    /// The state still has the change, so making it again shows as no difference.
    fn made_again(&self, closed: &FindingRecord, serial: u64, read_at: Timestamp) -> Transition {
        let message = "It was changed outside Terraform again.".into();
        let finding = Finding { message, alerted_as: None, actor: None, ..closed.finding.clone() };
        let found = Found {
            evidence: closed.evidence.clone(),
            details: closed.details.clone().unwrap_or_default(),
            object: closed.object.clone(),
            ..Found::standing(finding.absorbed_in(closed.finding.absorbed_serial.unwrap_or(serial)), read_at)
        };
        self.open(&found, Some(closed), None, &[])
    }
}

fn undone(record: &FindingRecord, Silence { by, reason, .. }: &Silence) -> Finding {
    let by = shortened(by, 300);
    let reason = shortened(reason, 1000);
    let message = format!("An apply has undone this change, which {by} had acknowledged: {reason}");
    let FindingRecord { finding: drift, .. } = record;
    let finding =
        Finding::new(Kind::DriftUndone, Severity::Warning, drift.state.clone(), &[&record.episode_key()], message);
    Finding {
        address: drift.address.clone(),
        changes: drift.changes.clone(),
        owner: drift.owner.clone(),
        acknowledged_by: Some(by),
        acknowledged_reason: Some(reason),
        // Whoever heard of the change must hear that it has gone.
        alerted_as: record.alerts.map(|alerts| alerts.highest),
        ..finding
    }
    .with_steps(["If the change is still needed, put it in the code and apply."])
}
