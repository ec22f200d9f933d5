//! `audit`, and the questions `owner` and `blame`.

use anyhow::Result;
use render::{clean, table};
use rules::estate::names::Match;
use rules::{Gap, Location, Outcome, Report, counted};
use serde_json::json;
use warden::estate;

use crate::app::App;
use crate::args::Audit;
use crate::output::{Output, findings_and_summary, or_dash, style};

pub async fn audit(mut app: App, Audit { buckets, plugins, table, since }: &Audit) -> Result<Output> {
    let scopes = app.scopes(buckets)?;
    scopes.iter().for_each(|scope| _ = app.with_table(scope, table.lock_table.clone()));
    let deployment = app.deployment().await;
    let scanner = app.scanner(plugins, &deployment).await?;
    let report = estate::audit_here(&scanner, &deployment, &scopes, *since).await?;
    Output::new(&report, json!({"since": since}), findings_and_summary(&report))
}

fn matches(heading: &str, matches: &[Match]) -> String {
    let row = |one: &Match| {
        [one.state.to_string(), one.address.clone(), one.attributes.join(", "), or_dash(one.owner.as_ref())]
    };
    match matches {
        [] => String::new(),
        _ => format!("{heading}\n{}\n", table(["STATE", "ADDRESS", "ATTRIBUTES", "OWNER"], matches.iter().map(row))),
    }
}

pub async fn owner(app: &App, name: &str, buckets: &[Location]) -> Result<Output> {
    let scopes = app.scopes(buckets)?;
    let deployment = app.deployment().await;
    let answer = estate::owner(&app.env_of(&deployment)?, &deployment, &scopes, name).await?;
    let report = Report::on(answer.states, answer.unread.iter().map(Gap::finding).collect());
    let mut text = matches("Managed by:", &answer.owners) + &matches("Referred to by:", &answer.references);
    text += &style().findings(&report.findings);
    if answer.owners.is_empty() {
        text +=
            &format!("No state manages {}, of {} searched.\n", clean(name), counted(report.summary.checked, "state"));
    }
    let outcome = if answer.owners.is_empty() { report.outcome() } else { Outcome::Clean };
    Ok(Output::new(&report, &answer, text.trim_end().to_string() + "\n")?.exiting(outcome))
}

pub async fn blame(app: &App, state: &Location, address: &str, limit: usize) -> Result<Output> {
    let deployment = app.deployment().await;
    let blame = estate::blame(&app.env_of(&deployment)?, &deployment, state, address, limit).await?;
    let report = Report::on(blame.versions, blame.unread.iter().map(Gap::finding).collect());
    let newest = blame.changes.first().map(|change| &change.address);
    let rows = blame.changes.iter().map(|change| {
        let then = (Some(&change.address) != newest).then(|| format!("as {}", change.address));
        [
            format!("{:.0}", change.at),
            or_dash(change.serial),
            change.action.to_string(),
            or_dash(change.who.as_ref()),
            or_dash(change.operation.as_ref()),
            change.paths.iter().cloned().chain(then).collect::<Vec<_>>().join(", "),
        ]
    });
    let text =
        table(["WHEN", "SERIAL", "WHAT", "WHO", "WITH", "ATTRIBUTES"], rows) + &style().findings(&report.findings);
    Output::new(&report, json!({"state": state, "address": address, "changes": blame.changes}), text)
}
