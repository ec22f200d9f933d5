//! What an environment takes from files and from other environments.

use std::collections::BTreeSet;

use super::backend::Backend;
use super::environment::Environment;
use crate::disk::{Files, Reads, folder_of, is_within, name_of};
use crate::eval::Val;
use crate::file::joined;

/// Arguments with which providers are told to read a file or a folder.
const NAME_FILES: [&str; 11] = [
    "source",
    "source_dir",
    "source_file",
    "source_path",
    "filename",
    "program",
    "working_dir",
    "context",
    "chart",
    "dockerfile",
    "template_file",
];

/// A `terraform_remote_state`.
pub struct RemoteState {
    pub backend: Backend,
    pub workspace: String,
}

#[derive(Default)]
pub struct Links {
    reads: Reads,
    /// Files and folders that its arguments name.
    named: BTreeSet<String>,
    /// Its code could not be read to its end.
    is_incomplete: bool,
    pub remote_states: Vec<RemoteState>,
    /// The directories of the units that it comes after.
    pub dependencies: Vec<String>,
}

impl Environment {
    pub fn links(&self, files: &Files) -> Links {
        let files = files.with_new_reads();
        let mut links = Links { is_incomplete: true, ..Links::default() };
        if let Ok(code) = self.load(&files) {
            let evaluator = code.evaluator(&files, None, false);
            evaluator.root().failing_value();
            for (address, arguments) in code.snapshot(&evaluator) {
                if address.contains("data.terraform_remote_state.") {
                    links.remote_states.extend(remote_state(&arguments));
                }
                for path in named_files(&arguments) {
                    links
                        .named
                        .extend(code.directories().iter().map(|directory| files.real(&joined(directory, &path))));
                }
            }
            links.dependencies = code.dependencies().cloned().collect();
            links.is_incomplete = evaluator.gave_up();
        }
        links.named.extend(self.backend_file.clone());
        Links { reads: files.reads(), ..links }
    }

    /// `is_deleted` says that the file is no longer there to be read.
    pub fn is_changed_by(&self, links: &Links, path: &str, is_deleted: bool, files: &Files) -> bool {
        let is_prose = name_of(path).to_lowercase().ends_with(".md");
        let was_its_setting = is_deleted && path.contains(".tfvars") && is_within(path, &self.directory);
        // Terragrunt copies a unit's whole folder.
        let is_copied = self.is_unit && folder_of(path) == self.directory;
        let may_be_read =
            links.reads.may_include_by_chance(path) || links.is_incomplete && links.reads.may_lead_to(path, files);
        links.reads.includes(path)
            || links.named.iter().any(|named| named == path || is_within(path, named))
            || was_its_setting
            || (!is_prose && (is_copied || may_be_read))
    }
}

fn remote_state(arguments: &Val) -> Option<RemoteState> {
    let backend = Backend::of(&arguments.get("backend").as_text()?, &arguments.get("config"))?;
    Some(RemoteState { backend, workspace: arguments.get("workspace").as_text().unwrap_or_default() })
}

fn named_files(arguments: &Val) -> Vec<String> {
    let mut paths = Vec::new();
    for (name, value) in arguments.as_map().into_iter().flatten() {
        let items = value.as_slice().unwrap_or(std::slice::from_ref(value));
        let texts =
            items.iter().filter_map(Val::as_text).filter(|text| !text.is_empty() && !text.contains([':', '\n']));
        paths.extend(texts.filter(|_| NAME_FILES.contains(&name.as_str())));
        paths.extend(value.as_slice().into_iter().flatten().flat_map(named_files));
    }
    paths
}

/// The positions, each after those that it comes after. `after` has those for each. A circle is cut where it is entered.
pub fn in_order(after: &[Vec<usize>]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut is_entered = vec![false; after.len()];
    for start in 0..after.len() {
        let mut path = Vec::from_iter((!is_entered[start]).then_some(start));
        while let Some(&current) = path.last() {
            is_entered[current] = true;
            match after[current].iter().find(|earlier| !is_entered[**earlier]) {
                Some(earlier) => path.push(*earlier),
                None => order.extend(path.pop()),
            }
        }
    }
    order
}
