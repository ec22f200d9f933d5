//! The steps in a finding's life, and which of them are alerted.

use jiff::Timestamp;

use super::transition::{Reason, Transition};
use crate::finding::model::{Actor, Check, Finding, Kind, Severity, Status};
use crate::finding::observation::{Found, Inherited, Nature};
use crate::finding::record::{Alerts, Ending, Evidence, FindingRecord, Stage};
use crate::finding::silence::Silence;
use crate::finding::silences::Silences;
use crate::steps::Tool;
use crate::{Span, short_hash};

/// A call that was made this long after a change was found did not make it.
const CLOCK_MARGIN: Span = Span::minutes(5);
/// A removal that looks like a move waits for the audit to ask the cloud. If no audit has by then, it is alerted.
const LONGEST_WAIT_FOR_AUDIT: Span = Span::minutes(5);

/// Whether `found` has something above `info` that the record does not.
pub fn adds_to(found: &Found, record: &FindingRecord) -> bool {
    let recorded =
        |new: &Evidence| record.evidence.iter().any(|old| (&old.gained, &old.lost) == (&new.gained, &new.lost));
    match &record.details {
        Some(details) => !found.details.is_subset(details),
        None if found.finding.id == record.finding.id => false,
        None => {
            found.finding.kind != record.finding.kind
                || !found.evidence.iter().all(|new| new.only_info || recorded(new))
        }
    }
}

/// Who made the change. The first to be named keeps the blame.
fn actor(record: &FindingRecord, found: &Found) -> Option<Actor> {
    let found_at =
        record.history.iter().rfind(|moment| moment.stage != Stage::Made).map_or(record.opened, |moment| moment.at);
    let in_time = |actor: &Actor| actor.when.is_none_or(|when| when <= CLOCK_MARGIN.after(found_at));
    record.finding.actor.clone().or(found.finding.actor.clone().filter(in_time))
}

pub struct Life<'a> {
    pub check: Check,
    pub silences: &'a Silences,
    pub now: Timestamp,
}

impl Life<'_> {
    /// A step that changes nothing yet.
    pub fn step(&self, record: &FindingRecord, why: Reason) -> Transition {
        let acknowledgement = self.silences.acknowledgements.get(&record.episode_key()).cloned();
        Transition { record: record.clone(), alert: None, why, replaced: None, acknowledgement }
    }

    /// `past` is a closed record of the same id, `earlier` an open one of the same resource, and `others` all of those.
    pub fn open(
        &self,
        found: &Found,
        past: Option<&FindingRecord>,
        earlier: Option<&FindingRecord>,
        others: &[&FindingRecord],
    ) -> Transition {
        let mut record = FindingRecord {
            finding: found.finding.clone(),
            check: self.check,
            evidence: found.evidence.clone(),
            episode: past.map_or(0, |past| past.episode + 1),
            opened: earlier.map_or(self.now, |earlier| earlier.opened),
            closed: (found.nature == Nature::Notice).then_some(self.now),
            ending: None,
            alerted: false,
            read_at: found.read_at,
            details: Some(found.details.clone()),
            object: found.object.clone(),
            unconfirmed: found.nature == Nature::Unconfirmed,
            still_in_state: false,
            alerts: None,
            history: past.map(|past| past.history.clone()).unwrap_or_default(),
        };
        let mut acknowledgement = None;
        let mut replaced = None;
        match earlier {
            Some(earlier) => {
                record.alerts = earlier.alerts.map(|alerts| Alerts { count: 0, ..alerts });
                if !adds_to(found, earlier) {
                    record.alerted = earlier.alerted && !is_worse(found, earlier);
                    record.finding.actor = earlier.finding.actor.clone();
                    acknowledgement = self.silences.acknowledgements.get(&earlier.episode_key()).cloned();
                }
                replaced = Some(FindingRecord { closed: Some(self.now), read_at: found.read_at, ..earlier.clone() });
            }
            // What a controller has changed was in the alert about the drift that has just ended.
            None => {
                for ended in others.iter().filter(|other| other.is_open()) {
                    record.alerted |= ended.alerted;
                    record.alerts = ended.alerts.map(|alerts| Alerts { count: 0, highest: Severity::Info, ..alerts });
                    acknowledgement = acknowledgement.or(self.silences.keeping_quiet(ended, self.now).cloned());
                }
            }
        }
        if found.finding.version.is_some() {
            record.add_moment(Stage::Made, found.read_at);
        }
        record.add_moment(if earlier.is_some() { Stage::Changed } else { Stage::Found }, self.now);
        let acknowledgement = acknowledgement.map(|ack| Silence { subject: record.finding.id.clone(), ..ack });
        let why = if earlier.is_some() { Reason::Replaced } else { Reason::Opened };
        self.alert_if_due(Transition { record, alert: None, why, replaced, acknowledgement })
    }

    pub fn update(&self, known: &FindingRecord, found: &Found) -> Option<Transition> {
        let mut step = self.step(known, Reason::Updated);
        let record = &mut step.record;
        let details = match &known.details {
            Some(details) if found.partial => Some(details | &found.details),
            None if found.partial => None,
            _ => Some(found.details.clone()),
        };
        let is_new = adds_to(found, known);
        let is_worse = is_worse(found, known);
        record.finding = found.finding.clone();
        if found.finding.version == known.finding.version {
            record.finding.actor = actor(known, found);
        }
        record.evidence = found.evidence.clone();
        record.object = found.object.clone();
        record.details = details;
        record.read_at = found.read_at;
        record.unconfirmed = found.nature == Nature::Unconfirmed;
        record.alerted &= !is_new && !is_worse;
        if (is_new || is_worse) && known.alerted {
            record.add_moment(Stage::Changed, self.now);
        }
        // Nobody has acknowledged what was not there yet.
        step.acknowledgement = step.acknowledgement.filter(|_| !is_new || known.unconfirmed);
        let step = self.alert_if_due(step);
        (step.record != *known).then_some(step)
    }

    /// An older read changes nothing, but it may be the only one to know who made the change.
    pub fn name_actor(&self, known: &FindingRecord, found: &Found) -> Option<Transition> {
        let mut step = self.step(known, Reason::Updated);
        step.record.finding.actor = actor(known, found);
        (known.is_open() && step.record != *known).then(|| self.alert_if_due(step))
    }

    pub fn end(&self, open: &FindingRecord, ending: Ending, read_at: Timestamp) -> Transition {
        let (stage, status, message) = match ending {
            Ending::Quiet => (Stage::Closed, Status::Resolved, open.finding.message.as_str()),
            Ending::Resolved | Ending::ResolvedInCloud => {
                (Stage::Resolved, Status::Resolved, "The change has been undone in the cloud.")
            }
            Ending::Absorbed | Ending::StaysOpen { .. } => {
                (Stage::Absorbed, Status::Absorbed, "An apply copied this change into the state. It was not reverted.")
            }
            Ending::MadeAgain => (
                Stage::Resolved,
                Status::Absorbed,
                "It exists again, but its data has not come back, unless someone restored it from a backup.",
            ),
            Ending::InCode => (Stage::Resolved, Status::Resolved, "The code now asks for this."),
            Ending::LeftState => {
                (Stage::Absorbed, Status::Absorbed, "The resource left the state while it was drifted.")
            }
            Ending::Settled => (
                Stage::Resolved,
                Status::Resolved,
                match open.finding.kind {
                    Kind::OwnedTwice => "It is no longer managed twice.",
                    Kind::StateUnsaved => "The state now has the objects that the failed apply made.",
                    Kind::StaleReference => "This state no longer holds the old value of that output.",
                    _ => "A state manages it again, or it has been deleted.",
                },
            ),
            Ending::Moved => {
                (Stage::Resolved, Status::Resolved, "What left this state is now in another. Nothing was lost.")
            }
        };
        let data_lost = ending == Ending::MadeAgain;
        let advice = match status {
            _ if data_lost => Some("If it is empty, restore its data, and check what depends on it."),
            Status::Absorbed => Some("Check that the code asks for this; no later scan will report it."),
            _ => None,
        };
        let mut step = self.step(open, Reason::Ended);
        let record = &mut step.record;
        record.add_moment(stage, self.now);
        if let Some(moment) = record.history.last_mut() {
            moment.acknowledged.clone_from(&step.acknowledgement);
        }
        record.closed = Some(self.now);
        record.ending = Some(ending);
        record.read_at = read_at;
        record.still_in_state = ending == Ending::ResolvedInCloud;
        let alerted_as = open.alerts.map(|alerts| alerts.highest);
        record.finding = Finding { status, message: message.into(), alerted_as, data_lost, ..open.finding.clone() }
            .with_steps(advice);
        if ending != Ending::Quiet && alerted_as.is_some() && !self.is_silenced(&step) {
            self.alert(&mut step, status);
        }
        Transition { acknowledgement: None, ..step }
    }

    /// The finding goes on in its resource's new state, as alerted and acknowledged as it was. The next scan words it anew.
    pub fn inherit(
        &self,
        known: &[&FindingRecord],
        Inherited { record: old, state, address }: &Inherited,
    ) -> Option<Transition> {
        let id = short_hash([&old.episode_key(), &state.to_string()]);
        let is_known = |record: &&FindingRecord| {
            record.finding.id == id
                || (record.object == old.object && (record.is_open() || record.read_at >= old.opened))
        };
        if known.iter().any(is_known) {
            return None;
        }
        let ended_with = old.history.last().and_then(|moment| moment.acknowledged.clone()).filter(|_| !old.is_open());
        let acknowledgement = self.silences.acknowledgements.get(&old.episode_key()).cloned().or(ended_with);
        let mut finding = Finding {
            id: id.clone(),
            state: state.to_string(),
            address: Some(address.clone()),
            code: None,
            ..old.finding.clone()
        };
        finding.next_steps.retain(|step| matches!(step.tool, Tool::ByHand | Tool::AwsCli));
        if !old.is_open() {
            finding.message = "It was changed outside Terraform.".into();
            finding.alerted_as = None;
            finding.status = if finding.absorbed_serial.is_some() { Status::Absorbed } else { Status::New };
        }
        let mut record =
            FindingRecord { finding, episode: 0, closed: None, ending: None, history: Vec::new(), ..old.clone() };
        record.add_moment(Stage::Changed, self.now);
        let acknowledgement = acknowledgement.map(|ack| Silence { subject: id, ..ack });
        Some(Transition { record, alert: None, why: Reason::Opened, replaced: None, acknowledgement })
    }

    pub fn remind(&self, open: &FindingRecord) -> Option<Transition> {
        let mut step = self.step(open, Reason::Reminded);
        if open.check == Check::Version && LONGEST_WAIT_FOR_AUDIT.after(open.opened) <= self.now {
            step.record.unconfirmed = false;
        }
        Some(self.alert_if_due(step)).filter(|step| step.alert.is_some())
    }

    fn is_silenced(&self, Transition { record, acknowledgement, .. }: &Transition) -> bool {
        // A release has already happened, and whoever muted the state needs to know most of all.
        let can_be_muted = record.finding.kind != Kind::LockReaped && !record.finding.is_drill();
        let muted = can_be_muted && self.silences.is_muted(&record.finding.state, self.now);
        muted || acknowledgement.as_ref().is_some_and(|ack| ack.is_active(self.now))
    }

    /// Alerts a finding that has not been, and reminds of one whose mute or acknowledgement has run out.
    pub fn alert_if_due(&self, mut step: Transition) -> Transition {
        let record = &step.record;
        if self.is_silenced(&step) || (record.unconfirmed && !record.alerted) {
            return step;
        }
        let unmuted_at = self.silences.unmuted_at(&record.finding.state, self.now);
        let mute_has_ended = record.alerts.is_some_and(|alerts| Some(alerts.last) < unmuted_at);
        // One that is still active would have silenced it.
        let acknowledgement_has_ended = step.acknowledgement.is_some();
        let status = if record.alerted { Status::Known } else { record.finding.status };
        if !record.alerted || mute_has_ended || acknowledgement_has_ended {
            step.acknowledgement = None;
            self.alert(&mut step, status);
        }
        step
    }

    fn alert(&self, Transition { record, alert, .. }: &mut Transition, status: Status) {
        let count = record.alerts.map_or(0, |alerts| alerts.count);
        let highest = record.alerts.map_or(Severity::Info, |alerts| alerts.highest);
        record.alerts =
            Some(Alerts { count: count + 1, last: self.now, highest: highest.max(record.finding.severity) });
        record.alerted = true;
        *alert = Some(Finding { status, ..record.finding.clone() });
    }
}

/// Whether the same differences deserve another alert: their severity has risen, or an apply has absorbed them.
fn is_worse(found: &Found, record: &FindingRecord) -> bool {
    let absorbed = found.finding.status == Status::Absorbed && record.finding.status != Status::Absorbed;
    // What is gone can't get worse, however it is rated now.
    let is_still_gone = found.finding.kind == Kind::DriftDeleted && record.finding.kind == Kind::DriftDeleted;
    absorbed
        || !is_still_gone
            && found.finding.severity > record.alerts.map_or(record.finding.severity, |alerts| alerts.highest)
}
