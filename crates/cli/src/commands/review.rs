//! `review`.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rules::Location;
use rules::code::{Checkout, KnownCode};
use warden::drift::{self, Review};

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
        true => SavedPlan::read(&bytes).map(|saved| (saved.plan, Some(saved.facts))),
        false => tfstate::plan::from_json(&bytes).map(|plan| (plan, None)).map_err(Into::into),
    };
    let (plan, facts) = read.with_context(|| format!("{name} is no plan that tfwarden can read"))?;
    let of_backend = |backend: &tfstate::plan::Backend| {
        let project = Project::of_backend(&backend.kind, &backend.settings, &backend.workspace, Path::new(".")).ok()?;
        Some(project.state).filter(|_| backend.kind != "local")
    };
    let state = match state.clone().or_else(|| of_backend(plan.backend.as_ref()?)) {
        Some(state) => state,
        None => name.to_string().parse::<Location>().map_err(|problem| anyhow!("{problem}"))?,
    };
    let deployed = app.deployed_if_any().await;
    let mut settings = app.config.settings(&state);
    if let Some(facts) = facts {
        settings.learn(KnownCode { facts, checkout: Checkout::default(), ..KnownCode::default() }, "");
    }
    let scanner = app.scanner(plugins, deployed.as_ref()).await?;
    let review = Review { plan: &plan, state: &state, settings: &settings, deployed: deployed.as_ref() };
    let report = drift::review(&scanner.env, &*scanner.reader.providers, &review).await?;
    let text = if format == Format::Markdown { render::markdown(&report) } else { findings_and_summary(&report) };
    Output::new(&report, serde_json::json!({"state": state}), text)
}
