//! The table of facts about types, and the questions that are asked of it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tfstate::Provider;

use super::names::Names;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Types {
    local_providers: Names,
    global: BTreeMap<String, Names>,
    service_aliases: BTreeMap<String, String>,
    gone_when_denied: Names,
    gone_checked_as_bucket: Names,
    pub identifiers: Names,
    watched: BTreeMap<String, Names>,
    services: BTreeMap<String, Names>,
    reads_per_second: BTreeMap<String, u32>,
    same_type: BTreeMap<String, Names>,
    pub unmanaged: Unmanaged,
    holds_data: BTreeMap<Data, Names>,
}

/// What is lost with an object, and can't be made again from the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Data {
    Database,
    Bucket,
    Key,
    Volume,
}

impl std::fmt::Display for Data {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What the search for unmanaged resources leaves out. `types.toml` describes the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unmanaged {
    pub part_attributes: Names,
    pub settings_of_another: Names,
    pub stand_alone: Names,
    pub come_with_default_vpc: Names,
    pub our_own: OwnResources,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnResources {
    pub types: Names,
    pub endings: Names,
}

pub(super) fn table<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).unwrap_or_else(|error| unreachable!("a test loads each built-in table: {error}"))
}

pub(super) fn rows<T: DeserializeOwned>(text: &str) -> Vec<T> {
    table::<BTreeMap<String, Vec<T>>>(text).into_values().flatten().collect()
}

pub(super) const TYPES_TEXT: &str = include_str!("types.toml");

pub static TYPES: LazyLock<Types> = LazyLock::new(|| table(TYPES_TEXT));

pub fn is_global(type_name: &str) -> bool {
    logged_in(type_name).is_some()
}

/// For a global type: the region whose trail logs its calls.
pub fn logged_in(type_name: &str) -> Option<&'static str> {
    TYPES.global.iter().find(|(_, types)| types.has(type_name)).map(|(region, _)| region.as_str())
}

/// One name for all the types whose objects have the same ids.
pub fn usual_type(type_name: &str) -> &str {
    TYPES.same_type.iter().find(|(_, others)| others.has(type_name)).map_or(type_name, |(usual, _)| usual)
}

pub fn data_in(type_name: &str) -> Option<Data> {
    TYPES.holds_data.iter().find(|(_, types)| types.has(type_name)).map(|(data, _)| *data)
}

pub fn has_remote_object(provider: &Provider) -> bool {
    !TYPES.local_providers.has(&provider.source())
}

/// How far the provider's word that an object is gone can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gone {
    Deleted,
    AskS3,
    MaybeDenied,
}

pub fn gone_means(type_name: &str) -> Gone {
    match (TYPES.gone_checked_as_bucket.has(type_name), TYPES.gone_when_denied.has(type_name)) {
        (true, _) => Gone::AskS3,
        (_, true) => Gone::MaybeDenied,
        _ => Gone::Deleted,
    }
}

pub fn is_watched(type_name: &str, path: &str) -> bool {
    TYPES.watched.get(type_name).is_some_and(|paths| paths.has(path))
}

/// The AWS service that an object belongs to, as its ARN names it.
pub fn service<'a>(type_name: &'a str, arn: Option<&'a str>) -> &'a str {
    let listed = TYPES.services.iter().find(|(_, types)| types.has(type_name)).map(|(service, _)| service.as_str());
    let of_arn = || arn?.strip_prefix("arn:")?.split(':').nth(1).filter(|service| !service.is_empty());
    usual_service(listed.or_else(of_arn).or_else(|| type_name.split('_').nth(1)).unwrap_or(type_name))
}

pub fn usual_service(name: &str) -> &str {
    TYPES.service_aliases.get(name).map_or(name, String::as_str)
}

pub fn reads_per_second(service: &str, configured: &BTreeMap<String, u32>) -> u32 {
    let built_in = &TYPES.reads_per_second;
    let caps = [configured.get(service), configured.get("default"), built_in.get(service), built_in.get("default")];
    caps.into_iter().flatten().next().copied().unwrap_or(1)
}

/// A scan that someone waits for keeps to the configured caps, and to those of services with a small hard limit.
pub fn reads_per_second_in_the_cli(service: &str, configured: &BTreeMap<String, u32>) -> Option<u32> {
    let is_configured = configured.contains_key(service) || configured.contains_key("default");
    (is_configured || has_hard_limit(service)).then(|| reads_per_second(service, configured))
}

/// AWS allows it only a few calls a second in each account.
pub fn has_hard_limit(service: &str) -> bool {
    ["route53", "lambda", "apigateway", "cloudfront"].contains(&service)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_comes_from_the_table_or_else_the_arn_or_else_the_types_name() {
        for (type_name, arn, expected) in [
            ("aws_route", None, "ec2"),
            ("aws_route53_zone", None, "route53"),
            ("aws_route53_resolver_rule", None, "route53resolver"),
            ("aws_vpclattice_service", None, "vpc-lattice"),
            ("aws_cognito_user_pool_client", None, "cognito-idp"),
            ("aws_pinpoint_app", None, "mobiletargeting"),
            (
                "aws_codestarnotifications_notification_rule",
                Some("arn:aws:codestar-notifications:r:1:x"),
                "codestar-notifications",
            ),
        ] {
            assert_eq!(service(type_name, arn), expected);
        }
        assert_eq!(["aws_shield_protection", "aws_route53_resolver_rule"].map(logged_in), [Some("us-east-1"), None]);
    }
}
