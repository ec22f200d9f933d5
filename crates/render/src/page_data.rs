//! What the report's script knows: the findings, the states, what each manages, and what happened.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use rules::estate::Estate;
use rules::finding::Stage;
use rules::log::{Entry, Event};
use rules::overview::{Open, Overview, StateRow};
use rules::{Change, Finding, Kind, Location, Severity, counted};
use serde::Serialize;
use serde_json::{Value, json};

use crate::text::{actor, clean, details, value};

fn name(state: &Location) -> String {
    clean(&state.to_string())
}

/// The attribute, its value in the state, and its value in the cloud.
fn sides(Change { path, before, after, summary }: &Change) -> [String; 3] {
    let (before, after) = match summary {
        Some(summary) if after.is_null() => (summary.clone(), value(after)),
        Some(summary) if before.is_null() => (value(before), summary.clone()),
        Some(summary) => ("(as before)".into(), summary.clone()),
        None => (value(before), value(after)),
    };
    [clean(path), clean(&before), clean(&after)]
}

pub(crate) fn findings(overview: &Overview) -> Vec<Value> {
    let shown = |Open { finding, since, acknowledged, deferred, .. }: &Open| {
        let steps =
            finding.next_steps.iter().map(|step| json!({"purpose": clean(&step.purpose), "command": step.command}));
        json!({
            "id": finding.id,
            "kind": finding.kind,
            "severity": finding.severity,
            "state": clean(&finding.state),
            "address": finding.address.as_deref().map(clean),
            "owner": finding.owner,
            "message": clean(&finding.message),
            "since": since,
            "acknowledged": acknowledged,
            "deferred": deferred,
            "changes": finding.changes.iter().map(sides).collect::<Vec<_>>(),
            "truncated": finding.truncated,
            "code": finding.code,
            "facts": details(&Finding { changes: Vec::new(), code: None, ..finding.clone() }),
            "steps": steps.collect::<Vec<_>>(),
        })
    };
    overview.findings.iter().map(shown).collect()
}

#[derive(Default, Serialize)]
pub(crate) struct State<'a> {
    exists: bool,
    status: Option<&'a StateRow>,
    /// The worst of its open findings.
    severity: Option<Severity>,
    reads: Vec<String>,
    /// The states of which it holds an old output that it uses.
    behind: Vec<String>,
}

pub(crate) fn states<'a>(overview: &'a Overview, estate: &Estate) -> BTreeMap<String, State<'a>> {
    let mut states = BTreeMap::<String, State>::new();
    for row in estate.state_rows() {
        row.reads.iter().for_each(|source| _ = states.entry(name(source)).or_default());
        let state = states.entry(name(row.state)).or_default();
        state.exists = true;
        state.reads = row.reads.into_iter().map(name).collect();
    }
    for row in &overview.states {
        states.entry(clean(&row.state)).or_default().status = Some(row);
    }
    for finding in overview.findings.iter().filter(|open| open.is_counted()).map(|open| &open.finding) {
        let state = states.entry(clean(&finding.state)).or_default();
        state.severity = state.severity.max(Some(finding.severity));
        if finding.kind == Kind::StaleReference && finding.severity > Severity::Info {
            state.behind.extend(finding.related.iter().map(|source| clean(&source.state)));
        }
    }
    states
}

/// By state: each address, with its id and its ARN.
pub(crate) fn resources(estate: &Estate) -> BTreeMap<String, Vec<[String; 3]>> {
    let mut resources = BTreeMap::<String, Vec<_>>::new();
    for row in estate.resource_rows() {
        let texts = [Some(row.address), row.id, row.arn].map(|text| clean(text.unwrap_or_default()));
        resources.entry(name(row.state)).or_default().push(texts);
    }
    resources
}

#[derive(Serialize)]
pub(crate) struct Happening {
    /// In seconds since 1970.
    at: i64,
    what: String,
    state: String,
    address: String,
    who: String,
}

/// Newest first. The overview has more to say of the last weeks, and the log goes further back.
pub(crate) fn events(overview: &Overview, estate: &Estate, log: &[Entry]) -> Vec<Happening> {
    let happening = |at, what: &str, state: &str, address: Option<&str>, who: Option<&str>| Happening {
        at,
        what: clean(what),
        state: clean(state),
        address: clean(address.unwrap_or_default()),
        who: clean(who.unwrap_or_default()),
    };
    let mut events = Vec::new();
    let mut told = HashSet::new();
    for event in overview.timeline.iter().filter(|event| event.stage != Stage::Made || event.actor.is_some()) {
        told.insert((event.at, Some(&event.state), &event.address));
        let who = event.actor.as_ref().map(actor);
        events.push(happening(
            event.at.as_second(),
            &event.what,
            &event.state,
            event.address.as_deref(),
            who.as_deref(),
        ));
    }
    for entry in log
        .iter()
        .filter(|entry| !told.contains(&(entry.at, entry.state.as_ref(), &entry.address)) || entry.who.is_some())
    {
        let author =
            entry.finding.as_ref().filter(|_| entry.event == Event::Opened).and_then(|one| one.changed_by.as_deref());
        let state = entry.state.as_deref().unwrap_or_default();
        let who = entry.who.as_deref().or(author);
        events.extend(
            in_words(entry).map(|what| happening(entry.at.as_second(), &what, state, entry.address.as_deref(), who)),
        );
    }
    for row in estate.state_rows() {
        for write in row.writes {
            let serial = write.serial.map(|serial| format!("serial {serial}"));
            let facts = serial.into_iter().chain(write.resources.map(|count| counted(count, "resource")));
            let facts: Vec<_> = facts.chain([format!("{} bytes", write.size)]).collect();
            events.push(happening(
                write.at.as_second(),
                &format!("Written: {}", facts.join(", ")),
                &name(row.state),
                None,
                None,
            ));
        }
    }
    events.sort_by_key(|event| Reverse(event.at));
    events
}

fn in_words(entry: &Entry) -> Option<String> {
    let what = match entry.event {
        Event::Changed | Event::Scanned => return None,
        Event::Opened => format!("Found: {}", entry.finding.as_ref()?.kind),
        Event::Closed => format!("Ended: {}", entry.finding.as_ref()?.outcome?).replace('_', " "),
        Event::Acknowledged => "Acknowledged".into(),
        Event::Deferred => "Deferred".into(),
        Event::Muted => "Muted".into(),
        Event::Unsilenced => "No longer kept quiet".into(),
        Event::Reverted => "Reverted".into(),
        Event::RevertUndone => "Revert taken back".into(),
        Event::Restored => "Restored".into(),
    };
    let reason = entry.reason.as_ref().filter(|reason| !reason.is_empty());
    Some(reason.map_or(what.clone(), |reason| format!("{what}: {reason}")))
}
