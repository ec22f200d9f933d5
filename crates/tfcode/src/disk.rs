//! A repository's files, each parsed once, with any edits laid over them.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use crate::file::{CodeError, File, files_to_load, joined};
use crate::syntax::{Declared, declared};

/// Paths start at the top of the repository, unless they are absolute.
pub trait Disk {
    /// The absolute path of the top.
    fn top(&self) -> String;
    /// The one name of a file or directory, with links followed. It starts at the top.
    fn real(&self, path: &str) -> String;
    fn read(&self, path: &str) -> Option<Vec<u8>>;
    /// The names of the files in a directory.
    fn list(&self, directory: &str) -> Option<Vec<String>>;
    /// The paths of all files within a directory, from there.
    fn under(&self, directory: &str) -> Vec<String>;
    /// The name of Terraform's own folder within a root.
    fn data_folder(&self) -> String {
        ".terraform".into()
    }
}

struct Source {
    file: Arc<File>,
    blocks: OnceCell<Result<Vec<Arc<Declared>>, CodeError>>,
}

impl Source {
    fn new(path: &str, bytes: &[u8]) -> Rc<Self> {
        Rc::new(Source { file: Arc::new(File::new(path.into(), bytes)), blocks: OnceCell::new() })
    }
}

#[derive(Default)]
struct Cache {
    real: HashMap<String, String>,
    sources: HashMap<String, Option<Rc<Source>>>,
    listings: HashMap<String, Option<Vec<String>>>,
}

/// What has been asked for, whether or not it was there.
#[derive(Clone, Default)]
pub struct Reads {
    pub files: BTreeSet<String>,
    directories: BTreeSet<String>,
    /// Directories of which any file, however deep, may count.
    trees: BTreeSet<String>,
    /// Some file's name could not be worked out.
    has_unknown: bool,
}

/// What Terragrunt learns only as it runs. Whatever is left out is unknown.
#[derive(Clone, Default)]
pub struct RunTime {
    /// The environment's.
    pub variables: Option<BTreeMap<String, String>>,
    pub account: Option<String>,
    /// By the directory of their unit.
    pub outputs: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone)]
pub struct Files<'d> {
    pub(crate) disk: &'d dyn Disk,
    pub(crate) run_time: Rc<RunTime>,
    cache: Rc<RefCell<Cache>>,
    edited: BTreeMap<String, Rc<Source>>,
    reads: Rc<RefCell<Reads>>,
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

pub fn is_within(path: &str, directory: &str) -> bool {
    directory == "." || path.strip_prefix(directory).is_some_and(|rest| rest.starts_with('/'))
}

pub fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl<'d> Files<'d> {
    pub fn new(disk: &'d dyn Disk) -> Self {
        Files { disk, run_time: Rc::default(), cache: Rc::default(), edited: BTreeMap::new(), reads: Rc::default() }
    }

    pub fn knowing(&self, run_time: RunTime) -> Self {
        Files { run_time: Rc::new(run_time), ..self.clone() }
    }

    pub(crate) fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        self.edited.get(path).map(|source| source.file.text.clone().into()).or_else(|| self.disk.read(path))
    }

    pub(crate) fn under(&self, directory: &str) -> Vec<String> {
        let real = self.real(directory);
        self.reads.borrow_mut().trees.insert(real.clone());
        self.disk.under(&real)
    }

    pub(crate) fn real(&self, path: &str) -> String {
        self.cache.borrow_mut().real.entry(path.into()).or_insert_with(|| self.disk.real(path)).clone()
    }

    fn source(&self, path: &str) -> Option<Rc<Source>> {
        let real = self.real(path);
        self.reads.borrow_mut().files.insert(real.clone());
        let read = || self.disk.read(&real).map(|bytes| Source::new(&real, &bytes));
        self.edited
            .get(&real)
            .cloned()
            .or_else(|| self.cache.borrow_mut().sources.entry(real.clone()).or_insert_with(read).clone())
    }

    pub(crate) fn file(&self, path: &str) -> Option<Arc<File>> {
        self.source(path).map(|source| source.file.clone())
    }

    pub(crate) fn needed(&self, path: &str) -> Result<Arc<File>, CodeError> {
        self.file(path).ok_or_else(|| unreadable(path))
    }

    pub(crate) fn names(&self, directory: &str) -> Result<Vec<String>, CodeError> {
        let real = self.real(directory);
        self.reads.borrow_mut().directories.insert(real.clone());
        let listed =
            self.cache.borrow_mut().listings.entry(real.clone()).or_insert_with(|| self.disk.list(&real)).clone();
        let added = self.edited.keys().filter(|path| folder_of(path) == real).map(|path| name_of(path).to_string());
        let all: BTreeSet<_> = listed.ok_or_else(|| unreadable(directory))?.into_iter().chain(added).collect();
        Ok(all.into_iter().collect())
    }

    /// The paths of a directory's code.
    pub(crate) fn code_in(&self, directory: &str, by_terraform: bool) -> Result<Vec<String>, CodeError> {
        Ok(files_to_load(&self.names(directory)?, by_terraform)
            .into_iter()
            .map(|name| joined(directory, name))
            .collect())
    }

    pub(crate) fn blocks(&self, paths: &[String]) -> Result<Vec<Arc<Declared>>, CodeError> {
        let mut all = Vec::new();
        for path in paths {
            let source = self.source(path).ok_or_else(|| unreadable(path))?;
            all.extend(source.blocks.get_or_init(|| declared(source.file.clone())).clone()?);
        }
        Ok(all)
    }

    /// With other text for one file.
    pub(crate) fn with(mut self, path: &str, text: &str) -> Self {
        self.edited.insert(path.into(), Source::new(path, text.as_bytes()));
        self
    }

    /// Each edited file's path and text.
    pub(crate) fn edits(&self) -> Vec<(String, String)> {
        self.edited.iter().map(|(path, source)| (path.clone(), source.file.text.clone())).collect()
    }

    pub(crate) fn is_generated(&self, path: &str) -> bool {
        let data = self.disk.data_folder();
        let is_a_cache =
            |folder: &str| [".terraform", ".terragrunt-cache", ".terragrunt-stack", name_of(&data)].contains(&folder);
        path.split('/').any(is_a_cache)
            || self.file(path).is_some_and(|file| file.text.starts_with("# Generated by Terra"))
    }

    pub(crate) fn with_new_reads(&self) -> Self {
        Files { reads: Rc::default(), ..self.clone() }
    }

    pub(crate) fn reads(&self) -> Reads {
        self.reads.borrow().clone()
    }

    pub(crate) fn note_an_unknown_read(&self) {
        self.reads.borrow_mut().has_unknown = true;
    }
}

fn unreadable(path: &str) -> CodeError {
    CodeError::Unreadable(format!("could not read {path}"))
}

impl Reads {
    pub fn includes(&self, path: &str) -> bool {
        let name = name_of(path).trim_end_matches(".json");
        let is_loaded =
            [".tf", ".tofu", ".auto.tfvars"].iter().any(|end| name.ends_with(end)) || name == "terraform.tfvars";
        self.files.contains(path)
            || (is_loaded && self.directories.contains(folder_of(path)))
            || self.trees.iter().any(|tree| is_within(path, tree))
    }

    /// Code and var-files are not what a function reads.
    pub fn may_include_by_chance(&self, path: &str) -> bool {
        self.has_unknown
            && ![".tf", ".tofu", ".tfvars", ".tfvars.json", "terragrunt.hcl"].iter().any(|end| path.ends_with(end))
    }

    /// For code that could not be read to its end: whether what was read names the file or its folder.
    pub fn may_lead_to(&self, path: &str, files: &Files) -> bool {
        let names = [name_of(path), name_of(folder_of(path))];
        let in_directories =
            self.directories.iter().flat_map(|directory| files.code_in(directory, false).unwrap_or_default());
        let mut texts = self.files.iter().cloned().chain(in_directories).filter_map(|path| files.file(&path));
        self.includes(path) || texts.any(|file| names.iter().any(|name| file.text.contains(&format!("/{name}"))))
    }
}
