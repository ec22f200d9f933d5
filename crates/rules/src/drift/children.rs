//! Finds out what to ask the provider about a resource's children, and which of its answers somebody made.

use std::collections::HashSet;

use serde_json::{Map, Value};
use tfstate::value::{is_zero, strings};

use super::controllers::made_by_aws;
use crate::compare::has_values;
use crate::dns::usual_name;
use crate::resource_types::{INLINE_LISTS, LookUp, Method};

/// A question about one kind of children of one parent.
pub struct ChildQuery {
    /// Under which they are reported.
    pub attribute: &'static str,
    pub arguments: Map<String, Value>,
    pub type_name: String,
    method: Method,
    /// `None` when one child that is already known is read.
    look_up: Option<&'static LookUp>,
}

pub fn child_queries(type_name: &str, parent: &Value) -> Vec<ChildQuery> {
    let lists = INLINE_LISTS.iter().filter(|list| list.look_up.is_some() && list.parents.has(type_name));
    let queries = lists.filter_map(|list| {
        let look_up = list.look_up.as_ref()?;
        let attribute = list.attributes.exact.first()?;
        let argument = |(name, source): (&String, &String)| Some((name.clone(), parent[source].as_str()?.into()));
        let arguments = look_up.with.iter().map(argument).collect::<Option<_>>()?;
        Some(ChildQuery {
            attribute,
            arguments,
            type_name: look_up.type_name.clone(),
            method: look_up.by,
            look_up: Some(look_up),
        })
    });
    queries.collect()
}

impl ChildQuery {
    pub(crate) fn for_one(attribute: &'static str, type_name: &str, arguments: Map<String, Value>) -> Self {
        ChildQuery { attribute, ..ChildQuery::new(Method::Read, type_name, arguments) }
    }

    /// A question about no parent in particular.
    pub fn new(method: Method, type_name: &str, arguments: Map<String, Value>) -> Self {
        ChildQuery { attribute: "", arguments, type_name: type_name.into(), method, look_up: None }
    }

    pub fn method(&self) -> Method {
        self.method
    }

    /// The children in the provider's answer, without those that AWS or a controller made.
    pub fn children_in(&self, objects: &[Value]) -> Vec<Value> {
        let Some(LookUp { items, fields, type_name, unless, .. }) = self.look_up else { return objects.into() };
        let each = objects.iter().map(|object| items.as_ref().map_or(object, |name| &object[name]));
        let all: Vec<_> =
            each.flat_map(|one| one.as_array().map_or(std::slice::from_ref(one), Vec::as_slice)).collect();
        let of_external_dns = names_of_external_dns(&all);
        let is_somebodys = |child: &&Value| {
            let name = child["name"].as_str().map(usual_name);
            !is_zero(child)
                && !unless.as_ref().is_some_and(|values| has_values(child, values))
                && !made_by_aws(type_name, child)
                && name.is_none_or(|name| !of_external_dns.contains(&name))
        };
        let shown = |child: &Value| match child {
            Value::Object(_) => fields.exact.iter().map(|name| (name.clone(), child[name].clone())).collect(),
            other => other.clone(),
        };
        all.into_iter().filter(is_somebodys).map(shown).collect()
    }
}

/// external-dns marks each of its records with a TXT record of the same name, or with the type in front of that.
fn names_of_external_dns(records: &[&Value]) -> HashSet<String> {
    let is_mark = |record: &&&Value| {
        strings(&record["resource_records"]).iter().any(|text| text.contains("heritage=external-dns"))
    };
    let marks = records.iter().filter(is_mark).filter_map(|record| record["name"].as_str()).map(usual_name);
    let marked = |mark: String| {
        let after_type =
            ["a-", "aaaa-", "cname-"].iter().find_map(|prefix| Some(mark.split_once(prefix)?.1.to_string()));
        after_type.into_iter().chain([mark])
    };
    marks.flat_map(marked).collect()
}
