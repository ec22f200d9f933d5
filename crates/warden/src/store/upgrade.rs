//! Brings a record that an earlier release wrote into today's shape, as it is loaded. Nothing else knows the old shapes.
//!
//! Those releases wrote the same format number, so each old shape is known by what it lacks.

use rules::Cause;
use rules::drift::coverage::LastScan;
use rules::finding::FindingRecord;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::records::{OutboxItem, Record};

/// `None` if the record no longer means anything. What is no JSON stays as it is, for its reader to refuse.
pub(super) fn upgraded(partition: &str, json: String) -> Option<String> {
    let upgrade: fn(&mut Value) = match partition {
        FindingRecord::PARTITION if Marks::of(&json).check.is_none() => finding,
        LastScan::PARTITION if Marks::of(&json).unread.is_none() => last_scan,
        // A row that had been sent was once kept for a day. The table drops it by itself.
        OutboxItem::PARTITION if Marks::of(&json).sent.is_some() => return None,
        _ => return Some(json),
    };
    match serde_json::from_str(&json) {
        Ok(mut record @ Value::Object(_)) => {
            upgrade(&mut record);
            Some(record.to_string())
        }
        _ => Some(json),
    }
}

#[derive(Default, Deserialize)]
struct Marks {
    check: Option<IgnoredAny>,
    unread: Option<IgnoredAny>,
    sent: Option<IgnoredAny>,
}

impl Marks {
    fn of(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }
}

/// It said how many resources went unread, and not which. As a scan of no shard, it ends no finding about those.
fn last_scan(scan: &mut Value) {
    if scan["summary"]["unchecked"].as_u64().is_some_and(|count| count > 0) {
        scan["shards"] = 0.into();
    }
}

fn finding(record: &mut Value) {
    let finding = record["finding"].clone();
    record["check"] = check_of(&finding).into();
    if !record["closed"].is_null() && finding["message"] == "The resource left the state while it was drifted." {
        record["ending"] = "left_state".into();
    }
    if finding["kind"] == "lock_unreadable" && finding["message"].to_string().contains("(sse_customer_key)") {
        record["finding"]["cause"] = json!(Cause::Encrypted);
    }
    if record["read_at"].is_null() {
        record["read_at"] = record["opened"].clone();
        // A failure that was waiting to repeat had no mark.
        let may_pass = Cause::deserialize(&finding["cause"]).is_ok_and(Cause::is_transient);
        record["unconfirmed"] = (may_pass && record["alerted"] != true).into();
    }
    if record["alerts"].is_null() && record["alerted"] == true {
        record["alerts"] = json!({"count": 1, "last": record["opened"], "highest": finding["severity"]});
    }
    if record["history"].is_null() {
        record["history"] = history_of(record).into();
    }
    if finding["severity"] == "critical"
        && let Some(evidence) = record["evidence"].as_array_mut()
        && evidence.iter().all(|one| one["critical"] != true)
    {
        for one in evidence.iter_mut().filter(|one| one.is_object() && one["only_info"] != true) {
            one["critical"] = true.into();
        }
    }
}

fn history_of(record: &Value) -> Vec<Value> {
    let finding = &record["finding"];
    let moment = |at: &Value, stage: &str, actor: &Value| json!({"at": at, "stage": stage, "severity": finding["severity"], "actor": actor});
    let mut moments = vec![moment(&record["opened"], "found", &finding["actor"])];
    if !record["closed"].is_null() && record["closed"] != record["opened"] {
        let stage = if finding["status"] == "absorbed" { "absorbed" } else { "resolved" };
        moments.push(moment(&record["closed"], stage, &Value::Null));
    }
    moments
}

/// The check that raised a finding, by the kinds and causes that each had then.
fn check_of(finding: &Value) -> &'static str {
    let has = |field: &str| !finding[field].is_null();
    match (finding["kind"].as_str().unwrap_or_default(), finding["cause"].as_str()) {
        _ if has("revert") => "revert",
        ("drift_reverted", _) => "revert",
        ("drift_changed" | "drift_deleted" | "drift_absorbed" | "drift_undone", _) => "drift",
        ("digest_mismatch", _) => "digest",
        ("lock_stale" | "lock_reaped" | "lock_unreadable", _) => "lock",
        ("unmanaged", _) => "unmanaged",
        ("misconfigured" | "test_alert", _) => "setup",
        ("resources_moved", _) if has("version") => "version",
        ("owned_twice" | "stale_reference" | "secret_in_state" | "orphaned" | "resources_moved", _) => "estate",
        ("unchecked", Some("limit" | "not_a_state")) => "version",
        ("unchecked", Some("unreadable")) if has("version") => "version",
        ("unchecked", Some("unlisted")) => "listing",
        ("unchecked", Some("provider_failed")) if !has("address") && !has("addresses") => "unmanaged",
        ("unchecked", _) => "coverage",
        _ => "version",
    }
}
