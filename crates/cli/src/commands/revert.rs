//! `revert`.

use std::path::Path;

use anyhow::{Result, bail};
use render::clean;
use rules::repair::{LockingUnknown, TaskOutcome, lock_table_of, outcome};
use rules::{Location, Scheme, steps};
use serde_json::json;
use warden::repair::{self, Applying, Reverted, Selection};

use super::tasks;
use crate::app::{App, is_stdin, who};
use crate::args::Revert;
use crate::code::Checkout;
use crate::output::Output;
use crate::project::Project;

const SAY_WHICH_TABLE: &str = "name it with --lock-table TABLE, or say that none does with --no-lock-table";

pub async fn revert(mut app: App, given: &Revert) -> Result<Output> {
    let Revert { state, addresses, code, plugins, role, expect, apply, .. } = given;
    if is_stdin(state) {
        bail!("revert takes the state's lock, so it needs the state's own file or URL");
    }
    let is_here = Project::here().is_ok_and(|project| project.is_for(state));
    let directory = code.as_deref().or(is_here.then_some(Path::new(".")));
    let checkout = directory.map(|directory| Checkout::open(directory, &[])).transpose()?;
    app.working = checkout.as_ref().map(|checkout| checkout.working.clone());
    let project = checkout.as_ref().and_then(|checkout| checkout.project().ok());
    let locking = lock_table(&app, given, project.filter(|project| project.is_for(state))).await;
    match &locking {
        Ok(table) => _ = app.with_table(state, table.clone()),
        Err(why) if *apply => bail!("a DynamoDB table may lock {state}, so {SAY_WHICH_TABLE} ({why})"),
        Err(_) => {}
    }

    let deployment = &app.deployment().await;
    let reverter = app.reverter(plugins, deployment).await?;
    let describe = checkout.as_ref().map(|checkout| |loaded: &_| checkout.describe(loaded));
    let writer = if *apply { Some(app.writer(state).await?) } else { None };
    let who = &who();
    let revert = repair::Revert {
        selection: Selection { state, addresses, deployment, code: describe.as_ref().map(|describe| describe as _) },
        role: role.as_deref(),
        expect: expect.as_deref(),
        apply: writer.as_deref().map(|writer| Applying { writer, who }),
    };
    let Reverted { report, tasks, fingerprint } = repair::revert(&reverter, &revert).await?;

    let mut text =
        tasks::listed(&tasks, ["To revert", "Reverted"]) + &tasks::ending(&tasks, &report, ["to revert", "reverted"]);
    let command = tasks.iter().any(|task| task.outcome == TaskOutcome::Planned).then(|| {
        let mut typed: Vec<_> = std::env::args().skip(1).collect();
        typed.extend(locking.is_err().then(|| "--lock-table=TABLE".into()));
        typed.extend(expect.is_none().then(|| format!("--expect={fingerprint}")));
        let words = ["tfwarden"].into_iter().chain(typed.iter().map(String::as_str)).chain(["--apply"]);
        steps::command(&words.collect::<Vec<_>>())
    });
    if let (Some(_), Err(why)) = (&command, &locking) {
        text += &clean(&format!("A DynamoDB table may lock this state, so {SAY_WHICH_TABLE} ({why})."));
        text += "\n";
    }
    text.extend(command.iter().map(|command| format!("Nothing was changed. To revert just this:\n  {command}\n")));
    let extra = json!({"reverts": tasks, "applied": apply, "fingerprint": fingerprint, "command": command});
    Ok(Output::new(&report, extra, text)?.exiting(outcome(&tasks, &report)))
}

/// The table to take the lock in. `None` leaves that to the configuration, and an empty name means that there is none.
async fn lock_table(app: &App, given: &Revert, project: Option<Project>) -> Result<Option<String>, LockingUnknown> {
    let Revert { state, table, no_lock_table, .. } = given;
    let named = table.lock_table.clone().or(no_lock_table.then(String::new));
    let is_configured = app.config.backend(state).is_some_and(|one| one.managed || one.lock_table.is_some());
    match project {
        _ if named.is_some() || state.scheme != Scheme::S3 => Ok(named),
        Some(project) => Ok(project.lock_table),
        None if is_configured => Ok(None),
        None => look_for_table(app, state).await,
    }
}

async fn look_for_table(app: &App, state: &Location) -> Result<Option<String>, LockingUnknown> {
    let tables = aws::lock_tables(app.aws().await, &state.bucket).await;
    lock_table_of(state, &tables.map_err(|error| LockingUnknown::Unread(error.to_string()))?)
}
