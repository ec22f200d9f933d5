//! Turns one resource's classified differences into a finding.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde_json::Value;
use tfstate::Object;

use super::advice::{Resource, next_steps};
use super::classify::{Classified, Context};
use super::evidence::evidence_of;
use crate::compare::node::MASK;
use crate::finding::{CHANGES_KEPT, CodePlace, Found};
use crate::mask::changes;
use crate::mask::secrets::Secrets;
use crate::object::key_for_findings;
use crate::{Change, Finding, Kind, Severity, Status, shortened};

/// Past this many, a finding's differences are remembered as one, so any change to them is alerted.
const DETAILS_KEPT: usize = 200;

/// What a provider said of one object. `live` is null if it is gone.
pub struct LiveObject<'a> {
    pub object: &'a Object,
    /// The state's.
    pub lineage: &'a str,
    pub live: &'a Value,
    pub region: &'a str,
    pub read_at: Timestamp,
}

impl Context<'_> {
    pub fn describe(&self, read: &LiveObject, differences: &[Classified], secrets: &Secrets) -> Found {
        let kind = if read.live.is_null() { Kind::DriftDeleted } else { Kind::DriftChanged };
        self.describe_as(kind, read, differences, secrets)
    }

    pub(crate) fn describe_as(
        &self,
        kind: Kind,
        read: &LiveObject,
        differences: &[Classified],
        secrets: &Secrets,
    ) -> Found {
        let address = read.object.address.to_string();
        let severity = differences.iter().map(|one| one.severity).max().unwrap_or(Severity::Warning);
        let mut shown: Vec<_> = differences.iter().map(|one| (one, changes(&one.difference, secrets))).collect();
        // A controller changes its value all day. Beside a real difference it is no part of the id, and alone only its
        // path is.
        let is_serious = |(one, _): &&(&Classified, Vec<Change>)| one.severity > Severity::Info;
        let occurrence: Vec<_> = match severity {
            Severity::Info => shown.iter().map(|(one, _)| [path_of(one, secrets), String::new()]).collect(),
            _ => shown
                .iter()
                .filter(is_serious)
                .map(|(one, changes)| [path_of(one, secrets), self.values(one, changes)])
                .collect(),
        };
        let details = match severity {
            Severity::Info => Default::default(),
            _ if occurrence.len() > DETAILS_KEPT => [self.hasher.hash(occurrence.iter().flatten())].into(),
            _ => occurrence.iter().map(|difference| self.hasher.hash(difference)).collect(),
        };
        if shown.iter().map(|(_, changes)| changes.len()).sum::<usize>() > CHANGES_KEPT {
            shown.sort_by_key(|(one, _)| Reverse(one.severity));
        }
        let evidence = shown.iter().take(CHANGES_KEPT).map(|(one, _)| evidence_of(one, self.hasher)).collect();
        let changes: Vec<_> = shown.into_iter().flat_map(|(_, changes)| changes).collect();
        let mut in_the_id =
            differences.iter().filter(|one| one.severity > Severity::Info || severity == Severity::Info);
        let absorbed = in_the_id.all(|one| one.difference.absorbed);
        let why = differences.iter().find(|one| one.severity == severity).and_then(|worst| worst.why);
        let mut message = message(kind, absorbed, &changes) + &why.map(|why| format!(" {why}.")).unwrap_or_default();
        let ignored = severity == Severity::Info && differences.iter().any(|one| one.is_ignored_by_code);
        if differences.iter().all(Classified::was_left_unknown) {
            message = why.map_or(message, |why| format!("{why}."));
        }
        if ignored {
            message += " That would be critical, but the code ignores it.";
        }
        let LiveObject { object, lineage, live, region, .. } = *read;
        let resource = Resource { state: self.state, address: &address, object, lineage, live, region };
        let finding = Finding {
            status: if absorbed { Status::Absorbed } else { Status::New },
            changes,
            code: self.settings.place_of(read.object).map(|place| CodePlace { ignored, ..place }),
            ..Finding::drift(kind, severity, self.state, &address, occurrence.as_flattened(), message)
        };
        Found {
            evidence,
            details,
            object: Some(key_for_findings(read.object, self.hasher)),
            ..Found::standing(
                finding.with_steps(next_steps(&resource, differences, self.settings, secrets)),
                read.read_at,
            )
        }
    }

    /// A second drift of a secret is a new finding too, so what was masked counts by its keyed hash.
    fn values(&self, Classified { difference, .. }: &Classified, changes: &[Change]) -> String {
        let shown = serde_json::to_string(changes).unwrap_or_default();
        match changes {
            [change] if !shown.contains(MASK) && change.path == difference.path.to_string() => {
                format!("{} {}", change.before, difference.after.normalised())
            }
            _ if self.hasher.lasting => {
                self.hasher.hash([&difference.before, &difference.after].map(|side| side.normalised().to_string()))
            }
            _ => shown,
        }
    }
}

fn path_of(one: &Classified, secrets: &Secrets) -> String {
    secrets.hide_in_text(&one.difference.path.to_string())
}

fn message(kind: Kind, absorbed: bool, changes: &[Change]) -> String {
    let mut paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
    paths.dedup();
    let paths = shortened(&paths.join(", "), 200);
    let count = if changes.len() > CHANGES_KEPT { format!(" ({} differences)", changes.len()) } else { String::new() };
    match (kind, absorbed) {
        (Kind::DriftDeleted, _) => "It was deleted outside Terraform.".into(),
        (Kind::DriftAbsorbed, _) => format!("{paths} has something new that no resource manages{count}."),
        (_, true) => {
            format!("{paths} has an item that no resource manages{count}, and an apply has copied it into the state.")
        }
        _ => format!("{paths} changed outside Terraform{count}."),
    }
}
