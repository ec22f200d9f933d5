//! `drift` and `targets`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rules::{Finding, Location, Outcome, Severity, counted, steps};
use serde_json::json;
use tfstate::Document;
use warden::changed::{Applied, applied};
use warden::drift::{Knowledge, LocalScan, Progress, scan_here};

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
    states: &[Location],
    checkout: Option<&Checkout>,
    plugins: &Plugins,
    unmanaged: bool,
) -> Result<LocalScan> {
    let piped = if states.iter().any(is_stdin) { Some(stdin().await?) } else { None };
    let inputs: Vec<_> =
        states.iter().map(|state| (state.clone(), piped.clone().filter(|_| is_stdin(state)))).collect();
    let deployed = app.config.deployment.as_ref().map(|_| app.deployed());
    let deployed = futures::future::OptionFuture::from(deployed).await.transpose()?;
    let mut scanner = app.scanner(plugins, None).await?;
    scanner.progress = Some(Arc::new(Bar::new("reads")?));
    let describe = checkout.map(|checkout| |loaded: &_| checkout.describe(loaded));
    let knowledge = Knowledge { code: describe.as_ref().map(|describe| describe as _), deployed: deployed.as_ref() };
    Ok(scan_here(&scanner, &inputs, knowledge, unmanaged).await?)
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
    let mut findings = scan(&app, &states, checkout.as_ref(), plugins, *unmanaged).await?;
    if let (Some(checkout), [state], Some(_)) = (&checkout, &states[..], &app.config.deployment) {
        match unapplied(&app, checkout, state).await {
            Ok(found) => findings.report.findings.extend(found),
            Err(error) => tracing::info!("code that is not applied was not looked for: {error:#}"),
        }
    }
    let mut text = findings_and_summary(&findings.report);
    if let Some(listing) = &findings.listing {
        let joined = |names: Vec<&str>| names.join(", ");
        let (listed, regions) = (
            joined(listing.listed.iter().map(String::as_str).collect()),
            joined(listing.regions.iter().map(String::as_str).collect()),
        );
        text += &format!("Listed {} in {regions}: {listed}.\n", counted(listing.listed.len(), "type"));
        text += &format!("Could not list {}; --format json names them.\n", counted(listing.failed.len(), "type"));
    }
    Output::new(&findings.report, &findings, text)
}

async fn unapplied(app: &App, checkout: &Checkout, state: &Location) -> Result<Vec<Finding>> {
    let deployed = app.deployed_with_key().await?;
    let Applied { loaded, hashes, inputs } = applied(&deployed, state).await?;
    let has_inputs = inputs[0] == checkout.inputs.var_files
        && inputs[1] == checkout.inputs.names
        && checkout.insist_on_known_inputs().is_ok();
    let (mut settings, code) = (app.config.settings(state), checkout.describe(&loaded));
    let (graph, directory) = (checkout.graph("", &deployed.env.hasher), code.checkout.module_directory.clone());
    settings.learn(code, loaded.etag());
    let found = rules::changed::unapplied(&graph, (&hashes, has_inputs), (state, &loaded.state), &settings, &directory);
    Ok(found.into_iter().map(|finding| Finding { owner: settings.owner.clone(), ..finding }).collect())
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
    let report = scan(&app, std::slice::from_ref(&state), None, plugins, false).await?.report;
    let drifted = report.findings.iter().filter(|finding| finding.is_drift() && finding.severity > Severity::Info);
    let drifted: BTreeSet<_> = drifted.filter_map(|finding| finding.address.clone()).collect();
    let targets = rules::drift::targets::with_dependants(&parsed, &drifted);
    let text = match targets.is_empty() {
        true => format!("{NO_TARGET}\n"),
        false => targets.iter().map(|address| steps::quoted(&format!("-target={address}")) + "\n").collect(),
    };
    if report.outcome() != Outcome::Findings || report.summary.unchecked > 0 {
        crate::log::say(render::Style::default().summary(report.summary, &report.findings).trim_end());
    }
    Output::new(&report, json!({"targets": targets}), text)
}
