//! What `init` finds out about a bucket.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tfstate::{Mode, State};

use crate::Location;
use crate::config::StateSettings;
use crate::drift::account_region::accounts_and_regions;

/// What AWS says of the bucket, apart from its objects.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub region: String,
    pub default_key: Option<String>,
    /// Each table in the region with rows about this bucket, the one with the most first.
    pub lock_tables: Vec<String>,
    /// The first one's, if it has a key of its own.
    pub lock_table_key: Option<String>,
    pub to_eventbridge: bool,
    pub topics: Vec<TopicNotification>,
    /// What could not be looked at.
    pub unknown: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct TopicNotification {
    pub topic_arn: String,
    pub events: Vec<String>,
    pub prefix: String,
    pub suffix: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "events", content = "topic_arn", rename_all = "lowercase")]
pub enum EventSource {
    Eventbridge,
    Topic(String),
    Sweep,
}

#[derive(Clone, Debug, Default)]
pub struct StateFacts {
    pub kms_key: Option<String>,
    pub accounts: BTreeSet<String>,
    /// Other than AWS's and Terraform's own.
    pub providers: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct BucketFacts {
    pub bucket: Location,
    /// The caller's.
    pub account: String,
    pub around: Surroundings,
    /// By key.
    pub states: BTreeMap<String, StateFacts>,
}

impl StateFacts {
    pub fn of(state: &State) -> Self {
        let places = state.objects.iter().zip(accounts_and_regions(state, &StateSettings::default()));
        let mut facts = StateFacts::default();
        for (object, place) in places.filter(|(object, _)| object.address.resource.mode == Mode::Managed) {
            facts.accounts.extend(place.account);
            let source = object.provider.source();
            facts
                .providers
                .extend((source != "hashicorp/aws" && object.provider.name != "terraform").then_some(source));
        }
        facts
    }
}

impl BucketFacts {
    pub fn kms_keys(&self) -> Vec<&str> {
        let keys =
            self.around.default_key.iter().chain(self.states.values().filter_map(|state| state.kms_key.as_ref()));
        let keys = keys.chain(&self.around.lock_table_key);
        // A policy can't name a key by its alias or its bare id.
        let mut seen = BTreeSet::new();
        keys.map(String::as_str).filter(|key| key.contains(":key/") && seen.insert(*key)).collect()
    }

    /// A topic will do only if it hears of every write to every state.
    pub fn events(&self) -> EventSource {
        let hears_all = |topic: &&TopicNotification| {
            topic.events.iter().any(|event| event == "s3:ObjectCreated:*")
                && format!("{}/", self.bucket.key).trim_start_matches('/').starts_with(&topic.prefix)
                && ".tfstate".ends_with(&topic.suffix)
                && self.states.keys().all(|key| key.ends_with(&topic.suffix))
        };
        match self.around.topics.iter().find(hears_all) {
            _ if self.around.to_eventbridge => EventSource::Eventbridge,
            Some(topic) => EventSource::Topic(topic.topic_arn.clone()),
            None => EventSource::Sweep,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_is_chosen_only_if_its_filter_lets_every_state_through() {
        let events = |event: &str, prefix: &str, suffix: &str, key: &str| {
            let events = vec![event.into()];
            let prefix = prefix.into();
            let suffix = suffix.into();
            let topics = vec![TopicNotification { topic_arn: "t".into(), events, prefix, suffix }];
            let around = Surroundings { topics, ..Default::default() };
            let states = [(key.into(), Default::default())].into();
            BucketFacts { bucket: Location::s3("b", "tf"), account: String::new(), around, states }.events()
        };
        assert_eq!(events("s3:ObjectCreated:*", "tf/", ".tfstate", "tf/a.tfstate"), EventSource::Topic("t".into()));
        assert_eq!(events("s3:ObjectCreated:Put", "", "", "tf/a.tfstate"), EventSource::Sweep);
        assert_eq!(events("s3:ObjectCreated:*", "tf/prod/", "", "tf/prod/a"), EventSource::Sweep);
        assert_eq!(events("s3:ObjectCreated:*", "", ".tfstate", "tf/a"), EventSource::Sweep);
    }
}
