//! An alert as the bodies of a signed webhook.

use rules::Finding;
use rules::alert::Alert;
use serde_json::json;

/// The Standard Webhooks specification advises under 20 KB.
const MAX_BYTES: usize = 19_500;
const FINDING_BYTES: usize = 12_000;

/// Each part is an alert of its own, with its `webhook-id`.
pub fn webhook(alert: &Alert) -> Vec<(String, String)> {
    let part = |findings: &[Finding], is_first: bool| {
        alert.with_findings(findings.to_vec()).with_summary(alert.summary.clone().filter(|_| is_first))
    };
    let (mut parts, mut current) = (Vec::new(), Vec::new());
    for finding in &alert.findings {
        current.push(finding.clone().bounded_to(FINDING_BYTES));
        let has_more = current.len() > 1 || (parts.is_empty() && alert.summary.is_some());
        if has_more && body(&part(&current, parts.is_empty())).len() > MAX_BYTES {
            let next = current.split_off(current.len() - 1);
            parts.push(part(&std::mem::replace(&mut current, next), parts.is_empty()));
        }
    }
    parts.push(part(&current, parts.is_empty()));
    let with_id = |(number, part): (usize, Alert)| {
        let id = if number == 0 { alert.id.clone() } else { format!("{}-{}", alert.id, number + 1) };
        (id.clone(), body(&Alert { id, ..part }))
    };
    parts.into_iter().enumerate().map(with_id).collect()
}

fn body(alert: &Alert) -> String {
    json!({"type": if alert.drill { "tfwarden.drill" } else { "tfwarden.alert" }, "timestamp": alert.time, "data": alert}).to_string()
}
