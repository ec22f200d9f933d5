//! Gathers what the deployment knows, for `status` and `report`.

use std::collections::{BTreeMap, HashMap, HashSet};

use rules::overview::{Event, Open, Overview, StateRow};
use rules::{Finding, Location, Status, Summary};

use crate::alerts::Ack;
use crate::check::Cursor;
use crate::drift::{Change, LastScan, Unmatched};
use crate::housekeeping::LastRun;
use crate::reaper::SeenLock;
use crate::records::FindingRecord;
use crate::{Deployed, Result};

impl Deployed {
    pub async fn overview(&self) -> Result<Overview> {
        let (book, now) = (&self.book, self.now());
        let (cursors, mut scans, entries, locks, acks, mutes, pulses, changes, unmatched) = futures::try_join!(
            book.values::<Cursor>(""),
            book.values::<LastScan>(""),
            book.values::<FindingRecord>(""),
            book.values::<SeenLock>(""),
            book.list::<Ack>(""),
            self.active_mutes(),
            book.list::<LastRun>(""),
            book.values::<Change>(""),
            book.values::<Unmatched>(""),
        )?;
        let acks: HashMap<String, rules::alert::Silence> =
            acks.into_iter().map(|ack| (ack.key, ack.value.0)).filter(|(_, ack)| ack.is_active(now)).collect();
        let mut states = BTreeMap::<Location, StateRow>::new();
        let blank = |state: &Location| StateRow {
            state: state.to_string(),
            owner: self.config.settings(state).owner,
            muted: mutes.iter().any(|mute| mute.covers(&state.to_string())),
            ..StateRow::default()
        };
        for cursor in cursors.iter().filter(|cursor| !cursor.deleted && self.watches(&cursor.state)) {
            if let Some(last) = &cursor.track.last {
                let row = StateRow {
                    last_check: Some(cursor.checked),
                    serial: Some(last.facts.serial),
                    ..blank(&cursor.state)
                };
                states.insert(cursor.state.clone(), row);
            }
        }
        let deleted: HashSet<_> = cursors.iter().filter(|cursor| cursor.deleted).map(|cursor| &cursor.state).collect();
        scans.retain(|scan| !deleted.contains(&scan.state) && self.watches(&scan.state));
        // When a state's number of shards changes, the records of the old ones linger.
        scans.sort_by_key(|scan| scan.at);
        let shards: HashMap<_, _> = scans.iter().map(|scan| (&scan.state, scan.shards)).collect();
        for scan in scans.iter().filter(|scan| shards.get(&scan.state) == Some(&scan.shards)) {
            let row = states.entry(scan.state.clone()).or_insert_with(|| blank(&scan.state));
            row.last_scan = Some(row.last_scan.map_or(scan.at, |other| other.min(scan.at)));
            row.coverage += scan.summary;
        }
        for sighting in &locks {
            let state = &sighting.lock.state;
            states.entry(state.clone()).or_insert_with(|| blank(state)).lock =
                Some(sighting.lock.facts(sighting.history(false), now));
        }
        let mut timeline: Vec<_> = changes.into_iter().map(Event::from).collect();
        let mut findings = Vec::new();
        for entry in entries {
            timeline.extend(Event::of(&entry.finding, entry.opened, entry.closed));
            if entry.closed.is_none() {
                let acknowledged = acks.get(&entry.episode_key()).cloned();
                let status = if entry.finding.status == Status::New { Status::Known } else { entry.finding.status };
                findings.push(Open { finding: Finding { status, ..entry.finding }, since: entry.opened, acknowledged });
            }
        }
        findings.sort_by_key(|open| {
            (std::cmp::Reverse(open.finding.severity), open.finding.state.clone(), open.finding.address.clone())
        });
        timeline.sort_by_key(|event| std::cmp::Reverse(event.at));
        let mut summary = Summary::default();
        let mut counts = HashMap::<&String, usize>::new();
        for open in findings.iter().filter(|open| open.acknowledged.is_none()) {
            *counts.entry(&open.finding.state).or_default() += 1;
        }
        for row in states.values_mut() {
            row.open = counts.get(&row.state).copied().unwrap_or(0);
            summary += row.coverage;
        }
        Ok(Overview {
            time: now,
            summary,
            findings,
            states: states.into_values().collect(),
            mutes,
            last_runs: pulses.into_iter().map(|pulse| (pulse.key, pulse.value.at)).collect(),
            unmatched_records: unmatched.iter().map(|unmatched| unmatched.count).sum(),
            timeline,
        })
    }
}
