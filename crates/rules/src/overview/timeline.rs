//! What happened, and when: a change was made, it was found, and it ended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::finding::{FindingRecord, Moment, Stage, headline};
use crate::{Actor, Finding, Location, Severity, Status};

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub at: Timestamp,
    pub stage: Stage,
    pub what: String,
    pub severity: Severity,
    pub state: String,
    pub address: Option<String>,
    pub actor: Option<Actor>,
}

/// A call that named managed resources. It stays in the timeline even if the change was undone before any read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRecord {
    pub at: Timestamp,
    pub state: Location,
    pub addresses: Vec<String>,
    pub actor: Actor,
}

impl From<CallRecord> for Event {
    fn from(CallRecord { at, state, addresses, actor }: CallRecord) -> Event {
        Event {
            at,
            stage: Stage::Made,
            what: "API call".into(),
            severity: Severity::Info,
            state: state.to_string(),
            address: Some(addresses.join(", ")),
            actor: Some(actor),
        }
    }
}

pub(super) fn events_of(record: &FindingRecord) -> Vec<Event> {
    let finding = &record.finding;
    let mut moments = record.history.clone();
    // CloudTrail may have named the actor after the finding opened.
    if let Some(latest) = moments.iter_mut().rfind(|moment| matches!(moment.stage, Stage::Found | Stage::Changed)) {
        latest.actor = finding.actor.clone();
    }
    let name = headline(&Finding { status: Status::New, ..finding.clone() });
    let event = |Moment { at, stage, severity, actor, .. }| {
        let (what, severity) = match stage {
            Stage::Made => ("State written".into(), Severity::Info),
            Stage::Found => (name.into(), severity),
            Stage::Changed => (format!("{name}, changed"), severity),
            Stage::Resolved => ("Resolved".into(), Severity::Info),
            Stage::Absorbed => (headline(&Finding { status: Status::Absorbed, ..finding.clone() }).into(), severity),
            Stage::Closed => (format!("{name}, ended"), Severity::Info),
        };
        Event { at, stage, what, severity, state: finding.state.clone(), address: finding.address.clone(), actor }
    };
    moments.into_iter().map(event).collect()
}
