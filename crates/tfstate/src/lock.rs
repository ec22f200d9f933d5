//! The record that Terraform keeps in a lock.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The fields are in Terraform's order, because OpenTofu unlocks by comparing its own spelling of the record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct LockRecord {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub info: String,
    pub who: String,
    pub version: String,
    pub created: Option<String>,
    pub path: String,
}

impl LockRecord {
    /// `None` unless the text is a record with an ID, which is also what Terraform needs to unlock it.
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str::<Self>(text).ok().filter(|record| !record.id.is_empty() && text.trim().starts_with('{'))
    }

    /// `None` if the time is missing or unreadable, or is a zero value such as Go's year 1.
    pub fn created_at(&self) -> Option<Timestamp> {
        self.created.as_deref()?.parse().ok().filter(|time| *time > Timestamp::UNIX_EPOCH)
    }

    /// The record, byte for byte as Go writes it.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026")
    }

    /// The command behind the lock, as people call it.
    pub fn command(&self) -> &str {
        match self.operation.as_str() {
            "OperationTypePlan" => "plan",
            "OperationTypeApply" => "apply",
            "OperationTypeRefresh" => "refresh",
            "OperationTypeInvalid" => "import or console",
            "" => "unknown operation",
            other => other,
        }
    }

    /// Only a plan is sure to leave both the state and the infrastructure alone.
    pub fn is_plan(&self) -> bool {
        self.operation == "OperationTypePlan"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_written_back_as_terraform_wrote_it() {
        let text = r#"{"ID":"a","Operation":"OperationTypeInvalid","Info":"","Who":"DOM\\u\u0026i@h","Version":"1.5.7","Created":"2026-03-04T05:06:07.1234567Z","Path":"b/k"}"#;
        let record = LockRecord::parse(text).unwrap();
        assert_eq!(record.to_json(), text);
        assert!(record.created_at().is_some() && !record.is_plan());
    }

    #[test]
    fn a_zero_or_broken_time_is_no_time() {
        for created in ["\"0001-01-01T00:00:00Z\"", "\"soon\"", "null"] {
            assert_eq!(LockRecord::parse(&format!(r#"{{"ID":"a","Created":{created}}}"#)).unwrap().created_at(), None);
        }
    }

    #[test]
    fn text_without_an_id_is_no_record() {
        for text in ["", "{}", "[\"a\"]", "{\"ID\":", "{\"ID\":7}"] {
            assert_eq!(LockRecord::parse(text), None, "{text}");
        }
    }
}
