//! Reads S3's events: direct, through an SNS topic, or through EventBridge.

use aws::form_decoded;
use aws_lambda_events::s3::S3EventRecord;
use rules::{Actor, Location};
use serde::Deserialize;
use serde_json::Value;
use warden::versions::Hint;

#[derive(Debug, PartialEq)]
pub enum Event {
    /// `states` has a second entry where the key's encoding is in doubt. A key with no versions comes to nothing.
    Write {
        states: Vec<Location>,
        hint: Hint,
    },
    Sweep,
    Bad(&'static str),
}

pub fn read(payload: &Value) -> Vec<Event> {
    if let Some(records) = payload["Records"].as_array() {
        return records.iter().flat_map(record).collect();
    }
    match (payload["source"].as_str(), payload["Event"].as_str()) {
        (Some("aws.s3"), _) => vec![bridged(payload).unwrap_or(Event::Bad("an EventBridge event names no object"))],
        (_, Some("s3:TestEvent")) => Vec::new(),
        _ if payload["job"] == "sweep" => vec![Event::Sweep],
        _ => vec![Event::Bad("it is neither an S3 event nor the schedule")],
    }
}

fn record(record: &Value) -> Vec<Event> {
    match record["Sns"]["Message"].as_str().map(serde_json::from_str) {
        Some(Ok(inner)) => read(&inner),
        Some(Err(_)) => vec![Event::Bad("an SNS message is not JSON")],
        None => vec![direct(record).unwrap_or(Event::Bad("a record names no object"))],
    }
}

fn direct(record: &Value) -> Option<Event> {
    let record = S3EventRecord::deserialize(record).ok()?;
    let actor = Actor {
        who: record.principal_id.principal_id,
        when: record.event_time.to_rfc3339().parse().ok(),
        call: record.event_name,
        source_ip: record.request_parameters.source_ip_address,
        source_identity: None,
    };
    let object = record.s3.object;
    let states = vec![Location::s3(&record.s3.bucket.name?, &form_decoded(&object.key?))];
    Some(Event::Write { states, hint: Hint { version: object.version_id, etag: object.e_tag, actor } })
}

fn bridged(payload: &Value) -> Option<Event> {
    let text = |pointer: &str| payload.pointer(pointer).and_then(Value::as_str).map(String::from);
    let bucket = text("/detail/bucket/name")?;
    let key = text("/detail/object/key")?;
    // AWS does not say whether these keys are encoded.
    let mut states = vec![Location::s3(&bucket, &key), Location::s3(&bucket, &form_decoded(&key))];
    states.dedup();
    let actor = Actor {
        who: text("/detail/requester"),
        when: text("/time").and_then(|time| time.parse().ok()),
        call: text("/detail/reason"),
        source_ip: text("/detail/source-ip-address"),
        source_identity: None,
    };
    Some(Event::Write {
        states,
        hint: Hint { version: text("/detail/object/version-id"), etag: text("/detail/object/etag"), actor },
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn direct_record(key: &str) -> Value {
        json!({"eventVersion": "2.3", "eventSource": "aws:s3", "eventTime": "2026-01-02T03:04:05.678Z", "new": 1,
            "eventName": "ObjectCreated:CompleteMultipartUpload", "userIdentity": {"principalId": "AWS:AROA1:ci"},
            "requestParameters": {"sourceIPAddress": "203.0.113.9"}, "responseElements": {},
            "s3": {"bucket": {"name": "b"}, "object": {"key": key, "versionId": "v", "sequencer": "0A"}}})
    }

    #[test]
    fn a_direct_key_is_decoded_once_and_a_bad_record_spoils_no_other() {
        let direct = json!({"Records": [{"s3": 7}, direct_record("env%3A/a+b%2Bc%2520")]});
        let through_sns = json!({"Records": [{"Sns": {"Message": direct.to_string()}}]});
        for payload in [direct, through_sns] {
            let [Event::Bad(_), Event::Write { states, hint }] = &read(&payload)[..] else { panic!() };
            assert_eq!(states, &[Location::s3("b", "env:/a b+c%20")]);
            assert_eq!(
                (hint.actor.who.as_deref(), hint.actor.source_ip.as_deref()),
                (Some("AWS:AROA1:ci"), Some("203.0.113.9"))
            );
        }
    }

    #[test]
    fn an_eventbridge_key_is_tried_as_it_comes_and_decoded() {
        let payload = json!({"source": "aws.s3", "detail": {"bucket": {"name": "b"}, "object": {"key": "a+b", "version-id": "v"}}});
        let [Event::Write { states, hint }] = &read(&payload)[..] else { panic!() };
        assert_eq!(
            (states, hint.version.as_deref()),
            (&vec![Location::s3("b", "a+b"), Location::s3("b", "a b")], Some("v"))
        );
    }

    #[test]
    fn the_test_notification_is_nothing() {
        assert_eq!(read(&json!({"Service": "Amazon S3", "Event": "s3:TestEvent"})), []);
    }
}
