//! A directory of code, with the variables that it is applied with.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jiff::Timestamp;
use rules::code::{self, KnownCode, Repository};
use tfcode::roots::Environment;
use tfcode::{Code, CodeError, Files, RunTime, files_to_load, joined, relative};
use warden::states::Loaded;

use super::git::WorkTree;
use super::inputs::{Inputs, file_names, read_file};
use super::repository::WorkingCopy;
use super::terragrunt;
use crate::app::App;
use crate::project::{Project, data_folder, read};

pub struct Checkout {
    read: Read,
    pub inputs: Inputs,
    /// Where Terraform ran.
    pub working: PathBuf,
    /// Where the root module is kept. `None` for one that Terragrunt fetched.
    pub source: Option<PathBuf>,
    /// Where commands are run.
    pub directory: PathBuf,
    pub command: Option<&'static str>,
}

enum Read {
    /// Just as Terraform finds it in the working directory.
    InPlace(Code),
    /// From the repository's files, wherever Terraform last ran.
    InRepository(Box<InRepository>),
}

struct InRepository {
    copy: WorkingCopy,
    environment: Environment,
    run_time: RunTime,
}

fn text(path: &Path) -> String {
    joined(".", &path.to_string_lossy())
}

fn by_tofu(working: &Path) -> bool {
    read(working.join(".terraform.lock.hcl")).is_some_and(|lock_file| lock_file.contains("\"tofu init\""))
}

impl InRepository {
    fn files(&self) -> Files<'_> {
        Files::new(&self.copy).knowing(self.run_time.clone())
    }
}

impl Checkout {
    /// `arguments` are an apply's.
    pub async fn open(app: &App, directory: &Path, arguments: &[String]) -> Result<Self> {
        let unit = terragrunt::unit_of(directory).filter(|_| !terragrunt::is_running());
        let Some(unit) = unit else { return Checkout::in_place("apply", directory, arguments) };
        let copy = WorkingCopy::around(&unit, true)?;
        let inputs = Inputs::of(&unit, "apply", arguments)?;
        let mut environment = Environment { directory: copy.name_of(&unit), is_unit: true, ..Environment::default() };
        environment.inputs = inputs.in_repository(&copy, &unit);
        let known = terragrunt::from_this_shell(app, &copy, &environment.files_used(&Files::new(&copy))).await;
        let run_time = terragrunt::prepare(app, &copy, known, &mut [&mut environment]).await;
        let mut checkout = Checkout::of_environment(&copy, &environment, &run_time, &unit)?;
        checkout.inputs = inputs;
        Ok(checkout)
    }

    /// `directory` is the environment's, as the user would write it.
    pub fn of_environment(
        copy: &WorkingCopy,
        environment: &Environment,
        run_time: &RunTime,
        directory: &Path,
    ) -> Result<Self> {
        let from_directory = |path: &str| relative(&environment.directory, path);
        let code = environment.load(&Files::new(copy).knowing(run_time.clone()))?;
        let source = code.module_directory().map(|source| directory.join(from_directory(source)));
        let working = environment.cache.as_ref().map_or(directory.into(), |cache| copy.path(cache));
        let command = if environment.is_unit { Some("terragrunt") } else { by_tofu(&working).then_some("tofu") };
        let inputs = Inputs { var_files: environment.var_files().map(from_directory).collect(), ..Inputs::default() };
        let read = InRepository { copy: copy.clone(), environment: environment.clone(), run_time: run_time.clone() };
        Ok(Checkout {
            read: Read::InRepository(read.into()),
            inputs,
            working,
            source,
            directory: directory.into(),
            command,
        })
    }

    /// `subcommand` is `apply` or `plan`.
    pub fn in_place(subcommand: &str, directory: &Path, arguments: &[String]) -> Result<Self> {
        let working = directory.to_path_buf();
        let lock_file = read(working.join(".terraform.lock.hcl")).unwrap_or_default();
        let by_terraform = lock_file.contains("\"terraform init\"");
        let names = file_names(&working)?;
        let own = files_to_load(&names, by_terraform);
        if own.is_empty() {
            bail!("{} holds no Terraform code", working.display());
        }
        let by_tofu = by_tofu(&working) || own.iter().any(|name| name.contains(".tofu"));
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
        let mut checkout = Checkout {
            read: Read::InPlace(code),
            inputs,
            source: Some(working.clone()),
            directory: working.clone(),
            working,
            command: by_tofu.then_some("tofu"),
        };
        if let Some(unit) = terragrunt::unit_of(directory) {
            let copy = WorkingCopy::around(&unit, true)?;
            let environment = Environment { directory: copy.name_of(&unit), is_unit: true, ..Environment::default() };
            let code = environment.load(&Files::new(&copy)).ok();
            checkout.source = code.and_then(|code| Some(copy.path(code.module_directory()?)));
            checkout.directory = unit;
            checkout.command = Some("terragrunt");
        }
        Ok(checkout)
    }

    /// What Terraform will load.
    pub fn code(&self) -> Result<&Code> {
        let Read::InPlace(code) = &self.read else { bail!("Terraform has not been initialised for this state here") };
        Ok(code)
    }

    pub fn run_time(&self) -> RunTime {
        if let Read::InRepository(read) = &self.read { read.run_time.clone() } else { RunTime::default() }
    }

    /// As an environment of this repository, with the variables that it was given.
    pub fn environment(&self, copy: &WorkingCopy) -> Environment {
        let directory = copy.name_of(&self.directory);
        let given_in = if self.code().is_ok() { &self.working } else { &self.directory };
        Environment {
            is_unit: self.command == Some("terragrunt"),
            cache: Some(copy.name_of(&self.working)).filter(|working| *working != directory),
            workspace: self.project().ok().map(|project| project.workspace),
            inputs: self.inputs.in_repository(copy, given_in),
            directory,
            ..Environment::default()
        }
    }

    pub fn project(&self) -> Result<Project> {
        match &self.read {
            Read::InRepository(read) if read.environment.is_unit => {
                terragrunt::project_of(&read.copy, &read.files(), &read.environment)
            }
            _ => Project::in_directory(&self.working),
        }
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

    fn workspace(&self) -> Option<String> {
        if let Read::InRepository(read) = &self.read { read.environment.workspace.clone() } else { None }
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
            workspace: project.map(|project| project.workspace).or(self.workspace()),
            var_files: self.inputs.var_files.clone(),
            variables: self.inputs.names.clone(),
            repository,
        };
        let facts = match &self.read {
            Read::InPlace(code) => code.facts(&self.inputs.variables, &loaded.state),
            Read::InRepository(read) => {
                let files = read.files();
                read.environment.load(&files).map(|code| code.facts(&files, &loaded.state)).unwrap_or_default()
            }
        };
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
