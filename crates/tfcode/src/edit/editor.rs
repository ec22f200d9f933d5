//! Finds the block that an edit belongs in, and keeps the edits to each file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hcl_edit::expr::Expression;
use hcl_edit::visit::{self, Visit};
use serde_json::Value;
use tfstate::{Address, Type, quote};

use super::blocks::fields;
use super::expressions::{Obstacle, Wanted};
use super::layout::realigned;
use super::print;
use super::refusal::Refusal;
use super::splice::{Splice, applied};
use crate::code::Code;
use crate::file::{File, Line};
use crate::module::Layers;
use crate::syntax::{self, Declared};
use crate::values::{Variables, literal, reference};

/// Where new resources go if their parent's file can't take them.
const NEW_FILE: &str = "accepted.tf";

/// Other values for some of a resource's attributes. They may be secret, so it has no `Debug`.
pub struct Update {
    /// The whole object, as the state has it.
    pub before: Value,
    pub after: Value,
    /// It changes a tag that the provider adds to every resource.
    pub changes_a_default_tag: bool,
}

/// An object that exists, and that the code is to manage.
pub struct NewResource {
    pub type_name: String,
    pub import_id: String,
    /// What tells it from its parent's other children.
    pub hint: String,
    pub arguments: Value,
    /// The arguments that hold an attribute of the parent, each with that attribute.
    pub references: BTreeMap<String, String>,
    pub ignore_changes: Vec<String>,
}

pub struct Edited {
    pub path: String,
    /// `None` for a new file.
    pub before: Option<String>,
    pub after: String,
}

pub struct Editor<'a> {
    code: &'a Code,
    variables: &'a Variables,
    files: BTreeMap<String, (Arc<File>, Vec<Splice>)>,
    new_names: BTreeSet<String>,
}

impl<'a> Editor<'a> {
    pub fn new(code: &'a Code, variables: &'a Variables) -> Self {
        Editor { code, variables, files: BTreeMap::new(), new_names: BTreeSet::new() }
    }

    /// Makes all of the update or none. `instances` is how many the state has of the address's block.
    pub fn update(&mut self, address: &Address, instances: usize, update: &Update, ty: &Type) -> Result<(), Refusal> {
        let (key, layers) = self.own_block(address, instances)?;
        if update.changes_a_default_tag {
            return Err(Refusal::Elsewhere(layers.first().line()));
        }
        let wanted = Wanted { before: &update.before, after: &update.after, ty };
        let mut edits = Vec::new();
        for layer in &layers.0 {
            let is_here = |name: &&String| std::ptr::eq(layers.setting(name).unwrap_or(layers.first()), layer);
            let names: Vec<_> = wanted.changed_keys().filter(is_here).collect();
            if names.is_empty() {
                continue;
            } else if layer.file.is_json() {
                return Err(Refusal::Json(layer.line()));
            }
            let splices = fields(&layer.file.text, &layer.block, &names, wanted)
                .map_err(|obstacle| self.explain(key, layer, obstacle))?;
            let earlier = self.files.get(&layer.file.path).map_or(&[][..], |(_, earlier)| earlier);
            let edited = applied(&layer.file.text, &[earlier, &splices].concat());
            let edited = File::new(layer.file.path.clone(), edited.as_bytes());
            syntax::body(&edited).map_err(|_| Refusal::Invalid(layer.line()))?;
            edits.push((layer.file.clone(), splices));
        }
        edits.into_iter().for_each(|(file, splices)| self.keep(file, splices));
        Ok(())
    }

    /// Only the root module may hold an `import` block, so the resource goes there too.
    pub fn add(&mut self, parent: &Address, new: &NewResource, ty: &Type) -> Result<(), Refusal> {
        let (key, _, layers) = self.code.find(&parent.resource.config_address()).ok_or(Refusal::NoBlock)?;
        let root = &self.code.calls.get("").ok_or(Refusal::NoBlock)?.module;
        let imports = root.blocks.get("import").into_iter().flat_map(|all| &all.0);
        let mut ids = imports.filter_map(|import| literal(&import.block.body.get_attribute("id")?.value));
        if ids.any(|id| id == new.import_id) {
            return Ok(());
        }
        let words = format!("{} {}", parent.resource.name, new.hint).to_lowercase();
        let words: Vec<_> = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem: String = words.join("_").trim_start_matches(|c: char| !c.is_alphabetic()).chars().take(60).collect();
        let stem = format!("{}.{}", new.type_name, if stem.is_empty() { "accepted" } else { &stem });
        let mut names = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}_{n}") });
        let address = names.find(|name| !root.blocks.contains_key(name) && self.new_names.insert(name.clone()));
        let address = address.unwrap_or(stem);

        let provider = layers.attribute("provider").map(|(_, one)| one.value.to_string().trim().replace('"', ""));
        let references = new.references.iter().map(|(name, attribute)| (name.clone(), format!("{parent}.{attribute}")));
        let in_root = provider.map(|provider| ("provider".into(), provider)).into_iter().chain(references);
        let mut body = print::body(in_root.filter(|_| key.is_empty()).collect(), &new.arguments, ty);
        if !new.ignore_changes.is_empty() {
            let ignored = format!("ignore_changes = [{}]", new.ignore_changes.join(", "));
            body.push(format!("lifecycle {}", print::braced(&[ignored])));
        }
        let import = print::aligned(&[("to".into(), address.clone()), ("id".into(), quote(&new.import_id))]);
        let labels = address.replace('.', "\" \"");
        let text = format!("\nresource \"{labels}\" {}\n\nimport {}\n", print::braced(&body), print::braced(&import));

        let all = root.blocks.values().flat_map(|layers| &layers.0).map(|one| &one.file);
        let beside = Some(&layers.first().file).filter(|file| key.is_empty() && !file.is_json() && !file.is_override());
        let file = beside.or(all.into_iter().find(|file| file.path == NEW_FILE)).cloned();
        let file = file.unwrap_or_else(|| Arc::new(File::new(NEW_FILE.into(), b"")));
        let end = file.text.len();
        let gap = if file.text.ends_with('\n') { "" } else { "\n" };
        self.keep(file, vec![Splice { range: end..end, text: format!("{gap}{text}") }]);
        Ok(())
    }

    fn keep(&mut self, file: Arc<File>, splices: Vec<Splice>) {
        self.files.entry(file.path.clone()).or_insert((file, Vec::new())).1.extend(splices);
    }

    pub fn finish(self) -> Vec<Edited> {
        let edited = |(path, (file, splices)): (String, (Arc<File>, Vec<Splice>))| {
            let before = Some(file.text.clone()).filter(|text| !text.is_empty());
            let after = realigned(&file.text, &applied(&file.text, &splices));
            let after = if before.is_none() { after.trim_start().replace("\n\n\n", "\n\n") } else { after };
            (after != file.text).then_some(Edited { path, before, after })
        };
        self.files.into_iter().filter_map(edited).collect()
    }

    /// The block, if it is in the user's own code and serves this instance alone.
    fn own_block(&self, address: &Address, instances: usize) -> Result<(&'a str, &'a Layers), Refusal> {
        let (key, call, layers) = self.code.find(&address.resource.config_address()).ok_or(Refusal::NoBlock)?;
        let calls = self.code.calls.values().filter(|other| other.directory == call.directory).count();
        let at = layers.first().line();
        match (&call.fetched_for, self.code.caller(key)) {
            (Some(call), _) => Err(Refusal::Fetched(call.clone())),
            (_, Some((_, caller))) if calls > 1 => {
                Err(Refusal::SeveralCalls { at, calls, call: caller.first().line() })
            }
            _ if instances > 1 => Err(Refusal::SeveralInstances { at, instances }),
            _ => Ok((key, layers)),
        }
    }

    fn explain(&self, key: &str, layer: &Declared, obstacle: Obstacle) -> Refusal {
        match obstacle {
            Obstacle::Elsewhere => Refusal::Elsewhere(layer.line()),
            Obstacle::Blocks(range) => Refusal::Expression(layer.file.line_at(range.start)),
            Obstacle::Expression(expression) => {
                let used = layer.line_of(expression);
                let variable = first_variable(expression).and_then(|(kind, name)| {
                    let set = self.origin(key, &kind, &name, 20)?;
                    Some(Refusal::Variable { name: format!("{kind}.{name}"), used: used.clone(), set })
                });
                variable.unwrap_or(Refusal::Expression(used))
            }
        }
    }

    /// The line that gives a variable or local its value, through any that only pass it on.
    fn origin(&self, key: &str, kind: &str, name: &str, steps_left: u8) -> Option<Line> {
        let module = &self.code.calls.get(key)?.module;
        let argument = self.code.caller(key).and_then(|(parent, call)| Some((parent, call.attribute(name)?)));
        let (key, (layer, attribute)) = match (kind, argument) {
            ("local", _) => (key, module.local(name)?),
            (_, Some(argument)) => argument,
            _ => {
                let in_file =
                    self.variables.0.get(name).filter(|_| key.is_empty()).and_then(|given| given.line.clone());
                return in_file.or_else(|| Some(module.blocks.get(&format!("var.{name}"))?.first().line()));
            }
        };
        let passed_on = reference(&attribute.value).filter(|(kind, _)| ["var", "local"].contains(kind));
        let further = passed_on.and_then(|(kind, name)| self.origin(key, kind, name, steps_left.checked_sub(1)?));
        further.or(Some(layer.line_of(attribute)))
    }
}

fn first_variable(expression: &Expression) -> Option<(String, String)> {
    struct First(Option<(String, String)>);
    impl Visit for First {
        fn visit_expr(&mut self, node: &Expression) {
            match reference(node) {
                Some((kind @ ("var" | "local"), name)) => _ = self.0.get_or_insert((kind.into(), name.into())),
                _ => visit::visit_expr(self, node),
            }
        }
    }
    let mut first = First(None);
    first.visit_expr(expression);
    first.0
}
