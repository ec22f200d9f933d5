//! A state, whichever format version it came from.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;

use crate::json::{Json, Kind};
use crate::{Address, Mode, ParseError, Provider};

#[derive(Debug, Default)]
pub struct State {
    pub format_version: u8,
    pub terraform_version: Option<String>,
    pub serial: u64,
    pub lineage: String,
    pub outputs: BTreeMap<String, Output>,
    pub objects: Vec<Object>,
    /// Why Terraform would not load it.
    pub refusal: Option<ParseError>,
    /// Managed instances with no valid provider address. Terraform leaves them out without a word, and so does `objects`.
    pub without_provider: Vec<String>,
}

#[derive(Debug)]
pub struct Output {
    pub(crate) value: Box<str>,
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
    pub(crate) sensitive: Option<Box<str>>,
    pub(crate) private: Option<Box<str>>,
}

/// Attributes stay as text until someone needs them: most jobs never do, and they are most of a state's bytes.
#[derive(Debug)]
pub enum Attributes {
    Json(Box<str>),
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
}

impl Output {
    pub fn value(&self) -> Value {
        Json::new(&self.value).to_value()
    }

    /// Equal for two layouts of one value.
    pub fn hash(&self, keys: &impl BuildHasher) -> u64 {
        Json::new(&self.value).hash(keys)
    }
}

impl Object {
    pub(crate) fn new(address: Address, provider: Arc<Provider>, attributes: &Value) -> Self {
        Object {
            address,
            provider,
            deposed: None,
            tainted: false,
            schema_version: 0,
            attributes: Attributes::Json(attributes.to_string().into()),
            dependencies: Vec::new(),
            sensitive: None,
            private: None,
        }
    }

    /// An object of the AWS provider that no state has yet.
    pub fn unstored(address: &str, attributes: &Value) -> Option<Self> {
        let provider = Provider::read("provider[\"registry.terraform.io/hashicorp/aws\"]")?;
        Some(Object::new(address.parse().ok()?, provider.into(), attributes))
    }

    /// The sensitive paths as a state spells them.
    pub(crate) fn marks(&self) -> Vec<Value> {
        match self.sensitive.as_deref().map(|paths| Json::new(paths).to_value()) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(paths)) => paths,
            Some(_) => vec![Value::Null],
        }
    }

    pub(crate) fn add_marks(&mut self, more: Vec<Value>) {
        self.sensitive = Some(Value::from([self.marks(), more].concat()).to_string().into());
    }

    pub fn type_name(&self) -> &str {
        &self.address.resource.type_name
    }

    pub fn is_current_managed(&self) -> bool {
        self.address.resource.mode == Mode::Managed && self.deposed.is_none()
    }

    pub fn id(&self) -> Option<String> {
        let [id] = self.attributes.texts(["id"]);
        id
    }

    /// The provider's own bytes, which go back to it with each read.
    pub fn private(&self) -> Vec<u8> {
        self.private.as_deref().and_then(|stored| decode_private(Json::new(stored))).unwrap_or_default()
    }

    /// The paths that the state marks as sensitive. A mark that can't be read covers the whole object.
    pub fn sensitive_paths(&self) -> Vec<Vec<Step>> {
        let step = |step: &Value| match step["value"].get("value").unwrap_or(&step["value"]) {
            Value::String(name) => Step::Name(name.clone()),
            other => other.as_u64().and_then(|index| index.try_into().ok()).map_or(Step::Any, Step::Index),
        };
        let path = |path: &Value| path.as_array().map(|steps| steps.iter().map(step).collect()).unwrap_or_default();
        self.marks().iter().map(path).collect()
    }
}

impl Attributes {
    /// The attributes as a JSON object. Flat ones keep their dotted names.
    pub fn value(&self) -> Value {
        match self {
            Attributes::Json(text) => Json::new(text).to_value(),
            Attributes::Flat(flat) => flat.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect(),
        }
    }

    /// Some top-level strings, read without building the rest. An empty one is `None`.
    pub fn texts<const N: usize>(&self, names: [&str; N]) -> [Option<String>; N] {
        let mut found = [const { None }; N];
        match self {
            Attributes::Flat(flat) => found = names.map(|name| flat.get(name).cloned()),
            Attributes::Json(text) => {
                for (name, value) in Json::new(text).members() {
                    if let Some(index) = names.iter().position(|wanted| *wanted == name) {
                        found[index] = Some(value.string().into());
                    }
                }
            }
        }
        found.map(|text| text.filter(|text| !text.is_empty()))
    }

    /// Equal for two layouts of the same attributes.
    pub fn hash(&self, keys: &impl BuildHasher) -> u64 {
        match self {
            Attributes::Json(text) => Json::new(text).hash(keys),
            flat => Json::new(&flat.value().to_string()).hash(keys),
        }
    }

    /// The same for some top-level attributes. It is 0 if they are all empty.
    pub fn hash_of(&self, names: &[&str], keys: &impl BuildHasher) -> u64 {
        let Attributes::Json(text) = self else { return 0 };
        let members = Json::new(text).members();
        let set =
            members.filter(|(name, value)| names.contains(&&**name) && !["null", "\"\"", "[]"].contains(&value.text()));
        set.map(|(_, value)| value.hash(keys)).fold(0, u64::wrapping_add)
    }

    pub fn same(&self, other: &Attributes) -> bool {
        matches!((self, other), (Attributes::Json(a), Attributes::Json(b)) if a == b) || self.value() == other.value()
    }
}

/// Go reads bytes from padded base64, in which it ignores line breaks, or from a list of numbers.
pub(crate) fn decode_private(stored: Json) -> Option<Vec<u8>> {
    const BASE64: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    match stored.kind() {
        Kind::String => BASE64.decode(stored.string().replace(['\r', '\n'], "")).ok(),
        Kind::Array | Kind::Null => {
            stored.items().map(|byte| if byte.is_null() { Some(0) } else { byte.text().parse().ok() }).collect()
        }
        _ => None,
    }
}
