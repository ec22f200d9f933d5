//! `owner`: which resources have an id, ARN or name, and which others refer to it.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use tfstate::value::strings;
use tfstate::{Mode, Object, State};

use crate::Location;
use crate::index::{is_distinctive, names_in, usual};
use crate::object::{is_setting, text};
use crate::resource_types::has_remote_object;

const OWN_NAMES: [&str; 7] = ["id", "arn", "name", "identifier", "url", "fqdn", "unique_id"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Match {
    pub state: Location,
    pub address: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// The attributes that have the name.
    pub attributes: Vec<String>,
    /// Who owns the state.
    pub owner: Option<String>,
}

fn matched(state: &Location, object: &Object, attributes: Vec<String>) -> Match {
    let address = object.address.to_string();
    let type_name = object.type_name().into();
    Match { state: state.clone(), address, type_name, attributes, owner: None }
}

fn has_own_names(object: &Object, attributes: &Value) -> bool {
    object.address.resource.mode == Mode::Managed
        && has_remote_object(&object.provider)
        && !is_setting(object.type_name(), attributes)
}

/// The resources that have this name, each with the other names by which it may be referred to.
pub fn owners(location: &Location, state: &State, wanted: &str) -> Vec<(Match, Vec<String>)> {
    let owner = |object: &Object| {
        let attributes = object.attributes.value();
        let named = OWN_NAMES
            .iter()
            .map(|name| (*name, text(&attributes, name)))
            .chain([("tags.Name", text(&attributes["tags"], "Name"))]);
        let having: Vec<_> = named
            .filter(|(_, name)| name.is_some_and(|name| usual(name) == wanted))
            .map(|(name, _)| name.into())
            .collect();
        let others = ["id", "arn"].iter().filter_map(|name| text(&attributes, name)).map(usual).collect();
        (!having.is_empty() && has_own_names(object, &attributes)).then(|| (matched(location, object, having), others))
    };
    state.objects.iter().filter_map(owner).collect()
}

/// The resources and data sources that have one of these names, and not as their own.
pub fn references(location: &Location, state: &State, names: &BTreeSet<String>) -> Vec<Match> {
    let reference = |object: &Object| {
        let attributes = object.attributes.value();
        let is_named_here = has_own_names(object, &attributes);
        let refers = |(name, value): &(&String, &Value)| {
            let is_label = ["tags", "tags_all"].contains(&name.as_str());
            !(is_named_here && OWN_NAMES.contains(&name.as_str()))
                && strings(value)
                    .into_iter()
                    .flat_map(names_in)
                    .any(|one| names.contains(&one) && (!is_label || is_distinctive(&one)))
        };
        let having: Vec<_> = attributes.as_object()?.iter().filter(refers).map(|(name, _)| name.clone()).collect();
        (!having.is_empty()).then(|| matched(location, object, having))
    };
    state.objects.iter().filter_map(reference).collect()
}
