//! Turns each module call's blocks into nodes.

use std::borrow::Cow;
use std::collections::BTreeSet;

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block};

use super::model::{Graph, Kind, Node, SETTINGS, Use};
use super::uses::{Uses, reaches_further};
use crate::canonical::{words, words_of};
use crate::code::{Call, Code, prefix};
use crate::eval::{Evaluator, World};
use crate::file::Line;
use crate::module::{CALL_SETTINGS, Layers};
use crate::variables::Variables;

/// What a plan depends on, beside the code.
pub struct Surroundings<'a> {
    pub variables: &'a Variables,
    /// The providers' versions, and whatever else bears on every resource.
    pub settings: Vec<String>,
    /// The root module's absolute path.
    pub directory: &'a str,
    /// `None` if it does not exist.
    pub read_file: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    pub hash: &'a dyn Fn(&[&[u8]]) -> String,
}

/// A node's code and inputs, before they are hashed.
#[derive(Default)]
struct Draft {
    words: Vec<String>,
    uses: BTreeSet<Use>,
    is_impure: bool,
    is_a_guard: bool,
}

struct Builder<'a> {
    code: &'a Code,
    around: &'a Surroundings<'a>,
    graph: Graph,
    settings: Draft,
}

fn whole(address: String) -> Use {
    Use { address, attribute: None }
}

fn has_a_condition(block: &Block) -> bool {
    block.body.has_attribute("condition") || block.body.blocks().any(has_a_condition)
}

impl Code {
    pub fn graph(&self, around: &Surroundings) -> Graph {
        let settings = Draft { words: around.settings.clone(), ..Draft::default() };
        let mut builder = Builder { code: self, around, graph: Graph::default(), settings };
        // The calls within a module sort after it, and must be there when it is summed up.
        self.calls.iter().rev().for_each(|(key, call)| builder.add_module(key, call));
        let settings = std::mem::take(&mut builder.settings);
        builder.add("", SETTINGS, Kind::Settings, Line::default(), settings);
        builder.graph
    }
}

impl Builder<'_> {
    fn add_module(&mut self, key: &str, call: &Call) {
        for (name, layers) in &call.module.blocks {
            let block = &layers.first().block;
            let at = call.fetched_for.clone().unwrap_or_else(|| layers.first().line());
            let kind = match block.ident.as_str() {
                "resource" => Kind::Resource,
                "data" => Kind::Data,
                "provider" => Kind::Provider,
                "output" if key.is_empty() => Kind::RootOutput,
                "output" | "ephemeral" => Kind::Value,
                _ => {
                    self.add_other(key, name, layers, at);
                    continue;
                }
            };
            let mut draft = self.of_blocks(key, layers.0.iter().map(|one| &one.block));
            // It is opened anew in every plan, and that may fail.
            draft.is_impure |= block.has_ident("ephemeral");
            let type_name = block.labels.first().map(|label| label.as_str().into()).unwrap_or_default();
            let depends_on = self.depends_on(key, layers);
            let node = self.add(key, name, kind, at, draft);
            node.type_name = type_name;
            node.depends_on = depends_on;
            self.settings.words.extend((kind == Kind::Provider).then(|| prefix(key) + name));
        }
        for layers in ["moved", "import"].iter().filter_map(|name| call.module.blocks.get(*name)) {
            layers.0.iter().for_each(|one| self.add_refactoring(key, &one.block, one.line()));
        }
        if !key.is_empty() {
            self.add_call(key, call);
        }
    }

    fn add_other(&mut self, key: &str, name: &str, layers: &Layers, at: Line) {
        match layers.first().block.ident.as_str() {
            "variable" => self.add_variable(key, name, layers, at),
            "locals" => {
                for (one, local) in layers.names().into_iter().filter_map(|name| layers.attribute(name)) {
                    let draft = self.of_attributes(key, [local]);
                    self.add(key, &format!("local.{}", local.key.as_str()), Kind::Value, one.line_of(local), draft);
                }
            }
            "check" => {
                let words = layers.0.iter().flat_map(|one| words(&one.block)).collect();
                let mut draft = Draft { words, ..self.of_blocks(key, layers.0.iter().map(|one| &one.block)) };
                draft.is_impure |= layers.setting("data").is_some();
                self.add(key, name, Kind::Check, at, draft);
            }
            // It plans no change, but an edit may have broken it. What it names is in the state, with no block.
            "removed" => {
                let words = layers.0.iter().flat_map(|one| words(&one.block)).collect();
                self.add(key, name, Kind::Value, at, Draft { words, ..Draft::default() });
            }
            "module" | "moved" | "import" => {}
            "terraform" if !key.is_empty() => {}
            _ => self.settings.words.extend(layers.0.iter().flat_map(|one| words(&one.block))),
        }
    }

    fn add_variable(&mut self, key: &str, address: &str, layers: &Layers, at: Line) {
        let name = address.trim_start_matches("var.");
        let mut draft = self.of_blocks(key, layers.0.iter().map(|one| &one.block));
        if key.is_empty() {
            let given = self.around.variables.words(name);
            // Terraform will ask for it.
            draft.is_impure |= given.is_none() && layers.attribute("default").is_none();
            draft.words.extend(given.into_iter().flatten());
        } else if let Some((parent, call)) = self.code.caller(key) {
            let argument = self.of_attributes(parent, call.attribute(name).map(|(_, argument)| argument));
            draft.words.extend(argument.words);
            draft.uses.extend(argument.uses);
            draft.is_impure |= argument.is_impure;
        }
        self.add(key, address, if key.is_empty() { Kind::RootVariable } else { Kind::Value }, at, draft);
    }

    fn add_call(&mut self, key: &str, call: &Call) {
        let Some((parent, layers)) = self.code.caller(key) else { return };
        let name = layers.first().name();
        let at = layers.first().line();
        let within = prefix(key);
        let members = self.graph.0.range(within.clone()..).take_while(|(address, _)| address.starts_with(&within));
        let members: Vec<_> = members.map(|(address, _)| address.clone()).collect();
        let draft = Draft { uses: members.iter().cloned().map(whole).collect(), words: members, ..Draft::default() };
        self.add(key, "*", Kind::WholeModule, at.clone(), draft);

        let attributes = layers.names().into_iter().filter_map(|name| Some(layers.attribute(name)?.1));
        let (settings, arguments): (Vec<_>, Vec<_>) =
            attributes.partition(|one| CALL_SETTINGS.contains(&one.key.as_str()));
        let draft = Draft { words: self.of_attributes(parent, arguments).words, ..Draft::default() };
        let target = self.target(parent, &name);
        self.add(parent, &format!("{name}.arguments"), Kind::Arguments, at.clone(), draft).target = target;

        let mut draft = self.of_attributes(parent, settings);
        let own_settings = call.module.blocks.get("terraform").into_iter().flat_map(|layers| &layers.0);
        let nested = layers.0.iter().flat_map(|one| one.block.body.blocks());
        let of_nested = self.of_blocks(parent, nested);
        draft.words.extend(own_settings.flat_map(|one| words(&one.block)).chain(of_nested.words));
        draft.uses.extend(of_nested.uses);
        draft.is_impure |= of_nested.is_impure;
        self.add(parent, &name, Kind::Call, at, draft).depends_on = self.depends_on(parent, layers);
    }

    fn depends_on(&self, key: &str, layers: &Layers) -> BTreeSet<Use> {
        self.of_attributes(key, layers.attribute("depends_on").map(|(_, list)| list)).uses
    }

    fn add_refactoring(&mut self, key: &str, block: &Block, at: Line) {
        let mut draft = self.of_blocks(key, [block]);
        let ends = |name| {
            let mut uses = self.of_attributes(key, block.body.get_attribute(name)).uses;
            // The words within a module's address pass for references too.
            let outermost = uses.iter().find(|end| end.address[prefix(key).len()..].starts_with("module.")).cloned();
            uses.retain(|end| outermost.as_ref().is_none_or(|outermost| outermost == end));
            uses
        };
        let from = ends("from");
        let to = ends("to");
        draft.uses.retain(|used| !from.contains(used) && !to.contains(used));
        let is_resource = |end: &Use| self.graph.0.get(&end.address).is_some_and(|node| node.kind == Kind::Resource);
        let is_in_a_module = |end: &Use| end.address[prefix(key).len()..].starts_with("module.");
        let is_plain = to.len() == 1 && to.iter().all(is_resource) && !from.iter().any(is_in_a_module);
        let name = format!("{}.{}", block.ident.as_str(), self.hash(&draft.words));
        self.add(key, &name, if is_plain { Kind::Refactoring } else { Kind::WideRefactoring }, at, draft);
        for end in from.iter().chain(&to) {
            self.graph.0.entry(end.address.clone()).and_modify(|node| _ = node.uses.insert(whole(prefix(key) + &name)));
        }
    }

    fn of_blocks<'b>(&self, key: &str, blocks: impl IntoIterator<Item = &'b Block>) -> Draft {
        let mut all = Vec::new();
        let mut uses = Uses::default();
        let mut is_a_guard = false;
        for block in blocks {
            let mut block = Cow::Borrowed(block);
            if block.body.has_attribute("description") && (block.has_ident("variable") || block.has_ident("output")) {
                block.to_mut().body.remove_attribute("description");
            }
            uses.add_block(&block);
            all.extend(words(&block));
            is_a_guard |= has_a_condition(&block);
        }
        Draft { is_a_guard, ..self.with_inputs(key, all, uses) }
    }

    fn of_attributes<'b>(&self, key: &str, attributes: impl IntoIterator<Item = &'b Attribute>) -> Draft {
        let mut all = Vec::new();
        let mut uses = Uses::default();
        for attribute in attributes {
            uses.add_attribute(attribute);
            all.extend([attribute.key.as_str().into()].into_iter().chain(words_of(&attribute.value)));
        }
        self.with_inputs(key, all, uses)
    }

    fn with_inputs(&self, key: &str, mut words: Vec<String>, uses: Uses) -> Draft {
        let files: Option<Vec<_>> =
            uses.files.iter().map(|(path, is_template)| self.file(key, path, *is_template)).collect();
        words.extend(files.iter().flatten().cloned());
        words.extend(self.code.calls.get(key).filter(|_| uses.has_module_path).map(|call| call.directory.clone()));
        words.extend(uses.has_absolute_path.then(|| self.around.directory.into()));
        let within = |used: Use| Use { address: prefix(key) + &used.address, ..used };
        Draft {
            words,
            uses: uses.references.into_iter().map(within).collect(),
            is_impure: uses.is_impure || files.is_none(),
            is_a_guard: false,
        }
    }

    /// The hash of its contents. `None` if that does not say what the function will give.
    fn file(&self, key: &str, path: &Expression, is_template: bool) -> Option<String> {
        let evaluator =
            Evaluator::new(World { code: Some(self.code), variables: Some(self.around.variables), ..World::default() });
        let path =
            evaluator.root().any_instance_of(key)?.value(path).as_text().filter(|path| !path.starts_with('~'))?;
        let bytes = (self.around.read_file)(&path);
        let reads_on = is_template && reaches_further(&String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()));
        (!reads_on).then(|| (self.around.hash)(bytes.as_deref().as_slice()))
    }

    fn hash(&self, words: &[String]) -> String {
        (self.around.hash)(&words.iter().map(String::as_bytes).collect::<Vec<_>>())
    }

    /// Within a module that has `count` or `for_each`, an address with no key matches nothing.
    fn target(&self, key: &str, name: &str) -> String {
        let outer_calls = key.match_indices('.').map(|(end, _)| &key[..end]).chain([key]);
        let repeats = |call: &Layers| ["count", "for_each"].iter().any(|name| call.attribute(name).is_some());
        let mut repeated = outer_calls.filter(|key| self.code.caller(key).is_some_and(|(_, call)| repeats(call)));
        repeated.next().map_or_else(|| prefix(key) + name, |key| prefix(key).trim_end_matches('.').into())
    }

    fn add(
        &mut self,
        key: &str,
        name: &str,
        kind: Kind,
        at: Line,
        Draft { words, mut uses, is_impure, is_a_guard }: Draft,
    ) -> &mut Node {
        uses.extend(prefix(key).strip_suffix('.').map(|call| whole(call.into())));
        let node = Node {
            kind,
            at,
            hash: self.hash(&words),
            is_impure,
            is_a_guard,
            uses,
            depends_on: BTreeSet::new(),
            target: self.target(key, name),
            type_name: String::new(),
        };
        self.graph.0.entry(prefix(key) + name).insert_entry(node).into_mut()
    }
}
