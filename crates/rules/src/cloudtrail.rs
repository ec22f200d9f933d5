//! Reads a CloudTrail record for who did what, and for the strings that might name a resource.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::additions::{Addition, KnownTool, gather_values, hashes_to_keep};
use crate::compare::{links_of, names_of};
use crate::dns::usual_name;
use crate::resource_types::{CONTROLLERS, service, usual_service};
use crate::{Actor, KeyedHasher, shortened};

/// A write call. Its parameters are hashed before anything is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub id: String,
    pub account: String,
    pub region: String,
    /// As in an ARN: `ec2`, `logs`.
    pub service: String,
    pub actor: Actor,
    pub names: BTreeSet<String>,
    /// The user agent says so, which anyone can make it say. It may delay a look, and never prevents one.
    pub by_terraform: bool,
    /// It quotes resources, and changes none of their settings.
    pub only_uses: bool,
    tool: Option<KnownTool>,
    /// `None` unless it may have added an item to a resource.
    added_values: Option<BTreeSet<String>>,
}

/// An ARN, a URL or a generated id means the same to any service. A name such as `app` is only that service's.
pub fn name_hash(hasher: &KeyedHasher, service: &str, name: &str) -> String {
    let name = name.trim_start_matches("/hostedzone/");
    let name = &if service == "route53" && name.contains('.') { usual_name(name) } else { name.into() };
    let generated =
        name.rsplit_once('-').is_some_and(|(_, id)| id.len() >= 8 && id.bytes().all(|b| b.is_ascii_hexdigit()));
    let universal = generated || name.starts_with("arn:") || name.contains("://");
    hasher.hash([if universal { "" } else { service }, name])
}

/// The name hashes of an object and of the parents that it belongs to.
pub fn name_hashes(hasher: &KeyedHasher, type_name: &str, attributes: &Value) -> BTreeSet<String> {
    let names = names_of(attributes).into_iter().chain(links_of(type_name, attributes));
    let service = service(type_name, attributes["arn"].as_str());
    names.map(|name| name_hash(hasher, service, name)).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Malformed,
    Failed,
    ReadOnly,
    /// It touched an object or an item, and no setting.
    DataEvent,
    /// The deployment's own roles made it.
    Ours,
}

const MAX_NAMES: usize = 2000;

/// A trail may log data events too. Records older than version 1.07 have no category.
pub fn is_management_event(record: &Value) -> bool {
    record["eventCategory"].as_str().is_none_or(|category| category == "Management")
}

impl Call {
    pub fn read(record: &Value, own_roles: &[String]) -> Result<Self, Skip> {
        let text = |pointer: &str| record.pointer(pointer).and_then(Value::as_str);
        let required = |pointer| text(pointer).ok_or(Skip::Malformed);
        let id = required("/eventID")?;
        let source = required("/eventSource")?;
        let name = required("/eventName")?;
        if text("/errorCode").or(text("/responseElements/errorCode")).is_some_and(|code| !code.is_empty()) {
            return Err(Skip::Failed);
        }
        if record["readOnly"] == true || record["readOnly"] == "true" {
            return Err(Skip::ReadOnly);
        }
        if !is_management_event(record) {
            return Err(Skip::DataEvent);
        }
        let role = text("/userIdentity/sessionContext/sessionIssuer/arn").unwrap_or_default();
        let heartbeat = (source, name) == ("events.amazonaws.com", "TagResource") && role.ends_with("-heartbeat");
        if heartbeat || own_roles.iter().any(|own| own == role) {
            return Err(Skip::Ours);
        }
        let service = usual_service(source.split('.').next().unwrap_or(source));
        let who = ["arn", "invokedBy", "userName", "principalId", "accountId"];
        let who = who.iter().find_map(|field| record["userIdentity"][field].as_str());
        let mut names = BTreeSet::new();
        ["requestParameters", "responseElements", "resources"]
            .iter()
            .for_each(|part| gather(&record[part], &mut names));
        let call = format!("{service}:{name}");
        let added_values = CONTROLLERS.calls.add_items.has(&call).then(|| {
            let mut values = BTreeSet::new();
            ["requestParameters", "responseElements"].iter().for_each(|part| gather_values(&record[part], &mut values));
            values
        });
        let tool = KnownTool::of(record);
        Ok(Call {
            id: id.into(),
            account: text("/recipientAccountId").or(text("/userIdentity/accountId")).unwrap_or_default().into(),
            region: text("/awsRegion").unwrap_or_default().into(),
            service: service.into(),
            actor: Actor {
                who: who.map(|who| shortened(who, 300)),
                when: text("/eventTime").and_then(|time| time.parse().ok()),
                call: Some(shortened(&call, 200)),
                source_ip: text("/sourceIPAddress").map(|address| shortened(address, 100)),
            },
            names,
            by_terraform: tool == Some(KnownTool::Terraform),
            only_uses: CONTROLLERS.calls.only_use.has(&call),
            tool,
            added_values,
        })
    }

    pub fn addition(&self, hasher: &KeyedHasher, now: Timestamp) -> Option<Addition> {
        Some(Addition {
            at: self.actor.when.unwrap_or(now),
            account: self.account.clone(),
            tool: self.tool,
            values: hashes_to_keep(self.added_values.as_ref()?, hasher),
        })
    }
}

fn gather(value: &Value, names: &mut BTreeSet<String>) {
    match value {
        Value::String(text) if !text.is_empty() && text.len() <= 2048 && names.len() < MAX_NAMES => {
            names.insert(text.clone());
            // Log groups, function versions and subscriptions are named by a longer ARN than the state has.
            names.extend(text.rsplit_once(':').filter(|_| text.matches(':').count() > 5).map(|(arn, _)| arn.into()));
        }
        Value::Array(items) => items.iter().for_each(|item| gather(item, names)),
        Value::Object(entries) => entries.values().for_each(|item| gather(item, names)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn record() -> Value {
        json!({"eventID": "e", "eventSource": "ec2.amazonaws.com", "eventName": "CreateTags", "awsRegion": "eu-west-1",
            "eventTime": "2026-01-02T03:04:05Z", "sourceIPAddress": "203.0.113.9", "responseElements": null,
            "userAgent": "terraform-provider-aws/6.0.0",
            "userIdentity": {"arn": "arn:aws:sts::1:assumed-role/ci/run", "accountId": "1", "sessionContext": {
                "sessionIssuer": {"arn": "arn:aws:iam::1:role/ci"}, "webIdFederationData": {"attributes": {}}}},
            "requestParameters": {"resourcesSet": {"items": [{"resourceId": "i-1"}]}}})
    }

    #[test]
    fn a_call_names_its_resources_whatever_its_user_agent() {
        let call = Call::read(&record(), &[]).unwrap();
        assert!(call.names.contains("i-1"));
        assert_eq!((call.actor.call.unwrap().as_str(), call.account.as_str()), ("ec2:CreateTags", "1"));
    }

    #[test]
    fn a_record_is_named_as_route_53_spells_it_and_by_its_zone() {
        let hasher = KeyedHasher::new(&[0; 32]);
        let record = json!({"name": "*.prod", "fqdn": "*.prod.example.com", "zone_id": "Z1"});
        let own = name_hashes(&hasher, "aws_route53_record", &record);
        for name in [r"\052.Prod.example.com.", "/hostedzone/Z1"] {
            assert!(own.contains(&name_hash(&hasher, "route53", name)), "{name}");
        }
    }

    #[test]
    fn failed_read_only_data_and_our_own_calls_are_skipped() {
        for (field, value, skip) in [
            ("errorCode", json!("Denied"), Skip::Failed),
            ("readOnly", json!(true), Skip::ReadOnly),
            ("eventCategory", json!("Data"), Skip::DataEvent),
        ] {
            let mut record = record();
            record[field] = value;
            assert_eq!(Call::read(&record, &[]), Err(skip));
        }
        assert_eq!(Call::read(&record(), &["arn:aws:iam::1:role/ci".into()]), Err(Skip::Ours));
    }
}
