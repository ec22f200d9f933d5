//! Sets a scan's findings against those on record: what is new, what is known, and what has ended.

use std::collections::{BTreeMap, HashMap, HashSet};

use rules::drift::Cause;
use rules::drift::ledger::{Fate, Later, closing, fate};
use rules::{Finding, Kind, counted};

use super::index::Index;
use super::jobs::Worker;
use super::scan::{Outcome, Scan, Verdicts};
use super::scanner::Opened;
use crate::ports::Version;
use crate::records::{Batch, FindingRecord};
use crate::{PARALLEL_CALLS, Result, first_error, join_limited};

pub(super) type InShard<'a> = &'a (dyn Fn(&str) -> bool + Sync);

impl Worker {
    /// With `in_shard` the scan covered a whole shard. Without, it was a look at a few resources, which says nothing
    /// about coverage.
    pub(super) async fn record_scan(
        &self,
        scan: &Scan,
        verdicts: Verdicts,
        in_shard: Option<InShard<'_>>,
        batch: &Batch,
    ) -> Result<()> {
        let deployed = &self.deployed;
        let open = deployed.open_findings(Some(&scan.loaded.location.to_string())).await?;
        let drifted: HashSet<_> =
            verdicts.drifted.iter().filter_map(|drifted| drifted.finding.address.clone()).collect();
        let unchecked = by_cause(if in_shard.is_some() { verdicts.unchecked } else { Vec::new() });
        let current: Vec<_> = verdicts
            .drifted
            .into_iter()
            .map(|d| (d.finding, d.evidence))
            .chain(unchecked.into_iter().map(|f| (f, Vec::new())))
            .collect();
        let ids: HashSet<_> = current.iter().map(|(finding, _)| finding.id.clone()).collect();
        let is_known = |finding: &Finding| {
            open.iter()
                .map(|open| &open.value)
                .any(|open| open.alerted && open.finding.id == finding.id && open.finding.status == finding.status)
        };
        let news = current.into_iter().filter(|(finding, _)| !is_known(finding));
        first_error(
            join_limited(PARALLEL_CALLS, news.map(|(finding, evidence)| deployed.raise(finding, evidence, batch)))
                .await,
        )?;

        let objects = scan.loaded.state.objects.iter().enumerate().filter(|(_, object)| object.is_current_managed());
        let positions: HashMap<_, _> = objects.map(|(index, object)| (object.address(), index)).collect();
        for stored in open.iter().filter(|stored| !ids.contains(&stored.value.finding.id)) {
            let FindingRecord { finding, evidence, .. } = &stored.value;
            let subject = finding.address.as_ref().or(finding.addresses.first());
            let position = subject.map(|address| positions.get(address).copied());
            let ours = subject.is_none_or(|address| match position.flatten() {
                Some(index) => scan.chosen.binary_search(&index).is_ok(),
                None => in_shard.is_some_and(|in_shard| in_shard(address)),
            });
            if finding.is_drift() && ours {
                let decide = |later: &Later| fate(finding.kind, evidence, later);
                let fate = match position.flatten() {
                    None => decide(&Later::LeftState),
                    Some(_) if subject.is_some_and(|address| drifted.contains(address)) => {
                        decide(&Later::DriftedOtherwise)
                    }
                    Some(index) => scan.compare(deployed, index, |now| decide(&Later::Read(now))).unwrap_or(Fate::Open),
                };
                if fate != Fate::Open {
                    deployed.close(stored, closing(finding, fate, position.flatten().is_none()), batch).await?;
                }
            } else if finding.kind == Kind::Unchecked && finding.version.is_none() && ours && in_shard.is_some() {
                let elsewhere =
                    |outcome: &Outcome| matches!(outcome, Outcome::Failed(cause, _) if finding.has_cause(*cause));
                if subject.is_some() || !scan.outcomes.iter().any(elsewhere) {
                    deployed.close(stored, None, batch).await?;
                }
            }
        }
        Ok(())
    }

    /// A state that is gone or no longer watched will never be read again. Its deletion has a finding of its own.
    pub(super) async fn close_findings_of_vanished_states(&self, index: &Index) -> Result<()> {
        let (deployed, batch) = (&self.deployed, self.deployed.batch(String::new()).await?);
        for stored in deployed.open_findings(None).await? {
            let finding = &stored.value.finding;
            let Ok(state) = finding.state.parse() else { continue };
            let about_a_bucket = deployed.buckets().any(|bucket| *bucket == state);
            if finding.is_from_a_scan() && !about_a_bucket && !index.states.contains_key(&state) {
                let head = async { deployed.backend(&state).await?.head(&state.key).await };
                if !deployed.watches(&state) || head.await == Ok(None) {
                    deployed.close(&stored, None, &batch).await?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn record_unmanaged(&self, batch: &Batch) -> Result<()> {
        let (deployed, Some(scope)) = (&self.deployed, self.deployed.buckets().next()) else { return Ok(()) };
        let index = self.index().await?;
        let (mut scans, mut all_readable) = (Vec::new(), index.unlisted.is_empty());
        for state in index.states.keys() {
            match self.scanner.open_candidate(state, &Version::default()).await? {
                Some(Opened::State(loaded)) => scans.push(Scan::new(deployed, *loaded, |_| false)),
                Some(Opened::Unscannable(_)) => all_readable = false,
                _ => {}
            }
        }
        let (strays, listing) = self.scanner.unmanaged(scope, &scans, all_readable).await?;
        let ids: HashSet<_> = strays.iter().map(|stray| stray.id.clone()).collect();
        first_error(
            join_limited(PARALLEL_CALLS, strays.into_iter().map(|stray| deployed.raise(stray, Vec::new(), batch)))
                .await,
        )?;
        let was_listed = |finding: &Finding| {
            let type_name =
                finding.address.as_deref().and_then(|address| address.split('.').next()).unwrap_or_default();
            listing.listed.contains(type_name) && !listing.failed.contains_key(type_name)
        };
        let ended = |finding: &Finding| {
            let looked_again =
                (finding.kind == Kind::Unmanaged && was_listed(finding)) || finding.has_cause(Cause::ProviderFailed);
            looked_again && !ids.contains(&finding.id)
        };
        deployed.close_quietly(&scope.to_string(), ended, batch).await
    }
}

/// One broken role is one finding for the state, not one for each resource.
fn by_cause(unchecked: Vec<Finding>) -> Vec<Finding> {
    let (each, mut whole): (Vec<_>, Vec<_>) = unchecked.into_iter().partition(|finding| finding.address.is_some());
    let mut causes = BTreeMap::<String, Vec<Finding>>::new();
    each.into_iter()
        .for_each(|finding| causes.entry(finding.cause.clone().unwrap_or_default()).or_default().push(finding));
    for (cause, findings) in causes {
        let addresses: Vec<_> = findings.iter().filter_map(|finding| finding.address.clone()).collect();
        let Some(first) = findings.into_iter().next() else { continue };
        let message =
            format!("{} could not be read. {}: {}", counted(addresses.len(), "resource"), addresses[0], first.message);
        whole.push(Finding {
            addresses,
            next_steps: first.next_steps,
            ..Finding::unchecked(&first.state, "resources", &cause, message)
        });
    }
    whole
}
