//! The report: one page that needs nothing else.

use askama::Template;
use rules::estate::Estate;
use rules::finding::Stage;
use rules::overview::{Overview, Undelivered};
use rules::{Finding, Gap, Severity};

use crate::{page_data, text};

const TIMELINE_SHOWN: usize = 500;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    name: &'a str,
    overview: &'a Overview,
    warnings: Vec<String>,
    /// JSON for the page's script.
    states: String,
}

impl Page<'_> {
    fn open(&self, severity: Severity) -> usize {
        self.overview
            .findings
            .iter()
            .filter(|open| open.finding.severity == severity && open.acknowledged.is_none())
            .count()
    }

    fn stage(&self, stage: &Stage) -> &'static str {
        match stage {
            Stage::Made => "made",
            Stage::Found | Stage::Changed => "found",
            Stage::Resolved | Stage::Absorbed | Stage::Closed => "ended",
        }
    }

    fn facts(&self, finding: &Finding) -> Vec<String> {
        text::details(finding).split_off(finding.changes.len())
    }
}

pub fn page(name: &str, overview: &Overview, estate: &Estate) -> Result<String, impl std::error::Error + use<>> {
    // A state that has a finding for it needs no second mention.
    let has_finding = |gap: &Gap| overview.findings.iter().any(|open| open.finding.id == gap.finding().id);
    let left_out = estate.index.gaps().into_iter().filter(|gap| !has_finding(gap));
    let left_out = left_out.map(|gap| format!("The graph and the search leave out {}. {}", gap.about, gap.detail));
    let warnings =
        overview.undelivered.iter().map(Undelivered::in_words).chain(left_out).map(|line| text::clean(&line)).collect();
    Page { name, overview, warnings, states: page_data::states(overview, estate) }.render()
}
