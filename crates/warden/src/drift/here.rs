//! A scan of some states, here and now, with no deployment.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::join_all;
use rules::drift::{Cause, SiblingItems};
use rules::{Location, Report};

use super::scan::{Outcome, Scan, stored_sibling_items};
use super::scanner::{Opened, Scanner, whole_state};
use super::unmanaged::Listing;
use crate::history::{missing, starts_like_a_state};
use crate::ports::Version;
use crate::{Env, Error, Result, join_limited};

#[derive(Debug, Default, serde::Serialize)]
pub struct Findings {
    #[serde(flatten)]
    pub report: Report,
    pub states: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listing: Option<Listing>,
}

impl Env {
    /// The objects under a prefix that may be states.
    pub async fn candidates(&self, scope: &Location) -> Result<Vec<(Location, Version)>> {
        let listing = self.backend(scope).await?.list(&scope.key).await?;
        let found = listing.into_iter().map(|(key, version)| (scope.with_key(&key), version));
        Ok(found.filter(|(state, _)| scope.covers(state) && self.config.may_be_state(state)).collect())
    }
}

impl Scanner {
    /// `None` for an object that turns out to be no state, in a bucket that holds other things too.
    pub(super) async fn open_candidate(&self, state: &Location, version: &Version) -> Result<Option<Opened>> {
        let backend = self.env.backend(state).await?;
        let opened = async {
            if starts_like_a_state(&*backend, &state.key, version).await? {
                self.open(state).await.map(Some)
            } else {
                Ok(None)
            }
        };
        match opened.await {
            Err(Error::NotFound(_)) => Ok(None),
            Err(Error::Invalid(_)) if !state.key.ends_with(".tfstate") => Ok(None),
            Err(error) if !error.is_transient() => {
                Ok(Some(Opened::Unscannable(Box::new(whole_state(state, Cause::Unreadable, &error.to_string())))))
            }
            other => other,
        }
    }

    async fn open_all(&self, named: &Location) -> Result<Vec<(Location, Opened)>> {
        match self.open(named).await {
            Err(Error::NotFound(_)) => {}
            Err(_) if named.key.is_empty() => {}
            opened => return Ok(vec![(named.clone(), opened?)]),
        }
        let candidates = self.env.candidates(named).await?;
        let opened =
            join_limited(16, candidates.iter().map(|(state, version)| self.open_candidate(state, version))).await;
        let mut found = Vec::new();
        for ((state, _), opened) in candidates.iter().zip(opened) {
            found.extend(opened?.map(|opened| (state.clone(), opened)));
        }
        if found.is_empty() {
            Err(Error::NotFound(format!("{}, or give a prefix that holds states", missing(named))))
        } else {
            Ok(found)
        }
    }

    /// Each input is a state or a prefix, or a name with the bytes that were piped in.
    pub async fn scan_here(&self, inputs: &[(Location, Option<Bytes>)], unmanaged: bool) -> Result<Findings> {
        let open = async |(named, piped): &(Location, Option<Bytes>)| match piped {
            Some(bytes) => Ok(vec![(named.clone(), self.open_bytes(named, None, bytes)?)]),
            None => self.open_all(named).await,
        };
        let opened = join_limited(16, inputs.iter().map(&open)).await.into_iter().collect::<Result<Vec<_>>>()?;
        let opened: BTreeMap<_, _> = opened.into_iter().flatten().collect();
        let mut findings = Findings { states: opened.len(), ..Findings::default() };
        let mut scans = Vec::new();
        for opened in opened.into_values() {
            match opened {
                Opened::State(loaded) => scans.push(Scan::new(&self.env, *loaded, |_| true)),
                Opened::Nothing => {}
                Opened::Unscannable(finding) => {
                    findings.report.summary.unchecked += 1;
                    findings.report.findings.push(*finding);
                }
            }
        }
        let all_readable = findings.report.findings.is_empty();
        join_all(scans.iter_mut().map(|scan| self.first_pass(scan, None))).await;
        let any_read = scans.iter().flat_map(|scan| &scan.outcomes).any(|outcome| matches!(outcome, Outcome::Read(_)));
        if let Some(setup_error) = scans.iter().find_map(|scan| scan.setup_error.clone()).filter(|_| !any_read) {
            return Err(setup_error);
        }
        let everyone: Arc<SiblingItems> = Arc::new(scans.iter().flat_map(|scan| scan.claims.iter().cloned()).collect());
        join_all(scans.iter_mut().map(|scan| self.settle(scan, &everyone)))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        for scan in &scans {
            let verdicts = scan.verdicts(&self.env);
            findings.report.summary += verdicts.summary;
            findings
                .report
                .findings
                .extend(verdicts.drifted.into_iter().map(|drifted| drifted.finding).chain(verdicts.unchecked));
        }
        if let Some((scope, _)) = inputs.first().filter(|_| unmanaged) {
            let (strays, listing) = self.unmanaged(scope, &scans, all_readable).await?;
            findings.report.findings.extend(strays);
            findings.listing = Some(listing);
        }
        for finding in &mut findings.report.findings {
            finding.owner = self.env.config.owner_of(finding);
        }
        Ok(findings)
    }

    /// Confirms a state's differences. If the state moved meanwhile, looks once more, and then says that it is busy.
    async fn settle(&self, scan: &mut Scan, everyone: &Arc<SiblingItems>) -> Result<()> {
        for last_try in [false, true] {
            scan.other_claims = everyone.clone();
            let suspects = self.confirm(scan, scan.chosen.clone(), None).await;
            if suspects.is_empty() || !self.is_busy(&scan.loaded).await? {
                break;
            }
            let etag = |loaded: &super::Loaded| loaded.version.as_ref().map(|version| version.etag.clone());
            match self.open(&scan.loaded.location).await {
                Ok(Opened::State(newer)) if !last_try && etag(&newer) != etag(&scan.loaded) => {
                    let former = stored_sibling_items(&self.env, &scan.loaded.state, &scan.account);
                    *scan = Scan { former_claims: former, ..Scan::new(&self.env, *newer, |_| true) };
                    self.first_pass(scan, None).await;
                }
                _ => {
                    let busy = || Outcome::Failed(Cause::Busy, "It differs, but the state is being applied.".into());
                    suspects.into_iter().for_each(|index| scan.outcomes[index] = busy());
                    break;
                }
            }
        }
        Ok(())
    }
}
