//! One root as it is applied to one state.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use tfstate::{Object, State};

use super::backend::Backend;
use super::terragrunt::{self, Generated, Source, Unit};
use crate::code::{Code, Missing};
use crate::disk::{Files, name_of};
use crate::eval::declared::{Declarations, Undecided, WhyUndecided};
use crate::eval::partial::Partial;
use crate::eval::{Evaluator, Snapshot, Stored, World};
use crate::facts::Facts;
use crate::file::{CodeError, File, Line, joined, relative};
use crate::graph::{Graph, Surroundings};
use crate::module::Module;
use crate::syntax::declared;
use crate::variables::Variables;

/// A source of variables. A later one replaces an earlier one.
#[derive(Clone, PartialEq, Eq)]
pub enum Input {
    /// `TF_VAR_`, which ranks below every file.
    Exported { name: String, text: String },
    /// `-var`.
    Flag { name: String, text: String },
    /// Its path starts at the top of the repository.
    VarFile(String),
    /// The variable may be given in a way that can't be seen.
    Unknown(String),
}

/// It may hold a variable's value, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment {
    /// Where commands are run.
    pub directory: String,
    pub is_unit: bool,
    /// For a Terragrunt unit: where in its cache Terraform last ran, if that is known.
    pub cache: Option<String>,
    /// `None` where it is not known.
    pub workspace: Option<String>,
    pub backend_file: Option<String>,
    pub inputs: Vec<Input>,
    /// Its URL, if that is known.
    pub state: Option<String>,
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let workspace = self
            .workspace
            .iter()
            .filter(|name| *name != "default" || self.directory == ".")
            .map(|name| format!("workspace {name}"));
        let files = self.backend_file.iter().map(String::as_str).chain(self.var_files()).map(String::from);
        let details: Vec<_> = workspace.chain(files).collect();
        let kind = if self.is_unit { "the unit" } else { "the root" };
        match &details[..] {
            [] if self.workspace.is_none() && self.state.is_none() && !self.is_unit => {
                write!(f, "any other environment of the root {}", self.directory)
            }
            [] => write!(f, "{kind} {}", self.directory),
            _ if self.directory == "." => write!(f, "the environment with {}", details.join(" and ")),
            _ => write!(f, "{kind} {} ({})", self.directory, details.join(", ")),
        }
    }
}

/// An environment's code and variables.
pub struct LoadedCode<'e> {
    environment: &'e Environment,
    pub code: Code,
    variables: Variables,
    unit: Option<Unit>,
    /// The file that has Terragrunt write code whose text could not be worked out.
    unknown_file: Option<String>,
    /// Where relative paths start, in turn.
    directories: Vec<String>,
}

/// Whether Terraform, and not OpenTofu, is known to run here.
pub(super) fn is_by_terraform(files: &Files, directory: &str) -> bool {
    files.file(&joined(directory, ".terraform.lock.hcl")).is_some_and(|lock| lock.text.contains("\"terraform init\""))
}

pub(super) fn is_loaded_by_itself(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

impl Environment {
    pub fn var_files(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().filter_map(|input| if let Input::VarFile(path) = input { Some(path.as_str()) } else { None })
    }

    /// The files of its code and settings, as far as they can be read.
    pub fn files_used(&self, files: &Files) -> Vec<String> {
        let files = files.with_new_reads();
        _ = self.load(&files);
        files.reads().files.into_iter().filter(|path| files.file(path).is_some()).collect()
    }

    /// Each of the root module's outputs, or `None` where it can't be worked out without a state.
    pub fn outputs(&self, files: &Files) -> Result<BTreeMap<String, Option<Value>>, CodeError> {
        let outputs = self.load(files)?.evaluator(files, None, false).root().outputs(None);
        Ok(outputs.as_map().into_iter().flatten().map(|(name, value)| (name.clone(), value.json())).collect())
    }

    pub fn load(&self, files: &Files) -> Result<LoadedCode<'_>, CodeError> {
        let unit = self.is_unit.then(|| terragrunt::unit(files, &self.directory)).transpose()?;
        // Terragrunt copies a unit's own files over those of its source.
        let mut directories = vec![self.directory.clone()];
        match unit.as_ref().map(|unit| &unit.source) {
            Some(Source::Local(source)) => directories.push(source.clone()),
            Some(Source::Fetched) => directories.extend(self.cache.clone()),
            Some(Source::Unknown) => {
                return Err(CodeError::Unreadable(format!("the source of {self} could not be worked out")));
            }
            Some(Source::None) | None => {}
        }
        let working = self.cache.as_ref().unwrap_or(&self.directory);
        let by_terraform = is_by_terraform(files, working);
        let mut own = in_turn(&directories, |directory| files.code_in(directory, by_terraform))?;
        let mut generated = BTreeMap::new();
        let mut unknown_file = None;
        for Generated { name, text, gives_way } in unit.iter().flat_map(|unit| &unit.generated) {
            if *gives_way && own.iter().any(|other| name_of(other) == name) {
                continue;
            }
            own.retain(|other| name_of(other) != name);
            let path = joined(&self.directory, &format!("{}/{name}", terragrunt::CACHE));
            match text {
                Some(text) => _ = generated.insert(name, declared(Arc::new(File::new(path, text.as_bytes())))?),
                None => unknown_file = Some(joined(&self.directory, terragrunt::CONFIG)),
            }
        }
        let base = directories.last().unwrap_or(&self.directory);
        let data = joined(working, &files.disk.data_folder());
        let manifest =
            files.file(&joined(&data, "modules/modules.json")).map(|file| file.text.clone()).unwrap_or_default();
        let module = |key: &str, directory: &str| {
            let is_fetched = files.is_generated(directory);
            let place = joined(if is_fetched { working } else { base }, directory);
            let paths = if key.is_empty() { own.clone() } else { files.code_in(&place, by_terraform)? };
            let mut blocks = files.blocks(&paths)?;
            blocks.extend(generated.values().flatten().filter(|_| key.is_empty()).cloned());
            Ok(Arc::new(Module::of(blocks)))
        };
        let code = Code::of_modules(&manifest, Missing::IsLeftOut, module)?;
        let variables = self.variables(files, &directories, unit.as_ref())?;
        directories.extend(self.cache.clone().filter(|cache| !directories.contains(cache)));
        Ok(LoadedCode { environment: self, code, variables, unit, unknown_file, directories })
    }

    fn variables(&self, files: &Files, directories: &[String], unit: Option<&Unit>) -> Result<Variables, CodeError> {
        let mut variables = Variables::default();
        let (exported, given): (Vec<_>, Vec<_>) =
            self.inputs.iter().cloned().partition(|input| matches!(input, Input::Exported { .. }));
        let mut by_itself = in_turn(directories, |directory| {
            Ok(files
                .names(directory)?
                .iter()
                .filter(|name| is_loaded_by_itself(name))
                .map(|name| joined(directory, name))
                .collect())
        })?;
        by_itself.sort_by_key(|path| (!name_of(path).starts_with("terraform.tfvars"), name_of(path).to_string()));
        let of_files =
            by_itself.into_iter().chain(unit.iter().flat_map(|unit| unit.var_files.clone())).map(Input::VarFile);
        for input in exported.into_iter().chain(of_files).chain(given) {
            match input {
                Input::Exported { name, text } | Input::Flag { name, text } => variables.add_text(&name, &text),
                Input::VarFile(path) => variables.add_file(files.needed(&path)?)?,
                Input::Unknown(name) => variables.add_unknown(&name),
            }
        }
        Ok(variables)
    }
}

/// The paths from each directory, but for those whose name an earlier one has.
fn in_turn(
    directories: &[String],
    paths: impl Fn(&str) -> Result<Vec<String>, CodeError>,
) -> Result<Vec<String>, CodeError> {
    let mut all = Vec::<String>::new();
    for directory in directories {
        let new: Vec<_> = paths(directory)?
            .into_iter()
            .filter(|path| all.iter().all(|other| name_of(other) != name_of(path)))
            .collect();
        all.extend(new);
    }
    Ok(all)
}

impl LoadedCode<'_> {
    pub(crate) fn evaluator<'a>(
        &'a self,
        files: &'a Files<'a>,
        stored: Option<&'a Stored<'a>>,
        takes_samples: bool,
    ) -> Evaluator<'a> {
        Evaluator::new(World { stored, takes_samples, ..self.world(files) })
    }

    /// `objects` are the state's, by the addresses that `moved` blocks give them. `planned` has what is known so far of
    /// those that a plan changes.
    pub fn declarations(
        &self,
        files: &Files,
        objects: HashMap<String, &Object>,
        planned: &BTreeMap<String, Partial>,
    ) -> Declarations {
        let stored = Stored(objects);
        let world = World { stored: Some(&stored), planned: Some(planned), ..self.world(files) };
        let mut all = Evaluator::new(world).root().declarations();
        let unknown_at = |why, file: String| Undecided { address: String::new(), at: Line { file, line: 1 }, why };
        if let Some(file) = &self.unknown_file {
            all.undecided.push(unknown_at(WhyUndecided::Generated, file.clone()));
            let providers = all.resources.iter_mut().map(|resource| &mut resource.provider.settings);
            providers.filter(|settings| **settings == Partial::NULL).for_each(|settings| *settings = Partial::Unknown);
        }
        if self.is_not_fetched() {
            let file = joined(&self.environment.directory, terragrunt::CONFIG);
            all.undecided.push(unknown_at(WhyUndecided::NotInstalled, file));
        }
        all
    }

    /// As `declarations`, with what is needed to find the objects of a state that is lost.
    pub fn all_declarations(&self, files: &Files, objects: HashMap<String, &Object>) -> Declarations {
        let planned = BTreeMap::new();
        let resources = self.declarations(files, objects.clone(), &planned);
        let stored = Stored(objects);
        let world = World { stored: Some(&stored), planned: Some(&planned), ..self.world(files) };
        Evaluator::new(world).root().with_data_sources(resources)
    }

    /// What refers to what. It has no hashes.
    pub fn references(&self) -> Graph {
        self.code.graph(&Surroundings {
            variables: &self.variables,
            settings: Vec::new(),
            directory: "",
            read_file: &|_| None,
            hash: &|_| String::new(),
        })
    }

    /// With paths that start at the root module's directory.
    pub fn facts(&self, files: &Files, state: &State) -> Facts {
        let mut facts = self.code.facts_by(&self.evaluator(files, None, false), state);
        let directory = self.module_directory().or(self.environment.cache.as_deref()).unwrap_or_default();
        facts.resources.values_mut().for_each(|resource| resource.at.file = relative(directory, &resource.at.file));
        facts
    }

    /// Where the root module is kept. `None` for one that Terragrunt fetches.
    pub fn module_directory(&self) -> Option<&str> {
        match self.unit.as_ref().map(|unit| &unit.source) {
            Some(Source::Local(source)) => Some(source),
            Some(Source::Fetched | Source::Unknown) => None,
            Some(Source::None) | None => Some(&self.environment.directory),
        }
    }

    fn is_not_fetched(&self) -> bool {
        self.module_directory().is_none() && self.environment.cache.is_none()
    }

    /// The directories of the units that this one comes after.
    pub fn dependencies(&self) -> impl Iterator<Item = &String> {
        self.unit.iter().flat_map(|unit| &unit.dependencies)
    }

    /// Of a unit, whose state no `terraform init` need have settled.
    pub fn backend(&self) -> Option<Backend> {
        self.unit.as_ref()?.backend.clone().or_else(|| Backend::in_module(&self.code.calls.get("")?.module))
    }

    pub(super) fn directories(&self) -> &[String] {
        &self.directories
    }

    fn world<'a>(&'a self, files: &'a Files<'a>) -> World<'a> {
        World {
            code: Some(&self.code),
            variables: Some(&self.variables),
            unit_inputs: self.unit.as_ref().map(|unit| unit.inputs.clone()),
            workspace: self.environment.workspace.as_deref(),
            files: Some(files),
            directories: self.directories.clone(),
            ..World::default()
        }
    }

    pub(crate) fn snapshot(&self, evaluator: &Evaluator) -> Snapshot {
        let mut snapshot = Snapshot::new();
        evaluator.root().add_to(&mut snapshot);
        if let Some(unit) = &self.unit {
            snapshot.insert("terragrunt.hcl".into(), unit.settings.clone());
            if self.is_not_fetched() {
                snapshot.insert("inputs".into(), unit.inputs.clone());
            }
        }
        snapshot
    }
}
