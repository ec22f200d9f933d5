//! The differences between one stored object and what the provider read.

use std::collections::BTreeSet;

use serde_json::Value;
use tfstate::value::is_zero;
use tfstate::{Attributes, Object, Path, Schema, Segment, Step, Type};

use super::difference::{Difference, Undo};
use super::node::{Known, Node, NodeBuilder};
use super::other_items::OtherItems;
use super::reading::Reading;
use super::siblings::{SiblingItems, Siblings, Unexplained, exhaustive_attributes, inline_list_of};
use crate::resource_types::{UNDO, autoscaled};

pub struct Comparison<'a> {
    pub object: &'a Object,
    pub schema: &'a Schema,
    pub reading: &'a Reading,
    pub siblings: &'a Siblings<'a>,
}

impl Comparison<'_> {
    pub fn differences(&self) -> Vec<Difference> {
        let Reading { stored, live, children, unread, respelt, .. } = self.reading;
        let differing = live
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, value)| stored[name] != **value && !(is_zero(value) && is_zero(&stored[name])));
        let names = differing.map(|(name, _)| if name == "tags_all" { "tags" } else { name.as_str() });
        let exhaustive = exhaustive_attributes(self.object.type_name()).filter(|name| !is_zero(&live[name]));
        let with_children = children.iter().filter(|(_, children)| !children.is_empty()).map(|(name, _)| name.as_str());
        let names = names.chain(exhaustive.map(|name| -> &str { name })).chain(with_children);
        let names: BTreeSet<_> = names.filter(|name| !unread.contains(*name)).collect();
        let mut found = Vec::new();
        let mut context = None;
        for name in names {
            if name == "tags" && attribute(stored, name) == attribute(live, name) {
                continue;
            }
            let (known, marks) = context.get_or_insert_with(|| self.context());
            let Some(rest) = self.sides(name, known, marks, self.siblings) else { continue };
            let start = found.len();
            let list = inline_list_of(self.object.type_name(), name);
            let at = Difference::at(Path::new(name));
            match list.filter(|list| !list.key.exact.is_empty()) {
                Some(_) => at.items(&rest.stored, &rest.live, &mut found),
                None => at.between(&rest.stored, &rest.live, &mut found),
            }
            for difference in &mut found[start..] {
                if difference.item && matches!(difference.before, Node::Null) {
                    difference.absorbed = rest.absorbed.contains(&difference.after.normalised().to_string());
                    difference.extra_in = list.filter(|_| rest.beside_siblings && name != "tags");
                }
                difference.is_respelt =
                    respelt.contains(name) && !difference.item && !difference.before.normalised().is_null();
                difference.undo = self.undo(difference);
                difference.is_autoscaled = self.is_autoscaled(difference);
                difference.was_left_unknown = self.object.tainted
                    && !children.contains_key(name)
                    && difference.before.normalised().is_null()
                    && difference.undo != Undo::Apply;
            }
        }
        found
    }

    /// The differences between two other values of this object, whoever manages their items.
    pub(crate) fn between(&self, before: &Value, after: &Value) -> Vec<Difference> {
        let none = &SiblingItems::new();
        let siblings = &Siblings { own: none, other_states: &OtherItems::default(), former: none, ..*self.siblings };
        Comparison { reading: &Reading::new(before.clone(), after.clone()), siblings, ..*self }.differences()
    }

    fn is_autoscaled(&self, difference: &Difference) -> bool {
        let type_name = self.object.type_name();
        let Some(row) = autoscaled(type_name).filter(|row| row.paths.has(&difference.path.without_indexes())) else {
            return false;
        };
        let live = &self.reading.live;
        let mut tags = live["tag"].as_array().into_iter().flatten().filter_map(|tag| tag["key"].as_str());
        self.reading.is_autoscaled == Some(true)
            || tags.any(|key| row.tags.has(key))
            || inline_list_of(type_name, "autoscaling").is_some_and(|list| list.has_siblings(live, self.siblings))
    }

    /// Only the code knows whether it sets an attribute that the provider would otherwise fill in.
    fn undo(&self, difference: &Difference) -> Undo {
        let name = difference.path.attribute();
        let field = self.schema.root.field(name);
        // A block is never marked as computed, but one that a sibling can stand in for is.
        let has_siblings = name != "tags" && self.is_in_an_inline_list(difference);
        let may_be_left_out = UNDO.iter().any(|row| row.attribute == name && row.types.has(self.object.type_name()));
        let is_computed = may_be_left_out || field.is_some_and(|field| field.computed || (field.block && has_siblings));
        let stored = &self.reading.stored[name];
        let mut ty = self.schema.root.member(name);
        let mut inner_computed = false;
        for segment in difference.path.segments() {
            ty = match segment {
                Segment::Name(inner) => {
                    inner_computed |= ty.field(inner).is_some_and(|field| field.computed);
                    ty.member(inner)
                }
                _ => ty.element(0),
            };
        }
        if difference.extra_in.is_some() || field.is_some_and(|field| field.read_only) {
            Undo::ByHand
        } else if is_computed && is_zero(stored) && !stored.is_boolean() && !stored.is_number() {
            // Had the code set it, the state would have a value.
            Undo::ByHand
        } else if (is_computed || inner_computed) && name != "tags" {
            Undo::ApplyIfSet
        } else {
            Undo::Apply
        }
    }

    fn is_in_an_inline_list(&self, difference: &Difference) -> bool {
        inline_list_of(self.object.type_name(), difference.path.attribute()).is_some()
    }

    /// The facts of one attribute, as stored and as read, whoever manages its items.
    pub(crate) fn facts(&self, name: &str) -> [BTreeSet<String>; 2] {
        let none = &SiblingItems::new();
        self.facts_beside(
            name,
            &Siblings { own: none, other_states: &OtherItems::default(), former: none, ..*self.siblings },
        )
    }

    pub(crate) fn facts_beside(&self, name: &str, siblings: &Siblings) -> [BTreeSet<String>; 2] {
        let (known, marks) = self.context();
        let mut facts = [BTreeSet::new(), BTreeSet::new()];
        if let Some(rest) = self.sides(name, &known, &marks, siblings) {
            rest.stored.facts(name, &mut facts[0]);
            rest.live.facts(name, &mut facts[1]);
        }
        facts
    }

    /// Gives the node for a value of an attribute, as it is in a difference.
    pub(crate) fn nodes(&self) -> impl Fn(&str, &Value) -> Node {
        let (known, _) = self.context();
        move |name, value| {
            NodeBuilder::new(self.object.type_name(), &known, &[])
                .field(&self.schema.root, name, value)
                .unwrap_or_default()
        }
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

    fn sides(&self, name: &str, known: &Known, marks: &[Vec<Step>], siblings: &Siblings) -> Option<Unexplained> {
        let builder = NodeBuilder::new(self.object.type_name(), known, marks);
        let side = |object| builder.field(&self.schema.root, name, &attribute(object, name));
        let (stored, live) = match self.reading.children.get(name) {
            Some(children) => {
                let children = Value::from(children.as_slice());
                let anything = Known::default();
                (Node::Null, NodeBuilder::new("", &anything, &[]).build(&children, &Type::like([&children])))
            }
            None => (side(&self.reading.stored)?, side(&self.reading.live)?),
        };
        Some(match inline_list_of(self.object.type_name(), name) {
            Some(list) => list.unexplained(&self.reading.stored, stored, live, siblings),
            None => Unexplained { stored, live, absorbed: BTreeSet::new(), beside_siblings: false },
        })
    }
}

/// A reader without the user's `default_tags` finds them in `tags`, so the two kinds are compared as one.
pub(crate) fn attribute(object: &Value, name: &str) -> Value {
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
