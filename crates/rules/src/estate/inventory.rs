//! What exists, and what went wrong in a period, as rows for an auditor. The field names are public.

use jiff::Timestamp;
use serde::Serialize;

use super::model::Estate;
use crate::finding::{FindingRecord, Silence, Silences, Stage};
use crate::index::{Presence, VersionWritten};
use crate::{Kind, Location, Severity, Span};

#[derive(Debug, Serialize)]
pub struct ResourceRow<'a> {
    pub state: &'a Location,
    pub address: &'a str,
    #[serde(rename = "type")]
    pub type_name: &'a str,
    pub id: Option<&'a str>,
    pub arn: Option<&'a str>,
    pub account: Option<&'a str>,
    pub region: Option<&'a str>,
    pub owner: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct StateRow<'a> {
    pub state: &'a Location,
    pub owner: Option<String>,
    pub terraform_version: Option<&'a str>,
    pub serial: Option<u64>,
    pub size: u64,
    pub last_write: Timestamp,
    /// `None` if it can't be read.
    pub resources: Option<usize>,
    /// The states whose outputs it reads.
    pub reads: Vec<&'a Location>,
    pub writes: &'a [VersionWritten],
}

impl<'a> Estate<'a> {
    pub fn resource_rows(&self) -> Vec<ResourceRow<'a>> {
        let mut rows = Vec::new();
        for (state, facts) in self.in_use() {
            let owner = self.config.settings(state).owner;
            rows.extend(facts.resources.iter().filter(|resource| !resource.deposed).map(|resource| ResourceRow {
                state,
                address: &resource.address,
                type_name: &resource.type_name,
                id: resource.id.as_deref(),
                arn: resource.arn.as_deref(),
                account: resource.identity.as_ref().and_then(|identity| identity.account.as_deref()),
                region: resource.identity.as_ref().and_then(|identity| identity.region.as_deref()),
                owner: owner.clone(),
            }));
        }
        rows
    }

    pub fn state_rows(&self) -> Vec<StateRow<'a>> {
        let rows = self.in_use().filter(|(_, facts)| facts.exists()).map(|(state, facts)| {
            let last = facts.writes.first().cloned().unwrap_or_default();
            let reads: std::collections::BTreeSet<_> = facts.references.iter().map(|one| &one.state).collect();
            StateRow {
                state,
                owner: self.config.settings(state).owner,
                terraform_version: facts.terraform_version.as_deref(),
                serial: last.serial,
                size: last.size,
                last_write: last.at,
                resources: last.resources.filter(|_| facts.presence == Presence::State),
                reads: reads.into_iter().collect(),
                writes: &facts.writes,
            }
        });
        rows.collect()
    }
}

/// One time that a finding was open.
#[derive(Debug, Serialize)]
pub struct Episode {
    pub id: String,
    pub kind: Kind,
    pub severity: Severity,
    pub state: String,
    pub address: Option<String>,
    pub owner: Option<String>,
    pub paths: Vec<String>,
    pub changed_by: Option<String>,
    pub opened: Timestamp,
    pub closed: Option<Timestamp>,
    pub open_seconds: i64,
    pub acknowledged_by: Option<String>,
    pub acknowledged_reason: Option<String>,
}

/// Those that were open at some time within the period, oldest first.
pub fn episodes(
    records: &[FindingRecord],
    silences: &Silences,
    [from, to]: [Timestamp; 2],
    now: Timestamp,
) -> Vec<Episode> {
    let mut episodes = Vec::new();
    for record @ FindingRecord { finding, .. } in records.iter().filter(|record| !record.unconfirmed) {
        let episode = |opened, closed: Option<Timestamp>, severity, ack: Option<&Silence>| Episode {
            id: finding.id.clone(),
            kind: finding.kind,
            severity,
            state: finding.state.clone(),
            address: finding.address.clone(),
            owner: finding.owner.clone(),
            paths: finding.changes.iter().map(|change| change.path.clone()).collect(),
            changed_by: finding.actor.as_ref().and_then(|actor| actor.who.clone()),
            opened,
            closed,
            open_seconds: Span::between(opened, closed.unwrap_or(now)).as_seconds(),
            acknowledged_by: ack.map(|ack| ack.by.clone()),
            acknowledged_reason: ack.map(|ack| ack.reason.clone()),
        };
        let moments = record.history.clone();
        let mut opened = None;
        for (index, moment) in moments.iter().enumerate() {
            // What an apply absorbed may have stayed open.
            let goes_on = moments.get(index + 1).map_or(record.is_open(), |next| next.stage != Stage::Found);
            match moment.stage {
                Stage::Found | Stage::Changed => opened = opened.or(Some(moment.at)),
                Stage::Made => {}
                Stage::Absorbed if goes_on => {}
                Stage::Resolved | Stage::Absorbed | Stage::Closed => {
                    let ended =
                        |opened| episode(opened, Some(moment.at), moment.severity, moment.acknowledged.as_ref());
                    episodes.extend(opened.take().map(ended));
                }
            }
        }
        let ack = silences.acknowledgements.get(&record.episode_key());
        episodes.extend(opened.map(|opened| episode(opened, record.closed, finding.severity, ack)));
    }
    episodes.retain(|episode| episode.opened <= to && episode.closed.is_none_or(|closed| closed >= from));
    episodes.sort_by(|a, b| (a.opened, &a.id).cmp(&(b.opened, &b.id)));
    episodes
}
