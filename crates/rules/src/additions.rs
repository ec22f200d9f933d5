//! The API calls that may have added an item to a resource, and which of them added a given one.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::KeyedHasher;

/// A call with more values than this is kept without any.
const MOST_VALUES: usize = 40;
const DEEPEST: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Addition {
    pub at: Timestamp,
    pub account: String,
    /// `None` for a person, or for a program that is not known.
    pub tool: Option<KnownTool>,
    /// Short keyed hashes of the call's values. Empty if they are not known.
    pub values: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum KnownTool {
    #[error("Terraform")]
    Terraform,
    #[error("CloudFormation")]
    CloudFormation,
    #[error("Kubernetes")]
    Kubernetes,
    #[error("an AWS service")]
    Aws,
}

impl KnownTool {
    /// From a CloudTrail record. Anyone can claim a user agent, which holds back a revert and never an alert.
    pub(crate) fn of(record: &Value) -> Option<Self> {
        let agent = record["userAgent"].as_str().unwrap_or_default();
        let identity = &record["userIdentity"];
        let service = identity["invokedBy"].as_str().unwrap_or_default();
        let is_service_role = identity["arn"].as_str().is_some_and(|arn| arn.contains("/AWSServiceRoleFor"));
        if agent.contains("terraform-provider-aws/") {
            Some(KnownTool::Terraform)
        } else if [service, agent].iter().any(|name| name.starts_with("cloudformation.")) {
            Some(KnownTool::CloudFormation)
        } else if ["k8s.aws/", "kubernetes/"].iter().any(|name| agent.contains(name)) {
            Some(KnownTool::Kubernetes)
        } else {
            (service.ends_with(".amazonaws.com") || is_service_role).then_some(KnownTool::Aws)
        }
    }
}

/// The strings and numbers in a value, and in the documents within it.
pub(crate) fn gather_values(value: &Value, values: &mut BTreeSet<String>) {
    fn gather(value: &Value, depth: usize, values: &mut BTreeSet<String>) {
        match value {
            _ if depth > DEEPEST || tfstate::value::is_zero(value) => {}
            Value::String(text) => match serde_json::from_str(text) {
                Ok(document @ Value::Object(_)) => gather(&document, depth + 1, values),
                _ => _ = values.insert(crate::dns::usual_name(text)),
            },
            Value::Number(number) => _ = values.insert(number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| gather(item, depth + 1, values)),
            Value::Object(entries) => entries.values().for_each(|item| gather(item, depth + 1, values)),
            Value::Null | Value::Bool(_) => {}
        }
    }
    gather(value, 0, values);
}

fn hashes(values: &BTreeSet<String>, hasher: &KeyedHasher) -> BTreeSet<String> {
    values.iter().map(|value| hex::encode(&hasher.bytes(["value", value])[..4])).collect()
}

/// One value alone is only the resource's name.
pub(crate) fn hashes_to_keep(values: &BTreeSet<String>, hasher: &KeyedHasher) -> BTreeSet<String> {
    if (2..=MOST_VALUES).contains(&values.len()) { hashes(values, hasher) } else { BTreeSet::new() }
}

/// The tool behind the latest call that has all of an item's values, or else behind the latest that might have them.
pub(crate) fn tool_behind(item: &BTreeSet<String>, calls: &[Addition], hasher: &KeyedHasher) -> Option<KnownTool> {
    let wanted = hashes(item, hasher);
    let candidates = calls.iter().filter(|call| call.values.is_empty() || wanted.is_subset(&call.values));
    // Times have whole seconds, and of two calls in one second the tool's counts.
    candidates.max_by_key(|call| (!call.values.is_empty(), call.at, call.tool.is_some()))?.tool
}
