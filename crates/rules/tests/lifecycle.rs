//! Properties of `reconcile`, over any sequence of reads, acknowledgements and mutes.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rules::finding::{Check, Ending, FindingRecord, Found, Observation, Silence, Silences, Transition, reconcile};
use rules::{Finding, Kind, Location, Severity, Span, Status};

/// A read of some resources. Each has a set of differences, of which 0 is `info` and 3 is critical.
#[derive(Debug)]
struct Read {
    resources: BTreeMap<u8, BTreeSet<u8>>,
    found: Vec<Found>,
    at: Timestamp,
}

impl Read {
    fn new(resources: BTreeMap<u8, BTreeSet<u8>>, at: Timestamp) -> Self {
        let found = |(address, differences): (&u8, &BTreeSet<u8>)| {
            let severity = [Severity::Info, Severity::Warning, Severity::Warning, Severity::Critical]
                [usize::from(*differences.last()?)];
            let details: BTreeSet<_> = differences.range(1..).map(u8::to_string).collect();
            let (state, occurrence) = (Location::s3("b", "k"), Vec::from_iter(details.clone()));
            let finding =
                Finding::drift(Kind::DriftChanged, severity, &state, &address.to_string(), &occurrence, String::new());
            Some(Found { details, ..Found::standing(finding, at) })
        };
        Read { found: resources.iter().filter_map(found).collect(), resources, at }
    }
}

impl Observation for Read {
    fn check(&self) -> Check {
        Check::Drift
    }
    fn found(&self) -> &[Found] {
        &self.found
    }
    fn ended(&self, open: &FindingRecord) -> Option<(Ending, Timestamp)> {
        self.resources
            .contains_key(&open.finding.address.as_ref()?.parse().ok()?)
            .then_some((Ending::Resolved, self.at))
    }
}

#[derive(Default)]
struct Table {
    records: BTreeMap<String, FindingRecord>,
    silences: Silences,
}

impl Table {
    fn observe(&mut self, read: &Read, now: Timestamp) -> Vec<Transition> {
        let transitions = reconcile(&Vec::from_iter(self.records.values().cloned()), read, &self.silences, now);
        for Transition { record, replaced, acknowledgement, .. } in transitions.clone() {
            for record in replaced.into_iter().chain([record.clone()]) {
                self.silences.acknowledgements.remove(&record.episode_key());
                self.records.insert(record.finding.id.clone(), record);
            }
            self.silences.acknowledgements.extend(acknowledgement.map(|ack| (record.episode_key(), ack)));
        }
        transitions
    }

    fn open(&self) -> impl Iterator<Item = &FindingRecord> {
        self.records.values().filter(|record| record.is_open())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_second_pass_changes_nothing_and_silences_are_kept(
        steps in prop::collection::vec((prop::collection::btree_map(0..3u8, prop::collection::btree_set(0..4u8, 0..3), 0..4), 0..150i64, 0..8u8), 1..25)
    ) {
        let (mut table, mut now) = (Table::default(), Timestamp::UNIX_EPOCH);
        for (resources, age, person) in steps {
            now = Span::minutes(1).after(now);
            let silence = |subject: &str| Silence { subject: subject.into(), reason: String::new(), by: String::new(), until: Some(Span::minutes(3).after(now)), deferred: false };
            match person {
                0 => table.silences.mutes = vec![silence("k")],
                1 => table.silences.acknowledgements = table.open().map(|open| (open.episode_key(), silence(&open.finding.id))).collect(),
                _ => {}
            }
            let (read, before, muted) = (Read::new(resources, Span::seconds(age).before(now)), table.records.clone(), table.silences.is_muted("s3://b/k", now));
            let acknowledged: BTreeSet<_> = table.open().filter(|open| table.silences.acknowledgement(open, now).is_some()).map(FindingRecord::episode_key).collect();
            for Transition { record, alert, .. } in table.observe(&read, now) {
                prop_assert!(alert.is_none() || !(muted || acknowledged.contains(&record.episode_key())));
                if alert.is_some_and(|alert| alert.status == Status::Resolved) {
                    let was = &before[&record.finding.id];
                    prop_assert!(was.alerts.is_some() && was.read_at <= read.at && !record.is_open());
                }
            }
            let again = table.observe(&read, now);
            prop_assert!(again.is_empty(), "{again:#?}");
            let addresses: BTreeSet<_> = table.open().map(|open| &open.finding.address).collect();
            prop_assert_eq!(addresses.len(), table.open().count());
            prop_assert!(table.open().all(|open| open.alerted || muted || table.silences.acknowledgement(open, now).is_some()));
            prop_assert!(table.silences.acknowledgements.keys().all(|key| table.open().any(|open| open.episode_key() == *key)));
        }
    }
}
