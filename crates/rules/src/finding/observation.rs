//! How a job says what it saw. What follows from that is for [`super::reconcile`] to decide.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::model::{Check, Finding};
use super::record::{Ending, Evidence, FindingRecord};
use crate::Location;

#[derive(Clone, Debug)]
pub struct Found {
    pub finding: Finding,
    pub evidence: Vec<Evidence>,
    /// When the read that found it began.
    pub read_at: Timestamp,
    pub nature: Nature,
    /// What in it is worth an alert: each difference above `info`, or each resource type that can't be read.
    pub details: BTreeSet<String>,
    /// It may have other details, which this job did not look for.
    pub partial: bool,
    /// Names its resource under any address.
    pub object: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// It lasts until a later read ends it, and can come back.
    Standing,
    /// The same, but it may pass by itself and is not worth an alert yet.
    Unconfirmed,
    /// It happened once, and stays open until it is undone.
    Incident,
    /// It happened once, and nothing is left to do.
    Notice,
}

impl Found {
    pub fn standing(finding: Finding, read_at: Timestamp) -> Self {
        Found {
            finding,
            evidence: Vec::new(),
            read_at,
            nature: Nature::Standing,
            details: BTreeSet::new(),
            partial: false,
            object: None,
        }
    }

    pub fn once(nature: Nature, finding: Finding, at: Timestamp) -> Self {
        Found { nature, ..Found::standing(finding, at) }
    }
}

/// A finding of another state, whose resource has come to this one.
#[derive(Clone, Debug)]
pub struct Inherited {
    pub record: FindingRecord,
    pub state: Location,
    pub address: String,
}

impl Observation for Inherited {
    fn check(&self) -> Check {
        self.record.check
    }

    fn found(&self) -> &[Found] {
        &[]
    }

    fn ended(&self, _: &FindingRecord) -> Option<(Ending, Timestamp)> {
        None
    }

    fn inherited(&self) -> Option<&Inherited> {
        Some(self)
    }
}

/// What one check saw of one state.
pub trait Observation: Sync {
    fn check(&self) -> Check;
    fn found(&self) -> &[Found];
    /// How an open finding of this check, which was not found again, has ended, and when the read that shows it began.
    /// `None` if it was not looked at.
    fn ended(&self, open: &FindingRecord) -> Option<(Ending, Timestamp)>;
    /// Whether an apply has put back any of an open finding's changes.
    fn undone_by_apply(&self, _open: &FindingRecord) -> bool {
        false
    }
    /// The address that an open finding's resource has now.
    fn address_now(&self, open: &FindingRecord) -> Option<String> {
        open.finding.address.clone()
    }
    fn inherited(&self) -> Option<&Inherited> {
        None
    }
}

/// The observation of a check whose findings end without an alert.
pub struct Seen<F> {
    pub check: Check,
    pub found: Vec<Found>,
    /// Whether the job would have found this open finding, were it still there.
    pub looked_at: F,
    pub at: Timestamp,
}

impl Seen<fn(&FindingRecord) -> bool> {
    /// It ends nothing.
    pub fn only(check: Check, found: Vec<Found>) -> Self {
        Seen { check, found, looked_at: |_| false, at: Timestamp::MIN }
    }

    /// Something to alert once, which is never open.
    pub fn notice(check: Check, finding: Finding, at: Timestamp) -> Self {
        Seen::only(check, vec![Found::once(Nature::Notice, finding, at)])
    }

    /// Whatever else the check has open in this state has ended.
    pub fn all(check: Check, found: Option<Finding>, at: Timestamp) -> Self {
        let found = found.into_iter().map(|finding| Found::standing(finding, at)).collect();
        Seen { check, found, looked_at: |_| true, at }
    }
}

impl<F: Fn(&FindingRecord) -> bool + Sync> Observation for Seen<F> {
    fn check(&self) -> Check {
        self.check
    }

    fn found(&self) -> &[Found] {
        &self.found
    }

    fn ended(&self, open: &FindingRecord) -> Option<(Ending, Timestamp)> {
        (self.looked_at)(open).then_some((Ending::Quiet, self.at))
    }
}
