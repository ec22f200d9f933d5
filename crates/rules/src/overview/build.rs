//! Makes the overview from the deployment's records.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::model::{Open, Overview, Scanned, StateRow, Undelivered};
use super::timeline::{CallRecord, Event, events_of};
use crate::config::Config;
use crate::drift::coverage::{LastScan, current_shards};
use crate::finding::{FindingRecord, Silences};
use crate::{Finding, Location, LockFacts, Span, Status, Summary, counted};

/// The last version of a state that was judged.
pub struct JudgedState {
    pub state: Location,
    pub at: Timestamp,
    pub deleted: bool,
    /// `None` if the object has never been a state.
    pub serial: Option<u64>,
}

#[derive(Default)]
pub struct Facts {
    pub judged: Vec<JudgedState>,
    pub scans: Vec<LastScan>,
    pub findings: Vec<FindingRecord>,
    pub locks: Vec<(Location, LockFacts)>,
    pub silences: Silences,
    pub last_runs: BTreeMap<String, Timestamp>,
    pub calls: Vec<CallRecord>,
    pub unmatched_records: u64,
    pub undelivered: Vec<Undelivered>,
}

impl Overview {
    pub fn build(config: &Config, facts: Facts, now: Timestamp) -> Self {
        let findings = open_findings(&facts, now);
        let mut counts = HashMap::<&String, usize>::new();
        for open in findings.iter().filter(|open| open.is_counted()) {
            *counts.entry(&open.finding.state).or_default() += 1;
        }
        let mut states = state_rows(config, &facts, now);
        let mut summary = Summary::default();
        for row in &mut states {
            row.open = counts.get(&row.state).copied().unwrap_or(0);
            summary += row.coverage;
        }
        let of_findings = facts.findings.iter().flat_map(events_of);
        let mut timeline: Vec<_> = facts.calls.into_iter().map(Event::from).chain(of_findings).collect();
        timeline.sort_by_key(|event| event.at);
        timeline.reverse();
        // One write can raise several findings.
        timeline.dedup_by(|a, b| {
            (a.at, &a.what, &a.state, &a.address, &a.actor) == (b.at, &b.what, &b.state, &b.address, &b.actor)
        });
        Overview {
            time: now,
            summary,
            doubts: doubts(&states, summary, config.drift.interval),
            findings,
            states,
            mutes: facts.silences.mutes.into_iter().filter(|mute| mute.is_active(now)).collect(),
            last_runs: facts.last_runs,
            unmatched_records: facts.unmatched_records,
            undelivered: facts.undelivered,
            timeline,
        }
    }
}

fn open_findings(facts: &Facts, now: Timestamp) -> Vec<Open> {
    let open = |record: &FindingRecord| {
        let status = if record.finding.status == Status::New { Status::Known } else { record.finding.status };
        let acknowledged = facts.silences.acknowledgement(record, now).cloned();
        let deferred = facts.silences.keeping_quiet(record, now).filter(|silence| silence.deferred).cloned();
        Open {
            deferred_until: deferred.as_ref().and_then(|deferral| deferral.until),
            deferred,
            finding: Finding { status, ..record.finding.clone() },
            check: record.check,
            since: record.opened,
            acknowledged,
        }
    };
    let mut findings: Vec<_> = facts.findings.iter().filter(|record| record.is_open()).map(open).collect();
    findings.sort_by_cached_key(|Open { finding, acknowledged, deferred, .. }| {
        (
            Reverse(finding.severity),
            acknowledged.is_some(),
            deferred.is_some(),
            finding.state.clone(),
            finding.address.clone(),
        )
    });
    findings
}

fn state_rows(config: &Config, facts: &Facts, now: Timestamp) -> Vec<StateRow> {
    let blank = |state: &Location| StateRow {
        state: state.to_string(),
        owner: config.settings(state).owner,
        muted: facts.silences.is_muted(&state.to_string(), now),
        ..StateRow::default()
    };
    let mut scans = BTreeMap::<&Location, Vec<LastScan>>::new();
    facts.scans.iter().for_each(|scan| scans.entry(&scan.state).or_default().push(scan.clone()));
    let mut rows = BTreeMap::<&Location, StateRow>::new();
    for JudgedState { state, at, deleted, serial } in &facts.judged {
        if *deleted {
            scans.remove(state);
        } else if serial.is_some() {
            rows.insert(
                state,
                StateRow { last_check: Some(*at), serial: *serial, scanned: Some(Scanned::Never), ..blank(state) },
            );
        }
    }
    // Half an interval more leaves a run time to finish.
    let allowed = Span::seconds(config.drift.interval.as_seconds().saturating_mul(3) / 2);
    for (state, scans) in scans {
        let row = rows.entry(state).or_insert_with(|| blank(state));
        let (shards, complete) = current_shards(&scans);
        shards.iter().for_each(|shard| row.coverage += shard.summary);
        row.last_scan = shards.iter().map(|shard| shard.at).min();
        row.scanned = Some(match row.last_scan {
            Some(at) if allowed.after(at) < now => Scanned::Overdue,
            _ if !complete => Scanned::Partly,
            _ => Scanned::OnTime,
        });
    }
    rows.retain(|state, _| config.watches(state));
    for (state, lock) in &facts.locks {
        rows.entry(state).or_insert_with(|| blank(state)).lock = Some(lock.clone());
    }
    rows.into_values().collect()
}

fn doubts(states: &[StateRow], summary: Summary, interval: Span) -> Vec<String> {
    let nothing = (summary.checked == 0).then(|| "Nothing was checked: no resource has been read yet.".into());
    let sentence = |(scanned, words): (Scanned, String)| {
        let count = states.iter().filter(|row| row.scanned == Some(scanned)).count();
        (count > 0).then(|| format!("{} {} {words}.", counted(count, "state"), if count == 1 { "has" } else { "have" }))
    };
    let by_state = [
        (Scanned::Never, "never been scanned".into()),
        (Scanned::Partly, "been scanned only in part".into()),
        (Scanned::Overdue, format!("an overdue scan, which should run every {interval}")),
    ];
    nothing.into_iter().chain(by_state.into_iter().filter_map(sentence)).collect()
}
