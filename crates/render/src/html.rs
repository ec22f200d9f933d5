//! The report: one page that needs nothing else.

use askama::Template;
use rules::estate::Estate;
use rules::finding::Stage;
use rules::overview::Overview;
use rules::{Finding, Severity, steps};

use crate::{page_data, text};

const TIMELINE_SHOWN: usize = 500;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    name: &'a str,
    overview: &'a Overview,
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

/// Without `estate`, the page has no graph and no search by id.
pub fn page(
    name: &str,
    overview: &Overview,
    estate: Option<&Estate>,
) -> Result<String, impl std::error::Error + use<>> {
    Page { name, overview, states: page_data::states(overview, estate) }.render()
}
