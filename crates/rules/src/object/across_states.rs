//! Tells whether two entries of states stand for one real object.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfstate::Object;

use crate::KeyedHasher;
use crate::arn::{account_of_arn, region_of_arn};
use crate::compare::links_of;
use crate::resource_types::{ESTATE, TYPES, has_remote_object, is_global, usual_type};

/// The hash of an object's type and names, with where it lives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub hash: String,
    /// No other object has these names, in any account or region.
    pub is_unique: bool,
    pub account: Option<String>,
    /// `global` for a type that has none.
    pub region: Option<String>,
}

pub(crate) fn text<'a>(attributes: &'a Value, name: &str) -> Option<&'a str> {
    attributes[name].as_str().filter(|text| !text.is_empty())
}

/// Such as `sg-0123abcd`, or a UUID.
pub(crate) fn is_generated(id: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    id.rsplit_once('-').is_some_and(|(prefix, end)| {
        let is_uuid = id.len() == 36 && id.split('-').count() == 5 && id.split('-').all(is_hex);
        is_uuid
            || ([8, 17].contains(&end.len()) && is_hex(end) && crate::resource_types::SECRETS.id_prefixes.has(prefix))
    })
}

/// Whether it only configures another object, whose id it has.
pub(crate) fn is_setting(type_name: &str, attributes: &Value) -> bool {
    let Some(id) = text(attributes, "id") else { return false };
    let names_a_parent = |(name, value): (&String, &Value)| value == id && !["id", "name"].contains(&name.as_str());
    let has_a_parents_id = text(attributes, "arn").is_none()
        && type_name.starts_with("aws_")
        && attributes.as_object().is_some_and(|fields| fields.iter().any(names_a_parent));
    has_a_parents_id
        || TYPES.unmanaged.settings_of_another.has(type_name)
        || links_of(type_name, attributes).contains(id)
}

impl Identity {
    /// `None` for what has no id, or stands for no object. The account and region are those of its own attributes.
    pub fn of(object: &Object, attributes: &Value, hasher: &KeyedHasher) -> Option<Self> {
        let type_name = object.type_name();
        if ESTATE.no_object.has(type_name) {
            return None;
        }
        let arn = text(attributes, "arn").map(|arn| arn.trim_end_matches(":*"));
        let uid = text(&attributes["metadata"][0], "uid").or(text(attributes, "self_link"));
        let id = uid.or(text(attributes, "id")).or(arn)?;
        if !has_remote_object(&object.provider) {
            // It is only in its state, so it moves with all its values, and is never managed twice.
            let hash = hasher.hash([type_name, &attributes.to_string()]);
            return Some(Identity { hash, is_unique: false, account: None, region: None });
        }
        let values = |names: &[String]| {
            let given = names.iter().filter(|name| !tfstate::value::is_zero(&attributes[*name]));
            given.map(|name| attributes[name].to_string()).collect::<Vec<_>>()
        };
        let names = match (ESTATE.named_by.get(type_name), arn) {
            (Some(names), _) => values(&names.exact),
            (None, Some(arn)) => vec![id.into(), arn.into()],
            (None, None) if is_generated(id) && !ESTATE.short_ids.has(type_name) => vec![id.into()],
            (None, None) => [vec![id.into()], values(&ESTATE.parents.exact)].concat(),
        };
        let spelt_in_full =
            ["arn:", "https://", "/subscriptions/", "projects/"].iter().any(|start| id.starts_with(start));
        let within_a_unique_parent = id.split([':', '_', '/', ',']).any(is_generated)
            || ESTATE.within_a_unique_parent.has(type_name)
            || ESTATE.unique_parents.exact.iter().any(|name| text(attributes, name).is_some());
        let mut naming = ESTATE.named_by.get(type_name).into_iter().flat_map(|names| &names.exact);
        let is_named_by_an_arn = naming.any(|name| text(attributes, name).and_then(account_of_arn).is_some());
        let region = text(attributes, "region").or(arn.and_then(region_of_arn));
        Some(Identity {
            hash: hasher.hash(std::iter::once(usual_type(type_name)).chain(names.iter().map(String::as_str))),
            is_unique: uid.or(arn).is_some() || spelt_in_full || within_a_unique_parent || is_named_by_an_arn,
            account: arn.and_then(account_of_arn).map(String::from),
            region: if is_global(type_name) { Some("global".into()) } else { region.map(String::from) },
        })
    }

    /// Nothing says that they are two objects.
    pub fn may_be(&self, other: &Identity) -> bool {
        let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        self.hash == other.hash
            && (self.is_unique || (agree(&self.account, &other.account) && agree(&self.region, &other.region)))
    }

    /// Equal for two entries that are surely one object. `None` where that can't be known.
    pub(crate) fn surely(&self) -> Option<[&str; 3]> {
        match self.is_unique {
            true => Some([&self.hash, "", ""]),
            false => Some([&self.hash, self.account.as_ref()?, self.region.as_ref()?]),
        }
    }
}

pub fn created_at(attributes: &Value) -> Option<jiff::Timestamp> {
    ESTATE.creation_times.exact.iter().find_map(|name| attributes[name].as_str()?.parse().ok())
}
