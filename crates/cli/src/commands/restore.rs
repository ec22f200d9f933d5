//! `restore`.

use anyhow::{Result, bail};
use render::clean;
use rules::log::Entry;
use rules::{Scheme, counted, steps};
use serde_json::json;
use warden::MaybeDeployed;
use warden::versions::{self, Consequences, NamedObject, Restored};

use crate::app::{App, who};
use crate::args::Restore;
use crate::output::{Output, or_dash};

pub async fn restore(app: &App, Restore { state, version, expect, apply, plugins, .. }: &Restore) -> Result<Output> {
    let env = app.env()?;
    let url = state.to_string();
    let table = app.config.backend(state).and_then(|backend| backend.lock_table.as_deref());
    let unsettled = table.is_none() && state.scheme == Scheme::S3;
    if *apply && unsettled {
        bail!(
            "say which DynamoDB table locks this state with --lock-table TABLE, or that none does with --no-lock-table"
        );
    }
    let plan = versions::plan_restore(&env, state, version.trim(), expect.as_deref().map(str::trim)).await?;
    let mut lines = vec![format!(
        "{url}: version {} (serial {}) over {} (serial {})",
        plan.version,
        plan.serial,
        plan.current,
        or_dash(plan.current_serial)
    )];
    lines.extend(
        plan.added
            .iter()
            .map(|address| format!("  + {address}"))
            .chain(plan.removed.iter().map(|address| format!("  - {address}"))),
    );
    let command = |version: &str, expect: &str, table: Option<&str>| {
        let table = match table {
            None => Vec::new(),
            Some("") => vec!["--no-lock-table"],
            Some(table) => vec!["--lock-table", table],
        };
        let start = ["tfwarden", "restore", &url, "--version", version];
        let end = ["--expect", expect, "--apply"];
        steps::command(&[&start[..], &table, &end].concat())
    };
    let mut extra = json!({"restore": plan, "applied": apply});
    if *apply {
        let Restored { version, copy, undo } =
            versions::restore(&env, &*app.writer(state).await?, &plan, &who()).await?;
        app.log(state, |who, now| vec![Entry::restore(&url, &plan.version, &version, Some(who.into()), now)]).await;
        lines.push(format!("Restored as version {version}. Run a plan before the next apply."));
        lines.extend(copy.iter().map(|copy| format!("The state from before is saved as {copy}")));
        let undo = undo.map(|earlier| command(&earlier, &version, table));
        lines.extend(undo.iter().flat_map(|command| ["To undo this:".into(), format!("  {command}")]));
        (extra["new_version"], extra["copy"], extra["undo"]) = (version.into(), json!(copy), undo.into());
    } else {
        let consequences = plan.consequences(&app.scanner(plugins, &MaybeDeployed::None).await?).await;
        lines.extend(in_words(&consequences));
        extra["consequences"] = json!(consequences);
        let tables = if unsettled { vec![Some("TABLE"), Some("")] } else { vec![table] };
        let commands: Vec<_> = tables.into_iter().map(|table| command(&plan.version, &plan.current, table)).collect();
        let copy = "The current state would not be kept as a version, so a copy will be saved beside it.";
        lines.extend(plan.needs_copy.then(|| copy.into()));
        lines.push(format!(
            "Nothing was changed. To restore{}:",
            if unsettled { ", with the backend's dynamodb_table or without one" } else { "" }
        ));
        lines.extend(commands.iter().map(|command| format!("  {command}")));
        extra["commands"] = commands.into();
    }
    Output::plain(extra, lines.iter().map(|line| clean(line) + "\n").collect())
}

fn in_words(Consequences { gone, orphaned, not_looked_for }: &Consequences) -> Vec<String> {
    let mut lines = Vec::new();
    for (heading, objects) in [
        ("These addresses would name an object that is gone, so the next apply would create it:", gone),
        ("The current state has these objects, and they would be orphaned:", orphaned),
    ] {
        lines.extend((!objects.is_empty()).then(|| heading.into()));
        lines.extend(objects.iter().map(|NamedObject { address, id }| format!("  {address} ({id})")));
    }
    let unknown = counted(*not_looked_for, "object");
    lines.extend(
        (*not_looked_for > 0)
            .then(|| format!("{unknown} of that version could not be looked for in the cloud, and may be gone.")),
    );
    lines
}
