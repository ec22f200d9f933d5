//! `revert`, and `revert --undo`.

mod locking;
mod suggestions;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use render::clean;
use rules::log::{Entry, Event};
use rules::repair::{Task, TaskOutcome, outcome};
use rules::steps::{NextStep, Tool};
use rules::{Location, Report, Span, counted};
use serde_json::json;
use warden::MaybeDeployed;
use warden::ports::Job;
use warden::repair::{self, Acting, Applying, Reverted, Selection, Undone};

use super::scan;
use super::tasks::{self, Words};
use crate::app::{App, is_stdin, private_folder, who};
use crate::args::Revert;
use crate::code::Checkout;
use crate::output::Output;
use crate::project::Project;
use suggestions::Suggestions;

/// How long to wait for the deployment to close the findings. After that its scan goes on without us.
const WAIT_FOR_SCAN: Span = Span::seconds(30);

/// What a revert or an undo did, or would do.
struct Ended {
    report: Report,
    tasks: Vec<Task>,
    fingerprint: String,
    undo: Option<String>,
}

pub async fn revert(mut app: App, given: &Revert) -> Result<Output> {
    let private_folder = &private_folder();
    let saved = match &given.undo {
        Some(name) => Some(repair::saved_revert(&app.deployment().await, private_folder, name).await?),
        None => None,
    };
    let state = saved.as_ref().map(|saved| &saved.state).or(given.state.as_ref()).context("name a state")?;
    if is_stdin(state) {
        bail!("revert takes the state's lock, so it needs the state's own file or URL");
    }
    let is_here = Project::here().is_ok_and(|project| project.is_for(state));
    let directory = given.code.as_deref().or(is_here.then_some(Path::new(".")));
    let checkout = match directory {
        Some(directory) => Some(Checkout::open(&app, directory, &given.arguments).await?),
        None => None,
    };
    app.working = checkout.iter().map(|checkout| checkout.working.clone()).collect();
    let project = checkout.as_ref().and_then(|checkout| checkout.project().ok());
    let unknown_locking = locking::settle(&mut app, state, given, project.filter(|one| one.is_for(state))).await?;

    let deployment = &app.deployment().await;
    let reverter = app.reverter(&given.plugins, deployment).await?;
    let writer = if given.apply { Some(app.writer(state).await?) } else { None };
    let who = &who();
    let account = given.account.as_ref().map(|account| account.trim().replace('-', ""));
    let acting = Acting {
        role: given.role.as_deref(),
        account: account.as_deref(),
        expect: given.expect.as_deref(),
        apply: writer.as_deref().map(|writer| Applying { writer, who, private_folder }),
        stop: &app.stop,
    };
    let ended = if let Some(saved) = &saved {
        let Undone { tasks, fingerprint } = repair::undo(&reverter, deployment, saved, &acting).await?;
        Ended { report: Report::on(saved.steps.len(), Vec::new()), tasks, fingerprint, undo: None }
    } else {
        let describe = checkout.as_ref().map(|checkout| |loaded: &_| checkout.describe(loaded));
        let code = describe.as_ref().map(|describe| describe as _);
        let selection = Selection { state, addresses: &given.addresses, deployment, code };
        let revert = repair::Revert { selection, items: &given.items, acting };
        let Reverted { report, tasks, fingerprint, undo } = repair::revert(&reverter, &revert).await?;
        Ended { report, tasks, fingerprint, undo }
    };
    if ended.tasks.iter().any(|task| matches!(task.outcome, TaskOutcome::Done | TaskOutcome::Failed)) {
        let event = if saved.is_some() { Event::RevertUndone } else { Event::Reverted };
        let done = ended.tasks.iter().filter(|task| task.outcome == TaskOutcome::Done);
        let addresses: BTreeSet<_> = done.map(|task| &task.address).collect();
        let url = state.to_string();
        app.log(state, |who, now| {
            addresses.iter().map(|address| Entry::revert(event, &url, address, who, now)).collect()
        })
        .await;
        have_it_scanned(&app, deployment, state).await;
    }
    shown(ended, given, &Suggestions::new(&app, given, unknown_locking.is_none()), unknown_locking)
}

/// Only a scan ends a finding, and it can begin only now that the lock is released.
async fn have_it_scanned(app: &App, deployment: &MaybeDeployed, state: &Location) {
    let Some(deployed) = deployment.reached().filter(|_| app.config.watches(state)) else { return };
    let id = scan::new_id();
    let job = Job::run(id.clone(), Some(state.clone()));
    let scanned = async {
        deployed.queue.send(std::slice::from_ref(&job), Default::default()).await?;
        tokio::select! {
            report = scan::wait_for(deployed, &id, &job, WAIT_FOR_SCAN) => report.map(drop),
            () = app.stop.made() => Ok(()),
        }
    };
    if let Err(error) = scanned.await {
        tracing::warn!("the deployment's findings stay as they were until it has scanned the state: {error}");
    }
}

fn shown(ended: Ended, given: &Revert, suggestions: &Suggestions, unknown_locking: Option<String>) -> Result<Output> {
    let Ended { report, mut tasks, fingerprint, undo } = ended;
    for task in &mut tasks {
        let command = task.item.as_ref().map(|item| suggestions.for_item(&task.address, item));
        task.next_steps
            .extend(command.map(|one| NextStep::run("To revert it all the same", Tool::TfwardenRevert, one)));
    }
    let is_planned = tasks.iter().any(|task| task.outcome == TaskOutcome::Planned);
    let is_stopped = given.apply && is_planned;
    let words = match (&given.undo, is_stopped) {
        (None, false) => Words { planned: "To revert", done: "Reverted" },
        (None, true) => Words { planned: "Not begun", done: "Reverted" },
        (Some(_), false) => Words { planned: "To put back", done: "Put back" },
        (Some(_), true) => Words { planned: "Not begun", done: "Put back" },
    };
    let (left, own): (Vec<_>, Vec<_>) = tasks.iter().partition(|task| task.outcome == TaskOutcome::Refused);
    let mut text = tasks::listed(own, words);
    if !left.is_empty() && given.undo.is_none() {
        text += "The rest is left as it is. Each entry shows what a revert would do, and why it does not.\n\n";
    }
    text += &tasks::listed(left, words);
    text += &match given.undo.is_some() && tasks.is_empty() {
        true => "The cloud is as it was before that revert.\n".into(),
        false => tasks::ending(&tasks, &report, words),
    };
    if report.summary.ignored > 0 {
        text += &format!("The code or a rule ignores {}.\n", counted(report.summary.ignored, "other difference"));
    }
    let command = (is_planned && !given.apply).then(|| suggestions.as_previewed(&fingerprint));
    let mut lines = Vec::new();
    lines.extend(unknown_locking.filter(|_| !tasks.is_empty()));
    lines.extend(is_stopped.then(|| "A signal stopped it, and the lock has been released.".into()));
    lines.extend(command.iter().flat_map(|one| ["Nothing was changed. To do just this:".into(), format!("  {one}")]));
    lines.extend(undo.iter().flat_map(|name| ["To take it back:".into(), format!("  {}", suggestions.to_undo(name))]));
    text.extend(lines.iter().map(|line| clean(line) + "\n"));
    let extra = json!({
        "reverts": tasks, "applied": given.apply, "fingerprint": fingerprint, "command": command, "undo": undo,
        "stopped": is_stopped,
    });
    Ok(Output::new(&report, extra, text)?.exiting(outcome(&tasks, &report)))
}
