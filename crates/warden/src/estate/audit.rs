//! Makes every check across states, for the command and for the deployment.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use jiff::Timestamp;
use rules::config::AuditCheck;
use rules::estate::orphans::Existence;
use rules::estate::{Audit, Estate, Move, Previous, Stale};
use rules::index::{Departure, Fate, Presence, hash_of};
use rules::{Finding, Gap, Kind, Location, Missing, Report};
use tokio::time::Instant;

use super::unrecorded::search_unrecorded;
use crate::drift::{Scanner, existence_of};
use crate::index::{Index, Reach, insist_on_a_state, unless_nothing_was_listed};
use crate::locks::{self, Judge, KnownLocks};
use crate::moves::{Loss, judge_moves};
use crate::ports::Blobs;
use crate::states::Past;
use crate::store::recorded_code;
use crate::{Env, MaybeDeployed, Result, join_limited};

const VERSIONS_SEARCHED: usize = 100;

pub(crate) async fn make_checks(
    scanner: &Scanner,
    blobs: Option<&dyn Blobs>,
    audit: &mut Audit<'_>,
    deadline: Option<Instant>,
) {
    if let Some(blobs) = blobs {
        // Without it, a command only lacks its directory.
        let code_of = async |state: &Location| Some((state.clone(), recorded_code(blobs, state).await.ok()??));
        let recorded = join_limited(16, audit.estate.states_with_commands().into_iter().map(&code_of)).await;
        _ = audit.estate.recorded.set(recorded.into_iter().flatten().collect());
    }
    let checks = &scanner.env.config.checks;
    if checks.makes(AuditCheck::OwnedTwice) {
        audit.add_shared_objects();
    }
    if checks.makes(AuditCheck::StaleReference) {
        add_stale_references(&scanner.env, audit).await;
    }
    if checks.makes(AuditCheck::SecretInState) {
        audit.add_secrets();
    }
    if checks.makes(AuditCheck::Orphaned) {
        add_orphans(scanner, audit, deadline).await;
    }
    settle_moves(scanner, audit, deadline).await;
}

async fn add_stale_references(env: &Env, audit: &mut Audit<'_>) {
    let Audit { estate, previous, at, .. } = *audit;
    let mut by_source = BTreeMap::<&Location, Vec<Stale>>::new();
    for stale in estate.stale_references() {
        match previous.open.get(estate.stale_finding(&stale, None, at).id.as_str()) {
            Some(open) => {
                audit.add(estate.stale_finding(&stale, open.finding.stale_since, at), open.finding.stale_since)
            }
            None => by_source.entry(&stale.reference.state).or_default().push(stale),
        }
    }
    let times = join_limited(16, by_source.iter().map(|(source, stale)| when_replaced(env, source, stale))).await;
    for ((source, stale), times) in by_source.iter().zip(times) {
        match times {
            Ok(times) => {
                stale.iter().zip(times).for_each(|(one, since)| audit.add(estate.stale_finding(one, since, at), since))
            }
            Err(gap) => {
                let written = estate.index.states.get(source).map(|facts| facts.written());
                stale.iter().for_each(|one| audit.add(estate.stale_finding(one, None, at), written));
                audit.add_gap(&gap);
            }
        }
    }
}

/// For each, the time of the write that replaced the last version with the value that its reader holds.
async fn when_replaced(env: &Env, source: &Location, stale: &[Stale<'_>]) -> Result<Vec<Option<Timestamp>>, Gap> {
    let mut times = vec![None; stale.len()];
    let past = Past::of(env, source).await?;
    let versions = past.versions(VERSIONS_SEARCHED).await?;
    let mut states = past.states(&versions, 1);
    while times.contains(&None)
        && let Some(earlier) = states.next().await
    {
        let earlier = earlier?;
        for (one, time) in stale.iter().zip(&mut times).filter(|(_, time)| time.is_none()) {
            let output = earlier.state.as_ref().and_then(|state| state.outputs.get(one.name));
            let is_held = output.is_some_and(|output| hash_of(&output.value(), &env.hasher) == one.held.hash);
            *time = earlier.replaced_at.filter(|_| is_held);
        }
    }
    Ok(times)
}

async fn add_orphans(scanner: &Scanner, audit: &mut Audit<'_>, deadline: Option<Instant>) {
    let by_version = audit.possible_orphans();
    let reads = by_version.iter().map(|((state, version), all)| look_for(scanner, state, version, all, deadline));
    for (((state, _), departures), answers) in by_version.iter().zip(join_limited(8, reads).await) {
        audit.settle_orphans(state, departures, answers);
    }
}

/// `departures` were all last in `version`. The answers are in their order, and `None` where that version has expired.
async fn look_for(
    scanner: &Scanner,
    state: &Location,
    version: &str,
    departures: &[&Departure],
    deadline: Option<Instant>,
) -> Vec<Option<Existence>> {
    let earlier = async { Past::of(&scanner.env, state).await?.state(version).await };
    let addresses: HashSet<_> = departures.iter().map(|one| one.resource.address.as_str()).collect();
    let answers = match earlier.await {
        Ok(Some(earlier)) => existence_of(scanner, state, earlier, &addresses, deadline).await,
        Ok(None) => Default::default(),
        Err(Gap { cause, detail, .. }) => return vec![Some(Existence::Unchecked(cause, detail)); departures.len()],
    };
    let answer = |one: &&Departure| match one.resource.deposed {
        true => Some(Existence::NotRead),
        false => answers.get(&one.resource.address).cloned(),
    };
    departures.iter().map(answer).collect()
}

async fn settle_moves(scanner: &Scanner, audit: &mut Audit<'_>, deadline: Option<Instant>) {
    let by_write = audit.possible_moves();
    let judge = async |state: &Location, all: &[(&Departure, Move<'_>)]| {
        let Departure { version, left, .. } = all[0].0;
        let loss = Loss { state, before: version, at: left.at, is_deletion: left.size == 0 };
        let moves: Vec<_> = all.iter().map(|(_, possible)| *possible).collect();
        judge_moves(&scanner.env, Some(scanner), &loss, &moves, deadline).await
    };
    let verdicts = join_limited(8, by_write.iter().map(|((state, _), all)| judge(state, all))).await;
    for (((state, _), all), verdicts) in by_write.iter().zip(verdicts) {
        for ((departure, _), verdict) in all.iter().zip(verdicts) {
            verdict.into_iter().for_each(|verdict| audit.settle_move(state, departure, verdict));
        }
    }
}

/// The warnings about locks that applies have left, and the scopes whose locks could not be read.
async fn stale_applies(env: &Env, scopes: &[Location]) -> (Vec<Finding>, Vec<Gap>) {
    let mut findings = Vec::new();
    let mut gaps = Vec::new();
    for scope in scopes.iter().filter(|_| env.config.checks.makes(AuditCheck::Orphaned)) {
        match locks::review(env, scope, Judge::Person(None), &KnownLocks::default(), false).await {
            Ok((report, _)) => findings.extend(report.findings),
            Err(error) => gaps.push(error.gap(scope, Missing::Locks)),
        }
    }
    findings.retain(|one| one.kind == Kind::LockStale && one.lock.as_ref().is_some_and(|lock| lock.is_of_an_apply()));
    (findings, gaps)
}

/// `audit`: what has left a state since `since` is looked for in the cloud.
pub async fn audit_here(
    scanner: &Scanner,
    deployment: &MaybeDeployed,
    scopes: &[Location],
    since: Timestamp,
) -> Result<Report> {
    let env = &scanner.env;
    let at = env.now();
    let states = async { Index::of(env, deployment, scopes, Reach::back_to(since)).states().await };
    let (states, (stale_locks, unread_locks)) = futures::join!(states, stale_applies(env, scopes));
    let mut states = Arc::unwrap_or_clone(states?);
    unless_nothing_was_listed(&states)?;
    if stale_locks.is_empty() {
        insist_on_a_state(&states)?;
    }
    for facts in states.states.values_mut() {
        facts.departures.retain(|one| one.left.at >= since || one.fate == Fate::Exists);
    }
    let estate = Estate::new(&env.config, &states);
    let previous = Previous::default();
    let mut audit = Audit::new(&estate, &previous, at);
    states.gaps().iter().chain(&unread_locks).for_each(|gap| audit.add_gap(gap));
    make_checks(scanner, deployment.reached().map(|deployed| &*deployed.blobs), &mut audit, None).await;
    for Finding { state, lock, .. } in &stale_locks {
        let (Ok(state), Some(lock)) = (state.parse(), lock) else { continue };
        let around = Index::around(env, deployment, &state).states().await?;
        let store = deployment.reached().map(|deployed| &deployed.store);
        match search_unrecorded(scanner, &around, store, &state, lock, None).await {
            Ok(found) => found.into_iter().for_each(|finding| audit.add(finding, None)),
            Err(unchecked) => audit.add_unchecked(*unchecked),
        }
        around.gaps().iter().for_each(|gap| audit.add_gap(gap));
    }
    audit.finish();
    audit.add_moves(true);

    let with_owner = |finding: Finding| Finding { owner: env.config.owner_of(&finding.state), ..finding };
    let findings: Vec<_> = audit.found.into_iter().map(|found| with_owner(found.finding)).collect();
    let unchecked = findings.iter().filter(|finding| finding.kind == Kind::Unchecked);
    let summary = rules::Summary {
        checked: states.states.values().filter(|facts| facts.presence == Presence::State).count(),
        unchecked: unchecked.map(|finding| &finding.state).collect::<BTreeSet<_>>().len(),
        ..Default::default()
    };
    Ok(Report { summary, findings })
}
