//! The keys of records, and the names of objects in our bucket.

use std::fmt::Display;

use rules::config::Destination;
use rules::{Finding, Location, short_hash};

pub const ESTATE_NAME: &str = "index/estate.json";
pub const NAMES_NAME: &str = "index/names.json";
pub const LOG_PREFIX: &str = "log/";
pub const LOG_CACHE_NAME: &str = "index/log.json";
pub const REPORT_NAME: &str = "report.html";
/// When the findings from before there was a log were put into it.
pub const LOG_BEGUN_KEY: &str = "log begun";
pub const LISTING_KEY: &str = "states";
/// When the last audit began, and until when the present one has its turn.
pub const AUDITED_KEY: &str = "audited";
pub const AUDITING_KEY: &str = "auditing";
/// When everything was first scanned, and when the last summary was due.
pub const FIRST_RUN_KEY: &str = "first run";
pub const SUMMARISED_KEY: &str = "summarised";

/// A state's URL can be longer than a record's key.
pub fn state_key(state: impl Display) -> String {
    short_hash([state.to_string()])
}

pub fn state_prefix(state: impl Display) -> String {
    format!("{}#", state_key(state))
}

pub fn finding_key(finding: &Finding) -> String {
    state_prefix(&finding.state) + &finding.id
}

pub fn shard_key(state: &Location, shard: u32) -> String {
    format!("{}#{shard}", state_key(state))
}

pub fn busy_key(state: &Location) -> String {
    format!("busy#{}", state_key(state))
}

pub fn first_scan_key(bucket: &Location) -> String {
    format!("scanned#{}", state_key(bucket))
}

/// The keys of all that is about one route start with this.
pub fn route_key(destination: Destination) -> String {
    short_hash([destination.reference()]) + "#"
}

pub fn plan_cache_name(state: &Location, shard: u32) -> String {
    format!("vouchers/{}/{shard}.json", state_key(state))
}

pub fn code_name(state: &Location) -> String {
    format!("code/{}.json", state_key(state))
}

pub fn undo_name(name: &str) -> String {
    format!("undo/{name}.json")
}

/// The keys of the calls that may have added items to a resource start with this.
pub fn additions_prefix(name_hash: &str) -> String {
    format!("{name_hash}#")
}
