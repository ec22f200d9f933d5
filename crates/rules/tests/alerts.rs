//! Grouping, splitting and routing.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use std::collections::BTreeMap;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rules::alert::Alert;
use rules::alert::grouping::{FirstScan, Group, MAX_FINDINGS, Waiting, due, in_turn, split};
use rules::alert::routing::deliveries;
use rules::config::Config;
use rules::{Change, Finding, Kind, Location, LockFacts, Severity, Status};

fn drift(state: &str, path: &str) -> Finding {
    let changes = vec![Change { path: path.into(), before: 1.into(), after: 2.into(), summary: None }];
    let state = Location::s3("b", state);
    Finding { changes, ..Finding::drift(Kind::DriftChanged, Severity::Warning, &state, path, &[], String::new()) }
}

fn resolved(finding: Finding) -> Finding {
    Finding { status: Status::Resolved, alerted_as: Some(finding.severity), ..finding }
}

fn waiting(finding: &Finding, first_scan: FirstScan, overdue: bool) -> Waiting<'_> {
    Waiting { key: &finding.id, finding, channel: None, first_scan, overdue }
}

fn sizes(findings: &[Finding], first_scan: FirstScan) -> Vec<usize> {
    let mut sizes = BTreeMap::<Group, usize>::new();
    let run: Vec<_> = findings.iter().map(|finding| waiting(finding, first_scan, false)).collect();
    due(&run, true).into_iter().for_each(|(group, _)| *sizes.entry(group).or_default() += 1);
    sizes.into_values().collect()
}

fn alert(findings: Vec<Finding>) -> Alert {
    Alert::new("id".into(), Timestamp::UNIX_EPOCH, false, findings)
}

#[test]
fn one_cause_in_many_states_is_one_group_and_the_rest_go_by_state() {
    let mut findings =
        [drift("a", "tags.x"), drift("b", "tags.x"), drift("c", "tags.x"), drift("a", "size"), drift("a", "name")];
    findings[1].changes[0].after = "another value".into();
    assert_eq!(sizes(&findings, FirstScan::No), [3, 2]);
    assert_eq!(sizes(&[drift("a", "x"), resolved(drift("a", "y"))], FirstScan::No), [1, 1]);
}

#[test]
fn the_stale_locks_of_one_holder_are_one_group() {
    let lock = |(state, who): (&str, &str)| Finding {
        lock: Some(LockFacts { who: who.into(), ..LockFacts::default() }),
        ..Finding::lock(Kind::LockStale, Severity::Warning, &Location::s3("b", state), "id", String::new())
    };
    let findings = [("a", "ci@1"), ("b", "ci@1"), ("c", "ci@1"), ("d", "ci@2")].map(lock);
    assert_eq!(sizes(&findings, FirstScan::No), [3, 1]);
}

#[test]
fn many_states_read_for_the_first_time_are_one_summary() {
    let findings = ["a", "b", "c", "d", "e"].map(|state| drift(state, state));
    assert_eq!(sizes(&findings, FirstScan::No), [1; 5]);
    assert_eq!(sizes(&findings, FirstScan::OfState), [5]);
    assert_eq!(sizes(&findings[..4], FirstScan::OfState), [1; 4]);
    assert_eq!(sizes(&findings[..2], FirstScan::OfBucket), [2]);
}

#[test]
fn a_summary_waits_while_its_run_keeps_finding_things_and_new_findings_do_not() {
    let findings = ["a", "b", "c", "d"].map(|state| drift(state, state));
    let sent = |overdue: [bool; 4]| {
        let first_scan = [FirstScan::OfBucket, FirstScan::OfBucket, FirstScan::No, FirstScan::No];
        let run = [0, 1, 2, 3].map(|n| waiting(&findings[n], first_scan[n], overdue[n]));
        due(&run, false).into_iter().map(|(_, is_due)| is_due).collect::<Vec<_>>()
    };
    assert_eq!(sent([true, false, false, false]), [false; 4]);
    assert_eq!(sent([true, false, true, false]), [false, false, true, true]);
    assert_eq!(sent([true, true, false, false]), [true, true, false, false]);
}

#[test]
fn good_and_bad_news_about_one_resource_take_turns() {
    let (bad, good, other) = (drift("a", "x"), resolved(drift("a", "x")), drift("a", "y"));
    assert_eq!(in_turn(&[(&bad, false), (&other, false), (&good, true), (&bad, true)]), [true, false, false, false]);
}

fn reached(config: &[u8], finding: Finding) -> String {
    deliveries(&Config::parse(config).unwrap(), &alert(vec![finding]))
        .into_iter()
        .map(|(destination, _)| destination.reference())
        .collect()
}

#[test]
fn what_a_controller_changes_reaches_only_a_route_that_asks_for_it() {
    let config = b"slack = [{webhook = 'a'}, {webhook = 'b', min_severity = 'info'}]";
    for (kind, expected) in [(Kind::DriftChanged, "b"), (Kind::SerialRegressed, "ab")] {
        assert_eq!(reached(config, Finding { kind, severity: Severity::Info, ..drift("k", "x") }), expected);
    }
}

#[test]
fn routes_follow_channel_glob_and_severity_and_good_news_goes_where_the_bad_went() {
    let config = br#"{"states": [{"match": "db/*", "channel": "data", "role": null}], "slack": [{"webhook": "a"},
        {"webhook": "b", "channel": "data"}, {"webhook": "c", "state": "*", "min_severity": "critical"}]}"#;
    let critical = Finding { severity: Severity::Critical, ..drift("db/x", "x") };
    assert_eq!(reached(config, drift("web", "x")), "a");
    assert_eq!(reached(config, critical.clone()), "bc");
    assert_eq!(reached(config, Finding { state: String::new(), ..critical.clone() }), "a");
    assert_eq!(reached(config, Finding { severity: Severity::Info, ..resolved(critical.clone()) }), "bc");
    assert_eq!(alert(vec![resolved(critical)]).severity, Severity::Info);
}

#[test]
fn a_finding_of_any_size_is_cut_to_fit() {
    let long = "\u{1}".repeat(9000);
    let finding = Finding {
        message: long.clone(),
        address: Some(long.clone()),
        import_block: Some(long.clone()),
        added: vec![long.clone(); 99],
        removed: vec![long.clone(); 99],
        changes: vec![
            Change {
                path: long.clone(),
                before: long.clone().into(),
                after: long.clone().into(),
                summary: Some(long)
            };
            99
        ],
        ..drift("k", "x")
    };
    let bounded = finding.bounded();
    assert!(bounded.truncated && bounded.json_bytes() <= 60_000 && !bounded.changes.is_empty());
    assert_eq!(bounded.clone().bounded(), bounded);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_finding_lands_in_exactly_one_alert_that_fits(shapes in prop::collection::vec((0..60u8, prop_oneof![9 => 0..300usize, 1 => 0..50_000usize]), 0..250)) {
        let finding = |(n, (owner, bytes)): (usize, &(u8, usize))| {
            Finding { owner: Some(owner.to_string()), message: "x".repeat(*bytes), ..drift(&owner.to_string(), &n.to_string()) }
        };
        let findings: Vec<_> = shapes.iter().enumerate().map(finding).collect();
        let group: Vec<_> = findings.iter().map(|finding| waiting(finding, FirstScan::No, false)).collect();
        let parts = split(&group);
        let mut keys: Vec<_> = parts.iter().flatten().map(|one| one.key).collect();
        keys.sort();
        keys.dedup();
        prop_assert_eq!((keys.len(), parts.iter().map(Vec::len).sum()), (findings.len(), findings.len()));
        let mut alerts_by_owner = BTreeMap::<_, usize>::new();
        for part in &parts {
            let alert = alert(part.iter().map(|one| one.finding.clone()).collect());
            prop_assert!((1..=MAX_FINDINGS).contains(&part.len()) && serde_json::to_string(&alert).unwrap().len() < 200_000);
            alert.owners.into_iter().for_each(|owner| *alerts_by_owner.entry(owner).or_default() += 1);
        }
        for (owner, _) in alerts_by_owner.iter().filter(|(_, alerts)| **alerts > 1) {
            let bytes: usize = findings.iter().filter(|finding| finding.owner.as_ref() == Some(owner)).map(Finding::json_bytes).sum();
            prop_assert!(bytes > 170_000, "an owner's findings were parted needlessly");
        }
    }
}
