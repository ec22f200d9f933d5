//! The blocks of one directory, with override files laid over the rest.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use hcl_edit::structure::{Attribute, Block, Body};

use crate::file::{CodeError, File};
use crate::syntax::{Declared, declared};

/// The arguments of a module call that are Terraform's own.
pub const CALL_SETTINGS: [&str; 6] = ["source", "version", "count", "for_each", "providers", "depends_on"];

#[derive(Default)]
pub struct Module {
    /// By name. Blocks with no labels, such as `locals`, share one.
    pub blocks: BTreeMap<String, Layers>,
    /// Each local's block, and its position there.
    locals: HashMap<String, (Arc<Declared>, usize)>,
}

/// A block, and then its overrides in order.
#[derive(Default)]
pub struct Layers(pub Vec<Arc<Declared>>);

impl Module {
    pub fn parse(files: Vec<File>) -> Result<Self, CodeError> {
        let each = files.into_iter().map(|file| declared(Arc::new(file)));
        Ok(Module::of(each.collect::<Result<Vec<_>, _>>()?.concat()))
    }

    pub fn of(mut blocks: Vec<Arc<Declared>>) -> Self {
        blocks.sort_by_key(|one| one.file.is_override());
        let mut module = Module::default();
        for one in blocks {
            for (position, part) in one.block.body.iter().enumerate().filter(|_| one.block.has_ident("locals")) {
                module
                    .locals
                    .extend(part.as_attribute().map(|local| (local.key.as_str().into(), (one.clone(), position))));
            }
            module.blocks.entry(one.name()).or_default().0.push(one);
        }
        module
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = (&String, &Layers)> {
        self.blocks.iter().filter(move |(_, layers)| layers.first().block.has_ident(kind))
    }

    pub fn local(&self, name: &str) -> Option<(&Declared, &Attribute)> {
        let (declared, position) = self.locals.get(name)?;
        Some((declared, declared.block.body.get(*position)?.as_attribute()?))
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
        self.0.iter().rev().find_map(|one| Some((&**one, one.block.body.get_attribute(name)?)))
    }

    /// The layer whose word on an attribute or nested block stands.
    pub fn setting(&self, name: &str) -> Option<&Declared> {
        let sets = |body: &Body| body.has_attribute(name) || !blocks_named(body, name).is_empty();
        self.0.iter().rev().map(|one| &**one).find(|one| sets(&one.block.body))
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
