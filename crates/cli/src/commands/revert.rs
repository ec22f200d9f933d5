//! `revert`.

use std::path::Path;

use anyhow::{Result, bail};
use rules::steps;
use serde_json::json;
use warden::drift::{self, Knowledge, Reverted, Selection, TaskOutcome};

use super::tasks;
use crate::app::{App, is_stdin, who};
use crate::args::Revert;
use crate::code::Checkout;
use crate::output::Output;
use crate::project::Project;

pub async fn revert(mut app: App, given: &Revert) -> Result<Output> {
    let Revert { state, addresses, code, plugins, table, role, expect, apply } = given;
    if is_stdin(state) {
        bail!("revert takes the state's lock, so it needs the state's own file or URL");
    }
    let is_here = Project::here().is_ok_and(|project| project.is_for(state));
    let directory = code.as_deref().or(is_here.then_some(Path::new(".")));
    let checkout = directory.map(|directory| Checkout::open(directory, &[])).transpose()?;
    let project =
        checkout.as_ref().and_then(|checkout| checkout.project().ok()).filter(|project| project.is_for(state));
    app.with_table(state, table.lock_table.clone().or(project.and_then(|project| project.lock_table)));
    app.working = checkout.as_ref().map(|checkout| checkout.working.clone());

    // What it has acknowledged must not be undone, so a deployment that is out of reach is an error here.
    let is_watched = app.config.deployment.is_some() && app.config.watches(state);
    let deployed = if is_watched { Some(app.deployed_with_key().await?) } else { None };
    let reverter = app.reverter(plugins, deployed.as_ref()).await?;
    let describe = checkout.as_ref().map(|checkout| |loaded: &_| checkout.describe(loaded));
    let knowledge = Knowledge { code: describe.as_ref().map(|describe| describe as _), deployed: deployed.as_ref() };
    let (writer, who) = (if *apply { Some(app.writer(state).await?) } else { None }, who());
    let revert = drift::Revert {
        selection: Selection { state, addresses, knowledge },
        role: role.as_deref(),
        expect: expect.as_deref(),
        apply: writer.as_deref().map(|writer| (writer, who.as_str())),
    };
    let Reverted { report, tasks, fingerprint } = drift::revert(&reverter, &revert).await?;

    let mut text =
        tasks::listed(&tasks, ["To revert", "Reverted"]) + &tasks::ending(&tasks, &report, ["to revert", "reverted"]);
    let command = tasks.iter().any(|task| task.outcome == TaskOutcome::Planned).then(|| {
        let mut typed: Vec<_> = std::env::args().skip(1).collect();
        typed.extend(expect.is_none().then(|| format!("--expect={fingerprint}")));
        let words = ["tfwarden"].into_iter().chain(typed.iter().map(String::as_str)).chain(["--apply"]);
        steps::command(&words.collect::<Vec<_>>())
    });
    text.extend(command.iter().map(|command| format!("Nothing was changed. To revert just this:\n  {command}\n")));
    let extra = json!({"reverts": tasks, "applied": apply, "fingerprint": fingerprint, "command": command});
    Ok(Output::new(&report, extra, text)?.exiting(tasks::outcome(&tasks, &report)))
}
