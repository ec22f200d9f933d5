//! Works out the element that a loop lacks, and the block behind a policy's statement.

use serde_json::{Map, Value};
use tfstate::Type;
use tfstate::value::is_zero;

use super::candidate::Candidate;
use super::change::{Action, Change};
use super::fit::{fit, part};
use super::push::{Candidates, Tracer};
use super::wanted::Wanted;
use crate::eval::Sample;
use crate::eval::{Data, Origin, Step, Val, policy};
use crate::same::as_text;
use crate::same::items;
use crate::writing::print::{is_needed, takes_blocks};

/// The element that a sample's loop needs, and the edits elsewhere that go with it.
#[derive(Default)]
struct Element<'t> {
    key: Option<Value>,
    value: Value,
    besides: Candidate<'t>,
}

/// The changes that give a sample the wanted value. Empty values are left out, unless `with_empty`.
fn filling<'t>(sample: &Val, wanted: &Value, ty: &'t Type, with_empty: bool) -> Vec<Change<'t>> {
    let (Some(fields), Some(made)) = (wanted.as_object(), sample.as_map()) else {
        return match sample.as_slice() {
            _ if sample.is_known() && fit(sample, wanted, ty).is_exact() => Vec::new(),
            Some([only]) if let [item] = items(wanted) => {
                filling(only, item, ty.element(0), with_empty).iter().map(|one| one.under(Step::Index(0))).collect()
            }
            _ => vec![Change::whole(Action::Set(wanted.clone()), ty)],
        };
    };
    let mut changes = Vec::new();
    for (name, value) in fields.iter().filter(|(name, _)| made.contains_key(*name)) {
        let inner = part(sample, name);
        let field = ty.field(name);
        let is_wanted = !is_zero(value) || field.is_some_and(|field| is_needed(name, field, value));
        let own = match field.filter(|field| takes_blocks(field) && inner.as_slice().is_none_or(<[Val]>::is_empty)) {
            Some(field) => items(value)
                .iter()
                .map(|item| Change::whole(Action::Append(item.clone()), field.ty.element(0)))
                .collect(),
            None if is_wanted || (with_empty && !inner.is_known()) => {
                filling(&inner, value, ty.member(name), with_empty)
            }
            None => Vec::new(),
        };
        changes.extend(own.iter().map(|change| change.under(Step::Name(name.clone()))));
    }
    changes
}

/// A key for a new entry, from what tells it apart.
fn key_for(item: &Value, collection: &Val) -> String {
    let telling =
        ["name", "id", "sid", "description", "from_port", "port", "policy_arn"].iter().map(|name| &item[name]);
    let text = telling
        .chain([item])
        .filter_map(as_text)
        .find(|text| !text.is_empty())
        .unwrap_or("accepted".into())
        .to_lowercase();
    let words: Vec<_> = text
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let stem: String = words.join("_").chars().take(40).collect();
    let stem = if stem.starts_with(char::is_alphabetic) { stem } else { format!("port_{stem}") };
    let mut keys = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}_{n}") });
    keys.find(|key| collection.get(key).is_error()).unwrap_or(stem)
}

impl Tracer<'_> {
    fn element<'t>(&self, sample: &Sample, wanted: &Value, ty: &'t Type, with_empty: bool) -> Element<'t> {
        let mut element = Element::default();
        for change in filling(&sample.value, wanted, ty, with_empty) {
            let mut candidates = self.push(&sample.value, &change);
            candidates.sort_by_key(|one| (!one.probed.iter().any(|probed| probed.id == sample.probe), one.rank));
            let Some(mut best) = candidates.into_iter().next() else { continue };
            for probed in best.probed.extract_if(.., |probed| probed.id == sample.probe) {
                match probed.is_key {
                    true => element.key = probed.change.applied(Value::Null),
                    false => element.value = probed.change.applied(element.value.clone()).unwrap_or(element.value),
                }
            }
            element.besides = element.besides.and(&best);
        }
        element
    }

    /// It has the fields that it needs, and those that all its neighbours have. Failing that, it has every field.
    pub(super) fn new_element<'t>(&self, sample: &Sample, change: &Change<'t>) -> Candidates<'t> {
        let (wanted, key) = match (&change.action, &change.path[..], &sample.key) {
            (Action::Append(item), [], None) => (item, None),
            (Action::Set(value), [Step::Name(key)], Some(made)) => (value, Some((key, made))),
            _ => return Vec::new(),
        };
        let mut least = self.element(sample, wanted, change.ty, false);
        let mut full = self.element(sample, wanted, change.ty, true);
        let for_key = key.and_then(|(key, made)| self.push(made, &Change::set(key.as_str())).into_iter().next());
        for probed in for_key.iter().flat_map(|candidate| &candidate.probed).filter(|probed| probed.id == sample.probe)
        {
            for element in [&mut least, &mut full] {
                match probed.is_key {
                    true => element.key = probed.change.applied(Value::Null),
                    false => element.value = probed.change.applied(element.value.clone()).unwrap_or_default(),
                }
            }
        }
        let neighbours: Vec<_> = sample.collection.pairs().unwrap_or_default();
        let is_usual =
            |name: &String| !neighbours.is_empty() && neighbours.iter().all(|(_, one)| !part(one, name).is_null());
        if let (Some(own), Some(all)) = (least.value.as_object_mut(), full.value.as_object()) {
            own.extend(
                all.iter()
                    .filter(|(name, _)| is_usual(name))
                    .map(|(name, value)| (name.clone(), value.clone()))
                    .collect::<Map<_, _>>(),
            );
        }
        let others = (full.value != least.value).then_some(full);
        [least]
            .into_iter()
            .chain(others)
            .flat_map(|element| self.with_element(&sample.collection, element, wanted))
            .collect()
    }

    fn with_element<'t>(&self, collection: &Val, element: Element<'t>, wanted: &Value) -> Candidates<'t> {
        let Element { key, value, besides } = element;
        let is_by_switch = value.is_null() && key.is_none();
        let change = match (collection.data(), key.as_ref().and_then(as_text)) {
            (Data::Map(_), key) => {
                let value = if value.is_null() { Value::Object(Map::new()) } else { value };
                Change::set(value).under(Step::Name(key.unwrap_or_else(|| key_for(wanted, collection))))
            }
            (Data::Unknown(_) | Data::Null | Data::Error, Some(key)) if !value.is_null() => {
                Change::set(value).under(Step::Name(key))
            }
            _ => Change::whole(
                Action::Append(if value.is_null() { key.unwrap_or_default() } else { value }),
                &Type::Dynamic,
            ),
        };
        // Where the content takes nothing from the element, setting its values may be what switches the block on.
        let alone =
            (is_by_switch && (!besides.edits.is_empty() || !besides.probed.is_empty())).then(|| besides.clone());
        let with_element = if is_by_switch && !matches!(*collection.origin, Origin::Choice { .. }) {
            Vec::new()
        } else {
            self.push(collection, &change)
        };
        alone.into_iter().chain(with_element.into_iter().map(|one| one.and(&besides))).collect()
    }

    pub(super) fn new_statement<'t>(&self, blocks: &Val, change: &Change<'t>) -> Candidates<'t> {
        let (Action::Append(statement), []) = (&change.action, &change.path[..]) else { return Vec::new() };
        let block = Change::whole(Action::Append(policy::block_for(statement)), &policy::STATEMENT);
        self.push(blocks, &Change { is_block: true, ..block })
    }

    pub(super) fn statement<'t>(&self, statement: &Val, block: &Val, change: &Change<'t>) -> Candidates<'t> {
        if change.removes_it() {
            return self.push(block, change);
        }
        let before = statement.json().unwrap_or_default();
        let Some(after) = change.applied(before.clone()) else { return Vec::new() };
        let wanted =
            Wanted { before: &policy::block_for(&before), after: &policy::block_for(&after), ty: &policy::STATEMENT };
        let each: Vec<_> = wanted.changes(block).unwrap_or_default().iter().map(|one| self.push(block, one)).collect();
        match &each[..] {
            [only] => only.clone(),
            all => Vec::from_iter(
                all.iter()
                    .try_fold(Candidate::default(), |sum, one| Some(sum.and(one.iter().min_by_key(|one| one.rank)?))),
            ),
        }
    }
}
