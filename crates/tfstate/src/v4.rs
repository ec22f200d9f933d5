//! Format version 4: Terraform 0.12 and later, and OpenTofu.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Address, Attributes, Key, Mode, Object, ParseError, Provider, Resource};

#[derive(Deserialize)]
pub(crate) struct StoredResource {
    module: Option<String>,
    mode: Mode,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    provider: Option<String>,
    instances: Option<Vec<Instance>>,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Value>,
    status: Option<String>,
    deposed: Option<String>,
    provider: Option<String>,
    schema_version: Option<u64>,
    attributes: Option<Box<RawValue>>,
    attributes_flat: Option<BTreeMap<String, String>>,
    sensitive_attributes: Option<Box<RawValue>>,
    private: Option<String>,
    dependencies: Option<Vec<String>>,
}

pub(crate) fn objects(resources: Vec<StoredResource>) -> Result<Vec<Object>, ParseError> {
    let mut providers = HashMap::<String, Arc<Provider>>::new();
    let mut seen = HashSet::new();
    let mut objects = Vec::new();
    for stored in resources {
        let StoredResource { module, mode, type_name, name, provider, instances } = stored;
        let resource = Arc::new(Resource { module: module.unwrap_or_default(), mode, type_name, name });
        let invalid = |problem: &str| ParseError::Invalid(format!("{resource} {problem}"));
        for instance in instances.unwrap_or_default() {
            let named = instance.provider.filter(|name| !name.is_empty()).or_else(|| provider.clone());
            let provider = providers
                .entry(named.ok_or_else(|| invalid("names no provider"))?)
                .or_insert_with_key(|address| Arc::new(Provider::parse(address)));
            let key = match instance.index_key {
                None => None,
                Some(Value::String(name)) => Some(Key::Name(name)),
                Some(other) => Some(Key::Index(other.as_i64().ok_or_else(|| invalid("has an invalid index_key"))?)),
            };
            let object = Object {
                address: Address { resource: resource.clone(), key },
                provider: provider.clone(),
                deposed: instance.deposed.filter(|key| !key.is_empty()),
                tainted: match instance.status.as_deref() {
                    None | Some("") => false,
                    Some("tainted") => true,
                    Some(_) => return Err(invalid("has an unknown status")),
                },
                schema_version: instance.schema_version.unwrap_or(0),
                attributes: match instance.attributes {
                    Some(raw) => Attributes::Json(raw),
                    None => Attributes::Flat(instance.attributes_flat.unwrap_or_default()),
                },
                dependencies: instance.dependencies.unwrap_or_default(),
                sensitive: instance.sensitive_attributes,
                private: instance.private,
            };
            if !seen.insert((object.address.clone(), object.deposed.clone())) {
                return Err(ParseError::Invalid(format!("{} appears twice", object.address)));
            }
            objects.push(object);
        }
    }
    Ok(objects)
}
