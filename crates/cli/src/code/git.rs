//! Asks git where a directory is, and at which commit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use rules::code::web_url;
use tfcode::roots::TERRAGRUNT_CACHE;

pub struct WorkTree {
    root: PathBuf,
    pub commit: String,
    pub url: Option<String>,
}

fn git(directory: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    let output = command.args(arguments).current_dir(directory).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

/// The top of the repository around a directory.
pub fn top(directory: &Path) -> Option<PathBuf> {
    let has_git = |folder: &&Path| folder.join(".git").exists();
    directory.canonicalize().ok()?.ancestors().find(has_git).map(PathBuf::from)
}

impl WorkTree {
    /// `None` outside a repository, or without git.
    pub fn around(directory: &Path) -> Option<Self> {
        let root = top(directory)?;
        let url = git(directory, &["config", "--get", "remote.origin.url"]).and_then(|remote| web_url(&remote));
        Some(WorkTree { root, url, commit: git(directory, &["rev-parse", "HEAD"])? })
    }

    pub fn path_of(&self, directory: &Path) -> Option<String> {
        Some(tfcode::joined(".", directory.canonicalize().ok()?.strip_prefix(&self.root).ok()?.to_str()?))
    }
}

/// The files that differ from where the branch left `reference`, committed or not. Their paths start at the top.
pub fn changed_since(directory: &Path, reference: &str) -> Result<BTreeSet<String>> {
    let top = top(directory).context("--since needs a git repository")?;
    let base = git(&top, &["merge-base", "--end-of-options", reference.trim(), "HEAD"]).with_context(|| {
        format!("git finds no commit that {reference} and HEAD share; in a shallow clone, fetch more history")
    })?;
    let edited = git(&top, &["diff", "--name-only", "--no-renames", "-z", &base, "--"]);
    let new = git(&top, &["ls-files", "--others", "--exclude-standard", "-z"]);
    let (edited, new) = edited.zip(new).context("git could not list the changes")?;
    let is_a_cache = |path: &&str| path.split('/').any(|folder| [".terraform", TERRAGRUNT_CACHE].contains(&folder));
    Ok(edited
        .split('\0')
        .chain(new.split('\0'))
        .filter(|path| !path.is_empty() && !is_a_cache(path))
        .map(String::from)
        .collect())
}
