//! What the code says that no state does. It is stored, so it holds no source and no attribute's value.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::expr::Expression;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfstate::{Object, Path, Segment, State};

use crate::code::{Code, prefix, provider_block};
use crate::eval::declared::{IgnoredStep, ignored_steps};
use crate::eval::{Evaluator, META_ARGUMENTS, Scope, World};
use crate::file::Line;
use crate::lists::{ListFacts, arguments, list_facts};
use crate::module::Layers;
use crate::same::as_text;
use crate::variables::Variables;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// By address, without instance keys.
    pub resources: BTreeMap<String, ResourceFacts>,
    /// By provider block: `provider.aws.eu`, or `module.a.provider.aws`.
    pub ignore_tags: BTreeMap<String, IgnoreTags>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResourceFacts {
    /// Of its block or, in a fetched module, of the call that brought it.
    pub at: Line,
    pub sets: BTreeSet<String>,
    /// Of those, the ones in which the state plainly has something else than the code.
    pub not_as_in_state: BTreeSet<String>,
    /// How many blocks of each name it has.
    pub blocks: BTreeMap<String, usize>,
    /// The lists that it is known to set as a whole.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lists: BTreeMap<String, ListFacts>,
    /// It surely declares an instance, and the state has none.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unapplied: bool,
    /// What is known of the arguments of such a one. They are values, so they are never stored.
    #[serde(skip)]
    pub unapplied_arguments: Value,
    /// Paths, or `all`.
    pub ignore_changes: Vec<String>,
    pub prevent_destroy: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IgnoreTags {
    pub keys: Vec<String>,
    pub key_prefixes: Vec<String>,
}

impl Facts {
    pub fn resource(&self, object: &Object) -> Option<&ResourceFacts> {
        self.resources.get(&object.address.resource.config_address())
    }

    pub fn ignores_tag(&self, object: &Object, key: &str) -> bool {
        let block = provider_block(object);
        self.ignore_tags.get(block.split('[').next().unwrap_or_default()).is_some_and(|ignored| {
            ignored.keys.iter().any(|one| one == key) || ignored.key_prefixes.iter().any(|one| key.starts_with(one))
        })
    }
}

impl ResourceFacts {
    pub fn ignores(&self, path: &Path) -> bool {
        let same = |(a, b): (&Segment, &Segment)| match (a, b) {
            (Segment::Name(a) | Segment::Label(a), Segment::Name(b) | Segment::Label(b)) => a == b,
            _ => a == b,
        };
        let covers = |ignored: Path| {
            ignored.attribute() == path.attribute()
                && ignored.segments().len() <= path.segments().len()
                && ignored.segments().iter().zip(path.segments()).all(same)
        };
        self.ignore_changes.iter().any(|ignored| ignored == "all" || ignored.parse().is_ok_and(covers))
    }

    /// Whether the state has this attribute from the code, as far as can be told.
    pub fn accounts_for(&self, attribute: &str) -> bool {
        let is_partly_ignored = |ignored: &String| {
            ignored == "all" || ignored.parse::<Path>().is_ok_and(|ignored| ignored.attribute() == attribute)
        };
        self.sets.contains(attribute)
            && !self.not_as_in_state.contains(attribute)
            && !self.ignore_changes.iter().any(is_partly_ignored)
    }
}

impl Code {
    /// `state` is the one that this code was applied to.
    pub fn facts(&self, variables: &Variables, state: &State) -> Facts {
        self.facts_by(
            &Evaluator::new(World { code: Some(self), variables: Some(variables), ..World::default() }),
            state,
        )
    }

    /// The address of a local or output that Terraform would fail on with these variables.
    pub fn failing_value(&self, variables: &Variables) -> Option<String> {
        Evaluator::new(World { code: Some(self), variables: Some(variables), ..World::default() })
            .root()
            .failing_value()
    }

    pub(crate) fn facts_by(&self, evaluator: &Evaluator, state: &State) -> Facts {
        let mut facts = Facts::default();
        let mut instances = BTreeMap::<String, Vec<Value>>::new();
        for object in state.managed() {
            instances.entry(object.address.resource.config_address()).or_default().push(object.attributes.value());
        }
        for (key, call) in &self.calls {
            let Some(scope) = &evaluator.root().any_instance_of(key) else { continue };
            let is_in_use = key.is_empty() || instances.keys().any(|address| address.starts_with(&prefix(key)));
            for (name, layers) in &call.module.blocks {
                let address = prefix(key) + name;
                match layers.first().block.ident.as_str() {
                    "resource" => {
                        let stored = instances.get(&address).map_or(&[][..], Vec::as_slice);
                        let at = call.fetched_for.clone().unwrap_or_else(|| layers.first().line());
                        let may_have_none = ["count", "for_each"].iter().any(|name| layers.attribute(name).is_some());
                        let is_unapplied = is_in_use && !may_have_none && stored.is_empty();
                        let mut found = ResourceFacts { at, is_unapplied, ..resource(layers, stored, scope) };
                        if let ([only], true) = (&layers.0[..], is_unapplied) {
                            found.unapplied_arguments = arguments(&only.block.body, scope);
                        }
                        facts.resources.insert(address, found);
                    }
                    "provider" => facts.ignore_tags.extend(ignore_tags(layers, scope).map(|tags| (address, tags))),
                    _ => {}
                }
            }
        }
        facts
    }
}

fn resource(layers: &Layers, stored: &[Value], scope: &Scope) -> ResourceFacts {
    let value = |expression: &Expression| scope.value(expression).json();
    let written = |name: &str| layers.attribute(name).and_then(|(_, attribute)| value(&attribute.value));
    let is_set = |name: &&str| !META_ARGUMENTS.contains(name) && written(name) != Some(Value::Null);
    let sets: BTreeSet<String> = layers.names().into_iter().filter(is_set).map(String::from).collect();
    let differs = |name: &&String| {
        let blocks = layers.nested(name);
        let count = Some(blocks.len()).filter(|n| *n > 0 && !blocks.iter().any(|block| block.has_ident("dynamic")));
        let written = written(name);
        stored.iter().map(|object| &object[name]).any(|stored| match (&written, stored) {
            (Some(written), _) => plainly_differ(written, stored),
            (_, Value::Array(items)) => count.is_some_and(|count| items.len() > count),
            _ => false,
        })
    };
    let ignored = layers.lifecycle("ignore_changes").map(|argument| &argument.value);
    let each = ignored.iter().flat_map(|list| list.as_array().map_or(vec![*list], |items| items.iter().collect()));
    ResourceFacts {
        not_as_in_state: sets.iter().filter(differs).cloned().collect(),
        blocks: sets.iter().map(|name| (name.clone(), layers.nested(name).len())).filter(|(_, n)| *n > 0).collect(),
        lists: sets.iter().filter_map(|name| Some((name.clone(), list_facts(layers, name, stored, scope)?))).collect(),
        sets,
        ignore_changes: each.filter_map(ignored_path).collect(),
        prevent_destroy: layers.lifecycle("prevent_destroy").and_then(|one| value(&one.value)) == Some(true.into()),
        ..ResourceFacts::default()
    }
}

/// Providers respell text, so only flags, numbers, and how much a list or a policy holds can tell.
fn plainly_differ(written: &Value, stored: &Value) -> bool {
    let statements = |text: &str| serde_json::from_str::<Value>(text).ok()?["Statement"].as_array().map(Vec::len);
    match (written, stored) {
        (Value::Bool(_), Value::Bool(_)) | (Value::Number(_), Value::Number(_)) => written != stored,
        (Value::Array(written), Value::Array(stored)) => stored.len() > written.len(),
        (Value::String(written), Value::String(stored)) => statements(stored) > statements(written).or(Some(1)),
        _ => false,
    }
}

fn ignored_path(expression: &Expression) -> Option<String> {
    let steps = ignored_steps(expression)?;
    let Some((IgnoredStep::Attribute(first), rest)) = steps.split_first() else { return Some("all".into()) };
    let segment = |step: &IgnoredStep| match step {
        IgnoredStep::Attribute(name) | IgnoredStep::Key(name) => Segment::Name(name.clone()),
        IgnoredStep::Index(index) => Segment::Index(*index),
    };
    // Terraform accepts `tags.Key`, and ignores nothing for it.
    let has_no_effect = first.starts_with("tags") && matches!(rest, [IgnoredStep::Attribute(_)]);
    (!has_no_effect).then(|| rest.iter().fold(Path::new(first), |path, step| path.join(segment(step))).to_string())
}

fn ignore_tags(provider: &Layers, scope: &Scope) -> Option<IgnoreTags> {
    let block = *provider.nested("ignore_tags").first()?;
    let body = block.body.get_blocks("content").next().map_or(&block.body, |content| &content.body);
    let list = |name: &str| {
        let list = body.get_attribute(name).and_then(|list| scope.value(&list.value).json()).unwrap_or_default();
        list.as_array().into_iter().flatten().filter_map(as_text).filter(|text| !text.is_empty()).collect()
    };
    Some(IgnoreTags { keys: list("keys"), key_prefixes: list("key_prefixes") })
}
