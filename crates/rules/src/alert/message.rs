//! An alert and its title.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::summary::ScanSummary;
use crate::finding::headline;
use crate::{Finding, Kind, Location, Severity, Status, counted};

/// The message on the JSON topic. `docs/alert.schema.json` describes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Alert {
    pub schema: u32,
    /// A repeated alert has the same id.
    pub id: String,
    pub time: Timestamp,
    pub title: String,
    pub severity: Severity,
    pub states: Vec<String>,
    pub owners: Vec<String>,
    pub findings: Vec<Finding>,
    /// Always 0: findings that don't fit go into another alert.
    pub omitted: usize,
    /// On the message of a first scan and on a weekly one, which may have no findings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<ScanSummary>,
    /// Its findings were there before the first scan, and have not just happened.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub first_scan: bool,
    /// `tfwarden drill` staged it, and nothing is wrong.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drill: bool,
}

impl Alert {
    pub fn new(id: String, time: Timestamp, first_scan: bool, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| (finding.is_good_news(), Reverse(finding.severity)));
        let states: BTreeSet<_> = findings.iter().map(|finding| finding.state.clone()).collect();
        let owners: BTreeSet<_> = findings.iter().filter_map(|finding| finding.owner.clone()).collect();
        let drill = findings.first().is_some_and(Finding::is_drill);
        let occasion = match (drill, first_scan) {
            (true, _) => "Drill: ",
            (_, true) => "First scan: ",
            _ => "",
        };
        Alert {
            schema: 1,
            id,
            time,
            title: format!("{occasion}{}", title(&findings, &states)),
            severity: findings.iter().map(Finding::urgency).max().unwrap_or(Severity::Info),
            states: states.into_iter().collect(),
            owners: owners.into_iter().collect(),
            findings,
            omitted: 0,
            summary: None,
            first_scan,
            drill,
        }
    }

    pub fn with_summary(mut self, summary: Option<ScanSummary>) -> Self {
        if let Some(summary) = summary.as_ref().filter(|_| self.findings.is_empty()) {
            self.title = summary.title();
            self.states = summary.buckets.clone();
        }
        Alert { summary, ..self }
    }

    /// The same alert, with other findings and no summary.
    pub fn with_findings(&self, findings: Vec<Finding>) -> Alert {
        match findings == self.findings {
            true => Alert { summary: None, ..self.clone() },
            false => Alert::new(self.id.clone(), self.time, self.first_scan, findings),
        }
    }

    pub fn is_good_news(&self) -> bool {
        !self.findings.is_empty() && self.findings.iter().all(Finding::is_good_news)
    }

    /// What a drill stages is for the drill alone. Only its test message is for people.
    pub fn is_for_people(&self) -> bool {
        !self.drill || self.findings.iter().all(|finding| finding.kind == Kind::TestAlert)
    }
}

/// What could not be checked is counted only where there is nothing else.
pub fn count_of(findings: &[Finding]) -> usize {
    match findings.iter().filter(|finding| finding.kind != Kind::Unchecked).count() {
        0 => findings.len(),
        count => count,
    }
}

fn title(findings: &[Finding], states: &BTreeSet<String>) -> String {
    let headlines: BTreeSet<_> = findings.iter().map(headline).collect();
    let what = match headlines.first() {
        Some(only) if headlines.len() == 1 => (*only).into(),
        _ if findings.iter().all(Finding::is_good_news) => format!("Resolved: {}", counted(findings.len(), "finding")),
        _ if findings.iter().any(|finding| finding.data_lost && finding.alerted_as.is_none()) => {
            format!("Resource deleted, among {}", counted(count_of(findings), "finding"))
        }
        _ => counted(count_of(findings), "finding"),
    };
    let reminder = if findings.iter().all(|finding| finding.status == Status::Known) { "Still open: " } else { "" };
    let place = match states.first().filter(|_| states.len() == 1) {
        Some(state) => state.parse::<Location>().map_or(state.clone(), |state| state.short().into()),
        None => counted(states.len(), "state"),
    };
    format!("{reminder}{what} in {place}")
}
