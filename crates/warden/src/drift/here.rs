//! `drift`: a scan of some states, here and now. It needs no deployment, and knows more with one.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::future::join_all;
use rules::{Cause, Finding, Gap, Location, Missing, Report, Scheme};

use super::background::{DescribeCode, Sources};
use super::examine::{Examined, examine};
use super::scan::{Failure, Outcome, Purpose, Scan};
use super::scanner::Scanner;
use super::unmanaged::{Listing, Search};
use crate::index::{Index, Reach};
use crate::ports::Plugin;
use crate::states::{Opened, candidates, none_under, open, open_bytes, open_candidate, scopes_around};
use crate::{Env, Error, MaybeDeployed, Result, first_error, join_limited};

pub struct Input {
    /// A state or a prefix.
    pub named: Location,
    /// The state itself, if it came through a pipe.
    pub piped: Option<Bytes>,
    /// Code names it, and no person did, so it is no error if it can't be opened.
    pub is_from_code: bool,
    /// Of the AWS provider, as the code's lock file has it.
    pub provider_version: Option<String>,
}

impl From<Location> for Input {
    fn from(named: Location) -> Self {
        Input { named, piped: None, is_from_code: false, provider_version: None }
    }
}

#[derive(Default, serde::Serialize)]
pub struct LocalScan {
    #[serde(flatten)]
    pub report: Report,
    pub states: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listing: Option<Listing>,
    /// Those that code names, and that no apply has written.
    #[serde(skip)]
    pub absent: Vec<Location>,
    #[serde(skip)]
    pub(crate) scans: Vec<Scan>,
}

pub async fn scan_here(
    scanner: &Scanner,
    deployment: &MaybeDeployed,
    inputs: &[Input],
    code: Option<DescribeCode<'_>>,
    unmanaged: bool,
) -> Result<LocalScan> {
    let env = &scanner.env;
    let opened = first_error(join_limited(16, inputs.iter().map(|input| open_all(env, input))).await)?;
    let absent = inputs.iter().zip(&opened).filter(|(_, opened)| opened.is_empty());
    let absent = absent.map(|(input, _)| input.named.clone()).collect();
    let opened: BTreeMap<_, _> = opened.into_iter().flatten().collect();
    let states = opened.len();
    let mut report = Report::default();
    let mut gaps = Vec::new();
    let mut scans = Vec::new();
    for (state, opened) in opened {
        match opened {
            Opened::State(loaded) => scans.push(Scan::new(env, *loaded, |_| true)),
            // In a prefix that holds states too, this is a workspace or project that has had no apply yet.
            Opened::Nothing if states > 1 && !inputs.iter().any(|input| input.named == state) => {}
            Opened::Nothing => {
                let message = "Nothing was scanned, because the state is empty: it has zero bytes.";
                report.findings.push(Finding::unchecked(&state, "", Cause::NotAState, message.into()));
                report.summary.unchecked += 1;
            }
            Opened::Unscannable(gap) => gaps.push(gap),
        }
    }

    for scan in scans.iter_mut().filter(|scan| scan.settings.provider_version.is_none()) {
        let version = inputs
            .iter()
            .find(|input| input.named == scan.loaded.location)
            .and_then(|input| input.provider_version.clone());
        let locked = Plugin { source: "hashicorp/aws".into(), version };
        if locked.version.is_some() && scanner.reader.providers.schemas(&locked).await.is_ok() {
            scan.settings.provider_version = locked.version;
        }
    }

    let index = Index::of(env, deployment, &scopes_of(env, inputs), Reach::NOW);
    let sources = Sources { deployment, code, index: &index };
    join_all(scans.iter_mut().map(|scan| examine_until_still(scanner, scan, sources))).await;
    if let Some(error) = scans.iter().find_map(Scan::setup_error).filter(|_| !scans.iter().any(Scan::has_read_anything))
    {
        return Err(error.clone());
    }
    for scan in &scans {
        let Report { summary, findings } = scan.report(env);
        report.summary += summary;
        report.findings.extend(findings);
        gaps.extend(scan.gaps.iter().cloned());
    }

    let mut listing = None;
    if let Some(first) = inputs.first().filter(|_| unmanaged) {
        let states = index.states().await?;
        let mut search = Search::new(scanner, &states);
        search.store = deployment.reached().map(|deployed| &deployed.store);
        search.all_readable &= gaps.iter().all(|gap| gap.missing != Missing::State);
        for scan in &scans {
            search.add(scan).await?;
        }
        let (unmanaged, listed) = search.run(&first.named, None).await;
        gaps.extend(states.gaps().into_iter().filter(|_| !unmanaged.is_empty()));
        report.findings.extend(unmanaged);
        listing = Some(listed);
    }
    report.add_gaps(&gaps);
    report.findings.iter_mut().for_each(|finding| finding.owner = env.config.owner_of(&finding.state));
    Ok(LocalScan { report, states, listing, absent, scans })
}

/// Where the states are that may explain a difference. Local files have only each other.
fn scopes_of(env: &Env, inputs: &[Input]) -> Vec<Location> {
    let mut scopes = BTreeSet::new();
    for Input { named, piped, .. } in inputs {
        scopes.extend(scopes_around(env, named));
        scopes.extend((named.scheme == Scheme::File && piped.is_none()).then(|| named.clone()));
    }
    scopes.into_iter().collect()
}

async fn open_all(env: &Env, Input { named, piped, is_from_code, .. }: &Input) -> Result<Vec<(Location, Opened)>> {
    if let Some(bytes) = piped {
        return Ok(vec![(named.clone(), open_bytes(named, None, bytes)?)]);
    }
    match open(env, named).await {
        Ok(Opened::Nothing) | Err(Error::NotFound(_)) if *is_from_code => return Ok(Vec::new()),
        Err(error) if *is_from_code => {
            return Ok(vec![(named.clone(), Opened::Unscannable(error.gap(named, Missing::State)))]);
        }
        Err(Error::NotFound(_)) => {}
        Err(_) if named.key.is_empty() => {}
        opened => return Ok(vec![(named.clone(), opened?)]),
    }
    let candidates = candidates(env, named).await?;
    let opened = join_limited(16, candidates.iter().map(|(state, version)| open_candidate(env, state, version))).await;
    let mut found = Vec::new();
    for ((state, _), opened) in candidates.into_iter().zip(opened) {
        let opened = opened.unwrap_or_else(|error| Some(Opened::Unscannable(error.gap(&state, Missing::State))));
        found.extend(opened.map(|opened| (state, opened)));
    }
    if found.is_empty() { Err(none_under(named)) } else { Ok(found) }
}

/// If the state was written meanwhile, it looks once more, and then says that the state is busy.
async fn examine_until_still(scanner: &Scanner, scan: &mut Scan, sources: Sources<'_>) {
    let env = &scanner.env;
    let mut examined = examine(scanner, scan, sources, Purpose::Report, None).await;
    if let Ok(Examined::Busy(_)) = examined
        && let Ok(Opened::State(newer)) = open(env, &scan.loaded.location).await
        && newer.etag() != scan.loaded.etag()
    {
        let provider_version = scan.settings.provider_version.take();
        *scan = Scan::new(env, *newer, |_| true);
        scan.settings.provider_version = provider_version;
        examined = examine(scanner, scan, sources, Purpose::Report, None).await;
    }
    let (cause, text) = match examined {
        Ok(Examined::Read) => return,
        Ok(Examined::Busy(why)) => (Cause::Busy, format!("It differs, but the state {why}.")),
        Err(error) => {
            let Gap { cause, detail, .. } = error.gap(&scan.loaded.location, Missing::Locks);
            (cause, format!("It differs, but an apply may be running. {detail}"))
        }
    };
    for index in scan.suspects(env, &scan.chosen) {
        scan.outcomes[index] = Outcome::Failed(Failure::new(cause, text.clone()));
    }
}
