//! The records in our table. Each kind has a partition of its own, which is what `terraform/policies.tf` grants.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rules::additions::Addition;
use rules::alert::Alert;
use rules::alert::grouping::FirstScan;
use rules::alert::pages::Page;
use rules::alert::refusals::Refusals;
use rules::alert::summary::{Occasion, ScanSummary};
use rules::drift::coverage::LastScan;
use rules::drill::FeedHealth;
use rules::finding::{Check, FindingRecord, Silence};
use rules::lock::Lock;
use rules::log::Entry;
use rules::overview::CallRecord;
use rules::repair::Attempts;
use rules::version::VersionHistory;
use rules::{Actor, Finding, Gap, Location, Span, Summary};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub trait Record: Serialize + DeserializeOwned + Send + Sync {
    const PARTITION: &'static str;

    /// When the table may drop it.
    fn expires(&self) -> Option<Timestamp>;
}

macro_rules! partitions {
    ($($record:ty: $partition:literal, $expires:expr;)*) => {$(
        impl Record for $record {
            const PARTITION: &'static str = $partition;

            fn expires(&self) -> Option<Timestamp> {
                let expires: fn(&Self) -> Option<Timestamp> = $expires;
                expires(self)
            }
        }
    )*};
}

partitions! {
    Ack: "ack", never;
    Addition: "addition", |addition| days_after(400, addition.at);
    Attached: "attached", never;
    Attempts: "revert", |attempts| days_after(90, attempts.0.last()?.at);
    CallRecord: "change", |call| days_after(14, call.at);
    Cursor: "cursor", never;
    Delivery: "delivery", |delivery| days_after(14, delivery.claimed_until);
    Done: "done", |done| days_after(1, done.at);
    DrillTurn: "drill", |turn| days_after(1, turn.until);
    FeedHealth: "alive", never;
    FindingRecord: "finding", finding_expires;
    HashKey: "key", never;
    LastCall: "named", |call| days_after(8, call.0);
    LastRun: "pulse", never;
    LastScan: "scan", |scan| days_after(90, scan.at);
    Listing: "listing", never;
    Entry: "log", never;
    Maker: "maker", |maker| days_after(400, maker.at);
    Mute: "mute", never;
    Outage: "outage", never;
    OutboxItem: "outbox", never;
    Page: "page", never;
    Receipt: "receipt", |receipt| days_after(1, receipt.at);
    Refused: "refused", |refused| days_after(14, refused.at);
    Run: "run", |run| days_after(7, run.started);
    SeenCall: "seen", |call| Some(Span::hours(25).after(call.0));
    SeenLock: "lock", never;
    Sending: "sending", never;
    Since: "since", never;
    Unmatched: "unmatched", never;
    Unsent: "unsent", |unsent| days_after(14, unsent.0.time);
    UnsentText: "text", |unsent| days_after(14, unsent.alert.time);
}

/// The partitions that hold numbers.
#[derive(Clone, Copy)]
pub enum Counter {
    /// By run.
    JobsDone,
    /// By account, service and window of time.
    Reads,
    /// By run and rule.
    Reverts,
}

impl Counter {
    pub(super) fn partition(self) -> &'static str {
        match self {
            Counter::JobsDone => "count",
            Counter::Reads => "quota",
            Counter::Reverts => "reverted",
        }
    }
}

fn never<T>(_: &T) -> Option<Timestamp> {
    None
}

fn days_after(days: i64, time: Timestamp) -> Option<Timestamp> {
    Some(Span::hours(24 * days).after(time))
}

/// A closed finding stays for the timeline. One about a version has no later read to resolve it, so it also ages out.
fn finding_expires(record: &FindingRecord) -> Option<Timestamp> {
    let about_a_version = (record.check == Check::Version).then(|| record.opened.max(record.read_at));
    let days = if record.finding.is_drill() { 1 } else { 30 };
    days_after(days, record.closed.filter(|_| !record.still_in_state).or(about_a_version)?)
}

/// By the finding's id and episode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ack(pub Silence);

/// By the hash of its glob.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mute(pub Silence);

/// When we first saw a bucket. What happened before is not alerted.
#[derive(Serialize, Deserialize)]
pub struct Attached {
    pub at: Timestamp,
}

/// How far a state's versions have been judged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cursor {
    pub state: Location,
    /// The ids of the last versions judged, newest first. The older ones place us when the newest is destroyed.
    #[serde(rename = "trail")]
    pub judged: Vec<String>,
    pub modified: Timestamp,
    pub deleted: bool,
    #[serde(rename = "track")]
    pub history: VersionHistory,
    pub checked: Timestamp,
}

/// One alert's way to one destination.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub claimed_until: Timestamp,
    /// It has been sent, or waits as an [`Unsent`].
    pub done: bool,
}

/// By destination, and then in the order of sending.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unsent(pub Alert);

/// One sender at a time serves a destination.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sending {
    pub claimed_until: Timestamp,
    /// The messages that still count against its rate limit.
    pub recent: Vec<Timestamp>,
    pub refusals: Refusals,
    /// By row: how many parts of a long alert it has taken.
    pub parts_sent: BTreeMap<String, usize>,
    /// What the last attempt ran into.
    pub problem: Option<String>,
}

/// A message that its destination refuses, although it takes others. By destination.
#[derive(Serialize, Deserialize)]
pub struct Refused {
    pub at: Timestamp,
    pub problem: String,
    /// As it is in the dead-letter queue.
    pub letter: String,
}

/// An alert that is on the JSON topic, and not yet on the one for people. By its id.
#[derive(Clone, Serialize, Deserialize)]
pub struct UnsentText {
    pub alert: Alert,
    pub claimed_until: Timestamp,
}

/// When the index was last brought up to date. It spares each job a listing of its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    pub at: Timestamp,
    /// Of the index in our bucket.
    pub etag: String,
    pub unlisted: Vec<Gap>,
}

/// One drill runs at a time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DrillTurn {
    pub until: Timestamp,
}

/// `notify` got an alert that a drill staged. By its state.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub at: Timestamp,
    pub finding: Finding,
    /// For the test message: each destination, and why it did not take it.
    pub routes: Vec<(String, Option<String>)>,
}

/// The jobs that one request or schedule queued.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
    pub id: String,
    pub started: Timestamp,
    pub jobs: usize,
    pub scheduled: bool,
    /// It is some bucket's first scan.
    #[serde(rename = "digest")]
    pub first_scan: bool,
    pub scope: Option<Location>,
    /// It ends with a summary.
    #[serde(default)]
    pub summary: Option<Occasion>,
}

/// One job of a run has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Done {
    pub at: Timestamp,
    pub summary: Summary,
    /// What only the person who is waiting needs to hear. The other findings are recorded on their own.
    #[serde(default)]
    pub findings: Vec<Finding>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct HashKey {
    pub bytes: [u8; 32],
}

/// When a call last named a resource, by the name's hash.
#[derive(Serialize, Deserialize)]
pub struct LastCall(pub Timestamp);

/// When a function last finished a scheduled run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastRun {
    pub at: Timestamp,
}

/// A watched bucket that some jobs can't list.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outage {
    pub bucket: Location,
    pub since: Timestamp,
    pub failing: BTreeSet<Lister>,
}

/// Each has a role of its own, so one can be denied what another is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lister {
    Versions,
    Locks,
    Scans,
}

/// A finding that is waiting to be sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutboxItem {
    /// `None` in a summary's row.
    pub finding: Option<Finding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<ScanSummary>,
    #[serde(rename = "hold")]
    pub delay: Delay,
    /// The alert that has claimed it.
    pub alert: Option<String>,
    pub claimed_until: Option<Timestamp>,
    /// When it was queued, the finding's episode, and its number among that episode's alerts.
    #[serde(default)]
    pub order: (Timestamp, u32, u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delay {
    /// A job that runs again uses the same name, and so sends what its first attempt left.
    pub batch: String,
    /// When the schedule sends it anyway.
    pub until: Timestamp,
    #[serde(default, rename = "novelty")]
    pub first_scan: FirstScan,
    /// It has been claimed as part of a first-scan summary.
    #[serde(rename = "digest")]
    pub in_summary: bool,
}

/// A CloudTrail record that has been dealt with.
#[derive(Serialize, Deserialize)]
pub struct SeenCall(pub Timestamp);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeenLock {
    pub lock: Lock,
    pub first_seen: Timestamp,
    pub warned_at: Option<Timestamp>,
    /// When a reaper set out to release it.
    pub intent: Option<Timestamp>,
}

impl SeenLock {
    pub fn history(&self) -> rules::lock::History {
        rules::lock::History { first_seen: Some(self.first_seen), warned_at: self.warned_at, ..Default::default() }
    }
}

/// The time of something that happens once: a bucket's first scan, or a state's first postponed scan in a row.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Since(pub Timestamp);

/// The write calls in one account and service that named nothing in any state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unmatched {
    pub account: String,
    pub service: String,
    pub count: u64,
    pub last: Timestamp,
}

/// Who made an object, outside Terraform.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Maker {
    pub actor: Actor,
    pub at: Timestamp,
}
