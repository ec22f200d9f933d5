//! `drift` and `targets`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rules::plan::AppliedCode;
use rules::{Finding, Location, Missing, Outcome, Severity, counted, steps};
use serde_json::json;
use tfstate::Document;
use warden::drift::{Input, LocalScan, Progress, scan_here};
use warden::plan::{Applied, applied};
use warden::{Deployed, Error, MaybeDeployed};

use crate::app::{App, is_stdin, stdin};
use crate::args::{Drift, Plugins};
use crate::code::Checkout;
use crate::output::{Output, findings_and_summary};
use crate::project::Project;

/// No resource has this address, so a command that is given it changes nothing.
pub const NO_TARGET: &str = "-target=terraform_data.tfwarden_found_nothing_to_target";

/// It draws only on a terminal.
pub struct Bar(pub ProgressBar);

impl Bar {
    pub fn new(noun: &str) -> Result<Self> {
        let style = ProgressStyle::with_template(&format!("{{bar:40}} {{pos}}/{{len}} {noun} {{elapsed}}"))?;
        Ok(Bar(ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear)))
    }
}

impl Progress for Bar {
    fn expect(&self, reads: usize) {
        self.0.inc_length(reads as u64);
    }

    fn advance(&self) {
        self.0.inc(1);
    }
}

async fn scan(
    app: &App,
    deployment: &MaybeDeployed,
    states: &[Location],
    checkout: Option<&Checkout>,
    plugins: &Plugins,
    unmanaged: bool,
) -> Result<LocalScan> {
    let piped = if states.iter().any(is_stdin) { Some(stdin().await?) } else { None };
    let input = |state: &Location| Input { named: state.clone(), piped: piped.clone().filter(|_| is_stdin(state)) };
    let inputs: Vec<_> = states.iter().map(input).collect();
    let mut scanner = app.scanner(plugins, deployment).await?;
    scanner.progress = Some(Arc::new(Bar::new("reads")?));
    let describe = checkout.map(|checkout| |loaded: &_| checkout.describe(loaded));
    Ok(scan_here(&scanner, deployment, &inputs, describe.as_ref().map(|describe| describe as _), unmanaged).await?)
}

pub async fn drift(
    mut app: App,
    Drift { states, code, plugins, unmanaged, concurrency, table, arguments }: &Drift,
) -> Result<Output> {
    app.config.drift.concurrency = concurrency.map_or(app.config.drift.concurrency, usize::from);
    let directory = code.as_deref().or(states.is_empty().then_some(Path::new(".")));
    let checkout = directory.map(|directory| Checkout::open(directory, arguments)).transpose();
    let checkout = if code.is_none() {
        checkout.context("give a STATE, or run this where terraform init has been run")?
    } else {
        checkout?
    };
    app.working = checkout.as_ref().map(|checkout| checkout.working.clone());
    let (states, own_table) =
        match checkout.as_ref().filter(|_| states.is_empty()).map(Checkout::project).transpose()? {
            Some(Project { state, lock_table, .. }) => (vec![state], lock_table),
            None => (states.clone(), None),
        };
    states.iter().for_each(|state| _ = app.with_table(state, table.lock_table.clone().or(own_table.clone())));
    let deployment = &app.deployment().await;
    let mut scanned = scan(&app, deployment, &states, checkout.as_ref(), plugins, *unmanaged).await?;
    if let (Some(checkout), [state], Some(deployed)) = (&checkout, &states[..], deployment.reached())
        && app.config.watches(state)
    {
        match applied(deployed, state).await {
            Ok(applied) => scanned.report.findings.extend(unapplied(deployed, checkout, &applied)),
            // Nothing says what was applied.
            Err(Error::NotFound(_)) => {}
            Err(error) => scanned.report.add_gaps([&error.gap(state, Missing::RecordedCode)]),
        }
    }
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

fn unapplied(Deployed { env, .. }: &Deployed, checkout: &Checkout, applied: &Applied) -> Vec<Finding> {
    let Applied { loaded, hashes, var_files, variables } = applied;
    let has_same_inputs = *var_files == checkout.inputs.var_files
        && *variables == checkout.inputs.names
        && checkout.insist_on_known_inputs().is_ok();
    let code = checkout.describe(loaded);
    let directory = code.checkout.module_directory.clone();
    let mut settings = env.config.settings(&loaded.location);
    settings.learn(code, loaded.etag());
    let applied = AppliedCode { location: &loaded.location, state: &loaded.state, hashes, has_same_inputs };
    let found = rules::plan::unapplied(&checkout.graph("", &env.hasher), &applied, &settings, &directory);
    found.into_iter().map(|finding| Finding { owner: settings.owner.clone(), ..finding }).collect()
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
    let report = scan(&app, &app.deployment().await, std::slice::from_ref(&state), None, plugins, false).await?.report;
    let drifted = report.findings.iter().filter(|finding| finding.is_drift() && finding.severity > Severity::Info);
    let drifted: BTreeSet<_> = drifted.filter_map(|finding| finding.address.clone()).collect();
    let targets = rules::plan::targets::with_dependants(&parsed, &drifted);
    let text = match targets.is_empty() {
        true => format!("{NO_TARGET}\n"),
        false => targets.iter().map(|address| steps::quoted(&format!("-target={address}")) + "\n").collect(),
    };
    if report.outcome() != Outcome::Findings || report.summary.unchecked > 0 {
        crate::log::say(render::Style::default().summary(report.summary, &report.findings).trim_end());
    }
    Output::new(&report, json!({"targets": targets}), text)
}
