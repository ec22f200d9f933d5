//! `ack`, `defer` and `mute`.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use render::clean;
use rules::finding::{FindingRecord, Silence};
use rules::overview::Filter;
use rules::{Globs, Severity, Span, counted};
use serde_json::json;
use warden::findings::silences;
use warden::status::overview;
use warden::{Deployed, first_error, join_limited};

use crate::app::App;
use crate::args::{Ack, Defer};
use crate::output::Output;

pub async fn ack(app: &App, Ack { which, reason, length }: &Ack) -> Result<Output> {
    let filter = which.filter();
    ensure!(
        !filter.is_empty(),
        "name the findings by their ids, or with a filter such as --state; tfwarden status lists them"
    );
    let deployed = app.deployed().await?;
    let until = length.map(|length| length.after(deployed.env.now()));
    let silence =
        Silence { subject: String::new(), reason: reason.clone(), by: app.identity().await?, until, deferred: false };
    let (ids, text) = decide(&deployed, &filter, &silence).await?;
    Output::plain(json!({"acknowledged": ids, "until": until}), text)
}

pub async fn defer(app: &App, Defer { which, all, reason, length, until }: &Defer) -> Result<Output> {
    let filter = which.filter();
    ensure!(*all || !filter.is_empty(), "name the findings by their ids, with a filter such as --state, or with --all");
    ensure!(!reason.trim().is_empty(), "--reason must say why this can wait");
    let deployed = app.deployed().await?;
    let now = deployed.env.now();
    ensure!(
        until.is_none_or(|until| until > now),
        "--until takes a date in the future; for a length of time, use --for"
    );
    let until = until.or(length.map(|length| length.after(now)));
    let silence =
        Silence { subject: String::new(), reason: reason.clone(), by: app.identity().await?, until, deferred: true };
    let (ids, text) = decide(&deployed, &filter, &silence).await?;
    Output::plain(json!({"deferred": ids, "until": until}), text)
}

/// Returns the ids of the findings that it now stands for, and what to say of that.
async fn decide(
    Deployed { env, store, findings, .. }: &Deployed,
    filter: &Filter,
    silence: &Silence,
) -> Result<(Vec<String>, String)> {
    let (mut records, standing) = futures::try_join!(findings.open(None), silences::load(store))?;
    records.retain(|record| filter.matches(&record.finding) && !record.finding.is_drill());
    let unknown = filter.ids.iter().find(|id| !records.iter().any(|record| record.finding.id == **id));
    if unknown.is_some() || records.is_empty() {
        bail!(
            "no open finding matches{}; tfwarden status lists them",
            unknown.map(|id| format!(" {id}")).unwrap_or_default()
        );
    }
    let now = env.now();
    let matched = records.len();
    if !silence.is_active(now) {
        records
            .retain(|record| standing.keeping_quiet(record, now).is_some_and(|old| old.deferred == silence.deferred));
    } else if silence.deferred && filter.ids.is_empty() {
        // Deferring it would take away its protection from a revert.
        records.retain(|record| standing.acknowledgement(record, now).is_none());
    }
    let one = |record: &FindingRecord| Silence { subject: record.finding.id.clone(), ..silence.clone() };
    first_error(
        join_limited(16, records.iter().map(|record| silences::acknowledge(store, record, one(record), now))).await,
    )?;
    let text = in_words(&records, matched - records.len(), silence, now);
    Ok((records.into_iter().map(|record| record.finding.id).collect(), text))
}

fn in_words(records: &[FindingRecord], passed_over: usize, silence: &Silence, now: Timestamp) -> String {
    let (verb, noun) = if silence.deferred { ("Deferred", "deferral") } else { ("Acknowledged", "acknowledgement") };
    if !silence.is_active(now) {
        return format!("Ended {}. What is still open will be alerted again.\n", counted(records.len(), noun));
    }
    let findings = records.iter().filter(|record| record.finding.is_counted()).count();
    let critical = records.iter().filter(|record| record.finding.severity == Severity::Critical).count();
    let mut text = format!("{verb} {}", counted(findings, "finding"));
    text.extend((critical > 0).then(|| format!(" ({critical} critical)")));
    text.extend(
        (records.len() > findings)
            .then(|| format!(" and {} of what could not be checked", counted(records.len() - findings, "notice"))),
    );
    text.extend(silence.until.map(|time| format!(" until {time:.0}")));
    text += ".\n";
    text.extend(
        (passed_over > 0).then(|| format!("Left {} as they were.\n", counted(passed_over, "acknowledged finding"))),
    );
    text
}

pub async fn mute(app: &App, glob: String, length: Span, reason: String) -> Result<Output> {
    Globs::new([glob.as_str()]).map_err(anyhow::Error::msg)?;
    let Deployed { env, store, .. } = app.deployed().await?;
    let states = overview(&env, &store).await?.states;
    let now = env.now();
    let until = length.after(now);
    let silence = Silence { subject: glob, reason, by: app.identity().await?, until: Some(until), deferred: false };
    let covered = states.iter().filter(|row| silence.covers(&row.state)).count();
    // A pattern may be for a state that is yet to be written, so only one that just misses some is refused.
    let wider = Silence { subject: format!("*{}*", silence.subject.trim_matches('*')), ..silence.clone() };
    if let Some(near) = states.iter().find(|row| covered == 0 && silence.is_active(now) && wider.covers(&row.state)) {
        bail!(
            "nothing was muted, since the pattern matches no state; {} would match {}",
            clean(&rules::steps::quoted(&wider.subject)),
            clean(&near.state)
        );
    }
    silences::mute(&store, silence.clone(), now).await?;
    let text = match covered {
        _ if !silence.is_active(now) => "The mute has ended. What is still open will be alerted.\n".into(),
        0 => format!("The pattern matches no state yet. One that it comes to match is muted until {until:.0}.\n"),
        _ => format!("Muted {} until {until:.0}.\n", counted(covered, "state")),
    };
    Output::plain(json!({"mute": silence, "states": covered}), text)
}
