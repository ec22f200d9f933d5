//! Reads a CloudTrail record for who did what, and for the strings that might name a resource.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::additions::{Addition, KnownTool, gather_values, hashes_to_keep};
use crate::compare::{links_of, names_of};
use crate::dns::usual_name;
use crate::resource_types::{CALLS, service, usual_service};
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
    /// The first few values of the fields that are named as ids or names are.
    identifiers: Vec<String>,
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
    let as_a_setting = CALLS.setting.iter().any(|row| row.types.has(type_name)).then_some(type_name);
    let names = names_of(attributes).into_iter().chain(links_of(type_name, attributes)).chain(as_a_setting);
    let service = service(type_name, attributes["arn"].as_str());
    names.map(|name| name_hash(hasher, service, name)).collect()
}

/// The keys under which [`Call::made`] may have noted the maker of an object. `CreateLogGroup` makes an
/// `aws_cloudwatch_log_group`, and no group of another kind.
pub fn maker_keys(hasher: &KeyedHasher, type_name: &str, attributes: &Value) -> Vec<String> {
    let service = service(type_name, attributes["arn"].as_str());
    let words: Vec<_> = type_name.split('_').skip(1).collect();
    let mut nouns: Vec<_> = (0..words.len()).map(|first| words[first..].concat()).collect();
    nouns.extend(match type_name {
        "aws_lb" => Some("loadbalancer".into()),
        "aws_route53_zone" => Some("hostedzone".into()),
        "aws_eip" => Some("address".into()),
        _ => None,
    });
    let names = names_of(attributes).into_iter().chain(attributes["name"].as_str());
    names.flat_map(|name| nouns.iter().map(move |noun| hasher.hash([service, noun, name]))).collect()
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

/// CloudFormation gives the heartbeat's role a name of its own making, so only the request tells.
fn is_a_heartbeat(record: &Value) -> bool {
    let request = tfstate::value::strings(&record["requestParameters"]);
    record["eventSource"] == "events.amazonaws.com"
        && record["eventName"] == "TagResource"
        && request.contains(&"tfwarden-heartbeat")
        && request.iter().any(|text| text.ends_with("-write-calls"))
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
        if is_a_heartbeat(record) || own_roles.iter().any(|own| own == role) {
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
        let settings = CALLS.setting.iter().filter(|row| row.calls.has(&call));
        names.extend(settings.flat_map(|row| row.types.exact.iter().cloned()));
        let added_values = CALLS.add_items.has(&call).then(|| {
            let mut values = BTreeSet::new();
            ["requestParameters", "responseElements"].iter().for_each(|part| gather_values(&record[part], &mut values));
            values
        });
        let mut identifiers = Vec::new();
        ["responseElements", "requestParameters"]
            .iter()
            .for_each(|part| gather_identifiers(&record[part], &mut identifiers));
        let tool = KnownTool::of(record);
        Ok(Call {
            id: id.into(),
            account: text("/recipientAccountId").or(text("/userIdentity/accountId")).unwrap_or_default().into(),
            region: text("/awsRegion").unwrap_or_default().into(),
            service: service.into(),
            actor: Actor {
                who: who.map(|who| shortened(who, 300)),
                source_identity: text("/userIdentity/sessionContext/sourceIdentity").map(|name| shortened(name, 100)),
                when: text("/eventTime").and_then(|time| time.parse().ok()),
                call: Some(shortened(&call, 200)),
                source_ip: text("/sourceIPAddress").map(|address| shortened(address, 100)),
            },
            names,
            by_terraform: tool == Some(KnownTool::Terraform),
            only_uses: CALLS.only_use.has(&call),
            tool,
            identifiers,
            added_values,
        })
    }

    /// A key for each name that the object which this call made may have.
    pub fn made(&self, hasher: &KeyedHasher) -> Vec<String> {
        let name = self.actor.call.as_deref().and_then(|call| call.split(':').nth(1)).unwrap_or_default();
        let noun = ["Create", "Run", "Allocate"].iter().find_map(|verb| name.strip_prefix(verb)).unwrap_or_default();
        // Lambda's calls end with the date of their API.
        let noun = noun.split(|c: char| c.is_ascii_digit()).next().unwrap_or(noun).to_lowercase();
        let noun = if noun == "instances" { "instance" } else { &noun };
        let is_about_an_object = !noun.is_empty() && (!self.only_uses || noun == "instance") && noun != "tags";
        let names = self.identifiers.iter().filter(|_| is_about_an_object);
        names.map(|name| hasher.hash([self.service.as_str(), noun, name])).collect()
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

fn gather_identifiers(value: &Value, found: &mut Vec<String>) {
    const MOST: usize = 8;
    let entries = value.as_object().into_iter().flatten().filter(|(name, _)| !name.eq_ignore_ascii_case("requestId"));
    for (name, inner) in entries.clone() {
        let is_one = ["id", "name", "arn", "url", "identifier"].iter().any(|end| name.to_lowercase().ends_with(end));
        found.extend(inner.as_str().filter(|_| is_one && found.len() < MOST).map(String::from));
    }
    let inside = entries.map(|(_, inner)| inner).chain(value.as_array().into_iter().flatten());
    inside.for_each(|inner| gather_identifiers(inner, found));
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
    fn a_setting_of_the_account_is_named_by_its_call_and_a_person_by_their_source_identity() {
        let mut record = record();
        record["eventName"] = "DisableEbsEncryptionByDefault".into();
        record["userIdentity"]["sessionContext"]["sourceIdentity"] = "alice".into();
        let call = Call::read(&record, &[]).unwrap();
        let hasher = KeyedHasher::new(&[0; 32]);
        let own = name_hashes(&hasher, "aws_ebs_encryption_by_default", &json!({"id": "terraform-2026"}));
        assert!(call.names.iter().any(|name| own.contains(&name_hash(&hasher, &call.service, name))));
        assert_eq!(call.actor.source_identity.as_deref(), Some("alice"));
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
