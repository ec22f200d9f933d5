#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use jiff::Timestamp;
use rules::config::Config;
use rules::lock::{History, Lock, LockPart, Mechanism, Policy, Verdict, WhyItStays, pair};
use rules::{Location, Span};
use tfstate::LockRecord;

fn now() -> Timestamp {
    "2026-06-01T00:00:00Z".parse().unwrap()
}

fn ago(hours: i64) -> Option<Timestamp> {
    Some(Span::hours(hours).before(now()))
}

fn part(id: &str, operation: &str, created: Option<Timestamp>) -> LockPart {
    let record = LockRecord {
        id: id.into(),
        operation: operation.into(),
        created: created.map(|t| t.to_string()),
        ..Default::default()
    };
    LockPart::new("k", Mechanism::Dynamodb, id.into(), Some(record))
}

fn lock(part: LockPart) -> Lock {
    pair(&Location::s3("b", ""), vec![part], |_| ago(500)).remove(0)
}

fn verdict(config: &str, lock: &Lock, history: History) -> Verdict {
    let settings = Config::parse(config.as_bytes()).unwrap().settings(&lock.state);
    lock.judge(Policy::standing(&settings, Span::minutes(30), lock), history, now())
}

const MANAGED: &str = "[[backends]]\nurl = 's3://b'\nmanaged = true\n";

#[test]
fn a_plan_expires_after_two_hours_and_anything_else_after_twelve() {
    let warned = History { warned_at: ago(1), ..History::default() };
    for (operation, hours, expired) in
        [("OperationTypePlan", 2, true), ("OperationTypeInvalid", 11, false), ("state-mv", 12, true)]
    {
        assert_eq!(
            verdict(MANAGED, &lock(part("a", operation, ago(hours))), warned) == Verdict::Expired,
            expired,
            "{operation}"
        );
    }
}

#[test]
fn the_latest_sign_of_life_counts() {
    let (old, warned) = (part("a", "OperationTypeApply", ago(99)), History { warned_at: ago(1), ..History::default() });
    assert_eq!(verdict(MANAGED, &lock(old.clone()), warned), Verdict::Expired);
    for (lock, history) in [
        (lock(LockPart { written: ago(0), ..old.clone() }), warned),
        (Lock { last_write: ago(0), ..lock(old.clone()) }, warned),
        (lock(old), History { first_seen: ago(0), ..warned }),
    ] {
        assert!(matches!(verdict(MANAGED, &lock, history), Verdict::Fresh { .. }));
    }
}

#[test]
fn each_reason_to_hold_a_stale_lock_is_named() {
    let (old, history) = (
        part("a", "OperationTypePlan", ago(99)),
        History { first_seen: ago(99), warned_at: ago(1), ..History::default() },
    );
    let never = format!("{MANAGED}[[states]]\nmatch = 'k'\nlocks.release_after = 'never'");
    assert_eq!(verdict("", &lock(old.clone()), history), Verdict::Stale(WhyItStays::WarnOnly));
    assert_eq!(verdict(&never, &lock(old.clone()), history), Verdict::Stale(WhyItStays::WarnOnly));
    assert!(matches!(
        verdict(MANAGED, &lock(old.clone()), History { warned_at: None, ..history }),
        Verdict::Stale(WhyItStays::Until(_))
    ));
    assert_eq!(verdict(MANAGED, &lock(LockPart { record: None, ..old }), history), Verdict::Unreadable);
    for created in [None, ago(-1)] {
        let timeless = lock(part("a", "OperationTypePlan", created));
        assert_eq!(verdict(MANAGED, &timeless, history), Verdict::Stale(WhyItStays::NoTime));
        let by_hand = Policy::by_hand(&Default::default(), Span::seconds(0), &timeless);
        assert_ne!(timeless.judge(by_hand, History::default(), now()), Verdict::Expired);
    }
}

#[test]
fn parts_are_one_lock_only_if_they_share_an_id() {
    let file = |id| LockPart { mechanism: Mechanism::Lockfile, ..part(id, "", ago(1)) };
    let count = |other| pair(&Location::s3("b", ""), vec![part("a", "", ago(1)), file(other)], |_| None).len();
    assert_eq!((count("a"), count("b")), (1, 2));
}
