//! Cuts an alert into parts that are small enough for a signed webhook.

use super::message::Alert;
use crate::Finding;

/// The Standard Webhooks specification advises under 20 KB, and the envelope takes a little of that.
const MAX_BYTES: usize = 19_400;
const FINDING_BYTES: usize = 12_000;

/// Each part is an alert of its own, with an id of its own.
pub fn webhook_parts(alert: &Alert) -> Vec<Alert> {
    let part = |findings: &[Finding], is_first: bool| {
        alert.with_findings(findings.to_vec()).with_summary(alert.summary.clone().filter(|_| is_first))
    };
    let bytes = |part: &Alert| serde_json::to_string(part).map_or(0, |json| json.len());
    let mut parts = Vec::new();
    let mut current = Vec::new();
    for finding in &alert.findings {
        current.push(finding.clone().bounded_to(FINDING_BYTES));
        let has_more = current.len() > 1 || (parts.is_empty() && alert.summary.is_some());
        if has_more && bytes(&part(&current, parts.is_empty())) > MAX_BYTES {
            let next = current.split_off(current.len() - 1);
            parts.push(part(&std::mem::replace(&mut current, next), parts.is_empty()));
        }
    }
    parts.push(part(&current, parts.is_empty()));
    for (index, part) in parts.iter_mut().enumerate().skip(1) {
        part.id = format!("{}-{}", alert.id, index + 1);
    }
    parts
}
