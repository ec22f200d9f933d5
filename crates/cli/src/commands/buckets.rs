//! The commands about a bucket: `locks`, `reap` and `doctor`.

use anyhow::{Result, bail};
use jiff::Timestamp;
use render::table;
use rules::drill::FeedHealth;
use rules::{Cause, Finding, Location, Report, Scheme, Span};
use serde_json::json;
use warden::doctor::{self, Repairer};
use warden::locks::{self, Judge, KnownLocks, Row};
use warden::ports::Job;

use super::scan::{new_id, submit};
use crate::app::{App, who};
use crate::args::Doctor;
use crate::output::{Output, findings_and_summary, or_dash, style};

fn lock_rows(app: &App, bucket: &Location, rows: &[Row]) -> String {
    let span = |seconds: Option<i64>| or_dash(seconds.map(Span::seconds));
    let cells = rows.iter().map(|Row { state, facts, outlook, .. }| {
        let operation =
            tfstate::LockRecord { operation: facts.operation.clone(), ..Default::default() }.command().to_string();
        [
            state.key.clone(),
            facts.who.clone(),
            operation,
            span(facts.age_seconds),
            span(facts.idle_seconds),
            outlook.clone(),
        ]
    });
    let listed = if rows.is_empty() {
        "No locks.\n".into()
    } else {
        table(["STATE", "HOLDER", "OPERATION", "AGE", "IDLE", "NEXT"], cells)
    };
    let unknown_table =
        bucket.scheme == Scheme::S3 && app.config.backend(bucket).is_none_or(|backend| backend.lock_table.is_none());
    listed + if unknown_table { "Only lock files were looked at. Add --lock-table for DynamoDB.\n" } else { "" }
}

async fn review(app: &App, bucket: &Location, judge: Judge, apply: bool) -> Result<(Report, Vec<Row>, String)> {
    let known = match app.watching(bucket).await? {
        Some(deployed) => KnownLocks::load(&deployed.store).await?,
        None => KnownLocks::default(),
    };
    let (report, rows) = locks::review(&app.env()?, bucket, judge, &known, apply).await?;
    let gap = if report.findings.is_empty() { "" } else { "\n" };
    let text = format!("{}{gap}{}", lock_rows(app, bucket, &rows), style().findings(&report.findings));
    Ok((report, rows, text))
}

pub async fn locks(app: &App, bucket: &Location) -> Result<Output> {
    let judge = if app.watching(bucket).await?.is_some() { Judge::Schedule } else { Judge::Person(None) };
    let (report, rows, text) = review(app, bucket, judge, false).await?;
    Output::new(&report, json!({"locks": rows}), text)
}

pub async fn reap(app: &App, bucket: &Location, older_than: Option<Span>, apply: bool) -> Result<Output> {
    let (report, rows, mut text) = review(app, bucket, Judge::Person(older_than), apply).await?;
    if !apply && !rows.is_empty() {
        text += "Nothing was changed. --apply releases the locks that are due.\n";
    }
    if older_than.is_none() && !rows.is_empty() && !rows.iter().any(|row| row.released) {
        text += "--older-than sets a limit of your own.\n";
    }
    Output::new(&report, json!({"locks": rows, "applied": apply}), text)
}

pub async fn doctor(app: &App, Doctor { bucket, apply, test_alert, .. }: &Doctor) -> Result<Output> {
    let env = app.env()?;
    let deployed = app.watching(bucket).await?;
    if *test_alert && deployed.is_none() {
        bail!("a test alert needs a deployment that watches this bucket; set TFWARDEN_CONFIG");
    }
    let writer = if *apply { Some(app.writer(bucket).await?) } else { None };
    let name = who();
    let repairer = writer.as_deref().map(|writer| Repairer { writer, who: &name });
    let mut checkup = doctor::doctor(&env, bucket, repairer).await?;
    let mut feeds = match &deployed {
        Some(deployed) => deployed.store.values::<FeedHealth>("").await?,
        None => Vec::new(),
    };
    feeds.retain(|feed| !feed.is_forgotten(env.now()));
    // The roles trust the scanner and not the caller, so a deployment tries them itself.
    let roles = match deployed {
        Some(deployed) => {
            let id = new_id();
            let job = Job::Checkup { id: id.clone(), test_alert_from: test_alert.then(who) };
            let unanswered = |error| {
                Report::on(
                    1,
                    vec![Finding::unchecked(
                        bucket,
                        "roles",
                        Cause::Unreadable,
                        format!("The roles were not tried: {error}"),
                    )],
                )
            };
            submit(&deployed, &id, job, Span::minutes(2)).await.unwrap_or_else(unanswered)
        }
        None => doctor::try_roles(&env, &*app.accounts().await, &[]).await,
    };
    checkup.report.summary += roles.summary;
    checkup.report.findings.extend(roles.findings);
    let yes = |seen: bool| if seen { "seen" } else { "-" }.to_string();
    let guards = checkup
        .safeguards
        .iter()
        .map(|guard| [guard.name.into(), guard.on.map_or("unknown", |on| if on { "on" } else { "OFF" }).into()]);
    let states = checkup.states.iter().map(|state| [state.state.key.clone(), yes(state.dynamodb), yes(state.lockfile)]);
    let readiness = match (env.backend(bucket).await?.digests, checkup.ready_to_leave_dynamodb) {
        (None, _) => "No lock table was looked at. Add --lock-table to check digests.",
        (_, true) => "Ready to leave DynamoDB: every state has been seen with a lock file.",
        (_, false) if checkup.states.is_empty() => "Not ready to leave DynamoDB: no state was found.",
        (_, false) if checkup.states.iter().all(|state| state.lockfile) => {
            "Not ready to leave DynamoDB: the table is unusable, or a run holds a lock in it alone."
        }
        (_, false) => "Not ready to leave DynamoDB: some states have not been seen with a lock file.",
    };
    let text = format!(
        "{}\n{}\n{readiness}\n\n{}{}",
        table(["SAFEGUARD", ""], guards),
        table(["STATE", "DYNAMODB", "LOCK FILE"], states),
        feed_rows(&feeds, env.now()),
        findings_and_summary(&checkup.report)
    );
    let mut fields = json!(checkup);
    fields["feeds"] = json!(feeds);
    Output::new(&checkup.report, fields, text)
}

fn feed_rows(feeds: &[FeedHealth], now: Timestamp) -> String {
    let row = |feed: &FeedHealth| {
        let heard =
            format!("{} ago{}", Span::between(feed.last, now), if feed.is_alive(now) { "" } else { " (SILENT)" });
        [feed.account.clone(), feed.region.clone(), heard]
    };
    if feeds.is_empty() {
        String::new()
    } else {
        table(["CLOUDTRAIL FEED", "REGION", "LAST HEARD"], feeds.iter().map(row)) + "\n"
    }
}
