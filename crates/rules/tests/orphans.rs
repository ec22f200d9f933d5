//! Which of the objects that no state owns are named after an apply that never finished.

#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use rules::estate::orphans::{Origin, Unowned, never_recorded};
use rules::{Finding, Kind, Location, LockFacts, Severity};

/// Takes how many of unknown origin are of the state's types and of others, and adds one of each known origin.
fn told(familiar: usize, foreign: usize) -> Vec<(Severity, String)> {
    let state: Location = "s3://bucket/key".parse().unwrap();
    let unowned = |address: String, origin, state_has_its_type| {
        let finding = Finding::estate(Kind::Unmanaged, Severity::Info, &state, &[&address], String::new());
        Unowned { finding: Finding { address: Some(address), ..finding }, origin, state_has_its_type }
    };
    let all: Vec<_> = (0..foreign)
        .map(|n| unowned(format!("foreign{n}"), Origin::Unknown, false))
        .chain((0..familiar).map(|n| unowned(format!("familiar{n}"), Origin::Unknown, true)))
        .chain([unowned("made".into(), Origin::ThisApply, false), unowned("old".into(), Origin::Other, true)])
        .collect();
    let subject = |one: &Finding| match &one.address {
        Some(address) => address.clone(),
        None => format!("{} from {}", one.addresses.len(), one.addresses[0]),
    };
    never_recorded(&state, &LockFacts::default(), &all).iter().map(|one| (one.severity, subject(one))).collect()
}

#[test]
fn among_many_only_those_of_the_states_types_are_named() {
    let expected = |notices: &[&str]| {
        let notices = notices.iter().map(|subject| (Severity::Info, subject.to_string()));
        [(Severity::Warning, "made".to_string())].into_iter().chain(notices).collect::<Vec<_>>()
    };
    assert_eq!(told(0, 0), expected(&[]));
    assert_eq!(told(1, 1), expected(&["familiar0", "foreign0"]));
    assert_eq!(told(1, 10), expected(&["familiar0", "10 from foreign0"]));
    assert_eq!(told(11, 1), expected(&["12 from familiar0"]));
}
