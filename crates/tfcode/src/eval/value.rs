//! A value, with where it came from.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use hcl_edit::expr::BinaryOperator;
use serde_json::{Number, Value};

use super::place::{Container, Site, Step};

/// In items and bytes. It ends values that double at each step.
const MAX_SIZE: usize = 20_000_000;

/// It may be a secret, so it has no `Debug`.
#[derive(Clone)]
pub struct Val {
    node: Rc<Node>,
    pub origin: Rc<Origin>,
}

struct Node {
    data: Data,
    hash: u64,
    size: usize,
    is_known: bool,
    has_error: bool,
    /// Some of it is unknown because only an apply can tell.
    waits_for_apply: bool,
}

pub enum Data {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Val>),
    Set(Vec<Val>),
    Map(BTreeMap<String, Val>),
    /// It holds a hash of all that the value depends on, so an edit that could change the value changes the hash.
    Unknown(u64),
    /// Terraform would stop here, unless a `try` is around it.
    Error,
}

/// What a loop makes of an element that is not there yet.
pub struct Sample {
    pub probe: u32,
    pub collection: Val,
    pub key: Option<Val>,
    pub value: Val,
}

/// How a value came about, in enough detail to carry a new value back to the text.
pub enum Origin {
    /// No other value can be carried back through it.
    Computed(Option<Site>),
    /// From `-var` or `TF_VAR_`.
    Given(String),
    Literal(Site),
    Written(Container),
    Member {
        of: Val,
        key: Step,
    },
    /// A reference, such as `var.size`, at the place that uses it.
    Named {
        name: String,
        site: Site,
        value: Val,
    },
    /// It follows any of these.
    Either(Vec<Val>),
    /// Maps, of which the last that has a key gives its value.
    Merged {
        layers: Vec<Val>,
        is_sensitive: bool,
    },
    /// As with `try`: the skipped ones would have won, had they been set.
    Fallback {
        skipped: Vec<Val>,
        taken: Val,
    },
    /// A variable's default.
    Default(Val),
    /// A collection whose items keep their own origins. A new item comes by the sample, or goes into one of `from`.
    Gathered {
        from: Vec<Val>,
        sample: Option<Sample>,
    },
    /// What a loop made of one element.
    Made {
        value: Val,
        element: Val,
    },
    /// A list of one item, which is not set.
    Wrapped(Val),
    /// Stands for the key or the value of a sample's element.
    Probe {
        id: u32,
        is_key: bool,
    },
    Choice {
        condition: Val,
        taken: Val,
        other: Val,
    },
    Not(Val),
    IsNull(Val),
    Arithmetic {
        operator: BinaryOperator,
        left: Val,
        right: Val,
    },
    /// Texts, one after the other.
    Joined(Vec<Val>),
    /// The plain text between a template's placeholders. `indent` is what a heredoc took off each line.
    Fragment {
        site: Site,
        is_quoted: bool,
        indent: usize,
    },
    Split {
        text: Val,
        separator: String,
    },
    Delimited {
        list: Val,
        separator: String,
    },
    Encoded(Val),
    /// From JSON or YAML.
    Decoded(Val),
    FileText(Site),
    /// The `statement` blocks of an `aws_iam_policy_document`.
    Statements(Val),
    /// One of those.
    Statement(Val),
}

impl Origin {
    pub fn gathered(from: &[Val]) -> Self {
        Origin::Gathered { from: from.iter().rev().cloned().collect(), sample: None }
    }

    pub fn follows(value: &Val) -> Self {
        Origin::Either(vec![value.clone()])
    }
}

pub fn hash_of(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

/// In its shortest spelling, so that equal numbers have equal text.
pub fn number(text: &str) -> Option<Number> {
    if let Ok(whole) = text.parse::<i128>() {
        return Number::from_i128(whole);
    }
    text.parse::<f64>().ok().filter(|float| float.is_finite())?.to_string().parse().ok()
}

impl Val {
    pub fn new(data: Data, origin: Origin) -> Self {
        let mut hasher = DefaultHasher::new();
        std::mem::discriminant(&data).hash(&mut hasher);
        let mut size = 1usize;
        let mut is_known = true;
        let mut has_error = matches!(data, Data::Error);
        let mut waits_for_apply = false;
        let mut include = |inner: &Val, hasher: &mut DefaultHasher| {
            inner.hash().hash(hasher);
            size = size.saturating_add(inner.node.size);
            is_known &= inner.is_known();
            has_error |= inner.has_error();
            waits_for_apply |= inner.waits_for_apply();
        };
        match &data {
            Data::Null => {}
            Data::Bool(flag) => flag.hash(&mut hasher),
            Data::Number(number) => number.as_str().hash(&mut hasher),
            Data::List(items) | Data::Set(items) => items.iter().for_each(|item| include(item, &mut hasher)),
            Data::Map(entries) => entries.iter().for_each(|(key, inner)| {
                key.hash(&mut hasher);
                include(inner, &mut hasher);
            }),
            Data::Text(text) => {
                text.hash(&mut hasher);
                size += text.len();
            }
            Data::Unknown(hash) => {
                hash.hash(&mut hasher);
                is_known = false;
            }
            Data::Error => is_known = false,
        }
        let hash = hasher.finish();
        if size > MAX_SIZE {
            return Val::new(Data::Unknown(hash), Origin::Computed(None));
        }
        Val { node: Rc::new(Node { data, hash, size, is_known, has_error, waits_for_apply }), origin: Rc::new(origin) }
    }

    pub fn computed(data: Data) -> Self {
        Val::new(data, Origin::Computed(None))
    }

    pub fn text(text: impl Into<String>) -> Self {
        Val::computed(Data::Text(text.into()))
    }

    pub fn bool(flag: bool) -> Self {
        Val::computed(Data::Bool(flag))
    }

    pub fn integer(whole: i128) -> Self {
        Val::computed(Number::from_i128(whole).map_or(Data::Error, Data::Number))
    }

    pub fn error() -> Self {
        Val::computed(Data::Error)
    }

    /// The result of `what` on these inputs.
    pub fn unknown<'a>(what: impl Hash, inputs: impl IntoIterator<Item = &'a Val>) -> Self {
        let inputs: Vec<_> = inputs.into_iter().collect();
        let hashes: Vec<_> = inputs.iter().map(|input| input.hash()).collect();
        Val::not_known(hash_of((what, hashes)), inputs.iter().any(|input| input.waits_for_apply()))
    }

    /// What a plan shows as "known after apply".
    pub fn after_apply() -> Self {
        Val::not_known(hash_of("after apply"), true)
    }

    fn not_known(hash: u64, waits_for_apply: bool) -> Self {
        let node =
            Node { data: Data::Unknown(hash), hash, size: 1, is_known: false, has_error: false, waits_for_apply };
        Val { node: Rc::new(node), origin: Rc::new(Origin::Computed(None)) }
    }

    pub fn waits_for_apply(&self) -> bool {
        self.node.waits_for_apply
    }

    /// A set of these items, in Terraform's order. It is unknown unless they all are known.
    pub fn set(mut items: Vec<Val>, origin: Origin) -> Self {
        if !items.iter().all(Val::is_known) {
            return Val::unknown("set", &items).from(origin);
        }
        items.sort_by(|a, b| match (a.data(), b.data()) {
            (Data::Text(a), Data::Text(b)) => a.cmp(b),
            (Data::Number(a), Data::Number(b)) => a.as_f64().unwrap_or(0.0).total_cmp(&b.as_f64().unwrap_or(0.0)),
            _ => a
                .rank()
                .cmp(&b.rank())
                .then_with(|| a.json().unwrap_or_default().to_string().cmp(&b.json().unwrap_or_default().to_string())),
        });
        items.dedup_by_key(|item| item.hash());
        Val::new(Data::Set(items), origin)
    }

    fn rank(&self) -> u8 {
        match self.data() {
            Data::Number(_) => 0,
            Data::Text(_) => 1,
            Data::Null => 3,
            _ => 2,
        }
    }

    pub fn of_json(value: &Value) -> Self {
        Val::computed(match value {
            Value::Null => Data::Null,
            Value::Bool(flag) => Data::Bool(*flag),
            Value::Number(given) => number(given.as_str()).map_or(Data::Error, Data::Number),
            Value::String(text) => Data::Text(text.clone()),
            Value::Array(items) => Data::List(items.iter().map(Val::of_json).collect()),
            Value::Object(entries) => {
                Data::Map(entries.iter().map(|(key, inner)| (key.clone(), Val::of_json(inner))).collect())
            }
        })
    }

    /// `None` unless all of it is known.
    pub fn json(&self) -> Option<Value> {
        Some(match self.data() {
            Data::Null => Value::Null,
            Data::Bool(flag) => (*flag).into(),
            Data::Number(number) => number.clone().into(),
            Data::Text(text) => text.as_str().into(),
            Data::List(items) | Data::Set(items) => items.iter().map(Val::json).collect::<Option<_>>()?,
            Data::Map(entries) => {
                entries.iter().map(|(key, inner)| Some((key.clone(), inner.json()?))).collect::<Option<_>>()?
            }
            Data::Unknown(_) | Data::Error => return None,
        })
    }

    /// The same value, with another origin.
    pub fn from(&self, origin: Origin) -> Self {
        Val { node: self.node.clone(), origin: Rc::new(origin) }
    }

    pub fn data(&self) -> &Data {
        &self.node.data
    }

    pub fn hash(&self) -> u64 {
        self.node.hash
    }

    /// Whether it is one, or is a block with one among its arguments.
    pub fn has_error(&self) -> bool {
        self.node.has_error
    }

    /// Whether all of it is.
    pub fn is_known(&self) -> bool {
        self.node.is_known
    }
}
