//! Walks a state's versions from old to new, judging each against the one before.

use jiff::Timestamp;
use rules::version::{Advance, Content, Known, VersionContext, VersionFacts, VersionHistory};
use rules::{Finding, Location, Report, Scheme};
use serde::Serialize;
use tfstate::{ParseError, State};

use crate::ports::{Backend, Version};
use crate::{Env, Error, Result};

/// Larger objects are downloaded only if they start like a state.
const SNIFF_ABOVE: u64 = 1 << 20;
/// How far `check` looks back for the last good version.
const LOOK_BACK: usize = 10;

pub(crate) struct Walk<'a> {
    pub env: &'a Env,
    pub backend: &'a dyn Backend,
    pub state: &'a Location,
    pub track: VersionHistory,
    /// The content of `track.last`, if it has been fetched.
    pub last_state: Option<State>,
}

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
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

pub(crate) async fn starts_like_a_state(backend: &dyn Backend, key: &str, version: &Version) -> Result<bool> {
    if version.size <= SNIFF_ABOVE || key.ends_with(".tfstate") {
        return Ok(true);
    }
    let start = backend.peek(key, Some(version.id.as_str()).filter(|id| !id.is_empty())).await?;
    let text = tfstate::text(&start);
    Ok(text.trim_start().starts_with('{')
        && ["\"lineage\"", "\"serial\"", "\"terraform_version\""].iter().any(|name| text.contains(name)))
}

impl Walk<'_> {
    /// `Err` of the inner result is a version that can't be fetched and never will be.
    pub async fn fetch(&self, version: &Version) -> Result<Result<Content, Error>> {
        let key = &self.state.key;
        let content = async {
            Ok(match version {
                Version { deleted: true, .. } => Content::Deleted,
                Version { size, .. } if *size > tfstate::MAX_BYTES => Content::Unreadable(ParseError::TooLarge),
                _ if self.track.last.is_none() && !starts_like_a_state(self.backend, key, version).await? => {
                    Content::Unreadable(ParseError::NoVersion)
                }
                _ => {
                    let body = self.backend.read(key, Some(&version.id)).await?;
                    Content::of(
                        &body.ok_or_else(|| Error::NotFound("it no longer exists".into()))?.bytes,
                        &self.env.hasher,
                    )
                }
            })
        };
        match content.await {
            Err(error @ Error::Unavailable(_)) => Err(error),
            settled => Ok(settled),
        }
    }

    async fn state_of(&self, known: &Known) -> Result<Option<State>> {
        match self.fetch(&Version { id: known.version.clone(), ..Version::default() }).await? {
            Ok(Content::Readable(facts, state)) if facts.fingerprint == known.facts.fingerprint => Ok(state),
            _ => Ok(None),
        }
    }

    /// A restore is known by its content: a writer could put anything in metadata.
    async fn restored(&self, content: &Content) -> Result<Option<String>> {
        let Content::Readable(facts, state) = content else { return Ok(None) };
        for known in self.track.restorable() {
            let same = match state {
                _ if known.facts.fingerprint == facts.fingerprint => true,
                Some(state) if known.facts.resembles(facts) => {
                    // A bad version that differed only in its serial is not undone by being written again.
                    let last = self.last_state.as_ref().filter(|_| self.track.last.as_ref() != Some(known));
                    let moved = last.is_none_or(|last| !last.same_content(state));
                    moved && self.state_of(known).await?.is_some_and(|old| old.same_content(state))
                }
                _ => false,
            };
            if same {
                return Ok(Some(known.version.clone()));
            }
        }
        Ok(None)
    }

    pub async fn step(&mut self, version: &Version, uncovered: bool) -> Result<(Advance, Option<VersionFacts>)> {
        let fetched = self.fetch(version).await?;
        self.judge(version, fetched, uncovered).await
    }

    pub async fn judge(
        &mut self,
        version: &Version,
        fetched: Result<Content>,
        uncovered: bool,
    ) -> Result<(Advance, Option<VersionFacts>)> {
        let content = match fetched {
            Ok(content) => content,
            Err(error) => {
                let message = format!("Version {} was not checked: {error}.", version.id);
                let finding = Finding::unchecked(&self.state.to_string(), "version", "unreadable", message);
                let findings = vec![Finding { version: Some(version.id.clone()), ..finding }];
                return Ok((Advance { findings, ..Advance::default() }, None));
            }
        };
        if let (Some(last), None) = (&self.track.last, &self.last_state) {
            self.last_state = self.state_of(last).await?;
        }
        let restored = self.restored(&content).await?;
        let fetchable = self.last_state.is_some() || self.track.last.as_ref().is_some_and(|last| last.facts.encrypted);
        let can_restore = fetchable && !uncovered && self.state.scheme != Scheme::File;
        let occasion = VersionContext {
            config: &self.env.config,
            state: self.state,
            version: &version.id,
            can_restore,
            uncovered,
        };
        let advance = self.track.advance(&occasion, self.last_state.as_ref(), &content, restored.as_deref());
        let Content::Readable(facts, state) = content else { return Ok((advance, None)) };
        self.last_state = state;
        Ok((advance, Some(facts)))
    }
}

impl Env {
    /// The newest `limit` versions, newest first.
    pub async fn history(&self, state: &Location, limit: usize) -> Result<Vec<Row>> {
        let backend = self.backend(state).await?;
        let versions = backend.versions(&state.key, &[], limit.saturating_add(1)).await?;
        if versions.is_empty() {
            return Err(missing(state));
        }
        let mut walk =
            Walk { env: self, backend: &*backend, state, track: VersionHistory::default(), last_state: None };
        let mut rows = Vec::new();
        for version in versions.into_iter().rev() {
            let (Advance { findings, undone, .. }, facts) = walk.step(&version, false).await?;
            let verdict = match (&findings[..], &facts) {
                _ if !undone.is_empty() => "restored".into(),
                ([], Some(_)) => "ok".into(),
                ([], None) => if version.deleted { "deleted" } else { "no state" }.into(),
                _ => findings.iter().map(|finding| finding.kind.to_string()).collect::<Vec<_>>().join(", "),
            };
            let Version { id, modified, size, .. } = version;
            let (serial, VersionFacts { terraform_version, managed, data, .. }) =
                (facts.as_ref().map(|m| m.serial), facts.unwrap_or_default());
            rows.push(Row { version: id, modified, size, serial, terraform_version, managed, data, verdict, findings });
        }
        rows.reverse();
        rows.truncate(limit);
        Ok(rows)
    }

    /// Judges the current version against the one before.
    pub async fn check_latest(&self, state: &Location) -> Result<Report> {
        let mut rows = self.history(state, 2).await?;
        if rows.iter().any(|row| row.verdict != "ok") {
            rows = self.history(state, LOOK_BACK).await?;
        }
        let backend = self.backend(state).await?;
        if rows.iter().all(|row| row.serial.is_none())
            && let Ok(Some(body)) = backend.read(&state.key, None).await
            && let Err(error) = tfstate::parse(&body.bytes)
            && !error.is_our_limit()
        {
            return Err(no_state(state, &error));
        }
        let mut findings = rows.into_iter().next().map(|row| row.findings).unwrap_or_default();
        findings.extend(self.lasting_digest_mismatch(&*backend, state).await?);
        Ok(Report::on(1, findings))
    }

    /// Judges `new` as the version that followed `old`.
    pub fn check_pair(
        &self,
        (old, before): (&Location, Content),
        (new, after): (&Location, Content),
    ) -> Result<Report> {
        let (old_name, new_name) = (old.to_string(), new.to_string());
        let at = |state, version| VersionContext {
            config: &self.config,
            state,
            version,
            can_restore: false,
            uncovered: false,
        };
        let findings = match (before, &after) {
            (Content::Unreadable(error), _) if !error.is_our_limit() => return Err(no_state(old, &error)),
            (before @ Content::Unreadable(_), _) => at(old, &old_name).unreadable(&before).into_iter().collect(),
            (_, Content::Unreadable(error)) if error.is_our_limit() => {
                at(new, &new_name).unreadable(&after).into_iter().collect()
            }
            (Content::Readable(facts, state), _) => {
                let judgement = rules::version::judge(&facts, state.as_ref(), &after, &self.config.checks);
                at(new, &new_name).findings(&Known { version: old_name.clone(), facts }, &judgement)
            }
            (_, Content::Unreadable(error)) => return Err(no_state(new, error)),
            _ => Vec::new(),
        };
        Ok(Report::on(1, findings))
    }
}

pub fn missing(state: &Location) -> Error {
    let what = if state.scheme == Scheme::File { "path" } else { "bucket and key" };
    Error::NotFound(format!("{state} does not exist; check the {what}"))
}

pub fn no_state(state: &Location, error: &ParseError) -> Error {
    Error::Invalid(format!("{state} is no state that tfwarden can read: {error}"))
}
