//! `review`.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rules::code::KnownCode;
use rules::{Cause, Finding, Location, Report};
use tfstate::plan::Plans;
use warden::index::Index;
use warden::plan::{self, Review};

use crate::app::{App, stdin};
use crate::args::{self, Format};
use crate::code::{Checkout, SavedPlan, is_saved_plan, terragrunt};
use crate::output::{Output, findings_and_summary};
use crate::project::Project;

pub async fn review(
    app: &App,
    args::Review { plan: path, state, plugins }: &args::Review,
    format: Format,
) -> Result<Output> {
    let name = path.display();
    // Terragrunt leaves a saved plan in its cache, with the providers.
    let mut app = app.clone();
    let cache = terragrunt::must_start_us().then(|| terragrunt::last_initialised(Path::new("."))).flatten();
    let in_cache = cache.as_ref().map(|cache| cache.join(path)).filter(|file| file.is_file() && !path.exists());
    let path = in_cache.as_ref().unwrap_or(path);
    app.working = Vec::from_iter(cache);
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
    let mut state = state.clone().or_else(|| of_backend(plans.first()?.backend.as_ref()?));
    if state.is_none() && plans.len() == 1 && terragrunt::must_start_us() {
        state =
            Checkout::open(&app, Path::new("."), &[]).await.and_then(|unit| unit.project()).ok().map(|unit| unit.state);
    }
    let state = match state {
        Some(state) => state,
        None => name.to_string().parse::<Location>().map_err(|problem| anyhow!("{problem}"))?,
    };
    let deployment = &app.deployment().await;
    let mut settings = app.config.settings(&state);
    if let Some(facts) = facts {
        settings.learn(KnownCode { facts, ..KnownCode::default() }, "");
    }
    let scanner = app.scanner(plugins, deployment).await?;
    let index = &Index::around(&scanner.env, deployment, &state);
    let mut report = Report::default();
    for (position, plan) in plans.iter().enumerate() {
        let review = Review { plan, state: &state, settings: &settings, deployment, index };
        let mut reviewed = plan::review(&scanner.env, &*scanner.reader.providers, &review).await?;
        plan::add_existing(&scanner, &review, &mut reviewed).await;
        let Report { summary, findings } = reviewed;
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
