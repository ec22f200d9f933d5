//! A state, whichever format version it came from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::Engine;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Address, Mode, Provider};

#[derive(Debug)]
pub struct State {
    pub format_version: u8,
    pub terraform_version: Option<String>,
    pub serial: u64,
    pub lineage: String,
    pub outputs: BTreeMap<String, Output>,
    pub objects: Vec<Object>,
}

#[derive(Debug, Deserialize)]
pub struct Output {
    #[serde(default)]
    value: Option<Box<RawValue>>,
    #[serde(default)]
    pub sensitive: bool,
}

/// One remote object: the current or a deposed object of one resource instance.
#[derive(Debug)]
pub struct Object {
    pub address: Address,
    pub provider: Arc<Provider>,
    pub deposed: Option<String>,
    pub tainted: bool,
    pub schema_version: u64,
    pub attributes: Attributes,
    pub dependencies: Vec<String>,
    pub(crate) sensitive: Option<Box<RawValue>>,
    pub(crate) private: Option<String>,
}

/// Attributes stay as text until someone needs them: most jobs never do, and they are most of a state's bytes.
#[derive(Debug)]
pub enum Attributes {
    Json(Box<RawValue>),
    Flat(BTreeMap<String, String>),
}

/// One step of a path into a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Name(String),
    Index(usize),
    /// An element of a set, which has no stable name.
    Any,
}

impl State {
    /// What `terraform state list` prints.
    pub fn addresses(&self) -> Vec<String> {
        self.objects.iter().map(|object| object.address.to_string()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The current objects of managed resources.
    pub fn managed(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(|object| object.is_current_managed())
    }

    /// Whether the two record the same objects and outputs, however each is laid out and numbered.
    pub fn same_content(&self, other: &State) -> bool {
        fn by_name(state: &State) -> BTreeMap<(String, &Option<String>), &Object> {
            state.objects.iter().map(|object| ((object.address.to_string(), &object.deposed), object)).collect()
        }
        let same_object = |a: &Object, b: &Object| a.tainted == b.tainted && a.attributes.same(&b.attributes);
        self.objects.len() == other.objects.len()
            && same_entries(&by_name(self), &by_name(other), |a, b| same_object(a, b))
            && same_entries(&self.outputs, &other.outputs, |a, b| a.value() == b.value())
    }
}

fn same_entries<K: Ord, V>(a: &BTreeMap<K, V>, b: &BTreeMap<K, V>, same: impl Fn(&V, &V) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
}

impl Output {
    pub fn value(&self) -> Value {
        self.value.as_deref().map_or(Value::Null, deep)
    }
}

impl Object {
    pub fn type_name(&self) -> &str {
        &self.address.resource.type_name
    }

    pub fn is_current_managed(&self) -> bool {
        self.address.resource.mode == Mode::Managed && self.deposed.is_none()
    }

    /// The `id` attribute, read without building the rest.
    pub fn id(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Identified {
            id: Option<String>,
        }
        let id = match &self.attributes {
            Attributes::Json(raw) => serde_json::from_str::<Identified>(raw.get()).ok()?.id,
            Attributes::Flat(flat) => flat.get("id").cloned(),
        };
        id.filter(|id| !id.is_empty())
    }

    /// The provider's own bytes, which go back to it with each read.
    pub fn private(&self) -> Vec<u8> {
        let decode = |text| base64::engine::general_purpose::STANDARD.decode(text).ok();
        self.private.as_ref().and_then(decode).unwrap_or_default()
    }

    /// The paths that the state marks as sensitive. A mark that can't be read covers the whole object.
    pub fn sensitive_paths(&self) -> Vec<Vec<Step>> {
        let step = |step: &Value| match step["value"].get("value").unwrap_or(&step["value"]) {
            Value::String(name) => Step::Name(name.clone()),
            other => other.as_u64().and_then(|index| index.try_into().ok()).map_or(Step::Any, Step::Index),
        };
        let path = |path: &Value| path.as_array().map(|steps| steps.iter().map(step).collect()).unwrap_or_default();
        match self.sensitive.as_deref().map(deep) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(paths)) => paths.iter().map(path).collect(),
            Some(_) => vec![Vec::new()],
        }
    }
}

impl Attributes {
    /// The attributes as a JSON object. Flat ones keep their dotted names.
    pub fn value(&self) -> Value {
        match self {
            Attributes::Json(raw) => deep(raw),
            Attributes::Flat(flat) => flat.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect(),
        }
    }

    pub fn same(&self, other: &Attributes) -> bool {
        matches!((self, other), (Attributes::Json(a), Attributes::Json(b)) if a.get() == b.get())
            || self.value() == other.value()
    }
}

/// The document's nesting was checked as a whole, so serde's own lower limit is not needed.
pub(crate) fn deep(raw: &RawValue) -> Value {
    let mut reader = serde_json::Deserializer::from_str(raw.get());
    reader.disable_recursion_limit();
    Value::deserialize(&mut reader).unwrap_or(Value::Null)
}
