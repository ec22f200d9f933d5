//! What the report's script knows of each state: what it reads, what it manages, and its history.

use std::collections::BTreeMap;

use rules::estate::Estate;
use rules::finding::Stage;
use rules::overview::Overview;
use rules::{Kind, Location, Severity, counted};
use serde::Serialize;

use crate::text::{actor, clean};

const EVENTS_KEPT: usize = 50;

#[derive(Default, Serialize)]
struct State {
    exists: bool,
    /// The worst of its open findings.
    severity: Option<Severity>,
    reads: Vec<String>,
    /// The states of which it holds an old output that it uses.
    behind: Vec<String>,
    /// Address, id and ARN.
    resources: Vec<[String; 3]>,
    /// When, and what happened.
    history: Vec<[String; 2]>,
}

fn name(state: &Location) -> String {
    clean(&state.to_string())
}

/// JSON that can stand within a script element.
pub(crate) fn states(overview: &Overview, estate: &Estate) -> String {
    let mut states = BTreeMap::<String, State>::new();
    for row in estate.state_rows() {
        row.reads.iter().for_each(|source| _ = states.entry(name(source)).or_default());
        let state = states.entry(name(row.state)).or_default();
        state.exists = true;
        state.reads = row.reads.into_iter().map(name).collect();
        for write in row.writes {
            let serial = write.serial.map(|serial| format!("serial {serial}"));
            let facts = serial.into_iter().chain(write.resources.map(|count| counted(count, "resource")));
            let facts: Vec<_> = facts.chain([format!("{} bytes", write.size)]).collect();
            state.history.push([format!("{:.0}", write.at), format!("Written: {}", facts.join(", "))]);
        }
    }
    for row in estate.resource_rows() {
        let texts = [Some(row.address), row.id, row.arn].map(|text| clean(text.unwrap_or_default()));
        states.entry(name(row.state)).or_default().resources.push(texts);
    }
    for finding in overview.findings.iter().filter(|open| open.acknowledged.is_none()).map(|open| &open.finding) {
        let state = states.entry(clean(&finding.state)).or_default();
        state.severity = state.severity.max(Some(finding.severity));
        if finding.kind == Kind::StaleReference && finding.severity > Severity::Info {
            state.behind.extend(finding.related.iter().map(|source| clean(&source.state)));
        }
    }
    for event in overview.timeline.iter().filter(|event| event.stage != Stage::Made || event.actor.is_some()) {
        let history = &mut states.entry(clean(&event.state)).or_default().history;
        let words = [Some(event.what.clone()), event.address.clone(), event.actor.as_ref().map(actor)];
        let what = clean(&words.into_iter().flatten().collect::<Vec<_>>().join(" · "));
        history.extend((history.len() < EVENTS_KEPT).then(|| [format!("{:.0}", event.at), what]));
    }
    states.values_mut().for_each(|state| state.history.sort_by(|a, b| b[0].cmp(&a[0])));
    serde_json::json!(states).to_string().replace('<', "\\u003c")
}
