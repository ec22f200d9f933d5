//! The repository on this disk.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rules::{Location, Scheme};
use tfcode::roots::Environment;
use tfcode::{Disk, Files, joined, relative};

use super::git;
use super::inputs::{file_names, read_bytes};
use crate::project::data_folder;

/// Files and folders looked at.
const MAX_ENTRIES: usize = 2_000_000;
const NO_CODE_IN: [&str; 4] = ["node_modules", "__pycache__", "site-packages", "terraform.tfstate.d"];
const WANTED: [&str; 10] =
    [".tf", ".tofu", ".json", ".tfvars", ".hcl", ".tfbackend", ".conf", ".config", ".cfg", ".backend"];

#[derive(Clone)]
pub struct WorkingCopy {
    top: PathBuf,
}

impl WorkingCopy {
    pub fn at(directory: &Path) -> Result<Self> {
        Ok(WorkingCopy {
            top: directory.canonicalize().with_context(|| format!("could not read {}", directory.display()))?,
        })
    }

    /// Git's. Without git, it is the folder that holds all that the root uses, and its neighbours.
    pub fn around(directory: &Path, is_unit: bool) -> Result<Self> {
        let own = WorkingCopy::at(directory)?;
        let used =
            Environment { directory: ".".into(), is_unit, ..Environment::default() }.files_used(&Files::new(&own));
        let levels =
            used.iter().map(|path| path.split('/').take_while(|part| *part == "..").count()).max().unwrap_or(0);
        let is_everyones = |folder: &Path| {
            folder.parent().is_none()
                || folder == std::env::temp_dir()
                || std::env::home_dir().is_some_and(|home| home == folder)
        };
        let neighbours =
            own.top.parent().filter(|parent| levels == 0 && git::top(directory).is_none() && !is_everyones(parent));
        let holding_all = own.top.ancestors().nth(levels).filter(|folder| !is_everyones(folder)).map(PathBuf::from);
        let tops = [git::top(directory), neighbours.map(PathBuf::from), holding_all].into_iter().flatten();
        Ok(WorkingCopy { top: tops.min_by_key(|top| top.components().count()).unwrap_or(own.top) })
    }

    /// For a directory that holds roots, and may be just a part of the repository.
    pub fn holding(directory: &Path) -> Result<Self> {
        WorkingCopy::at(&git::top(directory).unwrap_or(directory.into()))
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.top.join(path)
    }

    /// For a path that starts where tfwarden was run.
    pub fn name_of(&self, path: &Path) -> String {
        self.real(&std::path::absolute(path).unwrap_or_default().to_string_lossy())
    }

    /// A local state is named from the top of the repository.
    pub fn url_of(&self, state: &Location) -> String {
        if state.scheme == Scheme::File { self.name_of(Path::new(&state.key)) } else { state.to_string() }
    }

    /// Those that may be code, settings or a state. Hidden folders are caches, and are passed over.
    pub fn files(&self) -> Result<Vec<String>> {
        let is_searched = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || NO_CODE_IN.contains(&&*name))
        };
        let mut paths = Vec::new();
        for (seen, entry) in
            walkdir::WalkDir::new(&self.top).into_iter().filter_entry(is_searched).flatten().enumerate()
        {
            if seen > MAX_ENTRIES {
                bail!("{} holds more than the limit of {MAX_ENTRIES} files", self.top.display());
            }
            let path = entry.path().to_string_lossy();
            if (path.ends_with("/terraform.tfstate") || WANTED.iter().any(|end| path.ends_with(end)))
                && entry.path().is_file()
            {
                paths.push(relative(&self.top(), &path));
            }
        }
        paths.sort();
        Ok(paths)
    }
}

impl Disk for WorkingCopy {
    fn top(&self) -> String {
        self.top.to_string_lossy().into()
    }

    fn real(&self, path: &str) -> String {
        let whole = self.path(path);
        let in_real_folder = || Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?));
        let real = whole.canonicalize().ok().or_else(in_real_folder).unwrap_or(whole);
        relative(&self.top(), &joined("/", &real.to_string_lossy()))
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        read_bytes(Some(&self.path(path)).filter(|path| path.is_file())?).ok()
    }

    fn list(&self, directory: &str) -> Option<Vec<String>> {
        file_names(&self.path(directory)).ok()
    }

    fn under(&self, directory: &str) -> Vec<String> {
        let start = self.path(directory);
        let entries = walkdir::WalkDir::new(&start).follow_links(true).into_iter().flatten().take(MAX_ENTRIES);
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.filter_map(|entry| Some(entry.path().strip_prefix(&start).ok()?.to_str()?.into())).collect()
    }

    fn data_folder(&self) -> String {
        data_folder().to_string_lossy().into()
    }
}
