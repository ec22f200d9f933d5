//! The commands about what a deployment knows: `status`, `report`, `ack` and `mute`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use render::{clean, table};
use rules::estate::Estate;
use rules::finding::Silence;
use rules::overview::{Overview, Undelivered};
use rules::{Finding, Globs, Outcome, Span, counted};
use serde_json::json;
use warden::findings::silences;
use warden::index::{Index, Reach};
use warden::status::overview;
use warden::{Deployed, MaybeDeployed, first_error, join_limited};

use crate::app::{App, who};
use crate::args::Ack;
use crate::output::{Output, or_dash, style};

/// What was read and when, and why that may not be enough.
fn coverage_lines(overview: &Overview) -> String {
    let advice =
        (!overview.doubts.is_empty()).then(|| "Drift may be going unseen. tfwarden scan --wait scans now.".into());
    overview
        .coverage()
        .into_iter()
        .chain(overview.doubts.iter().cloned())
        .chain(advice)
        .map(|line| line + "\n")
        .collect()
}

pub async fn status(app: &App) -> Result<Output> {
    let Deployed { env, store, .. } = app.deployed().await?;
    let overview = overview(&env, &store).await?;
    let rows = overview.states.iter().map(|row| {
        let coverage = format!("{}/{}", row.coverage.checked, row.coverage.checked + row.coverage.unchecked);
        let open = format!("{}{}", row.open, if row.muted { " (muted)" } else { "" });
        [
            row.state.clone(),
            overview.ago(row.last_check),
            row.scan_text(&overview),
            or_dash(row.last_scan.map(|_| coverage)),
            open,
            or_dash(row.lock.as_ref().map(|lock| &lock.who)),
        ]
    });
    let report = overview.unacknowledged();
    let mut text = table(["STATE", "LAST CHECK", "LAST SCAN", "COVERAGE", "OPEN", "LOCK"], rows)
        + "\n"
        + &style().findings(&report.findings);
    let runs = overview
        .last_runs
        .iter()
        .map(|(function, time)| format!("{function} last ran on schedule {}.", overview.ago(Some(*time))));
    let mutes = overview.mutes.iter().map(|mute| {
        format!(
            "{} muted {} until {}: {}",
            mute.by,
            mute.subject,
            or_dash(mute.until.map(|t| format!("{t:.0}"))),
            mute.reason
        )
    });
    let counts = [
        (overview.findings.len() - report.findings.len(), "Acknowledged findings"),
        (overview.unmatched_records as usize, "CloudTrail records that matched no state"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}."));
    text.extend(
        runs.chain(mutes)
            .chain(counts)
            .chain(overview.undelivered.iter().map(Undelivered::in_words))
            .map(|line| clean(&line) + "\n"),
    );
    // "Nothing found" would sound like good news.
    if overview.doubts.is_empty() || !report.findings.is_empty() {
        text += &style().summary(overview.summary, &report.findings);
    }
    text += &coverage_lines(&overview);
    Ok(Output::new(&report, &overview, text)?.exiting(overview.outcome()))
}

pub async fn report(app: &App, path: &Path) -> Result<Output> {
    let deployed = app.deployed().await?;
    let env = deployed.env.clone();
    let overview = overview(&env, &deployed.store).await?;
    let index =
        Index::of(&env, &MaybeDeployed::Reached(deployed.into()), &app.scopes(&[])?, Reach::NOW).states().await?;
    let name = app.config.deployment.as_ref().map_or("", |deployment| &deployment.name);
    let page = render::page(name, &overview, &Estate::new(&env.config, &index))?;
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

pub async fn ack(app: &App, ack: &Ack) -> Result<Output> {
    let Deployed { env, store, findings, .. } = app.deployed().await?;
    let ids: Vec<_> = ack.ids.iter().map(|id| id.trim_matches([' ', '[', ']']).to_lowercase()).collect();
    let chosen = |finding: &Finding| {
        (ids.is_empty() || ids.contains(&finding.id))
            && ack
                .state
                .as_ref()
                .is_none_or(|globs| finding.state.parse().is_ok_and(|state| globs.matches_state(&state)))
            && ack
                .address
                .as_ref()
                .is_none_or(|globs| finding.address.as_ref().is_some_and(|address| globs.matches(address)))
            && ack
                .kind
                .as_ref()
                .is_none_or(|kind| kind.replace('-', "_").eq_ignore_ascii_case(&finding.kind.to_string()))
    };
    let mut records = findings.open(None).await?;
    records.retain(|record| chosen(&record.finding));
    let unknown = ids.iter().find(|id| !records.iter().any(|record| record.finding.id == **id));
    if unknown.is_some() || records.is_empty() {
        bail!(
            "no open finding matches{}; tfwarden status lists them",
            unknown.map(|id| format!(" {id}")).unwrap_or_default()
        );
    }
    let until = ack.length.map(|length| length.after(env.now()));
    let silence = |id: &str| Silence { subject: id.into(), reason: ack.reason.clone(), by: who(), until };
    let each = records.iter().map(|record| silences::acknowledge(&store, record, silence(&record.finding.id)));
    first_error(join_limited(16, each).await)?;
    let ids: Vec<_> = records.iter().map(|record| &record.finding.id).collect();
    let text = format!(
        "Acknowledged {}{}.\n",
        counted(ids.len(), "finding"),
        until.map(|time| format!(" until {time:.0}")).unwrap_or_default()
    );
    Output::plain(json!({"acknowledged": ids, "until": until}), text)
}

pub async fn mute(app: &App, glob: String, length: Span, reason: String) -> Result<Output> {
    Globs::new([glob.as_str()]).map_err(anyhow::Error::msg)?;
    let Deployed { env, store, .. } = app.deployed().await?;
    let until = length.after(env.now());
    let silence = Silence { subject: glob, reason, by: who(), until: Some(until) };
    silences::mute(&store, silence.clone()).await?;
    let covered = overview(&env, &store).await?.states.iter().filter(|row| silence.covers(&row.state)).count();
    let text = format!("Muted until {until:.0}. The pattern matches {} now.\n", counted(covered, "state"));
    Output::plain(json!({"mute": silence, "states": covered}), text)
}
