//! Asks git where a directory is, and at which commit.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rules::code::web_url;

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
