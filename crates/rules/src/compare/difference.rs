//! One difference between two values, and how to find all of them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tfstate::{Object, Path, Segment};

use super::node::Node;
use crate::resource_types::InlineList;

#[derive(Clone)]
pub struct Difference {
    pub(crate) path: Path,
    pub(crate) before: Node,
    pub(crate) after: Node,
    /// One element of a set came or went.
    pub(crate) item: bool,
    pub(crate) absorbed: bool,
    /// The inline list in which this is an item that Terraform won't remove.
    pub(crate) extra_in: Option<&'static InlineList>,
    /// The provider takes the two values for the same.
    pub(crate) is_respelt: bool,
    /// An autoscaler is known to manage this value.
    pub(crate) is_autoscaled: bool,
    /// A create that failed left the state without this value, which the provider works out.
    pub(crate) was_left_unknown: bool,
    pub(crate) undo: Undo,
}

/// What would put a difference back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Undo {
    Apply,
    /// An apply, but only if the code sets the attribute.
    ApplyIfSet,
    ByHand,
}

impl Difference {
    /// Where to start looking within one attribute.
    pub(crate) fn at(path: Path) -> Self {
        Difference {
            path,
            before: Node::Null,
            after: Node::Null,
            item: false,
            absorbed: false,
            extra_in: None,
            is_respelt: false,
            is_autoscaled: false,
            was_left_unknown: false,
            undo: Undo::Apply,
        }
    }

    /// A deletion, as a change to `id`.
    pub fn deletion(object: &Object) -> Self {
        let id = object.id().unwrap_or_else(|| object.address.to_string());
        Difference::at(Path::new("id")).of(Node::Scalar(id.into()), Node::Null)
    }

    pub(crate) fn between(&self, before: &Node, after: &Node, found: &mut Vec<Difference>) {
        use Node::{List, Map, Null, Object, Set};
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
                    self.inside(Segment::Index(index)).between(old, new, found);
                }
            }
            (Set(old), Set(new)) if old.len() == 1 && new.len() == 1 && all_blocks(old) && all_blocks(new) => {
                self.inside(Segment::Index(0)).between(&old[0], &new[0], found);
            }
            (Set(old), Set(new)) if all_blocks(old) && all_blocks(new) => self.blocks(before, after, found),
            (Set(_) | Null, Set(_) | Null) => self.items(before, after, found),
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
            let at = self.inside(Segment::Name(name.clone()));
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
        let old = before.items();
        let new = after.items();
        let label = |item: &Node| {
            let shown = item.masked();
            let name = ["name", "id", "key", "device_name"].iter().find_map(|field| shown[field].as_str());
            name.map(String::from)
        };
        let mut came = BTreeMap::<Option<String>, VecDeque<&Node>>::new();
        for (_, item) in new.iter().filter(|(normalised, _)| !old.contains_key(*normalised)) {
            came.entry(label(item)).or_default().push_back(item);
        }
        for (_, gone) in old.iter().filter(|(normalised, _)| !new.contains_key(*normalised)) {
            let name = label(gone);
            match name.clone().and_then(|label| Some((label, came.get_mut(&name)?.pop_front()?))) {
                Some((label, successor)) => self.inside(Segment::Label(label)).between(gone, successor, found),
                None => found.push(Difference { item: true, ..self.of((*gone).clone(), Node::Null) }),
            }
        }
        let added = came.into_values().flatten();
        found.extend(added.map(|item| Difference { item: true, ..self.of(Node::Null, item.clone()) }));
    }

    pub(crate) fn items(&self, before: &Node, after: &Node, found: &mut Vec<Difference>) {
        if matches!(before, Node::Secret(_)) || matches!(after, Node::Secret(_)) {
            return self.between(before, after, found);
        }
        let old = before.items();
        let new = after.items();
        let gone = old.iter().filter(|(key, _)| !new.contains_key(*key)).map(|(_, item)| ((*item).clone(), Node::Null));
        let came = new.iter().filter(|(key, _)| !old.contains_key(*key)).map(|(_, item)| (Node::Null, (*item).clone()));
        found.extend(gone.chain(came).map(|(before, after)| Difference { item: true, ..self.of(before, after) }));
    }

    fn inside(&self, segment: Segment) -> Difference {
        Difference::at(self.path.join(segment))
    }

    /// The change that would undo it.
    pub(crate) fn reversed(&self) -> Difference {
        self.of(self.after.clone(), self.before.clone())
    }

    pub(crate) fn of(&self, before: Node, after: Node) -> Difference {
        Difference { before, after, ..self.clone() }
    }

    pub(crate) fn facts(&self) -> [BTreeSet<String>; 2] {
        [&self.before, &self.after].map(|side| {
            let mut facts = BTreeSet::new();
            let whole = if self.item { &Node::Set(vec![side.clone()]) } else { side };
            whole.facts(&self.path.without_indexes(), &mut facts);
            facts
        })
    }
}
