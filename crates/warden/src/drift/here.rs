//! A scan of some states, here and now, with no deployment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use futures::future::join_all;
use rules::drift::SiblingItems;
use rules::drift::coverage::{Subject, by_cause};
use rules::index::stored_sibling_items;
use rules::{Cause, Finding, Location, Report};

use super::knowledge::Knowledge;
use super::scan::{Failure, Outcome, Scan, Verdicts};
use super::scanner::Scanner;
use super::unmanaged::{Listing, Search};
use crate::states::{Opened, candidates, none_under, open, open_bytes, open_candidate};
use crate::{Env, Error, Result, first_error, join_limited};

#[derive(Default, serde::Serialize)]
pub struct LocalScan {
    #[serde(flatten)]
    pub report: Report,
    pub states: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listing: Option<Listing>,
}

/// Each input is a state or a prefix, or a name with the bytes that were piped in.
pub async fn scan_here(
    scanner: &Scanner,
    inputs: &[(Location, Option<Bytes>)],
    knowledge: Knowledge<'_>,
    unmanaged: bool,
) -> Result<LocalScan> {
    let env = &scanner.env;
    let open = async |(named, piped): &(Location, Option<Bytes>)| match piped {
        Some(bytes) => Ok(vec![(named.clone(), open_bytes(named, None, bytes)?)]),
        None => open_all(env, named).await,
    };
    let opened = first_error(join_limited(16, inputs.iter().map(&open)).await)?;
    let opened: BTreeMap<_, _> = opened.into_iter().flatten().collect();
    let (mut result, mut scans) = (LocalScan { states: opened.len(), ..LocalScan::default() }, Vec::new());
    let Report { summary, findings } = &mut result.report;
    for (state, opened) in opened {
        match opened {
            Opened::State(loaded) => scans.push(Scan::new(env, *loaded, |_| true)),
            // In a prefix that holds states too, this is a workspace or project that has had no apply yet.
            Opened::Nothing if result.states > 1 && !inputs.iter().any(|(named, _)| *named == state) => {}
            Opened::Nothing => {
                let message = "Nothing was scanned, because the state is empty: it has zero bytes.";
                findings.push(Finding::unchecked(&state, "", Cause::NotAState, message.into()))
            }
            Opened::Unscannable(unread) => findings.push(unread.finding(&state)),
        }
    }
    summary.unchecked = findings.len();
    join_limited(16, scans.iter_mut().map(|scan| knowledge.teach(scan))).await;
    let mut search = Search::new(scanner);
    search.all_readable = findings.is_empty();
    join_all(scans.iter_mut().map(|scan| scanner.first_pass(scan, None))).await;
    let any_read = scans.iter().flat_map(|scan| &scan.outcomes).any(|outcome| matches!(outcome, Outcome::Read(_)));
    if let Some(error) = scans.iter().find_map(|scan| scan.setup_error.clone()).filter(|_| !any_read) {
        return Err(error);
    }
    let everyone: Arc<SiblingItems> = Arc::new(scans.iter().flat_map(|scan| scan.own_items.iter().cloned()).collect());
    first_error(join_all(scans.iter_mut().map(|scan| settle(scanner, scan, &everyone, knowledge))).await)?;
    for scan in &scans {
        let verdicts = scan.verdicts(env);
        *summary += verdicts.summary;
        findings.extend(findings_of(&scan.loaded.location, verdicts));
    }
    if let Some((scope, _)) = inputs.first().filter(|_| unmanaged) {
        for scan in &scans {
            search.add(scan).await?;
        }
        let scanned: BTreeSet<_> = scans.iter().map(|scan| &scan.loaded.location).collect();
        search.add_other_states(scope, |state| scanned.contains(state)).await?;
        let (unmanaged, listing) = search.run(scope, None).await;
        findings.extend(unmanaged);
        result.listing = Some(listing);
    }
    findings.iter_mut().for_each(|finding| finding.owner = env.config.owner_of(&finding.state));
    Ok(result)
}

/// One for each resource, except that a provider which is not allowed, or a listing that fails, is one for all.
pub(super) fn findings_of(state: &Location, Verdicts { drifted, unread, .. }: Verdicts) -> Vec<Finding> {
    let (resources, providers): (Vec<_>, Vec<_>) =
        unread.into_iter().partition(|(_, unread)| unread.subject == Subject::Resources);
    let resources = resources.into_iter().map(|(address, unread)| unread.finding_for(state, &address));
    let providers =
        by_cause(providers.into_iter().map(|(_, unread)| unread)).into_iter().map(|unread| unread.finding(state));
    drifted.into_iter().map(|found| found.finding).chain(resources).chain(providers).collect()
}

async fn open_all(env: &Env, named: &Location) -> Result<Vec<(Location, Opened)>> {
    match open(env, named).await {
        Err(Error::NotFound(_)) => {}
        Err(_) if named.key.is_empty() => {}
        opened => return Ok(vec![(named.clone(), opened?)]),
    }
    let candidates = candidates(env, named).await?;
    let opened = join_limited(16, candidates.iter().map(|(state, version)| open_candidate(env, state, version))).await;
    let opened = candidates.into_iter().zip(first_error(opened)?);
    let found: Vec<_> = opened.filter_map(|((state, _), opened)| Some((state, opened?))).collect();
    if found.is_empty() {
        return Err(none_under(named));
    }
    Ok(found)
}

/// Confirms a state's differences. If the state moved meanwhile, looks once more, and then says that it is busy.
async fn settle(
    scanner: &Scanner,
    scan: &mut Scan,
    everyone: &Arc<SiblingItems>,
    knowledge: Knowledge<'_>,
) -> Result<()> {
    let env = &scanner.env;
    for last_try in [false, true] {
        scan.other_items = everyone.clone();
        let suspects = scanner.confirm(scan, scan.chosen.clone(), None).await;
        let busy = if suspects.is_empty() { None } else { scanner.why_busy(&scan.loaded).await? };
        let Some(busy) = busy else { break };
        match open(env, &scan.loaded.location).await {
            Ok(Opened::State(newer)) if !last_try && newer.etag() != scan.loaded.etag() => {
                let former_items = stored_sibling_items(&scan.loaded.state, &env.hasher, &scan.account);
                *scan = Scan { former_items, ..Scan::new(env, *newer, |_| true) };
                knowledge.teach(scan).await;
                scanner.first_pass(scan, None).await;
            }
            _ => {
                let failure = || Failure::new(Cause::Busy, format!("It differs, but the state {busy}."));
                suspects.into_iter().for_each(|index| scan.outcomes[index] = Outcome::Failed(failure()));
                break;
            }
        }
    }
    Ok(())
}
