//! The commands that talk to a deployment: `scan`, `status`, `report`, `ack` and `mute`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use render::{clean, table};
use rules::alert::Silence;
use rules::drift::Cause;
use rules::{Finding, Globs, Location, Outcome, Report, Span, counted};
use serde_json::json;
use warden::Deployed;
use warden::drift::Job;

use super::drift::Bar;
use super::or_dash;
use crate::app::{App, who};
use crate::args::Ack;
use crate::output::{Output, style, told};

pub fn new_id() -> String {
    rules::short_hash([Timestamp::now().to_string(), who(), std::process::id().to_string()])
}

/// Queues a job, and with `wait` returns what its run reported.
pub async fn submit(deployed: &Deployed, id: &str, job: Job, wait: Option<Span>) -> Result<Report> {
    deployed.queue.send(&[job], Duration::ZERO).await?;
    let Some(wait) = wait else { return Ok(Report::default()) };
    let (Bar(bar), started) = (Bar::new("jobs")?, deployed.now());
    loop {
        let progress = deployed.run_progress(id).await?;
        if progress.jobs.is_some_and(|jobs| progress.done >= jobs) {
            return Ok(progress.report);
        }
        if wait.after(started) < deployed.now() {
            bail!(
                "the deployment has not finished after {wait}; look at the drift-scan function's log and the dead-letter queue"
            );
        }
        bar.set_length(progress.jobs.unwrap_or(0) as u64);
        bar.set_position(progress.done as u64);
        tokio::time::sleep(
            (Span::between(started, deployed.now()).as_std() / 10)
                .clamp(Duration::from_millis(250), Duration::from_secs(5)),
        )
        .await;
    }
}

pub async fn scan(app: &App, scope: Option<Location>, wait: Option<Span>) -> Result<Output> {
    let (deployed, id) = (app.deployed().await?, new_id());
    if let Some(scope) = &scope
        && (app.config.backend(scope).is_none()
            || !deployed.candidates(scope).await?.iter().any(|(state, _)| deployed.watches(state)))
    {
        bail!("the deployment watches no state at {scope}; tfwarden status lists those that it does");
    }
    let mut report = submit(&deployed, &id, Job::run(id.clone(), scope.clone()), wait).await?;
    if wait.is_none() {
        return Output::plain(json!({"run": id}), "The scan is queued. tfwarden status shows what it finds.\n".into());
    }
    // A finding about a whole bucket concerns each state in it.
    let in_scope = |finding: &Finding| match (&scope, finding.state.parse::<Location>()) {
        (Some(scope), Ok(state)) => scope.covers(&state) || (finding.has_cause(Cause::Unlisted) && state.covers(scope)),
        (scope, _) => scope.is_none(),
    };
    report.findings = deployed.overview().await?.unacknowledged().findings;
    report.findings.retain(|finding| in_scope(finding) && finding.is_from_a_scan());
    Output::new(&report, json!({"run": id}), told(&report))
}

pub async fn status(app: &App) -> Result<Output> {
    let overview = app.deployed().await?.overview().await?;
    let ago = |time: Option<Timestamp>| {
        time.map_or("never".into(), |time| format!("{} ago", Span::between(time, overview.time)))
    };
    let rows = overview.states.iter().map(|row| {
        let coverage = format!("{}/{}", row.coverage.checked, row.coverage.checked + row.coverage.unchecked);
        let open = format!("{}{}", row.open, if row.muted { " (muted)" } else { "" });
        [
            row.state.clone(),
            ago(row.last_check),
            ago(row.last_scan),
            coverage,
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
        .map(|(function, time)| format!("{function} last ran on schedule {}.", ago(Some(*time))));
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
    text.extend(runs.chain(mutes).chain(counts).map(|line| clean(&line) + "\n"));
    text += &style().summary(overview.summary, &report.findings);
    Output::new(&report, &overview, text)
}

pub async fn report(app: &App, path: &Path) -> Result<Output> {
    let overview = app.deployed().await?.overview().await?;
    let page = render::page(app.config.deployment.as_ref().map_or("", |deployment| &deployment.name), &overview)?;
    let text = match path.as_os_str() == "-" {
        true => page,
        false => std::fs::write(path, page)
            .map(|()| format!("Wrote {}.\n", path.display()))
            .with_context(|| format!("could not write {}", path.display()))?,
    };
    Ok(Output::new(&overview.unacknowledged(), json!({"path": path}), text)?.exiting(Outcome::Clean))
}

pub async fn ack(app: &App, ack: &Ack) -> Result<Output> {
    let deployed = app.deployed().await?;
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
    let entries: Vec<_> = deployed
        .open_findings(None)
        .await?
        .into_iter()
        .map(|stored| stored.value)
        .filter(|entry| chosen(&entry.finding))
        .collect();
    let unknown = ids.iter().find(|id| !entries.iter().any(|entry| entry.finding.id == **id));
    if unknown.is_some() || entries.is_empty() {
        bail!(
            "no open finding matches{}; tfwarden status lists them",
            unknown.map(|id| format!(" {id}")).unwrap_or_default()
        );
    }
    let until = ack.length.map(|length| length.after(deployed.now()));
    for entry in &entries {
        deployed
            .acknowledge(
                entry,
                Silence { subject: entry.finding.id.clone(), reason: ack.reason.clone(), by: who(), until },
            )
            .await?;
    }
    let ids: Vec<_> = entries.iter().map(|entry| &entry.finding.id).collect();
    let text = format!(
        "Acknowledged {}{}.\n",
        counted(ids.len(), "finding"),
        until.map(|time| format!(" until {time:.0}")).unwrap_or_default()
    );
    Output::plain(json!({"acknowledged": ids, "until": until}), text)
}

pub async fn mute(app: &App, glob: String, length: Span, reason: String) -> Result<Output> {
    Globs::new([glob.as_str()]).map_err(anyhow::Error::msg)?;
    let deployed = app.deployed().await?;
    let until = length.after(deployed.now());
    let silence = Silence { subject: glob, reason, by: who(), until: Some(until) };
    deployed.mute(silence.clone()).await?;
    let covered = deployed.overview().await?.states.iter().filter(|row| silence.covers(&row.state)).count();
    let text = format!("Muted until {until:.0}. The pattern matches {} now.\n", counted(covered, "state"));
    Output::plain(json!({"mute": silence, "states": covered}), text)
}
