//! `drift` and `targets`.

mod repository;
mod unapplied;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rules::{Location, Outcome, Severity, counted, steps};
use serde_json::json;
use tfstate::Document;
use warden::drift::{Input, LocalScan, scan_here};

use crate::app::{App, is_stdin, stdin};
use crate::args::{Drift, Plugins};
use crate::code::{Checkout, Survey};
use crate::output::{Output, findings_and_summary};
use crate::progress::scanner;
use crate::project::{Project, locked_aws_provider_in};

/// No resource has this address, so a command that is given it changes nothing.
pub const NO_TARGET: &str = "-target=terraform_data.tfwarden_found_nothing_to_target";

pub async fn drift(mut app: App, arguments: &Drift) -> Result<Output> {
    let Drift { states, code, concurrency, .. } = arguments;
    app.config.drift.concurrency = concurrency.map_or(app.config.drift.concurrency, usize::from);
    let is_named = code.is_some() && arguments.arguments.is_empty();
    let scanned = match code.as_deref().filter(|code| states.is_empty() && Survey::is_meant(code, is_named)) {
        Some(directory) => repository::scan(app, directory, arguments).await?,
        None => scan(app, arguments).await?,
    };
    let mut text = findings_and_summary(&scanned.report);
    if let Some(listing) = &scanned.listing {
        let joined = |names: &BTreeSet<String>| names.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        let listed = joined(&listing.listed);
        let regions = joined(&listing.regions);
        text += &format!("Listed {} in {regions}: {listed}.\n", counted(listing.listed.len(), "type"));
        text += &format!("Could not list {}; --format json names them.\n", counted(listing.failed.len(), "type"));
    }
    Output::new(&scanned.report, &scanned, text)
}

async fn scan(
    mut app: App,
    Drift { states, code, plugins, unmanaged, table, arguments, .. }: &Drift,
) -> Result<LocalScan> {
    let checkout = match code {
        Some(directory) => Some(Checkout::open(&app, directory, arguments).await?),
        None if states.is_empty() => {
            let here = Checkout::open(&app, Path::new("."), arguments).await;
            Some(here.context(
                "give a STATE, or --code for a whole repository, or run this where terraform init has been run",
            )?)
        }
        None => None,
    };
    app.working = checkout.iter().map(|checkout| checkout.working.clone()).collect();
    let (states, own_table) =
        match checkout.as_ref().filter(|_| states.is_empty()).map(Checkout::project).transpose()? {
            Some(Project { state, lock_table, .. }) => (vec![state], lock_table),
            None => (states.clone(), None),
        };
    states.iter().for_each(|state| _ = app.with_table(state, table.lock_table.clone().or(own_table.clone())));
    let deployment = &app.deployment().await;
    let scanner = scanner(&app, deployment, plugins).await?;
    let piped = if states.iter().any(is_stdin) { Some(stdin().await?) } else { None };
    let provider_version = checkout.as_ref().and_then(|checkout| locked_aws_provider_in(&checkout.working));
    let input = |state: &Location| Input {
        piped: piped.clone().filter(|_| is_stdin(state)),
        provider_version: provider_version.clone().map(|(_, version)| version),
        ..state.clone().into()
    };
    let inputs: Vec<_> = states.iter().map(input).collect();
    let describe = checkout.as_ref().map(|checkout| |loaded: &_| checkout.describe(loaded));
    let describe = describe.as_ref().map(|describe| describe as _);
    let mut scanned = scan_here(&scanner, deployment, &inputs, describe, *unmanaged).await?;
    if let (Some(checkout), [state], 1) = (&checkout, &states[..], scanned.states) {
        unapplied::add(&scanner, deployment, checkout, state, &mut scanned).await?;
    }
    Ok(scanned)
}

pub async fn targets(mut app: App, state: Option<Location>, plugins: &Plugins) -> Result<Output> {
    let (state, lock_table) = match state {
        Some(state) => (state, None),
        None => Project::here().map(|project| (project.state, project.lock_table))?,
    };
    let env = app.with_table(&state, lock_table).env()?;
    let body = warden::states::read(&env, &state).await?;
    let Ok(Document::State(parsed)) = tfstate::parse(&body.bytes) else {
        bail!("{state} can't be read; tfwarden inspect says why")
    };
    let deployment = &app.deployment().await;
    let scanner = scanner(&app, deployment, plugins).await?;
    let report = scan_here(&scanner, deployment, &[state.clone().into()], None, false).await?.report;
    let drifted = report.findings.iter().filter(|finding| finding.is_drift() && finding.severity > Severity::Info);
    let drifted: BTreeSet<_> = drifted.filter_map(|finding| finding.address.clone()).collect();
    let mut targets = rules::plan::targets::with_dependants(&parsed, &drifted);
    let here = Checkout::in_place("plan", Path::new("."), &[]).ok();
    if let Some(here) = here.filter(|here| here.project().is_ok_and(|project| project.is_for(&state))) {
        targets.extend(
            rules::plan::targets::pending_moves(&parsed, here.code()?).into_iter().filter(|_| !drifted.is_empty()),
        );
    }
    let text = match targets.is_empty() {
        true => format!("{NO_TARGET}\n"),
        false => targets.iter().map(|address| steps::quoted(&format!("-target={address}")) + "\n").collect(),
    };
    if report.outcome() != Outcome::Findings || report.summary.unchecked > 0 {
        crate::log::say(render::Style::default().summary(report.summary, &report.findings).trim_end());
    }
    Output::new(&report, json!({"targets": targets}), text)
}
