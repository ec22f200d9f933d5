//! The messages on the work queue. A release must read those that the one before it queued.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use rules::additions::Addition;
use rules::drift::coverage::Unread;
use rules::{Actor, Finding, Location, Summary};
use serde::{Deserialize, Serialize};

/// Lambda cuts a chain of invocations at about 16.
pub const MAX_POSTPONED: u32 = 11;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
pub enum Job {
    Run {
        id: String,
        scope: Option<Location>,
        #[serde(default)]
        scheduled: bool,
    },
    Scan(ShardJob),
    /// Reads only what CloudTrail records named.
    #[serde(rename = "look")]
    Recheck {
        state: Location,
        #[serde(rename = "mentions")]
        calls: Vec<ApiCall>,
        #[serde(default, rename = "put_off")]
        postponed: u32,
    },
    /// Calls that named nothing in the index, which was older than they were.
    Match {
        calls: Vec<ApiCall>,
        received: Timestamp,
    },
    Unmanaged {
        run: String,
    },
    /// `record` has found a state that an apply could not save.
    Unsaved {
        state: Location,
        finding: Box<Finding>,
        objects: BTreeSet<String>,
    },
    Audit(AuditJob),
    /// For `drift-revert`, which has a queue of its own.
    Revert(RevertJob),
    /// `doctor` asks the deployment to try its roles, and perhaps to send a test alert.
    Checkup {
        id: String,
        test_alert_from: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardJob {
    pub run: String,
    pub state: Location,
    pub shard: u32,
    pub shards: u32,
    #[serde(default, rename = "put_off")]
    pub postponed: u32,
    /// The state's ETag in the run's listing.
    pub listed: Option<String>,
    pub begun: Option<Box<Begun>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditJob {
    pub run: Option<String>,
    /// An audit that began after this has done the job.
    pub asked: Timestamp,
    pub thorough: bool,
    pub postponed: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RevertJob {
    pub state: Location,
    /// The scan's run, or the CloudTrail record, that found the drift.
    pub run: String,
    pub postponed: u32,
}

/// How far an earlier job got with a shard before its time ran out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Begun {
    pub etag: String,
    pub at: Timestamp,
    /// The indexes of the objects that are still to be read.
    pub rest: Vec<usize>,
    pub summary: Summary,
    pub unread: Vec<Unread>,
}

/// One write call, without its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiCall {
    pub id: String,
    pub account: String,
    /// Empty if it is not known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub region: String,
    pub actor: Actor,
    /// In a recheck, only those that the state has too.
    #[serde(rename = "handles")]
    pub name_hashes: BTreeSet<String>,
    #[serde(default)]
    pub by_terraform: bool,
    /// If it may have added an item to a resource. A recheck no longer needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub addition: Option<Addition>,
}

impl Job {
    pub fn run(id: String, scope: Option<Location>) -> Self {
        Job::Run { id, scope, scheduled: false }
    }
}

/// For logs.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Job::Run { id, .. } => write!(f, "start run {id}"),
            Job::Scan(ShardJob { run, state, shard, shards, .. }) => {
                write!(f, "scan {state}, shard {shard} of {shards}, in run {run}")
            }
            Job::Recheck { state, .. } => write!(f, "recheck {state}"),
            Job::Match { calls, .. } => write!(f, "match {} calls", calls.len()),
            Job::Unmanaged { run } => write!(f, "find unmanaged resources in run {run}"),
            Job::Revert(RevertJob { state, .. }) => write!(f, "revert in {state}"),
            Job::Unsaved { state, .. } => write!(f, "tell that {state} was not saved"),
            Job::Audit(_) => write!(f, "audit"),
            Job::Checkup { id, .. } => write!(f, "checkup {id}"),
        }
    }
}
