//! A finding's life: when it opens, changes and ends, and who is told. Nothing else decides any of that.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::model::{Actor, Finding, Kind, Severity, Status};
use super::observation::{Ending, Found, Nature, Observation};
use super::record::{Alerts, Evidence, FindingRecord, Stage};
use super::silence::{Silence, Silences};
use crate::Span;

/// A call that was made this long after a change was found did not make it.
const CLOCK_MARGIN: Span = Span::minutes(5);

/// One step in a finding's life. All of it is stored in one transaction, or none of it.
#[derive(Clone, Debug)]
pub struct Transition {
    pub record: FindingRecord,
    pub alert: Option<Finding>,
    pub why: Reason,
    /// The finding that this one takes over from, now closed.
    pub replaced: Option<FindingRecord>,
    /// The record's acknowledgement from now on.
    pub acknowledgement: Option<Silence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Opened,
    Updated,
    Replaced,
    Ended,
    /// A mute or an acknowledgement has run out.
    Reminded,
}

/// What follows from an observation, given every record of its state. Deciding again afterwards gives nothing more.
pub fn reconcile(
    known: &[FindingRecord],
    seen: &impl Observation,
    silences: &Silences,
    now: Timestamp,
) -> Vec<Transition> {
    let life = Life { silences, now };
    let own: Vec<_> = known.iter().filter(|record| record.finding.check() == seen.check()).collect();
    let by_id: HashMap<_, _> = own.iter().map(|record| (&record.finding.id, *record)).collect();
    let mut by_address = HashMap::<String, Vec<&FindingRecord>>::new();
    for record in own.iter().filter(|record| record.finding.is_drift()) {
        by_address.entry(seen.address_now(record).unwrap_or_default()).or_default().push(record);
    }
    let found_ids: HashSet<_> = seen.found().iter().map(|found| &found.finding.id).collect();
    let (mut transitions, mut succeeded) = (Vec::new(), HashSet::new());

    for found in seen.found() {
        let same = by_id.get(&found.finding.id).copied();
        let of_resource = found.finding.address.as_ref().and_then(|address| by_address.get(address));
        let of_resource = of_resource.map_or(&[][..], Vec::as_slice);
        let outdated = of_resource.iter().chain(&same).any(|record| found.read_at < record.last_read());
        // Drift that has only a controller's change left has ended, and did not turn into something else.
        let continues = |record: &&&FindingRecord| {
            record.is_open() && (found.finding.severity > Severity::Info || record.finding.severity == Severity::Info)
        };
        let earlier = of_resource.iter().filter(continues).max_by_key(|record| record.last_read()).copied();
        succeeded.extend(of_resource.iter().filter(continues).map(|record| &record.finding.id));
        transitions.extend(match same {
            Some(same) if happened_once(found, same) => None,
            Some(same) if outdated => life.name_actor(same, found),
            _ if outdated => None,
            Some(same) if same.is_open() => life.update(same, found),
            _ => {
                let mut opened = life.open(found, same, earlier, of_resource);
                // After resources swap addresses, the earlier record may live on as another resource's finding.
                opened.replaced = opened.replaced.filter(|replaced| !found_ids.contains(&replaced.finding.id));
                Some(opened)
            }
        });
    }

    let mut settled: HashSet<_> = transitions.iter().flat_map(ids).collect();
    for open in own.iter().filter(|record| record.is_open() && !found_ids.contains(&record.finding.id)) {
        let ended = seen.ended(open).filter(|(_, read_at)| *read_at >= open.last_read());
        if let Some((ending, read_at)) = ended.filter(|_| settled.insert(open.finding.id.clone())) {
            // Two workers can each open a finding for one resource. The spare one was not resolved.
            let ending = if succeeded.contains(&open.finding.id) { Ending::Quiet } else { ending };
            transitions.push(life.end(open, ending, read_at));
        }
    }

    address_restores(&mut transitions);
    let untouched = known.iter().filter(|record| record.is_open() && !settled.contains(&record.finding.id));
    transitions.extend(untouched.filter_map(|record| life.remind(record)));
    transitions
}

fn ids(transition: &Transition) -> impl Iterator<Item = String> {
    std::iter::once(&transition.record).chain(&transition.replaced).map(|record| record.finding.id.clone())
}

/// Whether the record is of this very occurrence, which a job that runs again finds again.
fn happened_once(found: &Found, record: &FindingRecord) -> bool {
    matches!(found.nature, Nature::Incident | Nature::Notice) && found.finding.version == record.finding.version
}

/// A restore speaks for the findings that it ends, so it must reach whoever heard of those.
fn address_restores(transitions: &mut [Transition]) {
    let ended = transitions.iter().filter(|transition| transition.why == Reason::Ended);
    let highest = ended.filter_map(|transition| transition.record.alerts()).map(|alerts| alerts.highest).max();
    let alerts = transitions.iter_mut().filter_map(|transition| transition.alert.as_mut());
    alerts.filter(|alert| alert.restored_version.is_some()).for_each(|alert| alert.alerted_as = highest);
}

/// Whether `found` has something above `info` that the record does not.
fn adds_to(found: &Found, record: &FindingRecord) -> bool {
    let recorded =
        |new: &Evidence| record.evidence.iter().any(|old| (&old.gained, &old.lost) == (&new.gained, &new.lost));
    match &record.details {
        Some(details) => !found.details.is_subset(details),
        // The first release stored no details. Its ids covered `info` differences too, so only its evidence can tell.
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
        record.moments().iter().rfind(|moment| moment.stage != Stage::Made).map_or(record.opened, |moment| moment.at);
    let in_time = |actor: &Actor| actor.when.is_none_or(|when| when <= CLOCK_MARGIN.after(found_at));
    record.finding.actor.clone().or(found.finding.actor.clone().filter(in_time))
}

struct Life<'a> {
    silences: &'a Silences,
    now: Timestamp,
}

impl Life<'_> {
    /// A step that changes nothing yet.
    fn step(&self, record: &FindingRecord, why: Reason) -> Transition {
        let acknowledgement = self.silences.acknowledgements.get(&record.episode_key()).cloned();
        Transition { record: record.clone(), alert: None, why, replaced: None, acknowledgement }
    }

    /// `past` is a closed record of the same id, `earlier` an open one of the same resource, and `others` all of those.
    fn open(
        &self,
        found: &Found,
        past: Option<&FindingRecord>,
        earlier: Option<&FindingRecord>,
        others: &[&FindingRecord],
    ) -> Transition {
        let mut record = FindingRecord {
            finding: found.finding.clone(),
            evidence: found.evidence.clone(),
            episode: past.map_or(0, |past| past.episode + 1),
            opened: earlier.map_or(self.now, |earlier| earlier.opened),
            closed: (found.nature == Nature::Notice).then_some(self.now),
            alerted: false,
            read_at: Some(found.read_at),
            details: Some(found.details.clone()),
            object: found.object.clone(),
            unconfirmed: found.nature == Nature::Unconfirmed,
            alerts: None,
            history: Some(past.map(FindingRecord::moments).unwrap_or_default()),
        };
        let (mut acknowledgement, mut replaced) = (None, None);
        match earlier {
            Some(earlier) => {
                record.alerts = earlier.alerts().map(|alerts| Alerts { count: 0, ..alerts });
                if !adds_to(found, earlier) {
                    record.alerted = earlier.alerted && !is_worse(found, earlier);
                    record.finding.actor = earlier.finding.actor.clone();
                    acknowledgement = self.silences.acknowledgements.get(&earlier.episode_key()).cloned();
                }
                let (history, read_at) = (Some(earlier.moments()), Some(found.read_at));
                replaced = Some(FindingRecord { closed: Some(self.now), read_at, history, ..earlier.clone() });
            }
            // What a controller has changed was in the alert about the drift that has just ended.
            None => {
                for ended in others.iter().filter(|other| other.is_open()) {
                    record.alerted |= ended.alerted;
                    record.alerts = ended.alerts().map(|alerts| Alerts { count: 0, highest: Severity::Info, ..alerts });
                    acknowledgement = acknowledgement.or(self.silences.acknowledgement(ended, self.now).cloned());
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

    fn update(&self, known: &FindingRecord, found: &Found) -> Option<Transition> {
        let mut step = self.step(known, Reason::Updated);
        let record = &mut step.record;
        let details = match &known.details {
            Some(details) if found.partial => Some(details | &found.details),
            None if found.partial => None,
            _ => Some(found.details.clone()),
        };
        let (is_new, is_worse) = (adds_to(found, known), is_worse(found, known));
        record.history = Some(known.moments());
        record.alerts = known.alerts();
        record.finding = found.finding.clone();
        if found.finding.version == known.finding.version {
            record.finding.actor = actor(known, found);
        }
        (record.evidence, record.object, record.details) = (found.evidence.clone(), found.object.clone(), details);
        record.read_at = Some(found.read_at);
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
    fn name_actor(&self, known: &FindingRecord, found: &Found) -> Option<Transition> {
        let mut step = self.step(known, Reason::Updated);
        step.record.finding.actor = actor(known, found);
        (known.is_open() && step.record != *known).then(|| self.alert_if_due(step))
    }

    fn end(&self, open: &FindingRecord, ending: Ending, read_at: Timestamp) -> Transition {
        let (stage, status, message) = match ending {
            Ending::Quiet => (Stage::Closed, Status::Resolved, open.finding.message.as_str()),
            Ending::Resolved => (Stage::Resolved, Status::Resolved, "The change has been undone in the cloud."),
            Ending::Absorbed => {
                (Stage::Absorbed, Status::Absorbed, "An apply copied this change into the state. It was not reverted.")
            }
            Ending::LeftState => {
                (Stage::Absorbed, Status::Absorbed, "The resource left the state while it was drifted.")
            }
        };
        let advice =
            (status == Status::Absorbed).then_some("Check that the code asks for this; no later scan will report it.");
        let mut step = self.step(open, Reason::Ended);
        let record = &mut step.record;
        record.add_moment(stage, self.now);
        (record.closed, record.read_at, record.alerts) = (Some(self.now), Some(read_at), open.alerts());
        let alerted_as = open.alerts().map(|alerts| alerts.highest);
        record.finding =
            Finding { status, message: message.into(), alerted_as, ..open.finding.clone() }.with_steps(advice);
        if ending != Ending::Quiet && alerted_as.is_some() && !self.is_silenced(&step) {
            self.alert(&mut step, status);
        }
        Transition { acknowledgement: None, ..step }
    }

    fn remind(&self, open: &FindingRecord) -> Option<Transition> {
        let mut step = self.step(open, Reason::Reminded);
        // The first release did not mark a failure that was waiting to repeat.
        step.record.unconfirmed |=
            open.read_at.is_none() && !open.alerted && open.finding.cause.is_some_and(|cause| cause.is_transient());
        Some(self.alert_if_due(step)).filter(|step| step.alert.is_some())
    }

    fn is_silenced(&self, Transition { record, acknowledgement, .. }: &Transition) -> bool {
        // A release has already happened, and whoever muted the state needs to know most of all.
        let muted = record.finding.kind != Kind::LockReaped && self.silences.is_muted(&record.finding.state, self.now);
        muted || acknowledgement.as_ref().is_some_and(|ack| ack.is_active(self.now))
    }

    /// Alerts a finding that has not been, and reminds of one whose mute or acknowledgement has run out.
    fn alert_if_due(&self, mut step: Transition) -> Transition {
        let record = &step.record;
        if self.is_silenced(&step) || (record.unconfirmed && !record.alerted) {
            return step;
        }
        let unmuted_at = self.silences.unmuted_at(&record.finding.state, self.now);
        let unmuted = record.alerts().is_some_and(|alerts| Some(alerts.last) < unmuted_at);
        let status = if record.alerted { Status::Known } else { record.finding.status };
        if !record.alerted || unmuted || step.acknowledgement.is_some() {
            step.acknowledgement = None;
            self.alert(&mut step, status);
        }
        step
    }

    fn alert(&self, Transition { record, alert, .. }: &mut Transition, status: Status) {
        let (count, highest) = record.alerts().map_or((0, Severity::Info), |alerts| (alerts.count, alerts.highest));
        record.alerts =
            Some(Alerts { count: count + 1, last: self.now, highest: highest.max(record.finding.severity) });
        record.alerted = true;
        *alert = Some(Finding { status, ..record.finding.clone() });
    }
}

/// Whether the same differences deserve another alert: their severity has risen, or an apply has absorbed them.
fn is_worse(found: &Found, record: &FindingRecord) -> bool {
    let absorbed = found.finding.status == Status::Absorbed && record.finding.status != Status::Absorbed;
    absorbed || found.finding.severity > record.alerts().map_or(record.finding.severity, |alerts| alerts.highest)
}
