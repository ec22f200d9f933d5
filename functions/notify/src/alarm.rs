//! Turns the module's own CloudWatch alarms into alerts, for teams that read no email.

use rules::alert::Alert;
use rules::{Finding, Kind, Severity, short_hash};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Alarm {
    alarm_name: String,
    alarm_description: Option<String>,
    old_state_value: String,
    new_state_value: String,
    state_change_time: String,
}

impl Alarm {
    /// `None` unless it means trouble.
    pub fn alert(self, now: jiff::Timestamp) -> Option<Alert> {
        // An alarm for silence is born ringing, since no run has finished yet.
        let newborn = self.alarm_name.ends_with("-silent") && self.old_state_value == "INSUFFICIENT_DATA";
        if self.new_state_value != "ALARM" || newborn {
            return None;
        }
        let id = short_hash([&self.alarm_name, &self.state_change_time]);
        let finding =
            Finding::setup(Kind::Misconfigured, "", &self.alarm_name, self.alarm_description.unwrap_or_default());
        // A drill pages nobody, even when it fails.
        let is_of_drill = ["-drill-failed", "-drill-errors"].iter().any(|end| self.alarm_name.ends_with(end));
        let severity = if is_of_drill { Severity::Warning } else { Severity::Critical };
        // It is not stored, so it has no id to acknowledge it by.
        let finding = Finding { id: String::new(), severity, address: Some(self.alarm_name), ..finding };
        Some(Alert { title: "tfwarden itself needs attention".into(), ..Alert::new(id, now, false, vec![finding]) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rings(name: &str, old: &str, new: &str) -> bool {
        let message = json!({"AlarmName": name, "AlarmDescription": null, "OldStateValue": old, "NewStateValue": new,
            "StateChangeTime": "2026-01-02T03:04:05.678+0000", "Trigger": {"MetricName": "ScanRuns"}});
        Alarm::deserialize(message).unwrap().alert(jiff::Timestamp::UNIX_EPOCH).is_some()
    }

    #[test]
    fn only_an_alarm_that_means_trouble_is_passed_on() {
        assert!(rings("a-drift-scan-silent", "OK", "ALARM") && rings("a-notify-errors", "INSUFFICIENT_DATA", "ALARM"));
        assert!(!rings("a-drift-scan-silent", "INSUFFICIENT_DATA", "ALARM") && !rings("a-dead-letters", "ALARM", "OK"));
    }
}
