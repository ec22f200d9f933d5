//! What exists, as rows for an auditor. The field names are public.

use jiff::Timestamp;
use serde::Serialize;

use super::model::Estate;
use crate::Location;
use crate::index::{Presence, VersionWritten};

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
