//! One time that a finding was open.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::finding::{Ending, FindingRecord, Moment, Silence, Stage};
use crate::{Actor, Kind, Severity, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// tfwarden put the cloud back.
    Reverted,
    PutInCode,
    /// An apply copied it into the state.
    Absorbed,
    /// A person or an apply put the cloud back.
    Undone,
    LeftState,
    MadeAgain,
    Moved,
    /// Another finding about the same resource took its place.
    Replaced,
    /// It told of something that had already happened.
    Notice,
    /// What it was about is no longer so, or no longer watched.
    Ended,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// It names attributes, and holds no value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    pub id: String,
    pub kind: Kind,
    pub severity: Severity,
    pub state: String,
    pub address: Option<String>,
    pub owner: Option<String>,
    pub paths: Vec<String>,
    pub changed_by: Option<String>,
    pub changed_at: Option<Timestamp>,
    /// The API call that made the change.
    pub changed_with: Option<String>,
    pub opened: Timestamp,
    pub closed: Option<Timestamp>,
    pub outcome: Option<Outcome>,
    pub open_seconds: i64,
    pub acknowledged_by: Option<String>,
    pub acknowledged_reason: Option<String>,
    pub deferred_by: Option<String>,
    pub deferred_reason: Option<String>,
    pub deferred_until: Option<Timestamp>,
}

impl Episode {
    /// Those that the record still remembers, oldest first. `silence` is that of the last.
    pub(super) fn all_of(record: &FindingRecord, silence: Option<&Silence>) -> Vec<Episode> {
        let mut episodes = Vec::new();
        let mut first = None::<&Moment>;
        for (index, moment) in record.history.iter().enumerate().filter(|_| !record.unconfirmed) {
            let next = record.history.get(index + 1);
            // What an apply absorbed may have stayed open.
            let goes_on = next.map_or(record.is_open(), |next| next.stage != Stage::Found);
            match moment.stage {
                Stage::Found | Stage::Changed => first = first.or(Some(moment)),
                Stage::Made => {}
                Stage::Absorbed if goes_on => {}
                Stage::Resolved | Stage::Absorbed | Stage::Closed => {
                    let Some(first) = first.take() else { continue };
                    // The record's own author and ending are those of its last episode alone.
                    let (actor, ending) = match next {
                        None => (&record.finding.actor, record.ending),
                        Some(_) => (&first.actor, None),
                    };
                    let mut episode = Episode::begun(record, first.at, moment.severity, actor.as_ref());
                    episode.close(moment.at, outcome(record, moment.stage, ending));
                    moment.acknowledged.iter().for_each(|silence| episode.note(silence));
                    episodes.push(episode);
                }
            }
        }
        if let Some(first) = first {
            let mut episode = Episode::begun(record, first.at, record.finding.severity, record.finding.actor.as_ref());
            if let Some(closed) = record.closed {
                episode.close(
                    closed,
                    if record.finding.is_drift() && closed > first.at { Outcome::Replaced } else { Outcome::Notice },
                );
            }
            silence.into_iter().for_each(|silence| episode.note(silence));
            episodes.push(episode);
        }
        episodes
    }

    fn begun(record: &FindingRecord, opened: Timestamp, severity: Severity, actor: Option<&Actor>) -> Self {
        let finding = &record.finding;
        Episode {
            id: finding.id.clone(),
            kind: finding.kind,
            severity,
            state: finding.state.clone(),
            address: finding.address.clone(),
            owner: finding.owner.clone(),
            paths: finding.changes.iter().map(|change| change.path.clone()).collect(),
            changed_by: actor.and_then(|actor| actor.who.clone()),
            changed_at: actor.and_then(|actor| actor.when),
            changed_with: actor.and_then(|actor| actor.call.clone()),
            opened,
            closed: None,
            outcome: None,
            open_seconds: 0,
            acknowledged_by: None,
            acknowledged_reason: None,
            deferred_by: None,
            deferred_reason: None,
            deferred_until: None,
        }
    }

    fn close(&mut self, at: Timestamp, outcome: Outcome) {
        self.closed = Some(at);
        self.outcome = Some(outcome);
        self.open_seconds = Span::between(self.opened, at).as_seconds();
    }

    fn note(&mut self, Silence { by, reason, until, deferred, .. }: &Silence) {
        if *deferred {
            self.deferred_by = Some(by.clone());
            self.deferred_reason = Some(reason.clone());
            self.deferred_until = *until;
        } else {
            self.acknowledged_by = Some(by.clone());
            self.acknowledged_reason = Some(reason.clone());
        }
    }

    /// Takes in a later entry about it. Who acknowledged or deferred it is never forgotten.
    pub(super) fn update(&mut self, later: &Episode) {
        let earlier = std::mem::replace(self, later.clone());
        self.opened = earlier.opened;
        if self.acknowledged_by.is_none() {
            self.acknowledged_by = earlier.acknowledged_by;
            self.acknowledged_reason = earlier.acknowledged_reason;
        }
        if self.deferred_by.is_none() {
            self.deferred_by = earlier.deferred_by;
            self.deferred_reason = earlier.deferred_reason;
            self.deferred_until = earlier.deferred_until;
        }
    }

    pub fn is_drift(&self) -> bool {
        matches!(self.kind, Kind::DriftChanged | Kind::DriftDeleted | Kind::DriftAbsorbed)
    }

    pub fn was_open_within(&self, from: Timestamp, to: Timestamp) -> bool {
        self.opened <= to && self.closed.is_none_or(|closed| closed >= from)
    }
}

fn outcome(record: &FindingRecord, stage: Stage, ending: Option<Ending>) -> Outcome {
    match (ending, stage) {
        (Some(Ending::InCode), _) => Outcome::PutInCode,
        (Some(Ending::LeftState), _) => Outcome::LeftState,
        (Some(Ending::MadeAgain), _) => Outcome::MadeAgain,
        (Some(Ending::Moved), _) => Outcome::Moved,
        (_, Stage::Absorbed) => Outcome::Absorbed,
        (_, Stage::Resolved) if record.finding.is_drift() => Outcome::Undone,
        _ => Outcome::Ended,
    }
}
