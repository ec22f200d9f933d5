//! `record`.

use std::path::Path;

use anyhow::Result;
use render::clean;
use rules::counted;
use serde_json::json;

use crate::app::App;
use crate::code::Checkout;
use crate::output::Output;

pub async fn record(app: &App, arguments: &[String]) -> Result<Output> {
    let checkout = Checkout::open(Path::new("."), arguments)?;
    let (state, deployed) = (checkout.project()?.state, app.deployed_with_key().await?);
    let describe = |loaded: &_| checkout.describe_for_record(loaded, &deployed.env.hasher);
    let code = warden::code::record(&deployed, &state, describe).await?;
    let resources = code.facts.resources.len();
    let text = format!("Recorded {} for {state} at serial {}.", counted(resources, "resource block"), code.serial);
    let extra = json!({"state": state, "serial": code.serial, "resources": resources, "checkout": code.checkout});
    Output::plain(extra, clean(&text) + "\n")
}
