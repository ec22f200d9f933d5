//! What an id that someone gives may stand for, and the names that new code gets.

use heck::ToSnakeCase;
use serde_json::Value;

use crate::arn::{is_region, region_of_arn};
use crate::object::{is_generated, is_setting, text};
use crate::resource_types::{ADOPTION, id_attributes, service, types_with_named_ids, usual_service};

/// What was given to `--id`: an id, a name or an ARN, with `TYPE=` before it or `@REGION` after it if need be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named {
    pub type_name: Option<String>,
    pub id: String,
    pub region: Option<String>,
}

impl Named {
    pub fn parse(given: &str) -> Self {
        let given = given.trim();
        let typed = given.split_once('=').filter(|(name, _)| name.starts_with("aws_") && !name.contains(['/', ':']));
        let id = typed.map_or(given, |(_, id)| id);
        let placed = id.rsplit_once('@').filter(|(_, region)| is_region(region));
        let id = placed.map_or(id, |(id, _)| id);
        let region = placed.map(|(_, region)| region).or(region_of_arn(id));
        Named { type_name: typed.map(|(name, _)| name.into()), id: id.into(), region: region.map(String::from) }
    }

    fn arn_parts(&self) -> Option<(&str, &str)> {
        let parts: Vec<_> = self.id.strip_prefix("arn:")?.splitn(5, ':').collect();
        Some((usual_service(parts.get(1)?), parts.get(4)?.trim_end_matches(":*")))
    }

    /// The import ids that it may be, or may end with.
    pub fn ids(&self) -> Vec<&str> {
        let resource = self.arn_parts().map(|(_, resource)| resource);
        let after_its_kind = resource.and_then(|resource| Some(resource.split_once([':', '/'])?.1));
        let last = resource.and_then(|resource| resource.rsplit('/').next());
        let mut ids: Vec<_> = [Some(self.id.as_str()), after_its_kind, resource, last].into_iter().flatten().collect();
        ids.dedup();
        ids
    }

    /// `listable` are the types that the provider can list.
    pub fn types(&self, listable: &[String]) -> Vec<String> {
        let generated = self.ids().into_iter().find(|id| is_generated(id));
        let of_prefix = generated.and_then(|id| ADOPTION.type_of_id.get(id.rsplit_once('-')?.0));
        let mut known: Vec<&str> = types_with_named_ids().collect();
        known.extend(listable.iter().map(String::as_str));
        let mut types: Vec<String> = match (&self.type_name, of_prefix, self.arn_parts()) {
            (Some(type_name), ..) => vec![type_name.clone()],
            (_, Some(types), _) => types.exact.clone(),
            (.., Some((own, _))) => {
                known.into_iter().filter(|name| service(name, None) == own).map(String::from).collect()
            }
            _ if generated.is_some() => vec!["aws_kms_key".into(), "aws_lambda_event_source_mapping".into()],
            _ if self.id.starts_with("https://") => vec!["aws_sqs_queue".into()],
            _ => {
                let has_one_name = |name: &&str| id_attributes(name).filter(|part| !part.starts_with('@')).count() <= 2;
                let by_name = types_with_named_ids().filter(has_one_name);
                by_name.chain(["aws_route53_zone", "aws_cloudfront_distribution"]).map(String::from).collect()
            }
        };
        types.sort();
        types.dedup();
        types
    }

    /// Arguments that spell its id, for the types whose id has more than a name.
    pub fn as_a_name(&self) -> Value {
        let name = self.arn_parts().and_then(|(_, resource)| resource.rsplit(['/', ':']).next()).unwrap_or(&self.id);
        serde_json::json!({"name": name})
    }

    /// Whether an object that was imported by one of its ids is the one that it names.
    pub fn is(&self, type_name: &str, live: &Value) -> bool {
        let own_arn = text(live, "arn").map(|arn| arn.trim_end_matches(":*"));
        let has_its_arn = self.arn_parts().is_none() || own_arn == Some(self.id.trim_end_matches(":*"));
        self.type_name.is_some() || (has_its_arn && own_arn.is_some() && !is_setting(type_name, live))
    }
}

pub(super) fn slug(text: &str) -> String {
    let words: String = text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { ' ' }).collect();
    words.to_snake_case().chars().take(50).collect::<String>().trim_end_matches('_').into()
}

/// A child's name starts with its parent's.
pub fn free_address(type_name: &str, live: &Value, parent: Option<&str>, is_taken: impl Fn(&str) -> bool) -> String {
    let names: &[&str] = match parent {
        Some(_) => &[
            "from_port",
            "port",
            "policy_arn",
            "name",
            "statement_id",
            "target_id",
            "protocol",
            "destination_cidr_block",
        ],
        None => &[
            "name",
            "bucket",
            "identifier",
            "cluster_identifier",
            "function_name",
            "alarm_name",
            "family",
            "key_name",
            "id",
        ],
    };
    let tagged = text(&live["tags"], "Name").filter(|_| parent.is_none() && live.get("name").is_none());
    let own = names.iter().map(|name| &live[name]).find(|value| !tfstate::value::is_zero(value));
    let own = own.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).unwrap_or_default();
    let own =
        tagged.unwrap_or(if own.starts_with("arn:") { own.rsplit(['/', ':']).next().unwrap_or(&own) } else { &own });
    let name = [parent.unwrap_or_default(), &slug(own)].join("_");
    let name = name.trim_matches('_');
    let stem = if name.starts_with(char::is_alphabetic) { name.into() } else { format!("adopted_{name}") };
    let mut addresses =
        (1..).map(|n| if n == 1 { format!("{type_name}.{stem}") } else { format!("{type_name}.{stem}_{n}") });
    addresses.find(|address| !is_taken(address)).unwrap_or_default()
}

/// The values by which other code would refer to an object, each with the attribute that holds it.
pub fn names_for_references<'a>(type_name: &str, attributes: &'a Value) -> Vec<(&'a str, &'static str)> {
    let is_distinctive = |(value, name): &(&str, &str)| *name != "id" || is_generated(value);
    let named = ["id", "url", "zone_id", "arn"].into_iter().filter_map(|name| Some((text(attributes, name)?, name)));
    // A load balancer's zone is AWS's, and a target's ARN is that of what it points at.
    let is_own = |(_, name): &(&str, &str)| {
        (*name != "zone_id" || type_name == "aws_route53_zone") && type_name != "aws_cloudwatch_event_target"
    };
    named.filter(is_distinctive).filter(is_own).filter(|_| !is_setting(type_name, attributes)).collect()
}
