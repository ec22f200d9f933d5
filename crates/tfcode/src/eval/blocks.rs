//! The instances of a block, and the arguments of each.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::Span;
use hcl_edit::structure::{Attribute, Block, Body};
use tfstate::Key;

use super::evaluator::Scope;
use super::place::{Container, Entry, Site, Step, Within};
use super::policy;
use super::value::{Data, Origin, Sample, Val};
use crate::module::{Layers, block_name, blocks_named};

pub const META_ARGUMENTS: [&str; 7] =
    ["count", "for_each", "depends_on", "provider", "lifecycle", "provisioner", "connection"];
/// More instances than this are taken as an unknown number.
const MAX_COUNT: i128 = 100_000;

const GUESSED_KEY: &str = "unknown instance ";

/// Whether the key stands for however many instances there are.
pub(super) fn is_a_guess(key: &Key) -> bool {
    matches!(key, Key::Name(name) if name.starts_with(GUESSED_KEY))
}

/// The arguments of every instance in one environment, by address.
pub type Snapshot = BTreeMap<String, Val>;

/// An import's name in a snapshot. Objects of different types may have one id.
pub fn import_of(type_name: &str, id: &str) -> String {
    format!("the import of {type_name} {id}")
}

pub(super) enum Repetition {
    Once,
    Count,
    ForEach,
    /// One instance stands for however many there are.
    Unknown,
}

/// One instance of a block.
pub(super) struct Repeat<'s> {
    pub key: Option<Key>,
    pub scope: Scope<'s>,
}

impl Repeat<'_> {
    pub fn suffix(&self) -> String {
        self.key.as_ref().map(Key::to_string).unwrap_or_default()
    }
}

impl<'s> Scope<'s> {
    pub(super) fn argument(&self, layers: &Layers, name: &str) -> Option<Val> {
        layers.attribute(name).map(|(declared, attribute)| self.in_block(declared).value(&attribute.value))
    }

    /// OpenTofu's `enabled`.
    fn enabled(&self, layers: &Layers) -> Option<Val> {
        layers.lifecycle("enabled").map(|enabled| self.in_block(layers.first()).value(&enabled.value))
    }

    /// Whether the code alone says which instances a block has.
    pub(super) fn knows_instances(&self, layers: &Layers) -> bool {
        match (self.argument(layers, "count"), self.argument(layers, "for_each")) {
            (Some(count), _) => count.as_integer().is_some_and(|count| count <= MAX_COUNT),
            (_, Some(collection)) => collection.as_map().is_some() || collection.is_known() && !collection.is_null(),
            _ => self.enabled(layers).is_none_or(|enabled| enabled.as_bool().is_some()),
        }
    }

    pub(super) fn instances(&self, layers: &Layers) -> (Repetition, Vec<Repeat<'s>>) {
        let counted = |index: Val| self.with("count", Val::computed(Data::Map([("index".into(), index)].into())));
        let unknown = |of: &Val, scope: Scope<'s>| {
            (Repetition::Unknown, vec![Repeat { key: Some(Key::Name(format!("{GUESSED_KEY}{:x}", of.hash()))), scope }])
        };
        if let Some(count) = self.argument(layers, "count") {
            let one = |index: i64| Repeat { key: Some(Key::Index(index)), scope: counted(Val::integer(index.into())) };
            return match count.as_integer().filter(|count| *count <= MAX_COUNT) {
                Some(count) => (Repetition::Count, (0..).take_while(|at| i128::from(*at) < count).map(one).collect()),
                None => match self.stored_keys(layers).len() {
                    0 => unknown(&count, counted(Val::unknown("index", [&count]))),
                    stored => (Repetition::Count, (0..).take(stored).map(one).collect()),
                },
            };
        }
        let Some(collection) = self.argument(layers, "for_each") else {
            let only = Repeat { key: None, scope: self.clone() };
            let is_off = self.enabled(layers).and_then(|enabled| enabled.as_bool()) == Some(false);
            return (Repetition::Once, Vec::from_iter((!is_off).then_some(only)));
        };
        // Only a set may stand here, and a state writes one as a list.
        let collection = match collection.data() {
            Data::List(items) => Val::set(items.clone(), Origin::follows(&collection)),
            _ => collection,
        };
        let one = |(key, value): (Val, Val)| Repeat {
            key: key.as_text().map(Key::Name),
            scope: self.with_element("each", key, value),
        };
        match collection.pairs() {
            Some(pairs) => (Repetition::ForEach, pairs.into_iter().map(one).collect()),
            None if let keys @ [_, ..] = &self.stored_keys(layers)[..] => {
                let name = |key: &Key| {
                    if let Key::Name(name) = key { Some((Val::text(name), collection.get(name))) } else { None }
                };
                (Repetition::ForEach, keys.iter().filter_map(name).map(one).collect())
            }
            None => {
                let probe = self.evaluator.probe(&collection);
                unknown(&collection, self.with_element("each", probe.key, probe.value))
            }
        }
    }

    /// Where a resource's instances can't be worked out, the state says which there are.
    fn stored_keys(&self, layers: &Layers) -> Vec<Key> {
        let start = self.address_of(&layers.first().name()) + "[";
        let all = self
            .evaluator
            .world
            .stored
            .iter()
            .flat_map(|stored| &stored.0)
            .filter(|_| !layers.first().block.has_ident("module"));
        all.filter(|(address, _)| address.starts_with(&start))
            .filter_map(|(_, object)| object.address.key.clone())
            .collect()
    }

    pub(super) fn entry(&self, attribute: &Attribute) -> Entry {
        let value = attribute.value.span().unwrap_or_default();
        Entry { key: Step::Name(attribute.key.as_str().into()), site: self.site(attribute), value }
    }

    /// Of a top-level block with its overrides, and without the arguments that are Terraform's own.
    pub(super) fn arguments(&self, layers: &Layers) -> Val {
        let names = layers.names().into_iter().filter(|name| !META_ARGUMENTS.contains(name));
        let sources = names.filter_map(|name| {
            let declared = layers.setting(name)?;
            Some((name, self.in_block(declared), &declared.block.body))
        });
        let first = layers.first();
        assemble(self.in_block(first).site(&first.block), &first.block.body, sources)
    }

    fn nested_block(&self, block: &Block) -> Val {
        let body = &block.body;
        let names: BTreeSet<_> =
            body.attributes().map(|one| one.key.as_str()).chain(body.blocks().map(block_name)).collect();
        assemble(self.site(block), body, names.into_iter().map(|name| (name, self.clone(), body)))
    }

    /// The attributes of a whole file that `is_wanted`.
    pub fn attributes_of_file(&self, body: &Body, is_wanted: impl Fn(&str) -> bool) -> Val {
        let wanted = || body.attributes().filter(|one| is_wanted(one.key.as_str()));
        let values = wanted().map(|one| (one.key.as_str().into(), self.value(&one.value))).collect();
        let entries = wanted().map(|one| self.entry(one)).collect();
        let container =
            Container { site: self.site_at(0..self.file.text.len()), within: Within::File, entries, last: None };
        Val::new(Data::Map(values), Origin::Written(container))
    }

    /// All the blocks of one name, as a list.
    pub fn blocks(&self, blocks: &[&Block], mut from: Vec<Val>) -> Val {
        let mut items = Vec::new();
        let mut is_known = true;
        for block in blocks {
            if !block.has_ident("dynamic") {
                items.push(self.nested_block(block));
                continue;
            }
            let made = self.dynamic(block);
            is_known &= made.as_slice().is_some();
            items.extend(made.items().unwrap_or_else(|| vec![made.clone()]));
            from.push(made);
        }
        if is_known { Val::computed(Data::List(items)) } else { Val::unknown("blocks", &items) }
            .from(Origin::gathered(&from))
    }

    fn dynamic(&self, block: &Block) -> Val {
        let content = block.body.get_blocks("content").next();
        let Some((content, each)) = content.zip(block.body.get_attribute("for_each")) else { return Val::error() };
        let iterator = block.body.get_attribute("iterator").and_then(|one| one.value.as_variable());
        let name = iterator.map_or(block_name(block), |iterator| iterator.as_str());
        let collection = self.value(&each.value);
        let make = |key: Val, value: Val| self.with_element(name, key, value).nested_block(content);
        let sample =
            (self.evaluator.world.takes_samples || collection.is_unknown()).then(|| self.sample(&collection, make));
        let made = |(key, element): (Val, Val)| {
            let value = make(key, element.clone());
            value.from(Origin::Made { value: value.clone(), element })
        };
        let list = match (collection.pairs(), &sample) {
            (Some(pairs), _) => Val::computed(Data::List(pairs.into_iter().map(made).collect())),
            (None, Some(sample)) if collection.is_unknown() => Val::unknown("dynamic", [&collection, &sample.value]),
            (None, _) => Val::error(),
        };
        list.from(Origin::Gathered { from: Vec::new(), sample })
    }

    fn sample(&self, collection: &Val, make: impl Fn(Val, Val) -> Val) -> Sample {
        let probe = self.evaluator.probe(collection);
        Sample { probe: probe.id, collection: collection.clone(), key: None, value: make(probe.key, probe.value) }
    }

    /// The arguments of one instance of a block in this module instance.
    pub fn arguments_of(&self, name: &str, key: Option<&Key>) -> Option<Val> {
        let layers = self.block(name)?;
        let (_, instances) = self.instances(layers);
        Some(instances.iter().find(|one| one.key.as_ref() == key)?.scope.arguments(layers))
    }

    /// An empty list, to which an instance of a block with `for_each` can be added.
    pub fn room_for_an_instance(&self, layers: &Layers) -> Option<Val> {
        let collection = self.argument(layers, "for_each")?;
        let sample = self.sample(&collection, |key, value| self.with_element("each", key, value).arguments(layers));
        Some(Val::new(Data::List(Vec::new()), Origin::Gathered { from: Vec::new(), sample: Some(sample) }))
    }

    /// Adds all in this module instance, and in those that it calls, that a plan could show.
    pub fn add_to(&self, snapshot: &mut Snapshot) {
        for (name, layers) in self.call().into_iter().flat_map(|call| &call.module.blocks) {
            let kind = layers.first().block.ident.as_str();
            if kind == "import" {
                layers.0.iter().for_each(|one| self.add_import(&Layers(vec![one.clone()]), snapshot));
            } else if !["resource", "data", "provider", "module"].contains(&kind)
                || name.starts_with(policy::DATA_SOURCE)
            {
                continue;
            }
            for one in self.instances(layers).1.iter().filter(|_| kind != "import") {
                match name.strip_prefix("module.").and_then(|name| one.scope.called(name, &one.suffix())) {
                    Some(inner) => inner.add_to(snapshot),
                    None => _ = snapshot.insert(self.address_of(name) + &one.suffix(), one.scope.arguments(layers)),
                }
            }
        }
    }

    fn add_import(&self, import: &Layers, snapshot: &mut Snapshot) {
        let target = import.attribute("to").map(|(_, to)| to.value.to_string()).unwrap_or_default();
        let without_keys: String = target.split('[').map(|part| part.rsplit(']').next().unwrap_or_default()).collect();
        let type_name = without_keys.rsplit('.').nth(1).unwrap_or_default().trim_matches([' ', '"']);
        for id in self.instances(import).1.iter().filter_map(|one| one.scope.argument(import, "id")) {
            snapshot.insert(import_of(type_name, &id.as_text().unwrap_or_else(|| id.hash().to_string())), id);
        }
    }
}

/// A block's value. Each source is a name, with the scope and body that set it. New arguments go into `body`.
fn assemble<'a>(site: Site, body: &Body, sources: impl Iterator<Item = (&'a str, Scope<'a>, &'a Body)>) -> Val {
    let last = body.iter().last().and_then(Span::span);
    let mut values = BTreeMap::new();
    let mut entries = Vec::new();
    for (name, scope, source) in sources {
        let value = match source.get_attribute(name) {
            Some(attribute) => {
                entries.push(scope.entry(attribute));
                scope.value(&attribute.value)
            }
            None => {
                let bare =
                    Container { site: site.clone(), within: Within::Block, entries: Vec::new(), last: last.clone() };
                let room = Val::new(Data::Map(BTreeMap::new()), Origin::Written(bare)).get(name);
                scope.blocks(&blocks_named(source, name), vec![room])
            }
        };
        values.insert(name.to_string(), value);
    }
    Val::new(Data::Map(values), Origin::Written(Container { site, within: Within::Block, entries, last }))
}
