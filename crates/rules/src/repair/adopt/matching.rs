//! How to look for the object that some arguments describe, and whether a live object is it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use tfcode::{DeclaredResource, Partial};
use tfstate::Type;
use tfstate::value::{is_zero, values_at};

use super::left::Left;
use crate::compare::comparison::attribute;
use crate::compare::node::same;
use crate::compare::siblings::protocol;
use crate::drift::ChildQuery;
use crate::drift::controllers::made_by_aws;
use crate::resource_types::{ADOPTION, Find, Names, Whereabouts, filled, id_attributes, named_id};

/// What is known of an object that is looked for. It may hold secrets, so it has no `Debug`.
pub struct Wanted {
    pub type_name: String,
    known: Value,
    /// The arguments whose values are not known.
    waiting: BTreeSet<String>,
    /// Its own and its provider's. `None` if some are not known.
    tags: Option<Map<String, Value>>,
    is_a_child: bool,
}

pub enum Lookup {
    /// The import id, which only this object can have.
    Id(String),
    /// Every object of its type.
    List,
    Query(ChildQuery),
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn agrees(name: &str, given: &Value, live: &Value) -> bool {
    match (given, live) {
        (Value::Null, _) => true,
        (Value::Array(given), Value::Array(live)) => {
            given.len() == live.len() && given.iter().all(|one| live.iter().any(|other| agrees(name, one, other)))
        }
        (Value::Object(entries), _) => entries.iter().all(|(name, one)| agrees(name, one, &live[name])),
        _ if name.ends_with("protocol") => protocol(given) == protocol(live),
        _ => {
            let [given_text, live_text] = [given, live].map(text_of);
            // A function may be given by its name or its ARN, and a zone with or without its last dot.
            let is_its_arn = |name: &str, arn: &str| arn.ends_with(&format!(":function:{name}"));
            given_text.trim_end_matches('.') == live_text.trim_end_matches('.')
                || same(&Type::String, given, live)
                || is_its_arn(&given_text, &live_text)
                || is_its_arn(&live_text, &given_text)
        }
    }
}

/// For two reads of one type.
pub fn is_same_object(one: &Value, other: &Value) -> bool {
    let name = if is_zero(&one["arn"]) || is_zero(&other["arn"]) { "id" } else { "arn" };
    one[name] == other[name]
}

impl Wanted {
    pub fn declared_as(declared: &DeclaredResource) -> Self {
        let known = declared.arguments.iter().filter_map(|(name, value)| Some((name.clone(), value.known()?.clone())));
        let waiting = declared.arguments.iter().filter(|(_, value)| value.known().is_none());
        let own_tags = declared.arguments.get("tags").cloned().unwrap_or(Partial::NULL);
        let tags = [declared.provider.setting(&["default_tags", "tags"]), own_tags];
        let tags: Option<Vec<_>> = tags.iter().map(Partial::known).collect();
        let tags = tags.map(|maps| maps.into_iter().filter_map(Value::as_object).flatten());
        Wanted {
            type_name: declared.type_name.clone(),
            known: known.filter(|(_, value)| !value.is_null()).collect(),
            waiting: waiting.map(|(name, _)| name.clone()).collect(),
            tags: tags.map(|all| {
                all.filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.clone(), value.clone())).collect()
            }),
            is_a_child: false,
        }
    }

    fn row(&self) -> Option<&'static Find> {
        ADOPTION.find.iter().find(|row| row.types.has(&self.type_name))
    }

    fn telling_arguments(&self) -> Vec<&'static str> {
        self.row().map_or(vec!["name"], |row| row.by.exact.iter().map(String::as_str).collect())
    }

    fn is_given(&self, name: &str) -> bool {
        self.known.get(name).is_some()
    }

    fn is_unique(&self) -> bool {
        let needed = self.row().and_then(|row| row.unique_with.as_ref());
        self.is_a_child || needed.is_some_and(|names| names.exact.iter().all(|name| self.is_given(name)))
    }

    fn prefix(&self) -> Option<&str> {
        ["name_prefix", "bucket_prefix"].iter().find_map(|name| self.known[name].as_str())
    }

    pub fn lookup(&self, place: Whereabouts) -> Result<Lookup, Left> {
        let first_waiting = |names: Vec<&str>| {
            let waiting = names.into_iter().find(|name| self.waiting.contains(*name));
            waiting.map_or(Ok(()), |name| Err(Left::Waits(name.into())))
        };
        first_waiting(id_attributes(&self.type_name).collect())?;
        if let Some(id) = named_id(&self.type_name, &self.known, place) {
            return Ok(Lookup::Id(id));
        }
        first_waiting(self.telling_arguments())?;
        if !self.is_unique() {
            first_waiting(vec!["name_prefix", "bucket_prefix"])?;
            self.tags.as_ref().ok_or(Left::Waits("tags".into()))?;
            let has_a_name = self.telling_arguments().iter().any(|name| self.is_given(name)) || self.prefix().is_some();
            if !has_a_name && is_zero(&self.known["tags"]) {
                return Err(Left::NothingToGoBy);
            }
        }
        let Some(query) = self.row().and_then(|row| row.query.as_ref()) else { return Ok(Lookup::List) };
        let argument = |(name, source): (&String, &String)| match (&self.known[source], name.as_str()) {
            (Value::Null, "event_bus_name") => (name.clone(), "default".into()),
            (value, _) => (name.clone(), value.clone()),
        };
        Ok(Lookup::Query(ChildQuery::new(query.by, &query.type_name, query.with.iter().map(argument).collect())))
    }

    /// The import ids in the answer to its query. `None` if the answer is the objects themselves.
    pub fn ids_in(&self, answer: &[Value]) -> Option<Vec<String>> {
        let query = self.row()?.query.as_ref()?;
        let name = query.items.as_ref()?;
        let id = |item: &Value| {
            let mut values = self.known.clone();
            values["item"] = item.clone();
            filled(query.id.as_deref().unwrap_or("{item}"), &values, Whereabouts::default())
        };
        Some(answer.iter().flat_map(|one| values_at(one, name)).filter_map(id).collect())
    }

    /// Whether an object that was listed is as the code describes it.
    pub fn fits(&self, live: &Value) -> bool {
        let has_its_value = |name: &str| agrees(name, &self.known[name], &live[name]);
        if !self.telling_arguments().into_iter().all(has_its_value) {
            return false;
        }
        if self.is_unique() {
            return true;
        }
        let name = live["name"].as_str().or(live["bucket"].as_str()).unwrap_or_default();
        let mut scalars = self.known.as_object().into_iter().flatten().filter(|(name, value)| {
            !value.is_array() && !value.is_object() && !is_zero(&live[name]) && !name.ends_with("_prefix")
        });
        self.prefix().is_none_or(|prefix| name.starts_with(prefix))
            && scalars.all(|(name, _)| has_its_value(name))
            && self.has_its_tags(live)
    }

    /// A tag that the code does not give speaks of another owner, unless the object has the code's `Name`.
    fn has_its_tags(&self, live: &Value) -> bool {
        if live.get("tags_all").is_none() {
            return true;
        }
        let Some(wanted) = &self.tags else { return false };
        let tags = attribute(live, "tags");
        let mut keys = tags.as_object().into_iter().flatten().map(|(key, _)| key);
        wanted.iter().all(|(key, value)| tags.get(key).is_some_and(|tag| text_of(tag) == text_of(value)))
            && (wanted.contains_key("Name") || keys.all(|key| wanted.contains_key(key) || key.starts_with("aws:")))
    }
}

/// One kind of children of one parent.
pub struct Child {
    pub wanted: Wanted,
    /// Each of the child's arguments, with the parent's attribute that gives it.
    pub link: &'static BTreeMap<String, String>,
    only: &'static BTreeMap<String, Names>,
}

impl Child {
    /// Whether somebody made it. Every bucket has versioning, which is off, and every zone its name servers.
    pub fn is_worth_writing(&self, live: &Value) -> bool {
        let has_one_of = |(path, values): (&String, &Names)| {
            values_at(live, path).into_iter().filter_map(Value::as_str).any(|value| values.has(value))
        };
        self.only.iter().all(has_one_of) && !made_by_aws(&self.wanted.type_name, live)
    }
}

pub fn children_of(type_name: &str, parent: &Value) -> Vec<Child> {
    let mut children = Vec::new();
    for row in ADOPTION.child.iter().filter(|row| row.parents.has(type_name)) {
        let known: Value = row.link.iter().map(|(name, source)| (name.clone(), parent[source].clone())).collect();
        children.extend(row.types.exact.iter().map(|type_name| Child {
            wanted: Wanted {
                type_name: type_name.clone(),
                known: known.clone(),
                waiting: BTreeSet::new(),
                tags: None,
                is_a_child: true,
            },
            link: &row.link,
            only: &row.only,
        }));
    }
    children
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wanted(type_name: &str, known: Value) -> Wanted {
        let tags = known["tags"].as_object().cloned().unwrap_or_default();
        Wanted { type_name: type_name.into(), known, waiting: BTreeSet::new(), tags: Some(tags), is_a_child: false }
    }

    #[test]
    fn an_object_with_no_name_must_have_the_codes_tags_and_no_others() {
        let vpc = |tags: Value| json!({"cidr_block": "10.0.0.0/16", "tags": tags, "tags_all": tags});
        let staging = wanted("aws_vpc", vpc(json!({"Name": "staging"})));
        assert!(
            staging.fits(&vpc(json!({"Name": "staging", "cost": "1"}))) && !staging.fits(&vpc(json!({"Name": "prod"})))
        );
        let untagged = wanted("aws_vpc", vpc(json!({})));
        assert!(untagged.fits(&vpc(json!({}))) && !untagged.fits(&vpc(json!({"Name": "prod"}))));
        let key = wanted("aws_kms_key", json!({"enable_key_rotation": true}));
        assert_eq!(key.lookup(Whereabouts::default()).err(), Some(Left::NothingToGoBy));
    }
}
