//! The files of a module, and places in them.

use std::fmt;

use serde::{Deserialize, Serialize};

pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// It may hold secrets, so it has no `Debug`.
pub struct File {
    /// From the root module's directory.
    pub path: String,
    pub text: String,
    line_starts: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub file: String,
    pub line: usize,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// It never quotes the code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeError {
    #[error("{0}: {1}")]
    At(Line, String),
    #[error("{0}")]
    Unreadable(String),
}

impl File {
    pub fn new(path: String, bytes: &[u8]) -> Self {
        let text = tfstate::text(bytes).into_owned();
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        File { path, text, line_starts }
    }

    pub(crate) fn line_at(&self, offset: usize) -> Line {
        Line { file: self.path.clone(), line: self.line_starts.partition_point(|start| *start <= offset) }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.path.ends_with(".json")
    }

    pub(crate) fn is_override(&self) -> bool {
        let name = self.path.rsplit('/').next().unwrap_or_default().trim_end_matches(".json");
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        stem == "override" || stem.ends_with("_override")
    }
}

/// Those of a directory's files that are code, in order. Only OpenTofu reads `x.tofu`, and then leaves `x.tf` out.
pub fn files_to_load(names: &[String], by_terraform: bool) -> Vec<&String> {
    let ending = |endings: [&str; 2]| -> Vec<_> {
        let visible = names.iter().filter(|name| !name.starts_with('.'));
        visible.filter(|name| endings.iter().any(|ending| name.ends_with(ending))).collect()
    };
    let mut chosen = ending([".tf", ".tf.json"]);
    let tofu = ending([".tofu", ".tofu.json"]);
    if !by_terraform || chosen.is_empty() {
        let as_tofu = |name: &str| name.rsplit_once(".tf").map(|(stem, rest)| format!("{stem}.tofu{rest}"));
        chosen.retain(|name| as_tofu(name).is_none_or(|twin| !tofu.contains(&&twin)));
        chosen.extend(tofu);
    }
    chosen.sort();
    chosen
}

/// `path` as seen from where `directory` is, with no `.` and no needless `..`.
pub fn joined(directory: &str, path: &str) -> String {
    let whole = if path.starts_with('/') || directory.is_empty() { path.into() } else { format!("{directory}/{path}") };
    let mut parts = Vec::new();
    for part in whole.split('/').filter(|part| !["", "."].contains(part)) {
        match (part, parts.last()) {
            ("..", Some(last)) if *last != ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    match (whole.starts_with('/'), parts.join("/")) {
        (true, rest) => format!("/{rest}"),
        (_, rest) if rest.is_empty() => ".".into(),
        (_, rest) => rest,
    }
}

/// The way from one directory to a path. Both are absolute, or start at the same place.
pub fn relative(directory: &str, path: &str) -> String {
    let [from, to] =
        [directory, path].map(|path| path.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>());
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    joined(".", &[&vec![".."; from.len() - shared][..], &to[shared..]].concat().join("/"))
}

/// Whether a file is in Terraform's own syntax, and not JSON, YAML or a template.
pub(crate) fn is_hcl(path: &str) -> bool {
    [".tf", ".tofu", ".tfvars", ".hcl"].iter().any(|end| path.ends_with(end))
}
