//! `status`.

use anyhow::{Result, bail};
use render::{clean, table};
use rules::finding::Silence;
use rules::overview::{Open, Overview, Scanned, StateRow, Undelivered};
use rules::{Span, counted};
use warden::Deployed;
use warden::status::overview;

use crate::app::App;
use crate::args::Status;
use crate::output::{Output, or_dash, style};

pub async fn status(app: &App, given: &Status) -> Result<Output> {
    let Deployed { env, store, .. } = app.deployed().await?;
    let mut overview = overview(&env, &store).await?;
    let filter = given.which.filter();
    let in_all = overview.findings.len();
    overview.findings.retain(|open| filter.matches(&open.finding));
    overview.states.retain(|row| filter.takes_state(&row.state, row.owner.as_deref()));
    if let Some(id) = filter.ids.iter().find(|id| overview.findings.iter().all(|open| open.finding.id != **id)) {
        bail!("no open finding matches {id}; tfwarden inventory --findings also lists those that have ended");
    }
    let text = match filter.ids.is_empty() {
        true => {
            summary(&overview, (!filter.is_empty()).then_some(in_all))
                + &lines(&overview)
                + &states(&overview, given.list_states)
        }
        false => overview.findings.iter().map(|open| in_full(&overview, open)).collect(),
    };
    let mut json = serde_json::to_value(&overview)?;
    json["counts"] = serde_json::to_value(overview.counts())?;
    Ok(Output::new(&overview.unacknowledged(), json, text)?.exiting(overview.outcome()))
}

/// What was read and when, and why that may not be enough.
pub fn coverage_lines(overview: &Overview) -> String {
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

/// `unfiltered` is how many findings there are in all, if a filter was given.
fn summary(overview: &Overview, unfiltered: Option<usize>) -> String {
    let counts = overview.counts().in_words(!overview.doubts.is_empty());
    let opening = match unfiltered.map(|all| all - overview.findings.len()) {
        None => format!("{counts}\n{}", coverage_lines(overview)),
        Some(others) if overview.findings.is_empty() => {
            format!("No finding matches. The filter leaves out {others}.\n")
        }
        Some(others) => format!("{counts} The filter leaves out {others} more.\n"),
    };
    let mutes = overview.mutes.iter().map(|mute| decision(&format!("{} was muted", mute.subject), mute));
    let undelivered = overview.undelivered.iter().map(Undelivered::in_words);
    opening + &mutes.chain(undelivered).map(|line| clean(&line) + "\n").collect::<String>()
}

fn decision(what: &str, Silence { by, reason, until, .. }: &Silence) -> String {
    let until = until.map(|time| format!(" until {time:.0}")).unwrap_or_default();
    let reason = if reason.is_empty() { ".".into() } else { format!(": {reason}") };
    format!("{what} by {by}{until}{reason}")
}

fn lines(overview: &Overview) -> String {
    if overview.findings.is_empty() {
        return String::new();
    }
    let row = |open: &Open| {
        let finding = &open.finding;
        let note = match (open.deferred_until, &open.acknowledged) {
            (Some(until), _) => format!("deferred until {}", until.strftime("%Y-%m-%d")),
            (_, Some(_)) => "acknowledged".into(),
            _ => "-".into(),
        };
        let age = Span::between(open.since, overview.time).to_string();
        let address = or_dash(finding.address.as_ref());
        [
            finding.id.clone(),
            finding.severity.to_string(),
            finding.kind.to_string(),
            finding.state.clone(),
            address,
            age,
            note,
        ]
    };
    let rows =
        table(["ID", "SEVERITY", "KIND", "STATE", "ADDRESS", "AGE", "DECISION"], overview.findings.iter().map(row));
    format!("\n{rows}\ntfwarden status ID shows one finding in full, with what to do about it.\n")
}

fn in_full(overview: &Overview, open: &Open) -> String {
    let facts = [
        Some(format!("It has been open since {:.0}, which is {}.", open.since, overview.ago(Some(open.since)))),
        open.finding.owner.as_ref().map(|owner| format!("Its owner is {owner}.")),
        open.acknowledged.as_ref().map(|ack| decision("It was acknowledged", ack)),
        open.deferred.as_ref().map(|deferral| decision("It was deferred", deferral)),
    ];
    style().findings([&open.finding]) + &facts.into_iter().flatten().map(|line| clean(&line) + "\n").collect::<String>()
}

/// Unless `all` are wanted, only those that are locked or not scanned on time.
fn states(overview: &Overview, all: bool) -> String {
    let needs_a_look = |row: &&StateRow| all || row.lock.is_some() || row.scanned != Some(Scanned::OnTime);
    let shown: Vec<_> = overview.states.iter().filter(needs_a_look).collect();
    let row = |row: &&StateRow| {
        let coverage = format!("{}/{}", row.coverage.checked, row.coverage.checked + row.coverage.unchecked);
        [
            row.state.clone(),
            row.last_check.map_or("no write seen yet".into(), |time| overview.ago(Some(time))),
            row.scan_text(overview),
            or_dash(row.last_scan.map(|_| coverage)),
            format!("{}{}", row.open, if row.muted { " (muted)" } else { "" }),
            or_dash(row.lock.as_ref().map(|lock| &lock.who)),
        ]
    };
    let mut text = String::new();
    if !shown.is_empty() {
        text += if all { "\n" } else { "\nThese states are locked, or have not been scanned on time:\n" };
        text += &table(["STATE", "LAST WRITE CHECKED", "LAST SCAN", "COVERAGE", "OPEN", "LOCK"], shown.iter().map(row));
    }
    if all {
        text.extend(
            overview
                .last_runs
                .iter()
                .map(|(function, time)| format!("{function} last ran on schedule {}.\n", overview.ago(Some(*time)))),
        );
        let unmatched = counted(overview.unmatched_records as usize, "CloudTrail record");
        text.extend((overview.unmatched_records > 0).then(|| format!("{unmatched} matched no state.\n")));
    }
    text
}
