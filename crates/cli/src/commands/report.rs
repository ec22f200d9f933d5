//! `report`.

use std::path::Path;

use anyhow::{Context, Result};
use rules::Outcome;
use rules::estate::Estate;
use serde_json::json;
use warden::MaybeDeployed;
use warden::index::{Index, Reach};
use warden::log::{self, Source};
use warden::status::overview;

use super::status::coverage_lines;
use crate::app::App;
use crate::output::Output;

pub async fn report(app: &App, path: &Path) -> Result<Output> {
    let deployed = app.deployed().await?;
    let env = deployed.env.clone();
    let (overview, entries) = futures::try_join!(overview(&env, &deployed.store), log::read(&deployed, Source::Cache))?;
    let index =
        Index::of(&env, &MaybeDeployed::Reached(deployed.into()), &app.scopes(&[])?, Reach::NOW).states().await?;
    let page = render::page(&overview, &Estate::new(&env.config, &index), &entries)?;
    let text = match path.as_os_str() == "-" {
        true => page,
        false => crate::code::replace_file(path, page.as_bytes())
            .map(|()| format!("Wrote {}.\n{}", path.display(), coverage_lines(&overview)))
            .with_context(|| format!("could not write {}", path.display()))?,
    };
    let mut report = overview.unacknowledged();
    report.add_gaps(&index.gaps());
    Ok(Output::new(&report, json!({"path": path, "doubts": overview.doubts}), text)?.exiting(Outcome::Clean))
}
