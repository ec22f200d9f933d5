//! Follows one state from version to version.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Content, Known, Movement, Outline, VersionContext, judge};
use crate::finding::Found;
use crate::{Finding, Gap, Kind};

/// A version that a bad one replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Incident {
    before: Known,
    kind: Kind,
    findings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionHistory {
    /// The last readable version. The next is judged against it.
    pub last: Option<Known>,
    /// The unbroken run of bad versions that ends at the present one. An ordinary write ends the run, since going
    /// back past that would lose work.
    incidents: Vec<Incident>,
    /// The state was deleted with nothing lost, so whatever comes next starts afresh.
    retired: bool,
}

#[derive(Debug, Default)]
pub struct Advance {
    pub findings: Vec<Finding>,
    /// The ids of findings that a restore has undone.
    pub undone: Vec<String>,
    /// A short-lived state is gone, and its findings with it.
    pub torn_down: bool,
    pub movement: Movement,
    /// What the write copied in from the cloud.
    pub absorbed: Vec<Found>,
    /// What went to other states. In a deployment it is the audit that tells of this.
    pub moved_out: Option<Finding>,
    /// What it lost may have moved, and the audit is about to find out.
    pub waits_for_audit: bool,
    /// What could have explained its findings, and was not read.
    pub gaps: Vec<Gap>,
}

const INCIDENTS_KEPT: usize = 8;

impl VersionHistory {
    /// The versions whose return would be a restore, oldest first.
    pub fn restorable(&self) -> impl Iterator<Item = &Known> {
        self.incidents.iter().map(|incident| &incident.before)
    }

    /// Judges the next version. `restored` names the one among `restorable` that has the same content, if any.
    pub fn advance(
        &mut self,
        at: &VersionContext,
        last_outline: Option<&Outline>,
        content: &Content,
        restored: Option<&str>,
        elsewhere: &BTreeSet<String>,
    ) -> Advance {
        let mut advance = Advance::default();
        let current = content.facts().map(|facts| Known { version: at.version.into(), facts: facts.clone() });
        match self.last.clone().filter(|_| !self.retired) {
            _ if matches!(content, Content::Unreadable(error) if error.is_our_limit()) => {
                advance.findings.extend(at.unreadable(content).filter(|_| self.last.is_some() || at.named_as_state()));
                return advance;
            }
            None => advance
                .findings
                .extend(at.corrupt_from_the_start(content).or(at.unreadable(content).filter(|_| at.named_as_state()))),
            Some(last) => {
                let judgement = judge(&last.facts, last_outline, content, elsewhere, &at.config.checks);
                let undone = self.incidents.iter().position(|incident| Some(&*incident.before.version) == restored);
                let short_lived = at.config.settings(at.state).short_lived;
                if let Some(first) = undone {
                    let incidents = self.incidents.split_off(first);
                    let kind = judgement.faults.first().map_or(incidents[0].kind, |fault| fault.kind());
                    advance.findings.push(at.restored(kind, &incidents[0].before, &last));
                    advance.undone = incidents.into_iter().flat_map(|incident| incident.findings).collect();
                } else {
                    advance.findings = at.findings(&last, &judgement);
                    let emptied = content.facts().is_some_and(|facts| facts.managed == Some(0));
                    let harmless = judgement.faults.iter().all(|fault| short_lived && fault.is_teardown());
                    self.retired = harmless && matches!(content, Content::Deleted);
                    advance.torn_down = short_lived && harmless && (emptied || self.retired);
                    self.note(last, harmless, &advance.findings, content);
                }
                advance.movement = judgement.movement;
            }
        }
        if current.is_some() {
            (self.last, self.retired) = (current, false);
        }
        advance
    }

    fn note(&mut self, before: Known, harmless: bool, findings: &[Finding], content: &Content) {
        match findings.first().filter(|_| !harmless) {
            Some(first) => {
                let ids = findings.iter().map(|finding| finding.id.clone()).collect();
                self.incidents.push(Incident { before, kind: first.kind, findings: ids });
                if self.incidents.len() > INCIDENTS_KEPT {
                    self.incidents.remove(1);
                }
            }
            None if content.facts().is_some_and(|facts| facts.fingerprint == before.facts.fingerprint) => {}
            None => self.incidents.clear(),
        }
    }
}
