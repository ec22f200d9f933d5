//! The differences between one stored object and what the provider read.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tfstate::{Attributes, Object, Schema, Step};

use super::knowledge::InlineList;
use super::mirror::{Siblings, Unexplained, exhaustive_attributes, inline_list_of};
use super::node::{Known, Node, NodeBuilder, is_zero};
use super::policy;

/// One answer from a provider, decoded by its schema.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The stored object, upgraded to the provider's schema.
    pub stored: Value,
    /// Null if the provider says that the object is gone.
    pub live: Value,
}

pub struct Comparison<'a> {
    pub object: &'a Object,
    pub schema: &'a Schema,
    pub reading: &'a Reading,
    pub siblings: &'a Siblings<'a>,
}

#[derive(Clone, Debug, Default)]
pub struct Difference {
    pub(super) attribute: String,
    pub(super) path: String,
    /// Without indexes, and with keys unquoted.
    pub(super) plain_path: String,
    pub(super) before: Node,
    pub(super) after: Node,
    /// One element of a set came or went.
    pub(super) item: bool,
    pub(super) absorbed: bool,
    /// The inline list in which this is an item that Terraform won't remove.
    pub(super) extra_in: Option<&'static InlineList>,
}

impl Comparison<'_> {
    pub fn differences(&self) -> Vec<Difference> {
        let Reading { stored, live } = self.reading;
        let differing = live
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, value)| stored[name] != **value && !(is_zero(value) && is_zero(&stored[name])));
        let names = differing.map(|(name, _)| if name == "tags_all" { "tags" } else { name.as_str() });
        let exhaustive = exhaustive_attributes(self.object.type_name()).filter(|name| !is_zero(&live[name]));
        let names: BTreeSet<_> = names.chain(exhaustive.map(|name| -> &str { name })).collect();
        let mut found = Vec::new();
        let mut context = None;
        for name in names {
            if name == "tags" && attribute(stored, name) == attribute(live, name) {
                continue;
            }
            let (known, marks) = context.get_or_insert_with(|| self.context());
            let Some(rest) = self.sides(name, known, marks) else { continue };
            let (start, list) = (found.len(), inline_list_of(self.object.type_name(), name));
            let at = Difference {
                attribute: name.into(),
                path: name.into(),
                plain_path: name.into(),
                ..Difference::default()
            };
            match list.filter(|list| !list.key.exact.is_empty()) {
                Some(_) => at.items(&rest.stored, &rest.live, &mut found),
                None => at.between(&rest.stored, &rest.live, &mut found),
            }
            for added in found[start..].iter_mut().filter(|d| d.item && matches!(d.before, Node::Null)) {
                added.absorbed = rest.absorbed.contains(&added.after.normalised().to_string());
                added.extra_in = list.filter(|_| rest.beside_siblings);
            }
        }
        found
    }

    /// Whether a sibling that Terraform has destroyed might explain a difference.
    pub fn lost_an_inline_item(&self) -> bool {
        let inline = |difference: &Difference| inline_list_of(self.object.type_name(), &difference.attribute).is_some();
        self.differences().iter().any(|difference| inline(difference) && difference.after.normalised().is_null())
    }

    /// The facts of one attribute, as stored and as read.
    pub(super) fn facts(&self, name: &str) -> [BTreeSet<String>; 2] {
        let (known, marks) = self.context();
        let mut facts = [BTreeSet::new(), BTreeSet::new()];
        if let Some(rest) = self.sides(name, &known, &marks) {
            rest.stored.facts(name, &mut facts[0]);
            rest.live.facts(name, &mut facts[1]);
        }
        facts
    }

    /// An attribute that the state's writer did not know has no stored value to differ from.
    fn context(&self) -> (Known, Vec<Vec<Step>>) {
        let mut known = Known::default();
        match &self.object.attributes {
            Attributes::Flat(flat) => {
                flat.keys().filter_map(|key| key.split('.').next()).for_each(|name| known.add(name))
            }
            json => known.learn(&json.value()),
        }
        if self.object.schema_version != self.schema.version {
            let filled_in = self.reading.stored.as_object().into_iter().flatten().filter(|(_, value)| !is_zero(value));
            filled_in.for_each(|(name, _)| known.add(name));
        }
        (known, self.object.sensitive_paths())
    }

    fn sides(&self, name: &str, known: &Known, marks: &[Vec<Step>]) -> Option<Unexplained> {
        let builder = NodeBuilder::new(self.object.type_name(), known, marks);
        let side = |object| builder.field(&self.schema.root, name, &attribute(object, name));
        let (stored, live) = (side(&self.reading.stored)?, side(&self.reading.live)?);
        Some(match inline_list_of(self.object.type_name(), name) {
            Some(list) => list.unexplained(&self.reading.stored, stored, live, self.siblings),
            None => Unexplained { stored, live, absorbed: BTreeSet::new(), beside_siblings: false },
        })
    }
}

/// A reader without the user's `default_tags` finds them in `tags`, so the two kinds are compared as one.
pub(super) fn attribute(object: &Value, name: &str) -> Value {
    if name != "tags" || object["tags"].is_array() {
        return object[name].clone();
    }
    ["tags", "tags_all"]
        .iter()
        .filter_map(|name| object[name].as_object())
        .flatten()
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect()
}

impl Difference {
    pub(super) fn between(&self, before: &Node, after: &Node, found: &mut Vec<Difference>) {
        use Node::{Document, List, Map, Null, Object, Set};
        if before.normalised() == after.normalised() {
            return;
        }
        let all_blocks = |items: &[Node]| items.iter().all(|item| matches!(item, Object(_)));
        match (before, after) {
            (Object(old), Object(new)) => self.entries(old, new, false, found),
            (Map(old), Map(new)) => self.entries(old, new, true, found),
            (Null, Map(new)) => self.entries(&BTreeMap::new(), new, true, found),
            (Map(old), Null) => self.entries(old, &BTreeMap::new(), true, found),
            (List(old), List(new)) if old.len() == new.len() && all_blocks(old) && all_blocks(new) => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    self.index(&index.to_string()).between(old, new, found);
                }
            }
            (Set(old), Set(new)) if old.len() == 1 && new.len() == 1 && all_blocks(old) && all_blocks(new) => {
                self.index("0").between(&old[0], &new[0], found);
            }
            (Set(old), Set(new)) if all_blocks(old) && all_blocks(new) => self.blocks(before, after, found),
            (Set(_) | Null, Set(_) | Null) => self.items(before, after, found),
            (Document(old), Document(new)) if policy::is_policy(old) && policy::is_policy(new) => {
                found.push(self.of(Document(old.clone()), Document(new.clone())));
            }
            _ => found.push(self.of(before.clone(), after.clone())),
        }
    }

    fn entries(
        &self,
        old: &BTreeMap<String, Node>,
        new: &BTreeMap<String, Node>,
        keys: bool,
        found: &mut Vec<Difference>,
    ) {
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let simple = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
            let path = if simple {
                format!("{}.{name}", self.path)
            } else {
                format!("{}[{}]", self.path, tfstate::quote(name))
            };
            let at = Difference { path, plain_path: format!("{}.{name}", self.plain_path), ..self.clone() };
            match (old.get(name), new.get(name)) {
                (Some(old), Some(new)) => at.between(old, new, found),
                // A key with an empty value is still a key.
                (old, new) if keys => {
                    found.push(at.of(old.cloned().unwrap_or_default(), new.cloned().unwrap_or_default()))
                }
                (old, new) => at.between(old.unwrap_or(&Node::Null), new.unwrap_or(&Node::Null), found),
            }
        }
    }

    /// A block that changed is followed into, if it keeps its name.
    fn blocks(&self, before: &Node, after: &Node, found: &mut Vec<Difference>) {
        let (old, new) = (before.items(), after.items());
        let label = |item: &Node| {
            let shown = item.masked();
            let name = ["name", "id", "key", "device_name"].iter().find_map(|field| shown[field].as_str());
            name.map(tfstate::quote)
        };
        let mut came: Vec<_> =
            new.iter().filter(|(normalised, _)| !old.contains_key(*normalised)).map(|(_, n)| (label(n), *n)).collect();
        for (_, gone) in old.iter().filter(|(normalised, _)| !new.contains_key(*normalised)) {
            let name = label(gone);
            match name.as_ref().zip(came.iter().position(|(other, _)| *other == name)) {
                Some((name, at)) => self.index(name).between(gone, came.remove(at).1, found),
                None => found.push(Difference { item: true, ..self.of((*gone).clone(), Node::Null) }),
            }
        }
        found.extend(came.into_iter().map(|(_, item)| Difference { item: true, ..self.of(Node::Null, item.clone()) }));
    }

    fn items(&self, before: &Node, after: &Node, found: &mut Vec<Difference>) {
        if matches!(before, Node::Secret(_)) || matches!(after, Node::Secret(_)) {
            return self.between(before, after, found);
        }
        let (old, new) = (before.items(), after.items());
        let gone = old.iter().filter(|(key, _)| !new.contains_key(*key)).map(|(_, item)| ((*item).clone(), Node::Null));
        let came = new.iter().filter(|(key, _)| !old.contains_key(*key)).map(|(_, item)| (Node::Null, (*item).clone()));
        found.extend(gone.chain(came).map(|(before, after)| Difference { item: true, ..self.of(before, after) }));
    }

    fn index(&self, index: &str) -> Difference {
        Difference { path: format!("{}[{index}]", self.path), ..self.clone() }
    }

    fn of(&self, before: Node, after: Node) -> Difference {
        Difference { before, after, ..self.clone() }
    }

    /// The two sides as they may be shown. Of a policy, only the statements that differ.
    pub(super) fn shown(&self) -> (Value, Value) {
        match (self.before.masked(), self.after.masked()) {
            (old, new) if policy::is_policy(&old) && policy::is_policy(&new) => {
                (policy::without_shared(&old, &new), policy::without_shared(&new, &old))
            }
            sides => sides,
        }
    }

    pub(super) fn facts(&self) -> [BTreeSet<String>; 2] {
        [&self.before, &self.after].map(|side| {
            let mut facts = BTreeSet::new();
            let whole = if self.item { &Node::Set(vec![side.clone()]) } else { side };
            whole.facts(&self.plain_path, &mut facts);
            facts
        })
    }
}
