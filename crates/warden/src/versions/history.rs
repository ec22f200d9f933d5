//! Looks back over a state's versions, with no deployment.

use bytes::Bytes;
use jiff::Timestamp;
use rules::version::{Advance, Content, Known, Movement, VersionContext, VersionFacts, VersionHistory};
use rules::{Finding, Gap, Kind, Location, Report};
use serde::Serialize;

use super::absorbed::{Absorbed, Suspicion, absorbed};
use super::digest::lasting_mismatch;
use super::elsewhere::MoveSearch;
use super::walk::Walk;
use crate::ports::Version;
use crate::states::{missing, no_state};
use crate::{Env, Result};

/// How far `check` looks back for the last good version.
const LOOK_BACK: usize = 10;

#[derive(Debug, Serialize)]
pub struct Row {
    pub version: String,
    pub modified: Timestamp,
    pub size: u64,
    pub serial: Option<u64>,
    pub terraform_version: Option<String>,
    pub managed: Option<usize>,
    pub data: Option<usize>,
    pub verdict: String,
    /// Addresses, against the last readable version.
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// These have another object than before.
    pub replaced: Vec<String>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

/// The newest `limit` versions, newest first.
pub async fn history(env: &Env, search: MoveSearch<'_>, state: &Location, limit: usize) -> Result<Vec<Row>> {
    let backend = env.backend(state).await?;
    let versions = backend.states.versions(&state.key, &[], limit.saturating_add(1)).await?;
    if versions.is_empty() {
        return Err(missing(state));
    }
    let mut walk = Walk::new(env, &*backend.states, state, VersionHistory::default(), search);
    let mut rows = Vec::new();
    for version in versions.into_iter().rev() {
        let (Advance { mut findings, undone, movement, absorbed, moved_out, gaps, .. }, facts) =
            walk.step(&version, false).await?;
        findings.extend(absorbed.into_iter().map(|found| found.finding).chain(moved_out));
        findings.extend(gaps.iter().map(Gap::finding));
        findings.dedup_by(|a, b| a.id == b.id);
        let verdict = match (&findings[..], &facts) {
            _ if !undone.is_empty() => "restored".into(),
            ([], Some(_)) => "ok".into(),
            ([], None) => if version.deleted { "deleted" } else { "no state" }.into(),
            _ => {
                let mut kinds: Vec<_> = findings.iter().map(|finding| finding.kind.to_string()).collect();
                kinds.dedup();
                kinds.join(", ")
            }
        };
        let Version { id, modified, size, .. } = version;
        let serial = facts.as_ref().map(|facts| facts.serial);
        let VersionFacts { terraform_version, managed, data, .. } = facts.unwrap_or_default();
        let Movement { added, removed, replaced, .. } = movement;
        rows.push(Row {
            version: id,
            modified,
            size,
            serial,
            terraform_version,
            managed,
            data,
            verdict,
            added,
            removed,
            replaced,
            findings,
        });
    }
    rows.reverse();
    if rows.iter().all(|row| row.serial.is_none() && row.findings.is_empty()) {
        rows.iter_mut()
            .take(1)
            .for_each(|newest| newest.findings.push(context(env, state, &newest.version).no_state()));
    }
    rows.truncate(limit);
    Ok(rows)
}

/// Judges the current version against the one before.
pub async fn check_latest(env: &Env, search: MoveSearch<'_>, state: &Location) -> Result<Report> {
    let mut rows = history(env, search, state, 2).await?;
    if rows.iter().any(|row| row.serial.is_none() || !row.findings.is_empty()) {
        rows = history(env, search, state, LOOK_BACK).await?;
    }
    let backend = env.backend(state).await?;
    if rows.iter().all(|row| row.serial.is_none())
        && let Ok(Some(body)) = backend.states.read(&state.key, None).await
        && let Err(error) = tfstate::parse_each(&body.bytes, drop)
        && !error.is_our_limit()
        && rows.first().is_none_or(|newest| newest.findings.iter().all(|finding| finding.kind == Kind::Unchecked))
    {
        return Err(no_state(state, &error));
    }
    let findings_of = |row: Row| match row.serial {
        None if row.findings.is_empty() => vec![context(env, state, &row.version).no_state()],
        _ => row.findings,
    };
    let mut findings = rows.into_iter().next().map(findings_of).unwrap_or_default();
    findings.extend(lasting_mismatch(env, state, None).await.unwrap_or_else(|gap| Some(gap.finding())));
    Ok(Report::on(1, findings))
}

/// One of two states that are compared.
pub struct Named<'a> {
    pub location: &'a Location,
    pub content: Content,
}

/// Judges `new` as the version that followed `old`. `fetch_again` gives the bytes of either.
pub async fn check_pair(
    env: &Env,
    Named { location: old, content: before }: Named<'_>,
    Named { location: new, content: after }: Named<'_>,
    fetch_again: impl AsyncFn(&Location) -> Result<Bytes>,
) -> Result<Report> {
    let old_name = old.to_string();
    let new_name = new.to_string();
    let at = |state, version| context(env, state, version);
    let findings = match (before, &after) {
        (Content::Unreadable(error), _) if !error.is_our_limit() => return Err(no_state(old, &error)),
        (before @ Content::Unreadable(_), _) => at(old, &old_name).unreadable(&before).into_iter().collect(),
        (_, Content::Unreadable(error)) if error.is_our_limit() => {
            at(new, &new_name).unreadable(&after).into_iter().collect()
        }
        (Content::Readable(facts, outline), _) => {
            let judgement =
                rules::version::judge(&facts, outline.as_ref(), &after, &Default::default(), &env.config.checks);
            let mut findings = at(new, &new_name).findings(&Known { version: old_name.clone(), facts }, &judgement);
            let is_an_apply = findings.iter().all(Finding::may_come_from_an_apply);
            if let (Some(old_outline), Some(new_outline), true) = (outline, after.outline(), is_an_apply) {
                let addresses = new_outline.may_have_absorbed(&old_outline);
                let suspicion = Suspicion { state: new, addresses, versions: [&old_name, &new_name], at: env.now() };
                let fetch = async |name: &str| fetch_again(if name == old_name { old } else { new }).await;
                let Absorbed { found, gaps } = absorbed(env, &suspicion, fetch).await;
                findings.extend(found.into_iter().map(|found| found.finding).chain(gaps.iter().map(Gap::finding)));
            }
            findings
        }
        (_, Content::Unreadable(error)) => {
            vec![at(new, &new_name).corrupt_from_the_start(&after).ok_or_else(|| no_state(new, error))?]
        }
        (_, Content::Empty | Content::Deleted) => vec![at(new, &new_name).no_state()],
        (_, Content::Readable(..)) => Vec::new(),
    };
    Ok(Report::on(1, findings))
}

fn context<'a>(env: &'a Env, state: &'a Location, version: &'a str) -> VersionContext<'a> {
    VersionContext { config: &env.config, state, version, can_restore: false, uncovered: false }
}
