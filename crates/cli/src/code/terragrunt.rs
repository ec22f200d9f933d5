//! Terragrunt copies a unit's module into a cache, and runs Terraform there. That copy may be old, so it is read only
//! while Terragrunt itself is running, or just after.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use hcl_edit::structure::Body;
use rules::steps::{command, quoted};
use tfcode::roots::{Environment, TERRAGRUNT_CACHE, TERRAGRUNT_CONFIG};
use tfcode::{Files, RunTime};
use tfstate::Document;
use tokio::process::Command;

use super::inputs::file_names;
use super::repository::WorkingCopy;
use crate::app::App;
use crate::project::{Project, data_folder};

/// Names the program that Terragrunt would have run, for a tfwarden that it runs in its place.
pub const REAL_PROGRAM: &str = "TFWARDEN_TERRAFORM";

/// Whether Terragrunt has started us, with the unit's inputs in our environment.
pub fn is_running() -> bool {
    ["TG_CTX_COMMAND", REAL_PROGRAM].iter().any(|name| std::env::var_os(name).is_some())
}

/// In older repositories the file that units include has the same name as theirs.
fn is_a_unit(directory: &Path) -> bool {
    let Some(text) = crate::project::read(directory.join(TERRAGRUNT_CONFIG)) else { return false };
    let has_code = file_names(directory).is_ok_and(|names| !tfcode::files_to_load(&names, false).is_empty());
    let body: Body = text.parse().unwrap_or_default();
    has_code
        || body.has_blocks("include")
        || body.get_blocks("terraform").any(|block| block.body.has_attribute("source"))
        || body.is_empty()
}

/// The unit that a directory is or, as in a hook, lies in the cache of.
pub fn unit_of(directory: &Path) -> Option<PathBuf> {
    let whole = directory.canonicalize().ok()?;
    let around = whole.ancestors().find(|above| above.ends_with(TERRAGRUNT_CACHE)).and_then(Path::parent);
    around.map(PathBuf::from).or_else(|| is_a_unit(directory).then(|| directory.into()))
}

/// Whether a command that runs Terraform here must have Terragrunt start it.
pub fn must_start_us() -> bool {
    is_a_unit(Path::new(".")) && !is_running()
}

/// It has the providers, the fetched modules and any saved plan.
pub fn last_initialised(unit: &Path) -> Option<PathBuf> {
    let folders = walkdir::WalkDir::new(unit.join(TERRAGRUNT_CACHE)).into_iter().filter_entry(|entry| {
        entry.file_type().is_dir() && (entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'))
    });
    let used_at = |folder: &Path| {
        let is_used = folder.join(data_folder()).exists() || folder.join("terraform.tfstate").exists();
        let files = std::fs::read_dir(folder).ok().filter(|_| is_used)?.flatten();
        files.filter_map(|file| file.metadata().ok()?.modified().ok()).max()
    };
    let used = folders.flatten().filter_map(|entry| Some((used_at(entry.path())?, entry.into_path())));
    used.max().map(|(_, folder)| folder)
}

fn terragrunt(app: &App, unit: &Path) -> Command {
    let mut command = Command::new("terragrunt");
    command.current_dir(unit).envs(app.settings_for_terraform()).env("TG_TF_FORWARD_STDOUT", "true");
    command
}

/// Has Terragrunt fetch the source that the unit names now.
async fn fetched(app: &App, unit: &Path) -> Option<PathBuf> {
    let mut command = terragrunt(app, unit);
    command
        .args(["exec", "--non-interactive", "--in-download-dir", "--", "pwd"])
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = command.output().await.ok().filter(|output| output.status.success())?;
    String::from_utf8_lossy(&output.stdout).lines().last().map(PathBuf::from).filter(|folder| folder.is_dir())
}

/// Sets where each unit's cache is, and gathers what Terragrunt would learn as it ran them.
pub async fn prepare(app: &App, copy: &WorkingCopy, known: RunTime, units: &mut [&mut Environment]) -> RunTime {
    let files = Files::new(copy).knowing(known.clone());
    let mut dependencies = BTreeSet::new();
    for unit in units {
        let directory = copy.path(&unit.directory);
        let Ok(code) = unit.load(&files) else { continue };
        dependencies.extend(code.dependencies().cloned());
        let cache = match code.module_directory() {
            Some(_) => last_initialised(&directory),
            None => fetched(app, &directory).await,
        };
        unit.cache = cache.map(|cache| copy.name_of(&cache));
    }
    let outputs_of = async |directory: String| {
        let unit = Environment { directory: directory.clone(), is_unit: true, ..Environment::default() };
        let state = project_of(copy, &files, &unit).ok()?.state;
        let body = warden::states::read(&app.env().ok()?, &state).await.ok()?;
        let Document::State(state) = tfstate::parse(&body.bytes).ok()? else { return None };
        Some((directory, state.outputs.iter().map(|(name, output)| (name.clone(), output.value())).collect()))
    };
    let outputs = warden::join_limited(16, dependencies.into_iter().map(&outputs_of)).await;
    RunTime { outputs: outputs.into_iter().flatten().collect(), ..known }
}

/// What its functions take from this shell and these credentials. `paths` are the files that may call them.
pub async fn from_this_shell(app: &App, copy: &WorkingCopy, paths: &[String]) -> RunTime {
    let mut texts =
        paths.iter().filter(|path| path.ends_with(".hcl")).filter_map(|path| crate::project::read(copy.path(path)));
    let account = match texts.any(|text| text.contains("get_aws_account_id")) {
        true => app.caller_account().await.ok(),
        false => None,
    };
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    RunTime { variables: Some(variables.collect()), account, ..RunTime::default() }
}

/// By the unit's files where they say which state is meant, and else as it was last initialised.
pub fn project_of(copy: &WorkingCopy, files: &Files, unit: &Environment) -> Result<Project> {
    let directory = copy.path(&unit.directory);
    let backend = unit.load(files).ok().and_then(|code| code.backend());
    let is_placed = |backend: &tfcode::roots::Backend| {
        backend.kind != "local" || backend.settings["path"].as_str().is_some_and(|path| path.starts_with('/'))
    };
    let workspace = std::env::var("TF_WORKSPACE").unwrap_or_default();
    let in_code = backend
        .filter(is_placed)
        .and_then(|one| Project::of_backend(&one.kind, &one.settings, &workspace, &directory).ok());
    in_code.map_or_else(|| Project::in_directory(&last_initialised(&directory).unwrap_or(directory)), Ok)
}

/// Runs `terragrunt plan` in a unit, with `tfwarden OURS -- ITS ARGUMENTS` in place of Terraform's plan. So that has the
/// unit's inputs, credentials and a fresh cache. With `output`, what it prints goes to that file.
pub async fn run_within(
    app: &App,
    unit: &Path,
    ours: &[String],
    arguments: &[String],
    output: Option<&Path>,
) -> Result<u8> {
    let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = |name: &str| std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    let chosen = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let us = std::env::current_exe()?.to_string_lossy().into_owned();
    let words: Vec<_> = [&us].into_iter().chain(&app.flags_for_anywhere()).chain(ours).cloned().collect();
    let ours = command(&words.iter().map(String::as_str).collect::<Vec<_>>());
    let redirect = output.map(|file| format!(" >{0}; echo $? >{0}.code; exit 0", quoted(&file.to_string_lossy())));
    let mut terragrunt = terragrunt(app, unit);
    for name in ["terraform", "tofu"].into_iter().chain(chosen.as_deref()) {
        let Some(real) = on_path(name) else { continue };
        let script = folder.path().join(real.file_name().context("the Terraform program has no name")?);
        let real = quoted(&std::path::absolute(real)?.to_string_lossy());
        let start = if redirect.is_some() { "" } else { "exec " };
        let text = format!(
            "#!/bin/sh\n[ \"$1\" = plan ] || exec {real} \"$@\"\nshift\nexport {REAL_PROGRAM}={real}\n{start}{ours} -- \"$@\"{}\n",
            redirect.as_deref().unwrap_or_default()
        );
        std::fs::write(&script, text)?;
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o700))?;
        if Some(name) == chosen.as_deref() {
            terragrunt.env("TG_TF_PATH", &script).env_remove("TERRAGRUNT_TFPATH");
        }
    }
    let first = std::iter::once(folder.path().into());
    terragrunt.env("PATH", std::env::join_paths(first.chain(std::env::split_paths(&path)))?);
    if output.is_some() {
        terragrunt.env("TG_NON_INTERACTIVE", "true").stdout(std::io::stderr());
    }
    crate::process::run(terragrunt.args(["run", "--", "plan"]).args(arguments)).await
}

/// The same, for a command that prints one answer. Returns that, and its exit code.
pub async fn answer_within(app: &App, unit: &Path, ours: &[String], arguments: &[String]) -> Result<(Vec<u8>, u8)> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("answer");
    run_within(app, unit, ours, arguments, Some(&file)).await?;
    let code = crate::project::read(file.with_extension("code")).and_then(|code| code.trim().parse().ok());
    let code = code.context(
        "terragrunt plan did not get as far as Terraform; with a terraform_binary that is a path, use a hook",
    )?;
    Ok((std::fs::read(file)?, code))
}
