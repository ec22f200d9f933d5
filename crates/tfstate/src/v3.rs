//! Format version 3: Terraform 0.7 to 0.11.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::{Address, Attributes, Key, Mode, Object, Output, ParseError, Provider, Resource};

#[derive(Deserialize)]
struct Module {
    path: Option<Vec<String>>,
    outputs: Option<BTreeMap<String, Option<StoredOutput>>>,
    resources: Option<BTreeMap<String, StoredResource>>,
}

#[derive(Deserialize)]
struct StoredOutput {
    value: Option<Value>,
    sensitive: Option<bool>,
}

#[derive(Deserialize)]
struct StoredResource {
    provider: Option<String>,
    primary: Option<Instance>,
    deposed: Option<Vec<Instance>>,
}

#[derive(Deserialize)]
struct Instance {
    id: Option<String>,
    attributes: Option<BTreeMap<String, Value>>,
    meta: Option<BTreeMap<String, Value>>,
    tainted: Option<bool>,
}

pub(crate) fn contents(modules: Value) -> Result<(Vec<Object>, BTreeMap<String, Output>), ParseError> {
    // Serde's own message would quote the value.
    let modules: Option<Vec<Module>> = serde_json::from_value(modules)
        .map_err(|_| ParseError::Invalid("in modules, a field has the wrong type".into()))?;
    let mut objects = Vec::new();
    let mut outputs = BTreeMap::new();
    for Module { path, outputs: module_outputs, resources } in modules.unwrap_or_default() {
        let steps: Vec<_> = path.iter().flatten().skip(1).map(|name| format!("module.{name}")).collect();
        if steps.is_empty() {
            outputs.extend(module_outputs.into_iter().flatten().filter_map(|(name, output)| {
                let StoredOutput { value, sensitive } = output?;
                let value = value.unwrap_or_default().to_string().into();
                Some((name, Output { value, sensitive: sensitive.unwrap_or(false) }))
            }));
        }
        for (name, stored) in resources.unwrap_or_default() {
            let (resource, key) = address(&steps.join("."), &name)?;
            let implied = resource.type_name.split('_').next().unwrap_or_default();
            let named = stored.provider.as_deref().filter(|name| !name.is_empty());
            let provider = Arc::new(Provider::of_version_3(named.unwrap_or(implied)));
            let resource = Arc::new(resource);
            let deposed = stored.deposed.into_iter().flatten().zip(1..).map(|(old, n)| (old, Some(format!("{n:08x}"))));
            for (instance, deposed) in stored.primary.map(|current| (current, None)).into_iter().chain(deposed) {
                let meta = instance.meta.unwrap_or_default();
                let mut flat: BTreeMap<_, _> =
                    instance.attributes.into_iter().flatten().map(|(name, value)| (name, as_text(&value))).collect();
                flat.extend(instance.id.filter(|id| !id.is_empty()).map(|id| ("id".into(), id)));
                objects.push(Object {
                    address: Address { resource: resource.clone(), key: key.clone() },
                    provider: provider.clone(),
                    deposed,
                    tainted: instance.tainted.unwrap_or(false),
                    schema_version: meta.get("schema_version").and_then(|v| as_text(v).parse().ok()).unwrap_or(0),
                    attributes: Attributes::Flat(flat),
                    dependencies: Vec::new(),
                    sensitive: None,
                    private: None,
                });
            }
        }
    }
    Ok((objects, outputs))
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Reads `[data.]type.name[.index]`.
fn address(module: &str, text: &str) -> Result<(Resource, Option<Key>), ParseError> {
    let invalid = || ParseError::Invalid(format!("{text} is no resource address"));
    let (mode, rest) = text.strip_prefix("data.").map_or((Mode::Managed, text), |rest| (Mode::Data, rest));
    let (type_name, name, key) = match rest.split('.').collect::<Vec<_>>()[..] {
        [type_name, name] => (type_name, name, None),
        [type_name, name, index] => (type_name, name, Some(Key::Index(index.parse().map_err(|_| invalid())?))),
        _ => return Err(invalid()),
    };
    Ok((Resource { module: module.into(), mode, type_name: type_name.into(), name: name.into() }, key))
}
