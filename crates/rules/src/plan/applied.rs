//! Says from a plan which blocks have been applied. Nothing else can: a state does not name the code that made it.

use std::collections::BTreeMap;

use serde_json::Value;
use tfcode::graph::{Graph, Kind};
use tfstate::Address;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unproven {
    #[error("a plan of this code fails")]
    PlanFailed,
    #[error("a moved or import block has not been applied")]
    RefactoringPending,
    #[error("a plan of this code has changes that tfwarden can't place")]
    UnknownChange,
}

/// `log` and `exit_code` are those of `plan -json -detailed-exitcode`. What it would change has no hash that can match.
pub fn applied_hashes(graph: &Graph, log: &str, exit_code: Option<i32>) -> Result<BTreeMap<String, String>, Unproven> {
    let messages: Vec<Value> = log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    if !matches!(exit_code, Some(0 | 2)) || !messages.iter().any(|message| message["type"] == "change_summary") {
        return Err(Unproven::PlanFailed);
    }
    let mut pending = Vec::new();
    for message in &messages {
        if message["diagnostic"]["summary"].as_str().is_some_and(|text| text.starts_with("Check block")) {
            pending.extend(
                graph.0.iter().filter(|(_, node)| node.kind == Kind::Check).map(|(address, _)| address.clone()),
            );
        }
        // OpenTofu lists each ephemeral resource that it opens.
        if message["type"] == "planned_change" && message["change"]["action"] != "open" {
            let change = &message["change"];
            if !change["previous_resource"].is_null() || !change["importing"].is_null() || change["action"] == "import"
            {
                return Err(Unproven::RefactoringPending);
            }
            let address = change["resource"]["addr"].as_str().and_then(|address| address.parse::<Address>().ok());
            pending.push(address.ok_or(Unproven::UnknownChange)?.resource.config_address());
        }
        let outputs = message["outputs"].as_object().filter(|_| message["type"] == "outputs").into_iter().flatten();
        pending
            .extend(outputs.filter(|(_, output)| output["action"] != "noop").map(|(name, _)| format!("output.{name}")));
    }
    if pending.is_empty() && exit_code == Some(2) {
        return Err(Unproven::UnknownChange);
    }
    Ok(graph.hashes().into_iter().chain(pending.into_iter().map(|address| (address, String::new()))).collect())
}
