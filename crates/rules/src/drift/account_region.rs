//! Works out the region and account of each AWS resource. A read in the wrong place looks just like a deletion.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;
use serde_json::Value;
use tfstate::value::is_zero;
use tfstate::{Attributes, Mode, Object, State};

use crate::arn::{account_of_arn, is_account, is_region, partition, region_of_arn};
use crate::config::StateSettings;
use crate::resource_types::is_global;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccountRegion {
    pub role: Option<String>,
    /// `None` leaves it to the reader's default.
    pub region: Option<String>,
    pub account: Option<String>,
    /// Nothing settles the region or the account, so "gone" proves nothing.
    pub guessed: bool,
}

impl AccountRegion {
    /// Whether a call in that account and region could be about an object here. An empty region is any.
    pub fn may_be_in(&self, type_name: &str, account: &str, region: &str) -> bool {
        // A bucket's name is unique in the world, and a call on it is logged where it was sent.
        let is_anywhere =
            self.guessed || region.is_empty() || is_global(type_name) || type_name.starts_with("aws_s3_bucket");
        self.account.as_ref().is_none_or(|own| own == account)
            && (is_anywhere || self.region.as_ref().is_none_or(|own| own == region))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Clues {
    region: Value,
    arn: Value,
    id: Value,
    availability_zone: Value,
    account_id: Value,
    name: Value,
}

#[derive(Clone, Default)]
struct Known {
    region: Option<String>,
    account: Option<String>,
}

fn own_clues(object: &Object) -> Known {
    let clues: Clues = match &object.attributes {
        Attributes::Json(raw) => serde_json::from_str(raw),
        flat => serde_json::from_value(flat.value()),
    }
    .unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_string();
    if object.address.resource.mode == Mode::Data {
        // Other data sources may describe things anywhere.
        let only = |type_name: &str, value| Some(text(value)).filter(|_| object.type_name() == type_name);
        let region = only("aws_region", &clues.name);
        let account = only("aws_caller_identity", &clues.account_id);
        return Known { region: region.filter(|r| is_region(r)), account: account.filter(|a| is_account(a)) };
    }
    let region = text(&clues.region);
    let arn = text(&clues.arn);
    let id = text(&clues.id);
    let zone = text(&clues.availability_zone);
    let queue_url = || id.strip_prefix("https://sqs.")?.split('.').next();
    let of_zone = || Some(zone.trim_end_matches(|c: char| c.is_ascii_lowercase()));
    let candidates = [Some(region.as_str()), region_of_arn(&arn), region_of_arn(&id), queue_url(), of_zone()];
    Known {
        region: candidates.into_iter().flatten().find(|text| is_region(text)).map(String::from),
        account: account_of_arn(&arn).map(String::from),
    }
}

/// The one value that all agree on.
fn unanimous<'a>(values: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let distinct: BTreeSet<_> = values.into_iter().collect();
    distinct.first().filter(|_| distinct.len() == 1).map(|value| (*value).clone())
}

/// One for each of the state's objects, in their order.
pub fn accounts_and_regions(state: &State, settings: &StateSettings) -> Vec<AccountRegion> {
    let is_aws = |object: &Object| object.provider.name == "aws";
    let own: Vec<_> = state.objects.iter().map(|o| if is_aws(o) { own_clues(o) } else { Known::default() }).collect();
    let mut by_provider = HashMap::<&str, [BTreeSet<String>; 2]>::new();
    let mut by_resource = HashMap::<String, BTreeSet<String>>::new();
    for (object, found) in state.objects.iter().zip(&own) {
        let region = found.region.clone().filter(|_| !is_global(object.type_name()));
        let [regions, accounts] = by_provider.entry(&object.provider.address).or_default();
        regions.extend(region.clone());
        accounts.extend(found.account.clone());
        if let Some(region) = region {
            by_resource
                .entry(format!("{} {}", object.provider.address, object.address.resource.config_address()))
                .or_default()
                .insert(region);
        }
    }
    let place = |(object, found): (&Object, Known)| {
        let Some([regions, accounts]) = by_provider.get(object.provider.address.as_str()).filter(|_| is_aws(object))
        else {
            return AccountRegion::default();
        };
        let alias = object.provider.alias.as_ref();
        let configured =
            alias.and_then(|name| settings.aliases.get(name).or(settings.aliases.get(name.split('[').next()?)));
        let needed = object
            .dependencies
            .iter()
            .filter_map(|name| by_resource.get(&format!("{} {name}", object.provider.address)));
        let region = found
            .region
            .or_else(|| configured?.region.clone())
            .or_else(|| unanimous(regions))
            .or_else(|| unanimous(needed.flatten()));
        // The state's own region says where its default provider points, and nothing about an alias.
        let region_known = region.is_some() || (alias.is_none() && settings.region.is_some() && regions.is_empty());
        let role = configured.and_then(|alias| alias.role.clone());
        let account = found
            .account
            .or_else(|| unanimous(accounts))
            .or_else(|| settings.account.clone().filter(|_| role.is_none()));
        // A bucket in another account is denied, and never missing.
        let account_known =
            account.is_some() || alias.is_none() || role.is_some() || object.type_name().starts_with("aws_s3_bucket");
        let role = role.or_else(|| {
            let is_elsewhere = |account: &&String| settings.role.as_deref().and_then(account_of_arn) != Some(account);
            settings.accounts.role_in(account.as_ref().filter(is_elsewhere)?)
        });
        AccountRegion {
            role: role.or_else(|| settings.role.clone()),
            guessed: !account_known || !(region_known || is_global(object.type_name())),
            region: region.or_else(|| settings.region.clone()).or_else(|| regions.first().cloned()),
            account,
        }
    };
    state.objects.iter().zip(own).map(place).collect()
}

/// The role for the state's default provider: that of a rule, or the pattern's in the account that the state names.
pub fn role_of(state: &State, settings: &StateSettings) -> Option<String> {
    settings.role.clone().or_else(|| {
        settings.accounts.description()?;
        let places = state.objects.iter().zip(accounts_and_regions(state, settings));
        let roles: Vec<_> =
            places.filter(|(object, _)| object.provider.alias.is_none()).filter_map(|(_, place)| place.role).collect();
        unanimous(&roles)
    })
}

/// Outside the commercial partition, the provider hides a denied read of tags by returning none.
pub fn tags_may_be_denied(region: &str, stored: &Value, live: &Value) -> bool {
    let tags = |object| !is_zero(&crate::compare::comparison::attribute(object, "tags"));
    !partition(region).is_empty() && !live.is_null() && tags(stored) && !tags(live)
}

/// Without `kms:Decrypt` for its own key, Lambda leaves out a function's variables or a mapping's filter, and the
/// provider sees no error. Returns the attribute.
pub fn withheld_under_a_key(type_name: &str, stored: &Value, live: &Value) -> Option<&'static str> {
    let (attribute, part) = match type_name {
        "aws_lambda_function" => ("environment", "variables"),
        "aws_lambda_event_source_mapping" => ("filter_criteria", "filter"),
        _ => return None,
    };
    let has_it = |object: &Value| !is_zero(&object[attribute][0][part]);
    (!is_zero(&live["kms_key_arn"]) && has_it(stored) && !has_it(live)).then_some(attribute)
}
