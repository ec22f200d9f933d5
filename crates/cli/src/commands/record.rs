//! `record`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use render::clean;
use rules::code::KnownCode;
use rules::counted;
use rules::plan::applied_hashes;
use serde_json::json;
use warden::Env;
use warden::plan::has_moved_on;
use warden::states::Loaded;

use crate::app::App;
use crate::code::{Checkout, caller_account};
use crate::output::Output;
use crate::terraform::plan_against_state;

/// The error says why no hash can be trusted.
async fn prove_applied(
    app: &App,
    env: &Env,
    checkout: &Checkout,
    loaded: &Loaded,
    tofu: bool,
) -> Result<BTreeMap<String, String>> {
    checkout.insist_on_known_inputs()?;
    let graph = checkout.graph(&caller_account(app).await?, &env.hasher);
    let (log, exit_code) = plan_against_state(checkout, tofu).await?;
    ensure!(!has_moved_on(env, &loaded.location, loaded.etag()).await?, "another apply has begun");
    Ok(applied_hashes(&graph, &log, exit_code)?)
}

pub async fn record(app: &App, tofu: bool, arguments: &[String]) -> Result<Output> {
    let checkout = Checkout::open(Path::new("."), arguments)?;
    let state = checkout.project()?.state;
    let mut deployed = app.deployed().await?;
    // The hashes are stored, so they need the lasting key even if no function has run yet.
    deployed.env.hasher = deployed.store.hasher().await?;
    let mut doubt = None;
    let describe = async |loaded: &Loaded| {
        let applied = prove_applied(app, &deployed.env, &checkout, loaded, tofu).await;
        let applied = applied.map_err(|error| doubt = Some(format!("{error:#}"))).ok();
        KnownCode { applied, ..checkout.describe_for_record(loaded) }
    };
    let code = warden::plan::record(&deployed, &state, describe).await?;
    let resources = code.facts.resources.len();
    let pending: Vec<_> =
        code.applied.iter().flatten().filter(|(_, hash)| hash.is_empty()).map(|(address, _)| address).collect();
    let lines = [
        Some(format!("Recorded {} for {state} at serial {}.", counted(resources, "resource block"), code.serial)),
        doubt.as_ref().map(|why| format!("plan --changed will run a full plan: {why}.")),
        pending
            .first()
            .map(|first| format!("A plan would still change {}, such as {first}.", counted(pending.len(), "block"))),
    ];
    let extra = json!({"state": state, "serial": code.serial, "resources": resources, "checkout": code.checkout, "unapplied": pending, "unproven": doubt});
    Output::plain(extra, lines.iter().flatten().map(|line| clean(line) + "\n").collect())
}
