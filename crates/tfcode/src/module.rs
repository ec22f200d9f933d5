//! The blocks of one directory, with override files laid over the rest.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::structure::{Attribute, Block, Body};

use crate::file::{CodeError, File};
use crate::syntax::{Declared, declared};

#[derive(Default)]
pub struct Module {
    /// By name. Blocks with no labels, such as `locals`, share one.
    pub blocks: BTreeMap<String, Layers>,
}

/// A block, and then its overrides in order.
#[derive(Default)]
pub struct Layers(pub Vec<Declared>);

impl Module {
    pub fn parse(mut files: Vec<File>) -> Result<Self, CodeError> {
        files.sort_by_key(File::is_override);
        let mut module = Module::default();
        for file in files {
            for one in declared(file)? {
                module.blocks.entry(one.name()).or_default().0.push(one);
            }
        }
        Ok(module)
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = (&String, &Layers)> {
        self.blocks.iter().filter(move |(_, layers)| layers.first().block.has_ident(kind))
    }

    pub fn local(&self, name: &str) -> Option<(&Declared, &Attribute)> {
        self.blocks.get("locals")?.attribute(name)
    }
}

/// The name of the block that a `dynamic` one makes, or else its own.
pub fn block_name(block: &Block) -> &str {
    block.labels.first().filter(|_| block.has_ident("dynamic")).map_or(block.ident.as_str(), |label| label.as_str())
}

pub fn blocks_named<'a>(body: &'a Body, name: &str) -> Vec<&'a Block> {
    body.blocks().filter(|block| block_name(block) == name).collect()
}

impl Layers {
    pub fn first(&self) -> &Declared {
        &self.0[0]
    }

    pub fn attribute(&self, name: &str) -> Option<(&Declared, &Attribute)> {
        self.0.iter().rev().find_map(|one| Some((one, one.block.body.get_attribute(name)?)))
    }

    /// The layer whose word on an attribute or nested block stands.
    pub fn setting(&self, name: &str) -> Option<&Declared> {
        let sets = |body: &Body| body.has_attribute(name) || !blocks_named(body, name).is_empty();
        self.0.iter().rev().find(|one| sets(&one.block.body))
    }

    pub fn nested(&self, name: &str) -> Vec<&Block> {
        self.setting(name).map(|one| blocks_named(&one.block.body, name)).unwrap_or_default()
    }

    pub fn names(&self) -> BTreeSet<&str> {
        let bodies = self.0.iter().map(|one| &one.block.body);
        bodies
            .flat_map(|body| body.attributes().map(|one| one.key.as_str()).chain(body.blocks().map(block_name)))
            .collect()
    }

    /// Unlike other nested blocks, `lifecycle` is overridden argument by argument, and not by an empty list.
    pub fn lifecycle(&self, name: &str) -> Option<&Attribute> {
        let blocks = self.0.iter().rev().flat_map(|one| one.block.body.get_blocks("lifecycle"));
        let mut arguments = blocks.filter_map(|block| block.body.get_attribute(name));
        arguments.find(|argument| argument.value.as_array().is_none_or(|items| !items.is_empty()))
    }
}
