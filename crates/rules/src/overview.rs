//! What a deployment knows, as `status` and `report` show it. The field names are public.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::alert::{Silence, headline};
use crate::{Actor, Finding, LockFacts, Report, Severity, Status, Summary};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Overview {
    pub time: Timestamp,
    pub summary: Summary,
    pub findings: Vec<Open>,
    pub states: Vec<StateRow>,
    pub mutes: Vec<Silence>,
    /// When each function last finished a scheduled run.
    pub last_runs: BTreeMap<String, Timestamp>,
    /// CloudTrail records that named nothing in any state.
    pub unmatched_records: u64,
    pub timeline: Vec<Event>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Open {
    #[serde(flatten)]
    pub finding: Finding,
    pub since: Timestamp,
    pub acknowledged: Option<Silence>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct StateRow {
    pub state: String,
    pub owner: Option<String>,
    pub serial: Option<u64>,
    pub last_check: Option<Timestamp>,
    pub last_scan: Option<Timestamp>,
    pub coverage: Summary,
    /// Findings that nobody has acknowledged.
    pub open: usize,
    pub lock: Option<LockFacts>,
    pub muted: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub at: Timestamp,
    pub what: String,
    pub severity: Severity,
    pub state: String,
    pub address: Option<String>,
    pub actor: Option<Actor>,
}

impl Event {
    /// A finding's beginning, and its end if that came later.
    pub fn of(finding: &Finding, opened: Timestamp, closed: Option<Timestamp>) -> impl Iterator<Item = Event> + use<> {
        let event = |at, finding: &Finding, actor| Event {
            at,
            what: headline(finding).into(),
            severity: if finding.status == Status::Resolved { Severity::Info } else { finding.severity },
            state: finding.state.clone(),
            address: finding.address.clone(),
            actor,
        };
        let beginning = event(opened, &Finding { status: Status::New, ..finding.clone() }, finding.actor.clone());
        std::iter::once(beginning).chain(closed.filter(|closed| *closed > opened).map(|at| event(at, finding, None)))
    }
}

impl Overview {
    /// What still needs someone's attention.
    pub fn unacknowledged(&self) -> Report {
        let open = self.findings.iter().filter(|open| open.acknowledged.is_none());
        Report {
            summary: Summary { unchecked: 0, ..self.summary },
            findings: open.map(|open| open.finding.clone()).collect(),
        }
    }
}
