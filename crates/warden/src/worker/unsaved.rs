//! Raises the finding for a state that an apply could not save, and ends it once the state has those objects.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use rules::finding::{Check, Ending, FindingRecord, Found, Observation, Seen};
use rules::index::IndexedStates;
use rules::{Finding, Location};

use super::context::Worker;
use crate::findings::outbox::Batch;
use crate::{Deployed, Result};

pub(super) async fn raise(
    worker: &Worker,
    state: &Location,
    finding: &Finding,
    objects: &BTreeSet<String>,
) -> Result<()> {
    let Deployed { env, findings, .. } = &worker.deployed;
    let found = Found { details: objects.clone(), ..Found::standing(finding.clone(), env.now()) };
    let batch = Batch::new(format!("unsaved {}", finding.id));
    findings.observe(state, &Seen::only(Check::Unsaved, vec![found]), &batch).await?;
    // Someone may have pushed the file while this job was waiting.
    let index = worker.index.listed_now().await?;
    end_saved(&worker.deployed, &index, &findings.open(Some(state)).await?, &batch).await?;
    findings.outbox.send(&batch).await
}

/// What one state has now.
struct Saved<'a> {
    objects: HashSet<&'a String>,
    at: Timestamp,
}

impl Observation for Saved<'_> {
    fn check(&self) -> Check {
        Check::Unsaved
    }

    fn found(&self) -> &[Found] {
        &[]
    }

    fn ended(&self, open: &FindingRecord) -> Option<(Ending, Timestamp)> {
        open.details.iter().flatten().all(|hash| self.objects.contains(hash)).then_some((Ending::Settled, self.at))
    }
}

pub(super) async fn end_saved(
    Deployed { env, findings, .. }: &Deployed,
    index: &IndexedStates,
    records: &[FindingRecord],
    batch: &Batch,
) -> Result<()> {
    let open = records.iter().filter(|record| record.check == Check::Unsaved && record.is_open());
    for state in open.filter_map(|record| record.finding.state.parse::<Location>().ok()) {
        let resources = index.states.get(&state).into_iter().flat_map(|facts| &facts.resources);
        let objects = resources.filter_map(|resource| Some(&resource.identity.as_ref()?.hash)).collect();
        findings.observe(&state, &Saved { objects, at: env.now() }, batch).await?;
    }
    Ok(())
}
