//! An alert as the body of a signed webhook.

use rules::alert::Alert;
use serde_json::json;

pub fn webhook(alert: &Alert) -> String {
    let kind = if alert.drill { "tfwarden.drill" } else { "tfwarden.alert" };
    json!({"type": kind, "timestamp": alert.time, "data": alert}).to_string()
}
