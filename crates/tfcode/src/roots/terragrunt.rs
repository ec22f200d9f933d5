//! A Terragrunt unit, with the files that it includes.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hcl_edit::structure::{Block, Body};

use super::backend::Backend;
use crate::code::Code;
use crate::disk::{Files, folder_of};
use crate::eval::{Data, Evaluator, Extension, Home, Origin, Scope, Val, World};
use crate::file::{CodeError, joined, relative};
use crate::module::Module;
use crate::syntax;

pub const CONFIG: &str = "terragrunt.hcl";
pub const CACHE: &str = ".terragrunt-cache";
/// Files that read each other.
const MAX_DEPTH: usize = 10;

pub enum Source {
    /// The unit's own directory holds the code.
    None,
    Local(String),
    Fetched,
    Unknown,
}

pub struct Unit {
    pub source: Source,
    pub inputs: Val,
    /// All else that could change a plan.
    pub settings: Val,
    pub backend: Option<Backend>,
    pub var_files: Vec<String>,
    pub generated: Vec<Generated>,
    pub includes: Vec<String>,
    /// The directories of the units that it comes after.
    pub dependencies: BTreeSet<String>,
}

/// A file of code that Terragrunt writes.
pub struct Generated {
    pub name: String,
    /// `None` if it could not be worked out.
    pub text: Option<String>,
    /// A file of the module's own stays.
    pub gives_way: bool,
}

/// The directories of other units, by the labels of the blocks that name them.
type Dependencies = RefCell<BTreeMap<String, String>>;

/// Terragrunt's functions, for one file that is read on behalf of a unit.
struct Reader<'a> {
    files: &'a Files<'a>,
    /// Absolute, as are all paths here.
    unit: String,
    /// The directories of the included files by their labels. Within one of them, it is just that one.
    parents: Vec<(String, String)>,
    included: BTreeMap<String, Val>,
    dependencies: &'a Dependencies,
    depth: usize,
}

fn map(entries: impl IntoIterator<Item = (String, Val)>) -> Val {
    Val::new(Data::Map(entries.into_iter().collect()), Origin::gathered(&[]))
}

impl Extension for Reader<'_> {
    fn name(&self, name: &str) -> Option<Val> {
        match name {
            "include" => Some(self.included.get("").cloned().unwrap_or_else(|| map(self.included.clone()))),
            "dependency" if !self.files.run_time.outputs.is_empty() => {
                let outputs = |(label, directory): (&String, &String)| {
                    let known = self.files.run_time.outputs.get(directory).map(Val::of_json);
                    let outputs = known.unwrap_or_else(|| Val::unknown(directory, []));
                    (label.clone(), map([("outputs".into(), outputs)]))
                };
                Some(map(self.dependencies.borrow().iter().map(outputs)))
            }
            "dependency" | "values" | "feature" => Some(Val::unknown(name, [])),
            _ => None,
        }
    }

    fn call(&self, name: &str, arguments: &[Val]) -> Option<Val> {
        let first = arguments.first().and_then(Val::as_text);
        let parent = self.parents.iter().find(|(label, _)| first.as_ref().is_none_or(|wanted| wanted == label));
        let parent = parent.map_or(&self.unit, |(_, directory)| directory);
        let top = self.files.disk.top();
        let or_default = |found: Option<Val>| found.or(arguments.get(1).cloned()).unwrap_or_else(Val::error);
        Some(match name {
            "get_terragrunt_dir" | "get_original_terragrunt_dir" => Val::text(&self.unit),
            "get_parent_terragrunt_dir" => Val::text(parent),
            "path_relative_to_include" => Val::text(relative(parent, &self.unit)),
            "path_relative_from_include" => Val::text(relative(&self.unit, parent)),
            "get_repo_root" => Val::text(top),
            "get_path_from_repo_root" => Val::text(relative(&top, &self.unit)),
            "get_path_to_repo_root" => Val::text(relative(&self.unit, &top)),
            "get_aws_account_id" => Val::text(self.files.run_time.account.clone()?),
            "get_env" => or_default(self.files.run_time.variables.as_ref()?.get(&first?).map(Val::text)),
            "get_terraform_commands_that_need_vars" => Val::of_json(&serde_json::json!(["apply", "plan"])),
            "abspath" => Val::text(joined(&self.unit, &first?)),
            "find_in_parent_folders" if first.is_some() || arguments.is_empty() => {
                let above = self
                    .unit
                    .rmatch_indices('/')
                    .map(|(end, _)| joined(&self.unit[..end.max(1)], first.as_deref().unwrap_or(CONFIG)));
                or_default(
                    above
                        .into_iter()
                        .find(|path| self.files.file(path).is_some() || self.files.names(path).is_ok())
                        .map(Val::text),
                )
            }
            "read_terragrunt_config" => {
                let Some(path) = first.filter(|_| self.depth < MAX_DEPTH).map(|path| joined(&self.unit, &path)) else {
                    self.files.note_an_unknown_read();
                    return None;
                };
                let inner = Reader {
                    files: self.files,
                    unit: folder_of(&path).into(),
                    parents: Vec::new(),
                    included: BTreeMap::new(),
                    dependencies: self.dependencies,
                    depth: self.depth + 1,
                };
                or_default(inner.config(&path).ok())
            }
            _ => return None,
        })
    }
}

impl Reader<'_> {
    fn evaluate<T>(&self, path: &str, work: impl FnOnce(&Scope, &Body) -> T) -> Result<T, CodeError> {
        let file = self.files.needed(path)?;
        let body = syntax::body(&file)?;
        let code = Code::of_one(Arc::new(Module::of(self.files.blocks(&[path.into()])?)));
        let world = World {
            code: Some(&code),
            files: Some(self.files),
            directories: vec![self.unit.clone()],
            extension: Some(self),
            takes_samples: true,
            ..World::default()
        };
        let evaluator = Evaluator::new(world);
        Ok(work(&evaluator.root().in_file(&file).at_home(Home::default()), &body))
    }

    fn note_dependencies(&self, scope: &Scope, body: &Body) {
        let value = |block: &Block, name: &str| Some(scope.value(&block.body.get_attribute(name)?.value));
        let named = body.get_blocks("dependency").filter_map(|block| {
            Some((block.labels.first()?.as_str().to_string(), value(block, "config_path")?.as_text()?))
        });
        let lists = body.get_blocks("dependencies").filter_map(|block| value(block, "paths")?.items());
        let unnamed = lists.flatten().filter_map(|path| path.as_text()).map(|path| (path.clone(), path));
        for (label, path) in named.chain(unnamed) {
            let directory = self.files.real(&joined(&self.unit, path.trim_end_matches(CONFIG)));
            self.dependencies.borrow_mut().insert(label, directory);
        }
    }

    /// As `read_terragrunt_config` gives it, with each kind of block as a list.
    fn config(&self, path: &str) -> Result<Val, CodeError> {
        self.evaluate(path, |scope, body| {
            let names = body.get_blocks("locals").flat_map(|block| block.body.attributes()).map(|one| one.key.as_str());
            let locals = map(names.map(|name| (name.into(), scope.local(name))));
            self.note_dependencies(scope, body);
            let attributes = scope.attributes_of_file(body, |name| name == "inputs");
            let inputs = attributes.get("inputs");
            // Where it is missing, its origin says where it can be added.
            let inputs = if inputs.is_error() && !body.has_attribute("inputs") {
                map([]).from(Origin::follows(&inputs))
            } else {
                inputs
            };
            let blocks = ["terraform", "remote_state", "generate"].map(|kind| {
                (format!("{kind} blocks"), scope.blocks(&body.get_blocks(kind).collect::<Vec<_>>(), Vec::new()))
            });
            map(blocks.into_iter().chain([("locals".into(), locals), ("inputs".into(), inputs)]))
        })
    }
}

struct Include {
    label: String,
    path: String,
    strategy: String,
}

fn include(scope: &Scope, block: &Block, unit: &str) -> Option<Include> {
    let text = |name: &str| scope.value(&block.body.get_attribute(name)?.value).as_text();
    let label = block.labels.first().map_or("", |label| label.as_str()).into();
    Some(Include { label, path: joined(unit, &text("path")?), strategy: text("merge_strategy").unwrap_or_default() })
}

fn merged(lower: &Val, upper: &Val, is_deep: bool) -> Val {
    let layers = vec![lower.clone(), upper.clone()];
    match (lower.data(), upper.data()) {
        (Data::Map(old), Data::Map(new)) => {
            let mut entries = old.clone();
            let both = |key: &String| is_deep && old.contains_key(key);
            entries.extend(new.iter().map(|(key, value)| {
                (key.clone(), if both(key) { merged(&lower.get(key), &upper.get(key), true) } else { value.clone() })
            }));
            let combined = entries
                .iter()
                .filter(|(key, _)| both(key) && new.contains_key(*key))
                .map(|(key, value)| (key.clone(), value.clone()));
            // The entries that both have are a layer of their own, above the two.
            let layers = [layers, Vec::from_iter(is_deep.then(|| map(combined)))].concat();
            Val::new(Data::Map(entries), Origin::Merged { layers, is_sensitive: false })
        }
        (Data::List(_), Data::List(_)) => {
            Val::new(Data::List(layers.iter().filter_map(Val::items).flatten().collect()), Origin::gathered(&layers))
        }
        (Data::Unknown(_), Data::Map(_)) | (Data::Map(_), Data::Unknown(_) | Data::Error) | (Data::Error, _) => {
            Val::unknown("merged", &layers)
        }
        _ => upper.clone(),
    }
}

pub fn unit(files: &Files, directory: &str) -> Result<Unit, CodeError> {
    let unit = joined(&files.disk.top(), directory);
    let path = joined(&unit, CONFIG);
    let dependencies = &Dependencies::default();
    let reader = |parents, included| Reader { files, unit: unit.clone(), parents, included, dependencies, depth: 0 };
    let includes = reader(Vec::new(), BTreeMap::new()).evaluate(&path, |scope, body| {
        body.get_blocks("include").map(|block| include(scope, block, &unit)).collect::<Option<Vec<_>>>()
    })?;
    let includes = includes.ok_or_else(|| {
        CodeError::Unreadable(format!("an include of {} could not be worked out", joined(directory, CONFIG)))
    })?;
    let parent = |one: &Include| (one.label.clone(), folder_of(&one.path).to_string());
    let read_all = || -> Result<_, CodeError> {
        let mut included = BTreeMap::new();
        for one in &includes {
            included.insert(one.label.clone(), reader(vec![parent(one)], BTreeMap::new()).config(&one.path)?);
        }
        let own = reader(includes.iter().map(parent).collect(), included.clone()).config(&path)?;
        Ok((included, own))
    };
    // An included file may use a dependency that the unit names, so those are found first.
    if !files.run_time.outputs.is_empty() && !includes.is_empty() {
        read_all()?;
    }
    let (included, own) = read_all()?;
    let merging = || includes.iter().filter(|one| one.strategy != "no_merge");
    let inputs = merging().rev().fold(own.get("inputs"), |upper, one| {
        merged(&included[&one.label].get("inputs"), &upper, one.strategy == "deep")
    });
    let blocks = |kind: &str| -> Vec<Val> {
        let configs = merging().map(|one| &included[&one.label]).chain([&own]);
        configs.filter_map(|config| config.get(&format!("{kind} blocks")).items()).flatten().collect()
    };
    let [terraform, remote_state, generate] = ["terraform", "remote_state", "generate"].map(blocks);
    let all = [&terraform, &remote_state, &generate].into_iter().flatten().enumerate();
    Ok(Unit {
        source: terraform
            .iter()
            .map(|one| one.get("source"))
            .rfind(|source| !source.is_error())
            .map_or(Source::None, |source| source_of(&source, &unit, files)),
        inputs: if inputs.is_error() { Val::unknown("inputs", []) } else { inputs },
        settings: map(all.map(|(at, block)| (format!("block {}", at + 1), block.clone()))),
        backend: remote_state.last().and_then(|one| Backend::of(&one.get("backend").as_text()?, &one.get("config"))),
        var_files: terraform.iter().flat_map(|one| var_files(one, &unit, files)).collect(),
        generated: generate.iter().filter_map(generated).collect(),
        dependencies: dependencies.borrow().values().cloned().collect(),
        includes: includes.iter().map(|one| files.real(&one.path)).collect(),
    })
}

fn generated(block: &Val) -> Option<Generated> {
    let name = block.get("path").as_text().filter(|name| name.ends_with(".tf") || name.ends_with(".tf.json"))?;
    let gives_way = block.get("if_exists").as_text().as_deref() == Some("skip");
    let is_off = block.get("disable").as_bool() == Some(true);
    (!is_off).then(|| Generated { name, text: block.get("contents").as_text(), gives_way })
}

fn source_of(source: &Val, unit: &str, files: &Files) -> Source {
    match source.as_text().map(|text| text.trim_start_matches("file://").to_string()) {
        Some(text)
            if text.contains("::")
                || text.contains("://")
                || text.contains("?ref=")
                || text.starts_with("git@")
                || text.starts_with("github.com") =>
        {
            Source::Fetched
        }
        Some(path) => Source::Local(files.real(&joined(unit, &path))),
        None => Source::Unknown,
    }
}

fn var_files(terraform: &Val, unit: &str, files: &Files) -> Vec<String> {
    let texts = |list: Val| list.items().unwrap_or_default().into_iter().filter_map(|item| item.as_text());
    let named = terraform.get("extra_arguments").items().unwrap_or_default().into_iter().flat_map(|block| {
        let flags = texts(block.get("arguments")).filter_map(|flag| Some(flag.strip_prefix("-var-file=")?.to_string()));
        flags.chain(texts(block.get("required_var_files"))).chain(texts(block.get("optional_var_files")))
    });
    named.map(|path| joined(unit, &path)).filter(|path| files.file(path).is_some()).collect()
}
