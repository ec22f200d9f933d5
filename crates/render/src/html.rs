//! The report: one page that needs nothing else. Its script draws each view from the data in the page.

use askama::Template;
use rules::estate::Estate;
use rules::log::{Entry, Trends};
use rules::overview::{Overview, Undelivered};
use rules::{Gap, counted};
use serde_json::json;

use crate::{page_data, text};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    name: &'a str,
    overview: &'a Overview,
    headline: String,
    coverage: String,
    is_all_checked: bool,
    warnings: Vec<String>,
    /// JSON for the first screen.
    present: String,
    /// These two are large, and the script parses each only when a view needs it.
    resources: String,
    events: String,
}

/// `log` is in order.
pub fn page(overview: &Overview, estate: &Estate, log: &[Entry]) -> Result<String, impl std::error::Error + use<>> {
    // A state that has a finding for it needs no second mention.
    let has_finding = |gap: &Gap| overview.findings.iter().any(|open| open.finding.id == gap.finding().id);
    let left_out = estate.index.gaps().into_iter().filter(|gap| !has_finding(gap));
    let left_out = left_out.map(|gap| format!("The graph and the search leave out {}. {}", gap.about, gap.detail));
    let warnings =
        overview.undelivered.iter().map(Undelivered::in_words).chain(left_out).map(|line| text::clean(&line)).collect();
    let counts = overview.counts();
    let read = overview.summary;
    let is_all_checked = overview.doubts.is_empty() && read.unchecked == 0 && counts.unchecked == 0;
    let verdict = if is_all_checked { "Everything was checked" } else { "Not everything was checked" };
    let all = counted(read.checked + read.unchecked, "resource");
    let present = json!({
        "time": overview.time,
        "interval": estate.config.drift.interval.as_seconds(),
        "counts": counts,
        "findings": page_data::findings(overview),
        "states": page_data::states(overview, estate),
        "mutes": overview.mutes,
        "trends": Trends::of(log, &overview.findings, overview.time),
    });
    Page {
        name: estate.config.deployment.as_ref().map_or("", |deployment| &deployment.name),
        overview,
        headline: counts.in_words(!is_all_checked),
        coverage: format!(
            "{verdict}: the last scans read {} of {all} in {}.",
            read.checked,
            counted(overview.states.len(), "state")
        ),
        is_all_checked,
        warnings,
        present: in_a_script(&present),
        resources: in_a_script(&page_data::resources(estate)),
        events: in_a_script(&page_data::events(overview, estate, log)),
    }
    .render()
}

/// JSON that can stand within a script element.
fn in_a_script(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default().replace('<', "\\u003c")
}
