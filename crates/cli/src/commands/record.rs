//! `record`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};
use render::clean;
use rules::code::KnownCode;
use rules::plan::applied_hashes;
use rules::version::ERRORED_FILE;
use rules::{Finding, Location, Outcome, Report, counted};
use serde_json::{Value, json};
use tfcode::relative;
use tfcode::roots::Environment;
use tfstate::{Document, State};
use tokio::process::Command;
use warden::Env;
use warden::plan::has_moved_on;
use warden::states::Loaded;

use crate::app::App;
use crate::code::{Checkout, Survey};
use crate::output::{Output, style};
use crate::project::Project;
use crate::terraform::plan_against_state;

/// Each runs a plan.
const AT_ONCE: usize = 4;

/// The error says why no hash can be trusted.
async fn prove_applied(
    app: &App,
    env: &Env,
    checkout: &Checkout,
    loaded: &Loaded,
    tofu: bool,
) -> Result<BTreeMap<String, String>> {
    let graph = checkout.graph(&app.caller_account().await?, &env.hasher)?;
    let (log, exit_code) = plan_against_state(checkout, tofu).await?;
    ensure!(!has_moved_on(env, &loaded.location, loaded.etag()).await?, "another apply has begun");
    Ok(applied_hashes(&graph, &log, exit_code)?)
}

pub async fn record(app: &App, tofu: bool, arguments: &[String]) -> Result<Output> {
    let here = Path::new(".");
    if arguments.is_empty() && Survey::is_meant(here, false) {
        return record_all(app, tofu).await;
    }
    let checkout = Checkout::in_place("apply", here, arguments)?;
    record_one(app, &checkout, checkout.project()?.state, tofu).await
}

/// Records an environment by a tfwarden that runs in its directory, and gives what that printed.
async fn record_there(app: &App, directory: &Path, environment: &Environment, tofu: bool) -> Result<Value> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(app.flags_for_anywhere())
        .args(["record", "--format", "json"])
        .args(tofu.then_some("--tofu"))
        .arg("--");
    command.args(environment.var_files().map(|path| format!("-var-file={}", relative(&environment.directory, path))));
    command.envs(environment.workspace.iter().filter(|_| !environment.is_unit).map(|name| ("TF_WORKSPACE", name)));
    let output = command.current_dir(directory).stdin(Stdio::null()).kill_on_drop(true).output().await?;
    let said = String::from_utf8_lossy(&output.stderr);
    serde_json::from_slice(&output.stdout).map_err(|_| anyhow!("{}", said.trim().lines().last().unwrap_or_default()))
}

/// Every environment under this directory. Only one that Terraform is initialised for can be proved to be applied.
async fn record_all(app: &App, tofu: bool) -> Result<Output> {
    let survey = Survey::of(app, Path::new(".")).await?;
    ensure!(
        survey.environments().any(|one| one.state.is_some()),
        "terraform init has not been run here, and no root below names its state"
    );
    app.deployed().await?;
    let record = async |environment: &Environment| {
        let state = survey.state_of(environment).context("its state is not known")?;
        let rivals = survey.environments().filter(|other| other.state == environment.state).count();
        ensure!(rivals == 1, "it is not known which var-files go with {state}; run tfwarden record in its directory");
        let directory = PathBuf::from(survey.path_of(&environment.directory));
        let workspace = environment.workspace.as_deref().unwrap_or_default();
        let saved = Project::in_directory(&directory).map(|project| project.backend);
        let initialised = saved.and_then(|one| Project::of_backend(&one.kind, &one.settings, workspace, &directory));
        if environment.is_unit || initialised.is_ok_and(|project| project.is_for(&state)) {
            return record_there(app, &directory, environment, tofu).await;
        }
        let checkout = Checkout::of_environment(&survey.copy, environment, &survey.run_time, &directory)?;
        Ok(record_one(app, &checkout, state, tofu).await?.into_json())
    };
    let wanted: Vec<_> = survey.environments().filter(|one| one.state.is_some() || one.inputs.is_empty()).collect();
    let mut text = String::new();
    let mut recorded = Vec::new();
    let mut failed = Vec::new();
    let mut unsaved = Vec::new();
    for (environment, result) in
        wanted.iter().zip(warden::join_limited(AT_ONCE, wanted.iter().map(|one| record(one))).await)
    {
        match result {
            Ok(answer) => {
                unsaved.extend(serde_json::from_value::<Vec<Finding>>(answer["findings"].clone()).unwrap_or_default());
                text += &in_words(&answer);
                recorded.push(answer);
            }
            Err(error) => {
                text += &(clean(&format!("Could not record {environment}: {error:#}.")) + "\n");
                failed.push(json!({"directory": environment.directory, "state": environment.state, "error": format!("{error:#}")}));
            }
        }
    }
    text += &style().findings(&unsaved);
    let report = Report { findings: unsaved, ..Report::default() };
    let outcome = if failed.is_empty() || !report.findings.is_empty() { report.outcome() } else { Outcome::Unchecked };
    Ok(Output::new(&report, json!({"recorded": recorded, "failed": failed}), text)?.exiting(outcome))
}

fn in_words(answer: &Value) -> String {
    let blocks =
        counted(answer["resources"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0), "resource block");
    let pending = answer["unapplied"].as_array().map_or(&[][..], Vec::as_slice);
    let lines = [
        answer["state"]
            .as_str()
            .filter(|_| answer["serial"].is_number())
            .map(|state| format!("Recorded {blocks} for {state} at serial {}.", answer["serial"])),
        answer["unproven"].as_str().map(|why| format!("plan --changed will run a full plan: {why}.")),
        pending
            .first()
            .and_then(Value::as_str)
            .map(|first| format!("A plan would still change {}, such as {first}.", counted(pending.len(), "block"))),
    ];
    lines.iter().flatten().map(|line| clean(line) + "\n").collect()
}

/// Terraform leaves it where it ran, when it can't write the state.
fn errored_state(checkout: &Checkout) -> Result<Option<State>> {
    let path = checkout.working.join(ERRORED_FILE);
    let Ok(file) = std::fs::File::open(&path) else { return Ok(None) };
    let unreadable = || {
        format!(
            "an apply could not save its state, and {} can't be read; keep it, and push it with terraform state push",
            path.display()
        )
    };
    match tfstate::parse(&local::read_limited(file, 0).with_context(unreadable)?).with_context(unreadable)? {
        Document::State(state) => Ok(Some(state)),
        Document::Empty => Ok(None),
        Document::Encrypted(_) => Err(anyhow!(unreadable())),
    }
}

async fn record_one(app: &App, checkout: &Checkout, state: Location, tofu: bool) -> Result<Output> {
    let mut deployed = app.deployed().await?;
    // The hashes are stored, so they need the lasting key even if no function has run yet.
    deployed.env.hasher = deployed.store.hasher().await?;
    if let Some(errored) = errored_state(checkout)? {
        let describe = |loaded: &Loaded| checkout.describe_for_record(loaded);
        if let Some(finding) = warden::plan::record_unsaved(&deployed, &state, errored, describe).await? {
            let report = Report::on(1, vec![finding]);
            return Output::new(&report, json!({"state": state}), style().findings(&report.findings));
        }
    }
    let mut doubt = None;
    let describe = async |loaded: &Loaded| {
        let applied = prove_applied(app, &deployed.env, checkout, loaded, tofu).await;
        let applied = applied.map_err(|error| doubt = Some(format!("{error:#}"))).ok();
        KnownCode { applied, ..checkout.describe_for_record(loaded) }
    };
    let Some(code) = warden::plan::record(&deployed, &state, describe).await? else {
        let text = clean(&format!("No apply has written {state} yet, so there is nothing to record.")) + "\n";
        return Output::plain(json!({"state": state}), text);
    };
    let resources = code.facts.resources.len();
    let pending: Vec<_> =
        code.applied.iter().flatten().filter(|(_, hash)| hash.is_empty()).map(|(address, _)| address).collect();
    let extra = json!({"state": state, "serial": code.serial, "resources": resources, "checkout": code.checkout, "unapplied": pending, "unproven": doubt});
    Output::plain(&extra, in_words(&extra))
}
