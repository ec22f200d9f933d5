//! When a plan may skip a read because a recent scan has already made it.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tfstate::Schema;
use tfstate::value::{is_zero, strings};

use crate::compare::reading::Reading;
use crate::{KeyedHasher, Span};

/// Attributes that a read spells differently, each as empty as before: `{}` for null, say.
pub type EmptyValues = Map<String, Value>;

/// `Some` if the cloud held the stored object. Applying the result to it gives exactly what a real read would, so that
/// the plan is the same. No rule or table plays a part.
pub fn matched(schema: &Schema, Reading { stored, live, .. }: &Reading) -> Option<EmptyValues> {
    // The older provider SDK, whose `id` is optional, never reads a map back as null.
    let fills_in_maps = schema.root.field("id").is_some_and(|id| !id.read_only);
    let mut empty_values = EmptyValues::new();
    for (name, value) in live.as_object()?.iter().filter(|(name, value)| stored[name] != **value) {
        match name.as_str() {
            _ if is_zero(value) && is_zero(&stored[name]) => drop(empty_values.insert(name.clone(), value.clone())),
            // Our reader has no `default_tags`, so it finds those among the resource's own.
            "tags" if stored["tags_all"] == *value => {
                empty_values
                    .extend((fills_in_maps && stored["tags"].is_null()).then(|| (name.clone(), Map::new().into())));
            }
            _ => return None,
        }
    }
    Some(empty_values)
}

/// Names the very object that Terraform will ask the provider to read.
pub fn fingerprint(hasher: &KeyedHasher, type_name: &str, stored: &Value) -> String {
    hasher.hash([type_name, &stored.to_string()])
}

/// A read sorts the cloud's tags by the provider's `default_tags` and `ignore_tags`. If those no longer fit the stored
/// object, the read would change it although the cloud has not.
pub fn tags_fit(provider: &Value, stored: &Value) -> bool {
    let Some(all) = stored.get("tags_all") else { return true };
    let entries = |map: &Value| map.as_object().cloned().unwrap_or_default();
    let mut expected = entries(&provider["default_tags"][0]["tags"]);
    let ignored = &provider["ignore_tags"][0];
    expected.extend(entries(&stored["tags"]));
    let is_ignored = |key: &String| {
        strings(&ignored["keys"]).contains(&key.as_str())
            || strings(&ignored["key_prefixes"]).iter().any(|prefix| key.starts_with(prefix))
    };
    expected == entries(all) && !expected.keys().any(is_ignored)
}

/// One object that a scan read and found as stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CleanRead {
    pub address: String,
    pub began: Timestamp,
    pub account: String,
    pub region: String,
    pub service: String,
    /// The region whose trail logs its calls.
    pub logged_in: String,
    /// It reads the same from any region.
    pub global: bool,
    pub provider_version: String,
    /// Keyed hashes of its names and of its parents' names.
    pub names: Vec<String>,
    #[serde(rename = "respelt")]
    pub empty_values: EmptyValues,
}

/// What CloudTrail has said lately.
#[derive(Clone, Debug, Default)]
pub struct Feed {
    /// The last write call that named each keyed name.
    pub named: HashMap<String, Timestamp>,
    /// The last write call that matched nothing, by account and service.
    pub unmatched: HashMap<(String, String), Timestamp>,
    /// By account and region: since when heartbeats have come without a gap, and the last one.
    pub alive: BTreeMap<(String, String), (Timestamp, Timestamp)>,
}

/// The most time between two heartbeats of a feed that counts as unbroken.
pub const HEARTBEAT_GAP: Span = Span::minutes(12);
/// AWS may show the old value for a while after a write, so a read that soon after it proves nothing.
pub const SETTLING: Span = Span::seconds(30);

pub struct Trust<'a> {
    pub now: Timestamp,
    pub max_age: Span,
    /// With `--trust-feed`: the scan interval.
    pub fed_age: Option<Span>,
    pub feed: &'a Feed,
}

/// Where the provider that Terraform configured would make the read.
pub struct ReadBy<'a> {
    pub account: &'a str,
    pub region: &'a str,
    pub provider_version: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    TooOld,
    NamedSince,
    UnmatchedRecord,
    OtherPlace,
    OtherProvider,
}

impl Trust<'_> {
    pub fn doubt(&self, clean_read: &CleanRead, reader: &ReadBy) -> Option<Doubt> {
        let since_read = |time: Option<&Timestamp>| time.is_some_and(|time| SETTLING.after(*time) >= clean_read.began);
        let alive = self.feed.alive.get(&(clean_read.account.clone(), clean_read.logged_in.clone()));
        let fed = alive.is_some_and(|(from, last)| *from <= clean_read.began && HEARTBEAT_GAP.after(*last) >= self.now);
        let max_age = self.fed_age.filter(|_| fed).map_or(self.max_age, |age| age.max(self.max_age));
        if clean_read.provider_version != reader.provider_version {
            Some(Doubt::OtherProvider)
        } else if clean_read.account != reader.account || (!clean_read.global && clean_read.region != reader.region) {
            Some(Doubt::OtherPlace)
        } else if max_age.after(clean_read.began) <= self.now || clean_read.began > self.now {
            Some(Doubt::TooOld)
        } else if clean_read.names.iter().any(|name| since_read(self.feed.named.get(name))) {
            Some(Doubt::NamedSince)
        } else {
            since_read(self.feed.unmatched.get(&(clean_read.account.clone(), clean_read.service.clone())))
                .then_some(Doubt::UnmatchedRecord)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_doubt_means_a_read() {
        let at = |minutes| Span::minutes(minutes).after(Timestamp::UNIX_EPOCH);
        let clean_read = CleanRead {
            address: "a.b".into(),
            began: at(100),
            account: "1".into(),
            region: "r".into(),
            service: "ec2".into(),
            logged_in: "r".into(),
            global: false,
            provider_version: "6".into(),
            names: vec!["n".into()],
            empty_values: EmptyValues::new(),
        };
        let reader = ReadBy { account: "1", region: "r", provider_version: "6" };
        let doubt = |now, feed: &Feed, reader: &ReadBy| {
            Trust { now: at(now), max_age: Span::minutes(10), fed_age: Some(Span::hours(6)), feed }
                .doubt(&clean_read, reader)
        };
        let quiet = Feed::default();
        let named = |minute| Feed { named: [("n".into(), at(minute))].into(), ..Feed::default() };
        let alive =
            |from, last| Feed { alive: [(("1".into(), "r".into()), (at(from), at(last)))].into(), ..Feed::default() };
        let unmatched = Feed { unmatched: [(("1".into(), "ec2".into()), at(101))].into(), ..Feed::default() };
        assert_eq!(doubt(105, &named(99), &reader), None);
        assert_eq!(doubt(105, &named(100), &reader), Some(Doubt::NamedSince));
        assert_eq!(doubt(105, &unmatched, &reader), Some(Doubt::UnmatchedRecord));
        assert_eq!(doubt(105, &quiet, &ReadBy { region: "s", ..reader }), Some(Doubt::OtherPlace));
        assert_eq!(doubt(105, &quiet, &ReadBy { provider_version: "7", ..reader }), Some(Doubt::OtherProvider));
        assert_eq!(doubt(200, &alive(90, 195), &reader), None);
        for feed in [quiet, alive(110, 195), alive(90, 150)] {
            assert_eq!(doubt(200, &feed, &reader), Some(Doubt::TooOld));
        }
    }
}
