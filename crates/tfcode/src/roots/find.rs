//! Tells the roots among a repository's directories, and the var-files and backend files that belong to each.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::backend::Backend;
use super::environment::{is_by_terraform, is_loaded_by_itself};
use super::terragrunt::{self, Source};
use crate::code::is_local;
use crate::disk::{Files, folder_of, is_within, name_of};
use crate::file::{files_to_load, joined};
use crate::module::Module;
use crate::{json, syntax};

/// A directory under one of these is applied nowhere, unless it has a backend or a state.
const NOT_DEPLOYED: [&str; 7] = ["modules", "examples", "example", "test", "tests", "fixtures", "wrappers"];
const BACKEND_FILES: [&str; 7] = [".tfbackend", ".hcl", ".conf", ".config", ".cfg", ".tfvars", ".backend"];
/// The settings that say which state is meant.
const PLACES: [&str; 6] = ["bucket", "key", "prefix", "container_name", "storage_account_name", "path"];

#[derive(Clone, Debug, Default)]
pub struct Root {
    pub directory: String,
    pub is_unit: bool,
    /// `None` where the code can't be read, or a unit's `remote_state` can't be worked out.
    pub backend: Option<Backend>,
    /// Each with its settings.
    pub backend_files: Vec<(String, Value)>,
    /// Those that Terraform does not load by itself.
    pub var_files: Vec<String>,
    /// The variables that are not `sensitive`.
    pub(super) variables: BTreeSet<String>,
    pub problem: Option<String>,
}

/// A file of `name = value` lines, with null for what is not a literal.
fn settings_in(files: &Files, path: &str) -> Option<Value> {
    let file = files.file(path)?;
    if file.is_json() {
        return json::value(&file).ok();
    }
    let body = syntax::body(&file).ok().filter(|body| body.blocks().next().is_none())?;
    Some(Value::Object(
        body.attributes()
            .map(|one| (one.key.as_str().into(), crate::eval::literal(&one.value).unwrap_or_default()))
            .collect(),
    ))
}

/// `paths` are all the repository's files. The directory `own` is a root, whatever it looks like.
pub fn find_roots(files: &Files, paths: &[String], own: Option<&str>) -> Vec<Root> {
    let mut by_directory = BTreeMap::<&str, Vec<String>>::new();
    paths.iter().for_each(|path| by_directory.entry(folder_of(path)).or_default().push(name_of(path).into()));
    let mut roots = Vec::new();
    let mut used = BTreeSet::new();
    let mut plain = Vec::new();
    for (directory, names) in &by_directory {
        let has_code = !files_to_load(names, false).is_empty();
        let blocks = files.code_in(directory, is_by_terraform(files, directory)).and_then(|paths| files.blocks(&paths));
        let module = blocks.map(Module::of);
        let calls = module
            .iter()
            .flat_map(|module| module.of_kind("module"))
            .filter_map(|(_, call)| call.attribute("source")?.1.value.as_str());
        used.extend(calls.filter(|source| is_local(source)).map(|source| files.real(&joined(directory, source))));
        let root = Root { directory: directory.to_string(), ..Root::default() };
        if names.iter().any(|name| name == terragrunt::CONFIG) {
            roots.extend(unit(files, root, has_code, &mut used));
        } else if has_code {
            plain.push((root, module));
        }
    }
    roots.retain(|root| !used.contains(&joined(&root.directory, terragrunt::CONFIG)));
    let mut declared = BTreeMap::new();
    for (mut root, module) in plain {
        root.problem = module.as_ref().err().map(ToString::to_string);
        let module = module.unwrap_or_default();
        let backend = Backend::in_module(&module);
        let has_state = ["terraform.tfstate", "terraform.tfstate.d"].iter().map(|name| joined(&root.directory, name));
        let has_state = has_state.into_iter().any(|path| files.disk.list(&path).is_some() || paths.contains(&path));
        let is_initialised =
            files.disk.list(&joined(&root.directory, &files.disk.data_folder())).is_some() && backend.is_some();
        let is_aside = root.directory.split('/').any(|folder| NOT_DEPLOYED.contains(&folder)) && backend.is_none();
        if own == Some(&root.directory) || has_state || is_initialised || (!is_aside && !used.contains(&root.directory))
        {
            let variables = || {
                module.of_kind("variable").map(|(name, layers)| (name.trim_start_matches("var.").to_string(), layers))
            };
            declared.insert(root.directory.clone(), variables().map(|(name, _)| name).collect::<BTreeSet<_>>());
            root.variables = variables()
                .filter(|(_, layers)| layers.attribute("sensitive").is_none())
                .map(|(name, _)| name)
                .collect();
            let local = root.problem.is_none().then(|| Backend { kind: "local".into(), settings: Value::Null });
            root.backend = backend.or(local);
            roots.push(root);
        }
    }
    let with_code: Vec<_> = by_directory
        .iter()
        .filter(|(_, names)| {
            !files_to_load(names, false).is_empty() || names.iter().any(|name| name == terragrunt::CONFIG)
        })
        .map(|(directory, _)| *directory)
        .collect();
    for path in paths.iter().filter(|path| may_hold_settings(path, &with_code)) {
        let Some(settings) = settings_in(files, path) else { continue };
        let holder = with_code
            .iter()
            .filter(|directory| is_within(path, directory))
            .max_by_key(|directory| (**directory != ".", directory.len()));
        for root in
            roots.iter_mut().filter(|root| !root.is_unit && holder.is_none_or(|holder| *holder == root.directory))
        {
            root.take(path, &settings, &declared[&root.directory], holder.is_some());
        }
    }
    roots.sort_by(|a, b| a.directory.cmp(&b.directory));
    roots
}

fn may_hold_settings(path: &str, with_code: &[&str]) -> bool {
    let name = name_of(path).to_lowercase();
    let is_sample = ["example", "sample", "template"].iter().any(|word| name.contains(word))
        || folder_of(path).split('/').any(|folder| folder == "tests");
    let is_automatic = is_loaded_by_itself(&name) && with_code.contains(&folder_of(path));
    (name.ends_with(".tfvars.json") || BACKEND_FILES.iter().any(|end| name.ends_with(end)))
        && !is_sample
        && !is_automatic
}

/// `None` for a file that only serves others.
fn unit(files: &Files, root: Root, has_code: bool, used: &mut BTreeSet<String>) -> Option<Root> {
    let unit = match terragrunt::unit(files, &root.directory) {
        Ok(unit) => unit,
        Err(error) => return Some(Root { is_unit: true, problem: Some(error.to_string()), ..root }),
    };
    used.extend(unit.includes);
    let code = match unit.source {
        Source::None if !has_code => return None,
        Source::Local(source) => source,
        _ => root.directory.clone(),
    };
    let blocks = files.code_in(&code, false).and_then(|paths| files.blocks(&paths));
    let backend = unit.backend.or_else(|| Backend::in_module(&Module::of(blocks.ok()?)));
    used.insert(code);
    Some(Root { is_unit: true, backend, ..root })
}

impl Root {
    /// A file outside every root belongs to each that it fits.
    fn take(&mut self, path: &str, settings: &Value, variables: &BTreeSet<String>, is_within: bool) {
        let keys: Vec<_> = settings.as_object().into_iter().flat_map(|all| all.keys()).collect();
        let known = keys.iter().filter(|key| variables.contains(**key)).count();
        let gives_a_place = keys.iter().any(|key| PLACES.contains(&key.as_str()));
        if path.contains(".tfvars") && !name_of(path).contains("backend") && (known > 0 || !gives_a_place) {
            if is_within || (known > 0 && known == keys.len()) {
                self.var_files.push(path.into());
            }
        } else if gives_a_place && (is_within || self.has_a_partial_backend()) {
            self.backend_files.push((path.into(), settings.clone()));
        }
    }

    /// Whether `terraform init` must be told which state is meant.
    pub fn has_a_partial_backend(&self) -> bool {
        let lacks = |backend: &Backend, name: &str| backend.settings[name].is_null();
        self.backend.as_ref().is_some_and(|backend| match backend.kind.as_str() {
            "s3" => lacks(backend, "bucket") || lacks(backend, "key"),
            "azurerm" => lacks(backend, "storage_account_name") || lacks(backend, "key"),
            "gcs" => lacks(backend, "bucket"),
            _ => false,
        })
    }
}
