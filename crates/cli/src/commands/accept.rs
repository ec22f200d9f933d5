//! `accept`.

use anyhow::Result;
use render::{PullRequest, clean};
use rules::counted;
use rules::repair::proof::Planned;
use rules::repair::{edits_are_made, outcome};
use serde_json::json;
use tfcode::edit::Edited;
use tfcode::{Files, RunTime, joined, relative};
use warden::repair::{self, Accepted, ProvedEdits, Repository, Selection};

use super::tasks::{self, Words};
use crate::app::App;
use crate::args::{Accept, Format};
use crate::code::{Checkout, Lookup, Placed, TerraformPlanner, WorkingCopy, Written};
use crate::output::Output;

const WORDS: Words = Words { planned: "To accept", done: "Accepted" };

pub async fn accept(mut app: App, arguments: &Accept, format: Format) -> Result<Output> {
    let Accept { state, code, addresses, plugins, apply, .. } = arguments;
    let mut checkout = Checkout::open(&app, code, &arguments.arguments).await?;
    let project = if *apply { Some(checkout.project()?) } else { checkout.project().ok() };
    app.working = vec![checkout.working.clone()];
    app.with_table(state, project.and_then(|project| project.lock_table));
    let deployment = &app.deployment().await;
    let scanner = app.scanner(plugins, deployment).await?;
    let copy = WorkingCopy::around(&checkout.directory, checkout.command == Some("terragrunt"))?;
    // Another environment may be run from another shell, so this one's variables say nothing of it.
    let files = Files::new(&copy).knowing(RunTime { outputs: checkout.run_time().outputs, ..RunTime::default() });
    let placed = Lookup::new(&copy, &scanner.env, deployment).place(&files, &checkout, state).await?;
    if !placed.implied_var_files.is_empty() {
        let implied = placed.implied_var_files.iter().map(|path| format!("-var-file={path}"));
        checkout = Checkout::open(&app, code, &implied.chain(arguments.arguments.clone()).collect::<Vec<_>>()).await?;
    }

    let describe = |loaded: &_| checkout.describe(loaded);
    let mut accepted =
        repair::accept(&scanner, &Selection { state, addresses, deployment, code: Some(&describe) }).await?;
    let repository = Repository { files: &files, environment: &placed.own, others: &placed.others };
    let mut edits = ProvedEdits { files: accepted.edit(&repository), plan: None };
    if *apply && accepted.tasks.iter().any(|task| task.reason.is_none()) {
        let planner = TerraformPlanner::new(&app, &copy, &checkout, placed.own.workspace.as_deref(), arguments.tofu);
        edits = accepted.prove(&repository, &planner).await?;
        Written::all(&copy, &edits.files)?.keep();
    }
    if *apply || edits.files.is_empty() {
        edits_are_made(&mut accepted.tasks, &mut accepted.report);
    }
    let as_given =
        |edited: &Edited| joined(&checkout.directory.to_string_lossy(), &relative(&placed.own.directory, &edited.path));
    let paths: Vec<_> = edits.files.iter().map(as_given).collect();
    output(&accepted, &edits, &paths, &placed, arguments, format)
}

/// In whole sentences, with none of the user's text.
fn proof(edits: &ProvedEdits, others: usize) -> String {
    let elsewhere = match others {
        0 => "The repository has no other environment.".into(),
        _ => "No other environment's code comes out differently.".to_string(),
    };
    match &edits.plan {
        _ if edits.files.is_empty() => "No file needs an edit that tfwarden can make.".into(),
        None => "Nothing was changed. Add --apply to prove these edits by a plan, and write them.".into(),
        Some(plan) => {
            let imports = (plan.imports() > 0).then(|| format!(" It imports {}.", counted(plan.imports(), "resource")));
            let rest = match plan.changed().len() {
                0 => "It changes nothing.".into(),
                count => format!("It still changes {}:", counted(count, "resource")),
            };
            format!(
                "{elsewhere} A plan of the edited code no longer undoes what was taken in.{} {rest}",
                imports.unwrap_or_default()
            )
        }
    }
}

fn output(
    accepted: &Accepted,
    edits: &ProvedEdits,
    paths: &[String],
    placed: &Placed,
    arguments: &Accept,
    format: Format,
) -> Result<Output> {
    let Accepted { report, tasks, left, secrets, .. } = accepted;
    let is_markdown = format == Format::Markdown;
    let each = edits.files.iter().zip(paths);
    let diff: String = each
        .map(|(edited, path)| tasks::diff(if is_markdown { &edited.path } else { path }, edited, secrets))
        .collect();
    let proof = proof(edits, placed.others.len());
    let still_planned = edits.plan.as_ref().filter(|_| !paths.is_empty()).map(Planned::changed).unwrap_or_default();
    let text = if is_markdown {
        let tasks = tasks.iter().chain(left).collect();
        PullRequest { state: &arguments.state, tasks, diff: &diff, proof: &proof, still_planned: &still_planned }
            .markdown()
    } else {
        let mut text: String =
            placed.implied_var_files.iter().map(|path| format!("With -var-file={}\n\n", clean(path))).collect();
        text += &(tasks::listed(tasks, WORDS) + &tasks::left(left) + &diff + &tasks::ending(tasks, report, WORDS));
        if !paths.is_empty() {
            text += &format!("{}\n", proof.replace(". ", ".\n"));
            text.extend(still_planned.iter().map(|address| format!("  {}\n", clean(address))));
        }
        text
    };
    let planned = edits.plan.as_ref().map(|plan| json!({"still_changes": plan.changed(), "imports": plan.imports()}));
    let extra = json!({"accepts": tasks, "left": left, "applied": arguments.apply, "files": paths, "diff": diff, "proof": planned});
    Ok(Output::new(report, extra, text)?.exiting(outcome(tasks, report)))
}
