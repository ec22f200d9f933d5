//! Carries some differences from one side of a comparison over to the other, and leaves all else as it is.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use tfstate::Segment;
use tfstate::value::is_zero;

use crate::compare::comparison::{Comparison, attribute};
use crate::compare::difference::Difference;
use crate::compare::node::Node;
use crate::compare::siblings::inline_list_of;
use crate::resource_types::InlineList;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Towards {
    /// The live object, with the stored values put back.
    State,
    /// The stored object, with the live values taken in.
    Cloud,
}

/// The attributes that the differences are in, with their new values. Both kinds of tags are under `tags`.
pub fn patched(now: &Comparison, differences: &[&Difference], towards: Towards) -> Map<String, Value> {
    let (base, source) = match towards {
        Towards::State => (&now.reading.live, &now.reading.stored),
        Towards::Cloud => (&now.reading.stored, &now.reading.live),
    };
    let mut by_attribute = BTreeMap::<_, Vec<&Difference>>::new();
    differences.iter().for_each(|one| by_attribute.entry(one.path.attribute()).or_default().push(one));
    let one_attribute = |(name, differences): (&str, Vec<&Difference>)| {
        let mut value = attribute(base, name);
        let source = attribute(source, name);
        let (items, others): (Vec<_>, Vec<_>) =
            differences.into_iter().partition(|one| one.item && one.path.segments().is_empty());
        others.iter().for_each(|one| copy(&mut value, &source, one.path.segments(), name == "tags" || !one.item));
        if !items.is_empty() {
            value = with_items(now, name, [&value, &source], &items, towards);
        }
        (name.to_string(), value)
    };
    by_attribute.into_iter().map(one_attribute).collect()
}

fn copy(into: &mut Value, source: &Value, path: &[Segment], removes_keys: bool) {
    let Some((step, rest)) = path.split_first() else { return *into = source.clone() };
    let position = |list: &Value| match step {
        Segment::Index(index) => Some(*index),
        Segment::Name(label) | Segment::Label(label) => list.as_array()?.iter().position(|item| {
            ["name", "id", "key", "device_name"].iter().find_map(|field| item[field].as_str()) == Some(label)
        }),
    };
    if let (Segment::Name(name), Value::Object(_) | Value::Null) = (step, &into) {
        match (source.get(name), into.as_object_mut()) {
            (None, Some(entries)) if removes_keys => _ = entries.remove(name),
            (inner, _) => copy(&mut into[name], inner.unwrap_or(&Value::Null), rest, removes_keys),
        }
    } else if let (Some(item), Some(from)) = (position(into).and_then(|at| into.get_mut(at)), position(source)) {
        copy(item, &source[from], rest, removes_keys);
    }
}

/// Takes out of a set, or puts into it, just the items that came or went.
fn with_items(
    now: &Comparison,
    name: &str,
    sides: [&Value; 2],
    differences: &[&Difference],
    towards: Towards,
) -> Value {
    let came: BTreeSet<_> = differences.iter().map(|one| one.after.normalised().to_string()).collect();
    let went: BTreeSet<_> = differences.iter().map(|one| one.before.normalised().to_string()).collect();
    let (unwanted, wanted) = if towards == Towards::State { (came, went) } else { (went, came) };
    let [base, source] = sides;
    let set = Items::of(now, name);
    let mut additions = set.parts(source);
    additions.retain(|part| wanted.contains(&set.key(part)));
    let exchanged = set.exchange(base, &unwanted, additions);
    if towards == Towards::Cloud { set.grouped_like(&exchanged, source) } else { exchanged }
}

/// The items of one attribute. A rule counts once for each source that it lists.
pub(super) struct Items<'a> {
    list: Option<&'static InlineList>,
    node: Box<dyn Fn(&Value) -> Node + 'a>,
}

impl<'a> Items<'a> {
    pub fn of(now: &'a Comparison, name: &'a str) -> Self {
        let list = inline_list_of(now.object.type_name(), name);
        let nodes = now.nodes();
        let node = move |item: &Value| {
            let node = nodes(name, &json!([item])).items().into_values().next().cloned().unwrap_or_default();
            list.and_then(|list| list.atoms(&node).pop()).unwrap_or(node)
        };
        Items { list, node: Box::new(node) }
    }

    fn split(&self) -> &[String] {
        self.list.map_or(&[], |list| &list.split.exact)
    }

    /// Equal for two spellings of one item.
    pub fn key(&self, part: &Value) -> String {
        (self.node)(part).normalised().to_string()
    }

    /// Equal for two items that the cloud can't hold at once, such as two routes to one destination.
    pub fn slot(&self, part: &Value) -> String {
        let list = self.list.filter(|list| !list.key.exact.is_empty());
        list.map_or_else(|| self.key(part), |list| list.key_of(&(self.node)(part), ""))
    }

    pub fn parts(&self, items: &Value) -> Vec<Value> {
        let all = items.as_array().into_iter().flatten().flat_map(|item| parts(item, self.split()));
        all.filter(|part| !(self.node)(part).normalised().is_null()).collect()
    }

    /// A plan is empty only if the code lists a rule's sources together just where the provider reads them so.
    fn grouped_like(&self, items: &Value, read: &Value) -> Value {
        let keys = |items: &Value| self.parts(items).iter().map(|part| self.key(part)).collect::<BTreeSet<_>>();
        let held = keys(items);
        let groups = read.as_array().into_iter().flatten().filter(|item| {
            let own = keys(&json!([item]));
            own.len() > 1 && own.is_subset(&held)
        });
        let groups: Vec<_> = groups.cloned().collect();
        let rest = self.exchange(items, &keys(&groups.clone().into()), Vec::new());
        rest.as_array().into_iter().flatten().cloned().chain(groups).collect()
    }

    /// `base`, without the items that have those keys, and with the additions that it lacks.
    pub fn exchange(&self, base: &Value, unwanted: &BTreeSet<String>, additions: Vec<Value>) -> Value {
        let split = self.split();
        let without_unwanted = |item: &Value| {
            let (gone, kept): (Vec<_>, Vec<_>) =
                parts(item, split).into_iter().partition(|one| unwanted.contains(&self.key(one)));
            if gone.is_empty() { Some(item.clone()) } else { kept.into_iter().reduce(|a, b| merged(a, &b, split)) }
        };
        let mut items: Vec<_> = base.as_array().into_iter().flatten().filter_map(without_unwanted).collect();
        let present: BTreeSet<_> = items.iter().flat_map(|item| parts(item, split)).map(|one| self.key(&one)).collect();
        items.extend(additions.into_iter().filter(|part| !present.contains(&self.key(part))));
        items.into()
    }
}

/// One rule for each source that a rule lists.
fn parts(item: &Value, split: &[String]) -> Vec<Value> {
    let mut bare = item.clone();
    for name in split.iter().filter(|name| item.get(name).is_some()) {
        bare[name] = if item[name].is_boolean() { false.into() } else { json!([]) };
    }
    let mut parts = Vec::new();
    for name in split.iter().filter(|name| !is_zero(&item[name])) {
        let each =
            item[name].as_array().map_or(vec![item[name].clone()], |all| all.iter().map(|one| json!([one])).collect());
        parts.extend(each.into_iter().map(|source| {
            let mut part = bare.clone();
            part[name] = source;
            part
        }));
    }
    if parts.is_empty() { vec![item.clone()] } else { parts }
}

fn merged(mut rule: Value, part: &Value, split: &[String]) -> Value {
    for name in split.iter().filter(|name| !is_zero(&part[name])) {
        match (&mut rule[name], &part[name]) {
            (Value::Array(sources), Value::Array(more)) => sources.extend(more.iter().cloned()),
            (flag, on) => *flag = on.clone(),
        }
    }
    rule
}
