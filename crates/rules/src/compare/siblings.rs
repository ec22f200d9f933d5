//! Explains, item by item, an attribute that shows what sibling resources have made.
//!
//! Each sibling says "this parent has this item". Those items are keyed hashes, so they can be stored and shared
//! between states.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;
use tfstate::value::{is_zero, strings};
use tfstate::{Mode, State};

use super::node::Node;
use super::other_items::OtherItems;
use crate::KeyedHasher;
use crate::dns::usual_name;
use crate::resource_types::{INLINE_LISTS, InlineList, Sibling, TYPES};

pub type SiblingItems = HashSet<String>;

const WHOLE: &str = "*";
/// An item of every sibling, to show that the parent has some.
const ANY: &str = "";

/// The siblings' items that bear on one state.
pub struct Siblings<'a> {
    pub hasher: &'a KeyedHasher,
    /// The parent's. Empty if it is not known.
    pub account: &'a str,
    pub own: &'a SiblingItems,
    pub other_states: &'a OtherItems,
    /// From earlier versions: Terraform has destroyed these siblings, and the parent's copy may still list them.
    pub former: &'a SiblingItems,
}

impl Siblings<'_> {
    fn manage(&self, hash: &str) -> bool {
        self.own.contains(hash) || self.other_states.has(self.account, hash)
    }

    fn once_managed(&self, hash: &str) -> bool {
        self.former.contains(hash) || self.other_states.had(self.account, hash)
    }

    fn are_none(&self) -> bool {
        self.own.is_empty() && self.former.is_empty() && self.other_states.is_empty()
    }
}

/// The strings by which others may refer to an object.
pub fn names_of(attributes: &Value) -> BTreeSet<&str> {
    TYPES
        .identifiers
        .exact
        .iter()
        .filter_map(|name| attributes[name].as_str())
        .filter(|name| !name.is_empty())
        .collect()
}

fn roles_of(type_name: &str) -> impl Iterator<Item = (&'static InlineList, &'static Sibling)> {
    let all = INLINE_LISTS.iter().flat_map(|list| list.siblings.iter().map(move |sibling| (list, sibling)));
    all.filter(move |(_, sibling)| sibling.types.has(type_name))
}

pub fn is_sibling(type_name: &str) -> bool {
    roles_of(type_name).next().is_some()
}

pub fn has_inline_lists(type_name: &str) -> bool {
    INLINE_LISTS.iter().any(|list| list.parents.has(type_name))
}

/// The names of the parents that a sibling belongs to.
pub fn links_of<'a>(type_name: &str, attributes: &'a Value) -> BTreeSet<&'a str> {
    roles_of(type_name).flat_map(|(_, sibling)| sibling.links(attributes)).collect()
}

pub fn sibling_items_of(type_name: &str, attributes: &Value, hasher: &KeyedHasher) -> Vec<String> {
    let mut items = Vec::new();
    for (list, sibling) in roles_of(type_name).filter(|(_, sibling)| has_values(attributes, &sibling.only)) {
        for parent in sibling.links(attributes) {
            let keys = sibling.keys(list, attributes, parent).into_iter().chain([ANY.into()]);
            items.extend(keys.map(|key| list.item_hash(hasher, parent, &key)));
        }
    }
    items
}

pub fn stored_sibling_items(state: &State, hasher: &KeyedHasher) -> SiblingItems {
    let managed = state.objects.iter().filter(|object| object.address.resource.mode == Mode::Managed);
    let siblings = managed.filter(|object| is_sibling(object.type_name()));
    siblings.flat_map(|one| sibling_items_of(one.type_name(), &one.attributes.value(), hasher)).collect()
}

pub fn inline_list_of(type_name: &str, attribute: &str) -> Option<&'static InlineList> {
    INLINE_LISTS.iter().find(|list| list.attributes.has(attribute) && list.parents.has(type_name))
}

/// Whether some state manages a child of the object that has this type and name.
pub fn has_managed_children(type_name: &str, name: &str, siblings: &Siblings) -> bool {
    let mut lists = INLINE_LISTS.iter().filter(|list| list.look_up.is_some() && list.parents.has(type_name));
    lists.any(|list| {
        let hash = list.item_hash(siblings.hasher, name, ANY);
        siblings.manage(&hash)
    })
}

/// The attributes that can hide an unexpected item even while the state and the cloud agree.
pub fn exhaustive_attributes(type_name: &str) -> impl Iterator<Item = &'static String> {
    INLINE_LISTS
        .iter()
        .filter(move |m| m.exhaustive && m.parents.has(type_name))
        .flat_map(|list| &list.attributes.exact)
}

/// Each list with items that can't be mixed with siblings: its attribute, the hash that any sibling of it has, and the
/// hashes of its items.
pub fn exclusive_lists(
    type_name: &str,
    attributes: &Value,
    hasher: &KeyedHasher,
) -> Vec<(&'static str, String, Vec<String>)> {
    let id = attributes["id"].as_str().unwrap_or_default();
    let hashes = |list: &'static InlineList| {
        let name = list.attributes.exact.first()?;
        let item = |item: &Value| match item {
            Value::Object(fields) => {
                Node::Object(fields.iter().map(|(name, one)| (name.clone(), field(one))).collect())
            }
            scalar => Node::Scalar(scalar.clone()),
        };
        let given = attributes[name].as_array()?.iter().filter(|item| !strings(item).is_empty());
        let keys = given.flat_map(|one| list.atoms(&item(one))).map(|atom| list.key_of(&atom, id));
        let items: Vec<_> = keys.map(|key| list.item_hash(hasher, id, &key)).collect();
        (!items.is_empty()).then(|| (name.as_str(), list.item_hash(hasher, id, ANY), items))
    };
    INLINE_LISTS
        .iter()
        .filter(|list| list.exhaustive && list.look_up.is_none() && list.parents.has(type_name))
        .filter_map(hashes)
        .collect()
}

fn field(value: &Value) -> Node {
    match value {
        Value::Array(items) => Node::Set(items.iter().cloned().map(Node::Scalar).collect()),
        scalar => Node::Scalar(scalar.clone()),
    }
}

pub fn has_values(attributes: &Value, wanted: &BTreeMap<String, String>) -> bool {
    wanted.iter().all(|(name, wanted)| match text(&attributes[name]) {
        _ if name.ends_with("protocol") => protocol(&attributes[name]) == *wanted,
        actual if wanted == "*" => !actual.is_empty(),
        actual => actual == *wanted,
    })
}

fn text(value: &Value) -> String {
    match value {
        _ if is_zero(value) => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn protocol(value: &Value) -> String {
    let name = text(value).to_lowercase();
    let known = [("all", "-1"), ("6", "tcp"), ("17", "udp"), ("1", "icmp"), ("58", "icmpv6")];
    known.iter().find(|(other, _)| *other == name).map_or(name.clone(), |(_, usual)| (*usual).into())
}

impl Sibling {
    fn links<'a>(&self, attributes: &'a Value) -> Vec<&'a str> {
        let links = self.link.exact.iter().flat_map(|link| strings(&attributes[link]));
        match self.link_part {
            Some(position) => links.filter_map(|link| link.split('/').nth(position)).collect(),
            None => links.map(|link| link.trim_start_matches("/hostedzone/")).collect(),
        }
    }

    fn keys(&self, list: &InlineList, attributes: &Value, parent: &str) -> Vec<String> {
        match &self.value {
            Some(name) => strings(&attributes[name]).into_iter().map(String::from).collect(),
            None if !self.makes.exact.is_empty() => self.makes.exact.clone(),
            None if self.item.is_empty() => vec![WHOLE.into()],
            None => {
                let fields = self.item.iter().map(|(name, source)| (name.clone(), field(&attributes[source])));
                let item = Node::Object(fields.collect());
                list.atoms(&item).iter().map(|atom| list.key_of(atom, parent)).collect()
            }
        }
    }
}

/// An inline list with all that siblings account for taken out of both sides.
pub struct Unexplained {
    pub stored: Node,
    pub live: Node,
    /// Unexpected items that an apply has already copied into the state, by their normalised value.
    pub absorbed: BTreeSet<String>,
    /// Terraform won't remove an extra item, because the attribute is not in the code.
    pub beside_siblings: bool,
}

impl InlineList {
    fn item_hash(&self, hasher: &KeyedHasher, parent: &str, key: &str) -> String {
        let group =
            [self.parents.exact.first(), self.attributes.exact.first()].map(|name| name.map_or("", String::as_str));
        // These hashes are stored, so the empty part stays.
        hasher.hash(["", group[0], group[1], parent, key])
    }

    /// One item for each source that `item` lists.
    pub(crate) fn atoms(&self, item: &Node) -> Vec<Node> {
        let Node::Object(fields) = item else { return vec![item.clone()] };
        let (sources, common): (BTreeMap<_, _>, BTreeMap<_, _>) =
            fields.clone().into_iter().partition(|(name, _)| self.split.has(name));
        let mut atoms = Vec::new();
        for (name, source) in sources.into_iter().filter(|(_, source)| !source.normalised().is_null()) {
            let each = match source {
                Node::List(items) | Node::Set(items) => items.into_iter().map(|item| Node::Set(vec![item])).collect(),
                single => vec![single],
            };
            atoms.extend(
                each.into_iter()
                    .map(|one| Node::Object(common.clone().into_iter().chain([(name.clone(), one)]).collect())),
            );
        }
        if atoms.is_empty() { vec![item.clone()] } else { atoms }
    }

    pub(crate) fn key_of(&self, atom: &Node, parent: &str) -> String {
        let item = atom.plain();
        if !item.is_object() {
            return text(&item);
        }
        if !self.firewall {
            let part = |field: &String| if self.dns { usual_name(&text(&item[field])) } else { text(&item[field]) };
            return self.key.exact.iter().map(part).collect::<Vec<_>>().join(" ");
        }
        let protocol = protocol(&item["protocol"]);
        let has_ports = ["tcp", "udp", "icmp", "icmpv6"].contains(&protocol.as_str());
        let ports =
            if has_ports { format!("{}-{}", text(&item["from_port"]), text(&item["to_port"])) } else { String::new() };
        let named = self.split.exact.iter().flat_map(|field| strings(&item[field])).next().unwrap_or(parent);
        // A group in another account is written `account/group`.
        let source = named.split_once("/sg-").map_or(named.to_lowercase(), |(_, id)| format!("sg-{id}"));
        format!("{protocol} {ports} {source}")
    }

    /// Whether a sibling that has left its state accounted for this item, or for the whole attribute.
    pub(crate) fn once_had(&self, parent: &Value, item: &Node, siblings: &Siblings) -> bool {
        let key = self.key_of(item, parent["id"].as_str().unwrap_or_default());
        let had = |name: &str, key: &str| siblings.once_managed(&self.item_hash(siblings.hasher, name, key));
        names_of(parent).iter().any(|name| had(name, WHOLE) || (!key.is_empty() && had(name, &key)))
    }

    pub(crate) fn has_siblings(&self, parent: &Value, siblings: &Siblings) -> bool {
        names_of(parent).iter().any(|name| siblings.manage(&self.item_hash(siblings.hasher, name, ANY)))
    }

    pub fn unexplained(&self, parent: &Value, stored: Node, live: Node, siblings: &Siblings) -> Unexplained {
        let id = parent["id"].as_str().unwrap_or_default();
        let names = if siblings.are_none() { BTreeSet::new() } else { names_of(parent) };
        let any_hash = |key: &str, is_it: &dyn Fn(&str) -> bool| {
            names.iter().any(|name| is_it(&self.item_hash(siblings.hasher, name, key)))
        };
        let managed = |key: &str| any_hash(key, &|hash| siblings.manage(hash));
        let managed_here = |key: &str| any_hash(key, &|hash| siblings.own.contains(hash));
        let former = |key: &str| any_hash(key, &|hash| siblings.once_managed(hash));
        let mut rest = Unexplained { stored, live, absorbed: BTreeSet::new(), beside_siblings: managed(ANY) };
        if managed(WHOLE) || (former(WHOLE) && rest.live.normalised().is_null()) {
            (rest.stored, rest.live) = (Node::Null, Node::Null);
            return rest;
        }
        for side in [&mut rest.stored, &mut rest.live] {
            match side {
                Node::Map(entries) => entries.retain(|key, _| !managed(key)),
                Node::List(items) | Node::Set(items) => {
                    *side = Node::Set(items.iter().flat_map(|item| self.atoms(item)).collect())
                }
                _ => {}
            }
        }
        if let Node::Set(items) = &mut rest.live {
            items.retain(|item| !managed(&self.key_of(item, id)));
        }
        let live = rest.live.items();
        rest.beside_siblings |= rest.stored.normalised().is_null();
        match &mut rest.stored {
            Node::Set(items) => {
                // A sibling's item in the parent's copy shows that the copy was refreshed, and is not what the code says.
                let refreshed = self.exhaustive && items.iter().any(|item| managed_here(&self.key_of(item, id)));
                let destroyed =
                    |item: &Node| former(&self.key_of(item, id)) && !live.contains_key(&item.normalised().to_string());
                items.retain(|item| !managed(&self.key_of(item, id)) && !destroyed(item));
                if refreshed {
                    rest.absorbed = items.drain(..).map(|item| item.normalised().to_string()).collect();
                }
            }
            Node::Map(entries) => {
                entries.retain(|key, _| !former(key) || matches!(&rest.live, Node::Map(live) if live.contains_key(key)))
            }
            _ => {}
        }
        rest
    }
}
