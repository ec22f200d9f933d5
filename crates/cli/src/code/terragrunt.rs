//! Terragrunt copies a unit's module into a cache, and runs Terraform there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hcl_edit::structure::Body;

use crate::project::data_folder;

const CACHE: &str = ".terragrunt-cache";

pub struct Unit {
    /// Where `terragrunt` is run.
    pub directory: PathBuf,
    /// Where Terraform was.
    pub working: PathBuf,
    /// The module that was copied, if it is on this disk.
    pub source: Option<PathBuf>,
}

/// `directory` is a unit's own or, as in a hook, one within its cache. `None` if it is neither.
pub fn unit(directory: &Path) -> Result<Option<Unit>> {
    let whole = directory.canonicalize().with_context(|| format!("could not read {}", directory.display()))?;
    let (directory, working) = match whole.ancestors().find(|above| above.ends_with(CACHE)).and_then(Path::parent) {
        Some(unit) => (unit.into(), whole.clone()),
        None if !directory.join("terragrunt.hcl").exists() => return Ok(None),
        None if directory.join(CACHE).exists() => (directory.into(), last_initialised(&directory.join(CACHE))?),
        None => (directory.to_path_buf(), directory.into()),
    };
    Ok(Some(Unit { source: source(&directory), directory, working }))
}

fn last_initialised(cache: &Path) -> Result<PathBuf> {
    let folders = walkdir::WalkDir::new(cache).into_iter().filter_entry(|entry| {
        entry.file_type().is_dir() && (entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'))
    });
    let used_at = |folder: &Path| {
        let is_used = folder.join(data_folder()).exists() || folder.join("terraform.tfstate").exists();
        let files = std::fs::read_dir(folder).ok().filter(|_| is_used)?.flatten();
        files.filter_map(|file| file.metadata().ok()?.modified().ok()).max()
    };
    let used = folders.flatten().filter_map(|entry| Some((used_at(entry.path())?, entry.into_path())));
    used.max().map(|(_, folder)| folder).context("terragrunt init has not been run here")
}

fn source(unit: &Path) -> Option<PathBuf> {
    let body: Body = tfstate::text(&std::fs::read(unit.join("terragrunt.hcl")).ok()?).parse().ok()?;
    let given = body.get_blocks("terraform").find_map(|block| block.body.get_attribute("source"));
    let path = given.map_or(Some("."), |source| source.value.as_str())?;
    let folder = PathBuf::from(tfcode::joined(unit.to_str()?, path));
    let names = super::inputs::file_names(&folder).ok()?;
    (!tfcode::files_to_load(&names, false).is_empty()).then_some(folder)
}
