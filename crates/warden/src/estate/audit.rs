//! Makes every check across states, for the command and for the deployment.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use rules::config::AuditCheck;
use rules::estate::{Departure, Estate, Fate, Presence, Stale, hash_of};
use rules::finding::{FindingRecord, Found};
use rules::{Cause, Finding, Kind, Location, LockFacts, Report, Summary, counted};
use tokio::time::Instant;

use super::history::{VERSIONS_LISTED, earlier_state};
use super::index::current;
use super::orphans::{self, Existence};
use super::reach::Reach;
use super::unrecorded::{self, is_of_an_apply};
use crate::drift::Scanner;
use crate::locks::{self, Judge, KnownLocks};
use crate::store::Store;
use crate::{Deployed, Env, Result, first_error, join_limited};

/// What a deployment knows from earlier audits.
#[derive(Default)]
pub(crate) struct Previous<'a> {
    /// By id.
    pub open: HashMap<&'a str, &'a FindingRecord>,
    /// Whether to read again the orphans that are known.
    pub is_trusted: bool,
}

#[derive(Default)]
pub(crate) struct Audit {
    pub found: Vec<Found>,
    /// For those that a move or the next apply may end: when they began.
    pub began: HashMap<String, Timestamp>,
    /// The ids of findings that were not looked at.
    pub unseen: HashSet<String>,
    pub unchecked: Vec<Finding>,
    /// By state and identity. `None` for what need not be kept.
    pub fates: HashMap<(Location, String), Option<Fate>>,
}

impl Audit {
    pub async fn of(
        scanner: &Scanner,
        estate: &Estate<'_>,
        previous: &Previous<'_>,
        at: Timestamp,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let (env, mut audit) = (&scanner.env, Audit::default());
        let checks = &env.config.checks;
        let shared = if checks.makes(AuditCheck::OwnedTwice) { estate.owned_twice() } else { Vec::new() };
        for finding in shared {
            let states = finding.related.iter().map(|one| &one.state).chain([&finding.state]);
            let written = states.filter_map(|state| Some(estate.states.get(&state.parse().ok()?)?.written())).max();
            audit.add(finding, written, at);
        }
        if checks.makes(AuditCheck::StaleReference) {
            audit.add_stale_references(env, estate, previous, at).await?;
        }
        for (state, facts) in estate.states.iter().filter(|_| checks.makes(AuditCheck::SecretInState)) {
            let Some(whole) = facts.secrets_finding(state, None, at) else { continue };
            let known = previous.open.get(whole.finding.id.as_str()).and_then(|open| open.details.as_ref());
            audit.found.extend(facts.secrets_finding(state, known, at));
        }
        if checks.makes(AuditCheck::Orphaned) {
            audit.add_orphans(scanner, estate, previous, at, deadline).await?;
        }
        Ok(audit)
    }

    fn add(&mut self, finding: Finding, began: Option<Timestamp>, at: Timestamp) {
        self.began.extend(began.map(|began| (finding.id.clone(), began)));
        self.found.push(Found::standing(finding, at));
    }

    async fn add_stale_references(
        &mut self,
        env: &Env,
        estate: &Estate<'_>,
        previous: &Previous<'_>,
        at: Timestamp,
    ) -> Result<()> {
        let mut by_source = BTreeMap::<&Location, Vec<Stale>>::new();
        for stale in estate.stale_references() {
            match previous.open.get(estate.stale_finding(&stale, None, at).id.as_str()) {
                Some(FindingRecord { finding: Finding { stale_since, .. }, .. }) => {
                    self.add(estate.stale_finding(&stale, *stale_since, at), *stale_since, at)
                }
                None => by_source.entry(&stale.reference.state).or_default().push(stale),
            }
        }
        let times = join_limited(16, by_source.iter().map(|(source, stale)| when_replaced(env, source, stale))).await;
        for (stale, since) in by_source.values().flatten().zip(first_error(times)?.into_iter().flatten()) {
            self.add(estate.stale_finding(stale, since, at), since, at);
        }
        Ok(())
    }

    async fn add_orphans(
        &mut self,
        scanner: &Scanner,
        estate: &Estate<'_>,
        previous: &Previous<'_>,
        at: Timestamp,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let mut by_version = BTreeMap::<(&Location, &str), Vec<&Departure>>::new();
        for (state, departure) in estate.unowned_departures() {
            let id = estate.orphaned(state, departure, "").id;
            match previous.open.get(id.as_str()) {
                Some(open) if previous.is_trusted && !open.unconfirmed => _ = self.unseen.insert(id),
                _ => by_version.entry((state, &departure.version)).or_default().push(departure),
            }
        }
        let reads =
            by_version.iter().map(|((state, version), all)| orphans::read(scanner, state, version, all, deadline));
        let answers = first_error(join_limited(8, reads).await)?;
        let mut unread = BTreeMap::<_, (String, Vec<String>)>::new();
        for (((state, _), departures), answers) in by_version.iter().zip(answers) {
            for (departure, existence) in departures.iter().zip(answers) {
                let key = ((*state).clone(), departure.hash().to_string());
                match existence {
                    Existence::Exists(import_id) => {
                        self.fates.insert(key, Some(Fate::Exists));
                        self.add(estate.orphaned(state, departure, &import_id), Some(departure.left.at), at);
                        continue;
                    }
                    Existence::Unknowable if departure.fate == Fate::Exists => {}
                    Existence::Gone | Existence::Unknowable => {
                        self.fates.insert(key, None);
                        continue;
                    }
                    Existence::Unchecked(cause, why) => unread
                        .entry((*state, cause))
                        .or_insert((why, Vec::new()))
                        .1
                        .push(departure.resource.address.clone()),
                }
                self.unseen.insert(estate.orphaned(state, departure, "").id);
            }
        }
        for ((state, cause), (why, addresses)) in unread {
            let message = format!(
                "{} left this state, and could not be looked for in the cloud. {why}",
                counted(addresses.len(), "object")
            );
            let finding = Finding::unchecked(state, "orphaned", cause, message).with_steps([cause.advice()]);
            self.unchecked.push(Finding { addresses, ..finding });
        }
        Ok(())
    }

    /// Adds what the apply behind a stale lock has made. False if that could not be found out.
    pub async fn add_unrecorded(
        &mut self,
        scanner: &Scanner,
        store: Option<&Store>,
        (state, lock): (&Location, &LockFacts),
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let at = scanner.env.now();
        let Some(findings) = unrecorded::search(scanner, store, state, lock, deadline).await? else {
            let message = "An apply's lock is stale, and nothing could be listed to see what that apply has made.";
            let finding = Finding::unchecked(state, &lock.id, Cause::ProviderFailed, message.into());
            self.unchecked.push(finding.with_steps(["Use AWS provider 6, and allow the reader role to list."]));
            return Ok(false);
        };
        findings.into_iter().for_each(|finding| self.add(finding, None, at));
        Ok(true)
    }
}

/// For each, the time of the write that replaced the last version with the value that its reader holds.
async fn when_replaced(env: &Env, source: &Location, stale: &[Stale<'_>]) -> Result<Vec<Option<Timestamp>>> {
    let mut times = vec![None; stale.len()];
    let search = async {
        let versions = env.backend(source).await?.states.versions(&source.key, &[], VERSIONS_LISTED).await?;
        for pair in versions.windows(2).filter(|pair| !pair[1].deleted) {
            let outputs = earlier_state(env, source, &pair[1].id).await?.map(|state| state.outputs).unwrap_or_default();
            for (one, time) in stale.iter().zip(&mut times).filter(|(_, time)| time.is_none()) {
                let is_held =
                    outputs.get(one.name).is_some_and(|output| hash_of(&output.value(), &env.hasher) == one.held.hash);
                *time = is_held.then_some(pair[0].modified);
            }
            if times.iter().all(Option::is_some) {
                break;
            }
        }
        Ok::<_, crate::Error>(())
    };
    match search.await {
        Err(error) if error.is_transient() => Err(error),
        _ => Ok(times),
    }
}

/// `audit`: what has left a state since `since` is looked for in the cloud.
pub async fn audit_here(
    scanner: &Scanner,
    deployed: Option<&Deployed>,
    scopes: &[Location],
    since: Timestamp,
) -> Result<Report> {
    let (env, at) = (&scanner.env, scanner.env.now());
    let stale_locks = async {
        let (known, mut findings) = (KnownLocks::default(), Vec::new());
        for scope in scopes.iter().filter(|_| env.config.checks.makes(AuditCheck::Orphaned)) {
            match locks::review(env, scope, Judge::Person(None), &known, false).await {
                Ok((report, _)) => findings.extend(report.findings),
                Err(error) => tracing::warn!("the locks of {scope} were not looked at: {error}"),
            }
        }
        findings
    };
    let facts = current(env, deployed.map(|deployed| &*deployed.blobs), scopes, Reach::back_to(since));
    let (gathered, stale_locks) = futures::join!(facts, stale_locks);
    let mut gathered = gathered?;
    let mut findings = gathered.gaps()?;
    if stale_locks.is_empty() {
        gathered.insist_on_a_state()?;
    }
    for facts in gathered.states.values_mut() {
        facts.departures.retain(|one| one.left.at >= since || one.fate == Fate::Exists);
    }
    let estate = gathered.estate(env);
    let mut audit = Audit::of(scanner, &estate, &Previous::default(), at, None).await?;
    for Finding { state, lock, .. } in stale_locks.iter().filter(|finding| finding.kind == Kind::LockStale) {
        let (Ok(state), Some(lock)) = (state.parse(), lock.as_ref().filter(|lock| is_of_an_apply(lock))) else {
            continue;
        };
        audit.add_unrecorded(scanner, deployed.map(|deployed| &deployed.store), (&state, lock), None).await?;
    }
    findings.extend(gathered.without_history.iter().cloned().chain(audit.unchecked));
    let unchecked = findings.iter().map(|finding| &finding.state).collect::<BTreeSet<_>>().len();
    findings.extend(audit.found.into_iter().map(|found| found.finding).chain(estate.moves(|_| true)));
    findings.iter_mut().for_each(|finding| finding.owner = env.config.owner_of(&finding.state));
    let checked = gathered.states.values().filter(|facts| facts.presence == Presence::State).count();
    Ok(Report { summary: Summary { checked, unchecked, ..Summary::default() }, findings })
}
