//! `inventory`.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use render::{csv, table};
use rules::estate::Estate;
use rules::estate::inventory::{ResourceRow, StateRow};
use rules::{Gap, Location, Report, Span, counted};
use serde_json::json;
use warden::index::{Index, Reach, insist_on_a_state, unless_nothing_was_listed};
use warden::log::{self, Source};

use crate::app::App;
use crate::args::{Format, Inventory};
use crate::output::{Output, or_dash, style};

pub async fn inventory(app: &App, arguments: &Inventory, format: Format) -> Result<Output> {
    let scopes = app.scopes(&arguments.buckets)?;
    if arguments.findings {
        let period = [arguments.since.unwrap_or(Timestamp::MIN), arguments.until.unwrap_or(Timestamp::MAX)];
        return findings(app, &arguments.buckets, period, format).await;
    }
    let deployment = app.deployment().await;
    let env = app.env_of(&deployment)?;
    let index = Index::of(&env, &deployment, &scopes, Reach::NOW).states().await?;
    unless_nothing_was_listed(&index)?;
    insist_on_a_state(&index)?;
    let gaps: Vec<_> = index.gaps().iter().map(Gap::finding).collect();
    let estate = Estate::new(&env.config, &index);
    let resources = estate.resource_rows();
    let states = estate.state_rows();
    let text = match format {
        Format::Csv => {
            gaps.iter().for_each(|gap| crate::log::say(&format!("{}: {}", gap.state, gap.message)));
            resources_as_csv(&resources, &states)?
        }
        Format::Json => String::new(),
        _ => resources_as_text(&resources, &states) + &style().findings(&gaps),
    };
    let lists = match format {
        Format::Json => json!({"resources": resources, "states": states}),
        _ => json!({}),
    };
    Output::new(&Report::on(states.len(), gaps), lists, text)
}

fn resources_as_text(resources: &[ResourceRow], states: &[StateRow]) -> String {
    let resource = |row: &ResourceRow| {
        let owner = or_dash(row.owner.as_ref());
        [row.state.to_string(), row.address.into(), or_dash(row.id), or_dash(row.account), or_dash(row.region), owner]
    };
    let state = |row: &StateRow| {
        let version = or_dash(row.terraform_version);
        let written = format!("{:.0}", row.last_write);
        [row.state.to_string(), or_dash(row.resources), version, row.size.to_string(), written]
    };
    format!(
        "{}\n{}\n{} in {}.\n",
        table(["STATE", "ADDRESS", "ID", "ACCOUNT", "REGION", "OWNER"], resources.iter().map(resource)),
        table(["STATE", "RESOURCES", "TERRAFORM", "BYTES", "LAST WRITE"], states.iter().map(state)),
        counted(resources.len(), "resource"),
        counted(states.len(), "state")
    )
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn resources_as_csv(resources: &[ResourceRow], states: &[StateRow]) -> Result<String> {
    let states: HashMap<_, _> = states.iter().map(|row| (row.state, row)).collect();
    let header = [
        "state",
        "address",
        "type",
        "id",
        "arn",
        "account",
        "region",
        "owner",
        "terraform_version",
        "state_size",
        "last_write",
    ];
    let cells = |row: &ResourceRow| {
        let state = states.get(row.state);
        [
            row.state.to_string(),
            row.address.into(),
            row.type_name.into(),
            cell(row.id),
            cell(row.arn),
            cell(row.account),
            cell(row.region),
            cell(row.owner.as_ref()),
            cell(state.and_then(|state| state.terraform_version)),
            cell(state.map(|state| state.size)),
            cell(state.map(|state| state.last_write)),
        ]
    };
    Ok(csv(header, resources.iter().map(cells))?)
}

async fn findings(app: &App, scopes: &[Location], period: [Timestamp; 2], format: Format) -> Result<Output> {
    ensure!(period[0] <= period[1], "--since is later than --until");
    let deployed = app.deployed().await?;
    let mut episodes = rules::log::episodes(&log::read(&deployed, Source::Log).await?, deployed.env.now());
    episodes.retain(|one| one.was_open_within(period[0], period[1]));
    let is_wanted = |state: Location| scopes.iter().any(|scope| scope.covers(&state));
    episodes.retain(|one| scopes.is_empty() || one.state.parse().is_ok_and(is_wanted));
    let text = if format == Format::Csv {
        let header = [
            "id",
            "kind",
            "severity",
            "state",
            "address",
            "owner",
            "paths",
            "changed_by",
            "opened",
            "closed",
            "open_seconds",
            "acknowledged_by",
            "acknowledged_reason",
            "outcome",
            "deferred_by",
            "deferred_reason",
            "deferred_until",
        ];
        let rows = episodes.iter().map(|one| {
            [
                one.id.clone(),
                one.kind.to_string(),
                one.severity.to_string(),
                one.state.clone(),
                cell(one.address.as_ref()),
                cell(one.owner.as_ref()),
                one.paths.join(" "),
                cell(one.changed_by.as_ref()),
                format!("{:.0}", one.opened),
                cell(one.closed.map(|time| format!("{time:.0}"))),
                one.open_seconds.to_string(),
                cell(one.acknowledged_by.as_ref()),
                cell(one.acknowledged_reason.as_ref()),
                cell(one.outcome),
                cell(one.deferred_by.as_ref()),
                cell(one.deferred_reason.as_ref()),
                cell(one.deferred_until.map(|time| format!("{time:.0}"))),
            ]
        });
        csv(header, rows)?
    } else {
        let rows = episodes.iter().map(|one| {
            let length =
                format!("{}{}", Span::seconds(one.open_seconds), if one.closed.is_none() { " so far" } else { "" });
            let address = or_dash(one.address.as_ref());
            let by = or_dash(one.acknowledged_by.as_ref());
            [
                format!("{:.0}", one.opened),
                length,
                one.kind.to_string(),
                one.state.clone(),
                address,
                or_dash(one.outcome),
                by,
            ]
        });
        table(["OPENED", "OPEN FOR", "KIND", "STATE", "ADDRESS", "OUTCOME", "ACKNOWLEDGED BY"], rows)
    };
    Output::plain(json!({"history": episodes}), text)
}
