//! `review`.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rules::code::{Checkout, KnownCode};
use rules::{Cause, Finding, Location, Report};
use tfstate::plan::Plans;
use warden::index::Index;
use warden::plan::{self, Review};

use crate::app::{App, stdin};
use crate::args::{self, Format};
use crate::code::{SavedPlan, is_saved_plan};
use crate::output::{Output, findings_and_summary};
use crate::project::Project;

pub async fn review(
    app: &App,
    args::Review { plan: path, state, plugins }: &args::Review,
    format: Format,
) -> Result<Output> {
    let name = path.display();
    let bytes = match path == Path::new("-") {
        true => stdin().await?,
        false => std::fs::File::open(path)
            .and_then(|file| local::read_limited(file, 0))
            .with_context(|| format!("could not read {name}"))?,
    };
    let read = match is_saved_plan(&bytes) {
        true => {
            SavedPlan::read(&bytes).map(|saved| (Plans { plans: vec![saved.plan], unread: None }, Some(saved.facts)))
        }
        false => tfstate::plan::from_json(&bytes).map(|plans| (plans, None)).map_err(Into::into),
    };
    let (Plans { plans, unread }, facts) = read.with_context(|| format!("{name} is no plan that tfwarden can read"))?;
    let of_backend = |backend: &tfstate::plan::Backend| {
        let project = Project::of_backend(&backend.kind, &backend.settings, &backend.workspace, Path::new(".")).ok()?;
        Some(project.state).filter(|_| backend.kind != "local")
    };
    let state = match state.clone().or_else(|| of_backend(plans.first()?.backend.as_ref()?)) {
        Some(state) => state,
        None => name.to_string().parse::<Location>().map_err(|problem| anyhow!("{problem}"))?,
    };
    let deployment = &app.deployment().await;
    let mut settings = app.config.settings(&state);
    if let Some(facts) = facts {
        settings.learn(KnownCode { facts, checkout: Checkout::default(), ..KnownCode::default() }, "");
    }
    let scanner = app.scanner(plugins, deployment).await?;
    let index = &Index::around(&scanner.env, deployment, &state);
    let mut report = Report::default();
    for (position, plan) in plans.iter().enumerate() {
        let review = Review { plan, state: &state, settings: &settings, deployment, index };
        let Report { summary, findings } = plan::review(&scanner.env, &*scanner.reader.providers, &review).await?;
        report.summary += summary;
        for mut finding in findings {
            if plans.len() > 1 && finding.address.is_some() {
                finding.message += &format!(" This is in plan {} of the {} in the file.", position + 1, plans.len());
            }
            if finding.address.is_some() || !report.findings.contains(&finding) {
                report.findings.push(finding);
            }
        }
    }
    if let Some(why) = unread {
        let message = format!("The file holds more than its plans, and the rest was not reviewed: {why}.");
        let finding = Finding::unchecked(&state, "rest of the file", Cause::Unreadable, message);
        report.findings.push(finding.with_steps(["Give only what terraform show -json prints."]));
        report.summary.unchecked += 1;
    }
    let text = if format == Format::Markdown { render::markdown(&report) } else { findings_and_summary(&report) };
    Output::new(&report, serde_json::json!({"state": state}), text)
}
