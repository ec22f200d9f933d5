//! An initialised directory of code.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jiff::Timestamp;
use rules::code::{self, KnownCode, Repository};
use tfcode::{Code, CodeError, files_to_load, joined};
use warden::states::Loaded;

use super::git::WorkTree;
use super::inputs::{Inputs, file_names, read_file};
use super::terragrunt;
use crate::project::{Project, data_folder, read};

pub struct Checkout {
    pub code: Code,
    pub inputs: Inputs,
    /// Where Terraform ran.
    pub working: PathBuf,
    /// Where the root module is kept. `None` for one that Terragrunt fetched.
    pub source: Option<PathBuf>,
    /// Where commands are run.
    pub directory: PathBuf,
    pub command: Option<&'static str>,
}

fn text(path: &Path) -> String {
    joined(".", &path.to_string_lossy())
}

impl Checkout {
    /// `arguments` are an apply's.
    pub fn open(directory: &Path, arguments: &[String]) -> Result<Self> {
        Checkout::open_for("apply", directory, arguments)
    }

    pub fn open_for(subcommand: &str, directory: &Path, arguments: &[String]) -> Result<Self> {
        let unit = terragrunt::unit(directory)?;
        let working = unit.as_ref().map_or(directory, |unit| &unit.working).to_path_buf();
        let lock_file = read(working.join(".terraform.lock.hcl")).unwrap_or_default();
        let by_terraform = lock_file.contains("\"terraform init\"");
        let names = file_names(&working)?;
        let own = files_to_load(&names, by_terraform);
        if own.is_empty() {
            bail!("{} holds no Terraform code", working.display());
        }
        let by_tofu = lock_file.contains("\"tofu init\"") || own.iter().any(|name| name.contains(".tofu"));
        let module = |folder: &str| {
            let names = file_names(&working.join(folder))?;
            files_to_load(&names, by_terraform)
                .iter()
                .map(|name| read_file(&working, &joined(folder, name)))
                .collect::<Result<Vec<_>>>()
        };
        let manifest = read(working.join(data_folder()).join("modules/modules.json")).unwrap_or_default();
        let unreadable = |error: anyhow::Error| CodeError::Unreadable(format!("{error:#}"));
        let code =
            Code::load(&manifest, |_, folder| module(folder).map_err(unreadable)).map_err(|error| match error {
                CodeError::At(mut at, why) => {
                    at.file = joined(&text(&working), &at.file);
                    CodeError::At(at, why)
                }
                other => other,
            })?;
        let inputs = Inputs::of(&working, subcommand, arguments)?;
        Ok(match unit {
            Some(terragrunt::Unit { directory, source, .. }) => {
                Checkout { code, inputs, working, source, directory, command: Some("terragrunt") }
            }
            None => {
                let source = Some(directory.into());
                let command = by_tofu.then_some("tofu");
                Checkout { code, inputs, working, source, directory: directory.into(), command }
            }
        })
    }

    pub fn project(&self) -> Result<Project> {
        Project::in_directory(&self.working)
    }

    /// With its paths as the user gave them.
    pub fn describe(&self, loaded: &Loaded) -> KnownCode {
        self.described(loaded, |_, path| text(path))
    }

    /// For other machines: paths start at the root of the repository, if there is one.
    pub fn describe_for_record(&self, loaded: &Loaded) -> KnownCode {
        self.described(loaded, |tree, path| {
            let whole = || text(&path.canonicalize().unwrap_or(path.into()));
            tree.and_then(|tree| tree.path_of(path)).unwrap_or_else(whole)
        })
    }

    fn described(&self, loaded: &Loaded, name: impl Fn(Option<&WorkTree>, &Path) -> String) -> KnownCode {
        let tree = WorkTree::around(&self.directory);
        let repository = tree.as_ref().map(|tree| Repository {
            url: tree.url.clone(),
            commit: tree.commit.clone(),
            path: self.source.as_ref().and_then(|source| tree.path_of(source)),
        });
        let project = self.project().ok().filter(|project| project.is_for(&loaded.location));
        let checkout = code::Checkout {
            directory: name(tree.as_ref(), &self.directory),
            module_directory: name(tree.as_ref(), self.source.as_ref().unwrap_or(&self.working)),
            command: self.command.map(String::from),
            workspace: project.map(|project| project.workspace),
            var_files: self.inputs.var_files.clone(),
            variables: self.inputs.names.clone(),
            repository,
        };
        let facts = self.code.facts(&self.inputs.variables, &loaded.state);
        KnownCode {
            facts,
            checkout,
            applied: None,
            etag: loaded.etag().into(),
            serial: loaded.state.serial,
            at: Timestamp::now(),
        }
    }
}
