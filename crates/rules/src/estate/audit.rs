//! One audit: what it has found, what it could not look at, and what follows for the records and the index.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::model::Estate;
use super::moves::{Move, MoveVerdict};
use super::orphans::Existence;
use super::secrets_finding::SecretsOfState;
use crate::config::AuditCheck;
use crate::finding::{Check, FindingRecord, Found, Nature};
use crate::index::{Departure, Fate, Presence, StateFacts};
use crate::version::moved_out;
use crate::{Cause, Finding, Gap, Kind, Location, Span, counted, short_hash};

/// A failure that may pass is alerted once it has lasted this long.
const PATIENCE: Span = Span::minutes(10);

/// By then, a write that lost objects has its finding.
const UNTIL_JUDGED: Span = Span::hours(1);

/// What a deployment knows from earlier audits. With no deployment it is empty.
#[derive(Default)]
pub struct Previous<'a> {
    /// By id.
    pub open: HashMap<&'a str, &'a FindingRecord>,
    /// The states that were emptied or replaced, and whose open finding already says to restore them.
    lost_states: HashSet<&'a String>,
    /// What the cloud said before is not asked again.
    pub is_trusted: bool,
}

impl<'a> Previous<'a> {
    pub fn of(records: &'a [FindingRecord], is_trusted: bool) -> Self {
        let open = records.iter().filter(|record| record.is_open() && record.check == Check::Estate);
        let is_a_loss = |record: &&FindingRecord| {
            use Kind::{LineageChanged, StateCorrupt, StateDeleted, StateEmptied};
            record.is_open()
                && matches!(record.finding.kind, StateEmptied | StateDeleted | LineageChanged | StateCorrupt)
        };
        Previous {
            open: open.map(|record| (record.finding.id.as_str(), record)).collect(),
            lost_states: records.iter().filter(is_a_loss).map(|record| &record.finding.state).collect(),
            is_trusted,
        }
    }
}

/// The objects that left one state, and could not be looked for because of one cause.
struct Unchecked {
    why: String,
    addresses: Vec<String>,
}

pub struct Audit<'a> {
    pub estate: &'a Estate<'a>,
    pub previous: &'a Previous<'a>,
    pub at: Timestamp,
    pub found: Vec<Found>,
    /// The ids of the open findings that were not looked at, and so do not end.
    pub unseen: HashSet<String>,
    /// For those that a move or the next apply may end: when they began.
    began: HashMap<String, Timestamp>,
    /// By state and identity.
    fates: HashMap<(Location, String), Fate>,
    unchecked: BTreeMap<(&'a Location, Cause), Unchecked>,
    /// The states whose departures could not be looked for last time, and were left alone this time.
    not_asked_again: HashSet<&'a Location>,
}

impl<'a> Audit<'a> {
    pub fn new(estate: &'a Estate<'a>, previous: &'a Previous<'a>, at: Timestamp) -> Self {
        Audit {
            estate,
            previous,
            at,
            found: Vec::new(),
            unseen: HashSet::new(),
            began: HashMap::new(),
            fates: HashMap::new(),
            unchecked: BTreeMap::new(),
            not_asked_again: HashSet::new(),
        }
    }

    pub fn add(&mut self, finding: Finding, began: Option<Timestamp>) {
        self.began.extend(began.map(|began| (finding.id.clone(), began)));
        self.found.push(Found::standing(finding, self.at));
    }

    /// What may pass by itself is not alerted until a later audit meets it too.
    pub fn add_unchecked(&mut self, finding: Finding) {
        if self.found.iter().any(|found| found.finding.id == finding.id) {
            return;
        }
        let may_pass = finding.cause.is_some_and(Cause::is_transient);
        let is_repeat = self
            .previous
            .open
            .get(finding.id.as_str())
            .is_some_and(|open| !open.unconfirmed || PATIENCE.after(open.opened) <= self.at);
        let nature = if may_pass && !is_repeat { Nature::Unconfirmed } else { Nature::Standing };
        self.found.push(Found::once(nature, finding, self.at));
    }

    pub fn add_gap(&mut self, gap: &Gap) {
        self.add_unchecked(gap.finding());
    }

    pub fn add_shared_objects(&mut self) {
        for finding in self.estate.owned_twice() {
            let states = finding.related.iter().map(|one| &one.state).chain([&finding.state]);
            let facts = states.filter_map(|state| self.estate.index.states.get(&state.parse().ok()?));
            let written = facts.map(StateFacts::written).max();
            self.add(finding, written);
        }
    }

    pub fn add_secrets(&mut self) {
        for (state, facts) in &self.estate.index.states {
            let secrets = SecretsOfState(self.estate.secrets_in(facts));
            let Some(whole) = secrets.finding(state, None, self.at) else { continue };
            let known = self.previous.open.get(whole.finding.id.as_str()).and_then(|open| open.details.as_ref());
            self.found.extend(secrets.finding(state, known, self.at));
        }
    }

    /// Whether the cloud need not be asked about a departure, because it could not be last time.
    fn leaves_alone(&mut self, state: &'a Location, departure: &Departure) -> bool {
        let is_known = self.previous.is_trusted && departure.fate == Fate::Unchecked;
        if is_known {
            self.not_asked_again.insert(state);
        }
        is_known
    }

    /// What has left a state and is in no other, by the state and the last version that had it.
    pub fn possible_orphans(&mut self) -> BTreeMap<(&'a Location, &'a str), Vec<&'a Departure>> {
        let mut by_version = BTreeMap::<_, Vec<_>>::new();
        for (state, departure) in self.estate.unowned_departures() {
            let id = self.estate.orphaned(state, departure, None).id;
            let is_confirmed = self.previous.open.get(id.as_str()).is_some_and(|open| !open.unconfirmed);
            if (is_confirmed && self.previous.is_trusted) || self.leaves_alone(state, departure) {
                self.unseen.insert(id);
            } else if departure.fate != Fate::Gone && !self.previous.lost_states.contains(&state.to_string()) {
                by_version.entry((state, departure.version.as_str())).or_default().push(departure);
            }
        }
        by_version
    }

    /// `departures` were all last in one version, and `answers` are in their order.
    pub fn settle_orphans(&mut self, state: &'a Location, departures: &[&Departure], answers: Vec<Option<Existence>>) {
        let lost = departures.first().filter(|first| self.estate.lost_everything(state, &first.version));
        let mut addresses = Vec::new();
        for (departure, existence) in departures.iter().zip(answers) {
            if lost.is_some() && matches!(existence, Some(Existence::Exists(_))) {
                self.set_fate(state, departure, Fate::Exists);
                addresses.push(departure.resource.address.clone());
            } else {
                self.settle_orphan(state, departure, existence);
            }
        }
        if let Some(first) = lost.filter(|_| !addresses.is_empty()) {
            self.add(self.estate.lost_state(state, &first.version, addresses), Some(first.left.at));
        }
    }

    /// `existence` is `None` if the version that had the object has expired.
    pub fn settle_orphan(&mut self, state: &'a Location, departure: &Departure, existence: Option<Existence>) {
        let id = self.estate.orphaned(state, departure, None).id;
        match existence {
            Some(Existence::Exists(import_id)) => {
                self.set_fate(state, departure, Fate::Exists);
                self.add(self.estate.orphaned(state, departure, import_id.as_deref()), Some(departure.left.at));
                return;
            }
            Some(Existence::Gone | Existence::NotRead) => return self.set_fate(state, departure, Fate::Gone),
            Some(Existence::Unchecked(cause, why)) => self.leave_unchecked(state, departure, cause, why),
            // Its finding is open, and says all that is known.
            None if self.previous.open.contains_key(id.as_str()) => {}
            None => {
                let why = "The bucket no longer has the version that held it.".into();
                self.leave_unchecked(state, departure, Cause::Unreadable, why);
            }
        }
        self.unseen.insert(id);
    }

    /// What has left a state and is in another, by the state and the write that it left with.
    pub fn possible_moves(&mut self) -> BTreeMap<(&'a Location, &'a str), Vec<(&'a Departure, Move<'a>)>> {
        let mut by_write = BTreeMap::<_, Vec<_>>::new();
        for (state, departure) in self.estate.departures() {
            let Some(possible) = self.estate.possible_move(state, departure) else { continue };
            if !matches!(departure.fate, Fate::Moved | Fate::Gone) && !self.leaves_alone(state, departure) {
                by_write.entry((state, departure.left.version.as_str())).or_default().push((departure, possible));
            }
        }
        by_write
    }

    pub fn settle_move(&mut self, state: &'a Location, departure: &Departure, verdict: MoveVerdict) {
        match verdict {
            MoveVerdict::Moved => self.set_fate(state, departure, Fate::Moved),
            MoveVerdict::NotMoved => self.set_fate(state, departure, Fate::Gone),
            MoveVerdict::Unchecked(cause, why) => self.leave_unchecked(state, departure, cause, why),
        }
    }

    fn leave_unchecked(&mut self, state: &'a Location, departure: &Departure, cause: Cause, why: String) {
        if !cause.is_transient() && departure.fate != Fate::Exists {
            self.set_fate(state, departure, Fate::Unchecked);
        }
        let unchecked = self.unchecked.entry((state, cause)).or_insert(Unchecked { why, addresses: Vec::new() });
        unchecked.addresses.push(departure.resource.address.clone());
    }

    fn set_fate(&mut self, state: &Location, departure: &Departure, fate: Fate) {
        self.fates.insert((state.clone(), departure.hash().into()), fate);
    }

    pub fn fate(&self, state: &Location, departure: &Departure) -> Fate {
        self.fates.get(&(state.clone(), departure.hash().into())).copied().unwrap_or(departure.fate)
    }

    /// One notice for each state that objects have moved out of. A deployment announces each move once.
    pub fn add_moves(&mut self, again: bool) {
        for (state, facts) in self.estate.in_use() {
            let mut moves = Vec::new();
            let mut occurrence = BTreeSet::new();
            for departure in facts.departures.iter().filter(|one| again || one.fate != Fate::Moved) {
                let moved = self.estate.possible_move(state, departure);
                let Some(moved) = moved.filter(|_| self.fate(state, departure) == Fate::Moved) else { continue };
                moves.push(moved.related());
                occurrence.extend([departure.left.version.as_str(), &moved.to.identity.hash]);
            }
            if !moves.is_empty() {
                self.found.push(Found::once(Nature::Notice, moved_out(state, &short_hash(occurrence), moves), self.at));
            }
        }
    }

    /// Adds what could not be checked, and keeps open whatever that bears on.
    pub fn finish(&mut self) {
        for ((state, cause), Unchecked { why, addresses }) in std::mem::take(&mut self.unchecked) {
            let count = counted(addresses.len(), "object");
            let message = format!("{count} left this state, and could not be looked for in the cloud. {why}");
            let finding = Finding::unchecked(state, "orphaned", cause, message).with_steps([cause.advice()]);
            self.add_unchecked(Finding { addresses, ..finding });
        }
        if self.estate.config.checks.makes(AuditCheck::Orphaned) {
            self.estate.index.history_gaps().iter().for_each(|gap| self.add_gap(gap));
        }
        for (id, FindingRecord { finding, .. }) in &self.previous.open {
            let states = finding.related.iter().map(|one| &one.state).chain([&finding.state]);
            let is_unseen = |state: Location| {
                self.estate.index.is_unread(&state)
                    || (finding.kind == Kind::Unchecked && self.not_asked_again.contains(&state))
            };
            if states.filter_map(|state| state.parse().ok()).any(is_unseen) {
                self.unseen.insert(id.to_string());
            }
        }
    }

    /// What may be the middle of a move is not alerted yet. Returns when the next audit is due, if one is.
    pub fn hold_back(&mut self) -> Option<Timestamp> {
        let mut next = Vec::new();
        for found in &mut self.found {
            let opened = self.previous.open.get(found.finding.id.as_str()).map_or(self.at, |open| open.opened);
            let due = match self.began.get(&found.finding.id) {
                Some(began) => self.estate.config.checks.time_to_move.after(opened.min(*began)),
                None if found.nature == Nature::Unconfirmed => PATIENCE.after(opened),
                None => continue,
            };
            if due > self.at {
                found.nature = Nature::Unconfirmed;
                next.push(due);
            }
        }
        next.into_iter().min()
    }

    /// What was found in each state whose findings are not what they were. No other state is written to.
    pub fn changed_states(&self) -> BTreeMap<Location, Vec<Found>> {
        let ids: HashSet<_> = self.found.iter().map(|found| found.finding.id.as_str()).collect();
        let ended = self.previous.open.iter().filter(|(id, _)| !ids.contains(*id) && !self.unseen.contains(**id));
        let news = self.found.iter().filter(|found| !self.is_as_recorded(found)).map(|found| &found.finding);
        let changed = ended.map(|(_, open)| &open.finding).chain(news);
        let mut by_state: BTreeMap<_, _> = changed.map(|finding| (finding.state.as_str(), Vec::new())).collect();
        for found in &self.found {
            if let Some(theirs) = by_state.get_mut(found.finding.state.as_str()) {
                theirs.push(found.clone());
            }
        }
        by_state.into_iter().filter_map(|(state, found)| Some((state.parse().ok()?, found))).collect()
    }

    fn is_as_recorded(&self, found: &Found) -> bool {
        let Some(open) = self.previous.open.get(found.finding.id.as_str()) else { return false };
        // These say for how long, or may have been read again.
        let ages = !self.previous.is_trusted && matches!(found.finding.kind, Kind::StaleReference | Kind::Orphaned);
        !ages
            && open.unconfirmed == (found.nature == Nature::Unconfirmed)
            && open.finding.severity == found.finding.severity
            && open.details.as_ref() == Some(&found.details)
            && open.finding.address == found.finding.address
    }

    /// Notes what became of each departure, and drops what is settled or left before `oldest`. `records` are all the
    /// deployment's. Says whether anything has changed.
    pub fn note_fates(
        &self,
        states: &mut BTreeMap<Location, StateFacts>,
        records: &[FindingRecord],
        oldest: Timestamp,
    ) -> bool {
        let open = records.iter().filter(|record| record.is_open() && record.check == Check::Version);
        let open_writes: HashSet<_> = open.filter_map(|record| record.finding.version.as_ref()).collect();
        let mut changed = false;
        for (state, facts) in states.iter_mut() {
            facts.departures.retain_mut(|departure| {
                let fate = self.fate(state, departure);
                let is_kept = match fate {
                    Fate::Exists => true,
                    // Without it, the moves in the same write would seem to explain all that was lost.
                    Fate::Gone => {
                        open_writes.contains(&departure.left.version) || UNTIL_JUDGED.after(departure.left.at) > self.at
                    }
                    _ => departure.left.at >= oldest,
                };
                changed |= !is_kept || fate != departure.fate;
                departure.fate = fate;
                is_kept
            });
        }
        states.retain(|_, facts| {
            facts.presence != Presence::Gone || !facts.etag.is_empty() || !facts.departures.is_empty()
        });
        changed
    }
}
