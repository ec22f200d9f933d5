//! The objects of one drill in one bucket. Each carries the drill's id, so that an earlier drill's alert proves nothing.

use jiff::Timestamp;
use serde_json::{Value, json};
use tfstate::LockRecord;

use crate::keys::{DRILL_FOLDER, DRILL_NAMES};
use crate::{Finding, Kind, Location};

#[derive(Clone, Debug)]
pub struct Staged {
    pub id: String,
    pub bad_write: Location,
    pub locked: Location,
    pub drifted: Location,
    /// No object: it is what the test message is about.
    pub message: Location,
}

impl Staged {
    pub fn new(id: &str, watched: &Location) -> Self {
        let place = |name| watched.with_key(format!("{}/{DRILL_FOLDER}/{name}", watched.key).trim_start_matches('/'));
        let [bad_write, locked, drifted, message] = DRILL_NAMES.map(place);
        Staged { id: id.into(), bad_write, locked, drifted, message }
    }

    pub fn lock_file(&self) -> Location {
        self.locked.with_key(&format!("{}.tflock", self.locked.key))
    }

    pub fn good_state(&self) -> String {
        self.state(json!([]))
    }

    /// As a write that was cut short leaves it.
    pub fn bad_state(&self) -> String {
        self.good_state().trim_end_matches('}').into()
    }

    pub fn lock(&self, now: Timestamp) -> String {
        let operation = "OperationTypePlan".into();
        let who = "tfwarden drill".into();
        LockRecord { id: self.id.clone(), operation, who, created: Some(now.to_string()), ..LockRecord::default() }
            .to_json()
    }

    /// It gives the topic a display name that it never had. So the topic has drifted, and nothing need change it.
    pub fn drifted_state(&self, topic_arn: &str) -> String {
        let name = topic_arn.rsplit(':').next();
        self.state(json!([{
            "mode": "managed",
            "type": "aws_sns_topic",
            "name": format!("drill_{}", self.id),
            "provider": "provider[\"registry.terraform.io/hashicorp/aws\"]",
            "instances": [{"attributes": {"id": topic_arn, "arn": topic_arn, "name": name, "display_name": "before the drill"}}],
        }]))
    }

    fn state(&self, resources: Value) -> String {
        json!({"version": 4, "terraform_version": "1.9.0", "serial": 1, "lineage": self.id, "resources": resources})
            .to_string()
    }

    /// `from` is whoever asked for it.
    pub fn test_alert(&self, from: &str) -> Finding {
        Finding::test_alert(&self.message, &self.id, from)
    }

    /// `bad_version` is the version that the bad write made.
    pub fn caused(&self, finding: &Finding, bad_version: &str) -> bool {
        match finding.kind {
            Kind::StateCorrupt => finding.version.as_deref() == Some(bad_version),
            Kind::LockStale => finding.lock.as_ref().is_some_and(|lock| lock.id == self.id),
            Kind::DriftChanged => finding.address.as_ref().is_some_and(|address| address.ends_with(&self.id)),
            Kind::TestAlert => finding.id == self.test_alert("").id,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::is_drill;

    #[test]
    fn everything_lies_under_the_watched_prefix_and_only_the_bad_state_is_unreadable() {
        for (prefix, key) in [("", "tfwarden-drill/drift.tfstate"), ("a/b", "a/b/tfwarden-drill/drift.tfstate")] {
            let staged = Staged::new("1", &Location::s3("b", prefix));
            assert!(staged.drifted.key == key && is_drill(key));
            let parses = |text: String| tfstate::parse(text.as_bytes()).is_ok();
            assert!(parses(staged.good_state()) && parses(staged.drifted_state("arn")) && !parses(staged.bad_state()));
        }
    }
}
