//! What is kept of a state to judge the next version by: a small entry for each object, and none of its values.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use tfstate::{Mode, Object, State};

use crate::object::KeyForVersions;
use crate::resource_types::{Data, data_in, has_remote_object, judged_on_write};

/// Outlines are never stored, so their hashes need to agree only within one process.
static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[derive(Debug, Default)]
pub struct Outline {
    /// Managed objects, sorted by address.
    pub(super) entries: Vec<Entry>,
    pub(super) data_sources: usize,
    pub(super) tofu_registry: bool,
    pub(super) without_provider: Vec<String>,
    content: u64,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub address: Box<str>,
    pub key: KeyForVersions,
    /// For a type with attributes that can take drift in: a hash of those, or 0 if they are empty.
    judged: Option<u32>,
    schema_version: u64,
    pub deposed: bool,
    /// It stands for something in a cloud, has an id, and is not waiting to be replaced.
    pub is_lasting: bool,
    pub data: Option<Data>,
}

impl Entry {
    pub fn is_same_object(&self, other: &Entry) -> bool {
        self.key.is_same(&other.key)
    }

    /// Whether `successor`, at the same address, shows that this object has gone. An upgrade of the provider can
    /// change how ids are spelt.
    pub fn is_replaced_by(&self, successor: &Entry) -> bool {
        self.is_lasting && self.schema_version == successor.schema_version
    }
}

impl Outline {
    pub fn of(state: &State) -> Self {
        let mut outline = Outline::default();
        state.objects.iter().for_each(|object| outline.add(object));
        outline.finish(state)
    }

    pub(super) fn add(&mut self, object: &Object) {
        let address = object.address.to_string();
        let attributes = object.attributes.hash(&*KEYS);
        self.include((&address, &object.deposed, object.tainted, attributes));
        self.tofu_registry |= object.provider.host == "registry.opentofu.org";
        if object.address.resource.mode == Mode::Data {
            self.data_sources += 1;
            return;
        }
        let [id, arn] = object.attributes.texts(["id", "arn"]);
        let judged = Some(judged_on_write(object.type_name())).filter(|names| !names.is_empty());
        self.entries.push(Entry {
            judged: judged.map(|names| object.attributes.hash_of(names, &*KEYS) as u32),
            address: address.into(),
            key: KeyForVersions::new(id.as_deref(), arn.as_deref(), attributes, &*KEYS),
            schema_version: object.schema_version,
            deposed: object.deposed.is_some(),
            is_lasting: id.is_some() && !object.tainted && has_remote_object(&object.provider),
            data: data_in(object.type_name()),
        });
    }

    /// Takes from `state` all but its objects, which have been added.
    pub(super) fn finish(mut self, state: &State) -> Self {
        state.outputs.iter().for_each(|(name, output)| self.include((name, output.hash(&*KEYS))));
        self.entries.sort_unstable_by(|a, b| a.address.cmp(&b.address));
        self.entries.shrink_to_fit();
        Outline { without_provider: state.without_provider.clone(), ..self }
    }

    /// A sum, so that order plays no part.
    fn include(&mut self, part: impl std::hash::Hash) {
        self.content = self.content.wrapping_add(KEYS.hash_one(part));
    }

    /// Whether the two record the same objects and outputs, however each is laid out and numbered.
    pub fn same_content(&self, other: &Outline) -> bool {
        self.content == other.content
    }

    /// The old and new address of each object that may have taken drift in since `old`.
    pub fn may_have_absorbed(&self, old: &Outline) -> Vec<(String, String)> {
        let mut earlier = HashMap::<_, Vec<_>>::new();
        old.current()
            .filter(|entry| entry.judged.is_some())
            .for_each(|entry| earlier.entry(entry.key.id).or_default().push(entry));
        let addresses = |new: &Entry| {
            let same = earlier.get(&new.key.id)?.iter().filter(|old| old.is_same_object(new));
            let old = same.max_by_key(|old| old.address == new.address).filter(|old| old.judged != new.judged)?;
            Some((old.address.to_string(), new.address.to_string()))
        };
        self.current().filter(|entry| entry.judged.is_some_and(|hash| hash != 0)).filter_map(addresses).collect()
    }

    pub(super) fn current(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.deposed)
    }

    /// The current and deposed objects of one instance.
    pub(super) fn at(&self, address: &str) -> &[Entry] {
        let from = &self.entries[self.entries.partition_point(|entry| *entry.address < *address)..];
        &from[..from.iter().take_while(|entry| *entry.address == *address).count()]
    }
}
