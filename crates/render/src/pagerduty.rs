//! Events for PagerDuty's Events API v2.

use rules::alert::Alert;
use rules::alert::pages::Page;
use rules::finding::headline;
use rules::shortened;
use serde_json::{Value, json};

use crate::lead::{context, what_to_do};
use crate::text::{clean, details_in_an_alert};

pub fn open_page(routing_key: &str, Page { key, finding, at, .. }: &Page) -> Value {
    let alert = Alert::new(String::new(), *at, false, vec![finding.clone()]);
    let place: Vec<_> =
        finding.address.iter().chain([&finding.state]).filter(|text| !text.is_empty()).cloned().collect();
    let summary = clean(&format!("{}: {}. {}", headline(finding), place.join(" in "), finding.message));
    let source = Some(finding.state.as_str()).filter(|state| !state.is_empty()).unwrap_or("tfwarden");
    json!({
        "routing_key": routing_key,
        "event_action": "trigger",
        "dedup_key": key,
        "client": "tfwarden",
        "payload": {
            // At most four bytes each, however PagerDuty counts its 1,024.
            "summary": shortened(&summary, if summary.is_ascii() { 1000 } else { 250 }),
            "source": shortened(&clean(source), 250),
            "severity": finding.severity,
            "timestamp": at,
            "class": finding.kind,
            "custom_details": {
                "what_to_do": what_to_do(&alert),
                "message": clean(&finding.message),
                "details": details_in_an_alert(finding),
                "next_steps": finding.next_steps,
                "finding": context(finding),
            },
        },
    })
}

pub fn close_page(routing_key: &str, key: &str) -> Value {
    json!({"routing_key": routing_key, "event_action": "resolve", "dedup_key": key})
}
