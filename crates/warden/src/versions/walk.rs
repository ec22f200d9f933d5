//! Walks a state's versions from old to new, judging each against the one before.

use std::collections::BTreeSet;

use rules::finding::Related;
use rules::version::{Advance, Content, Known, Outline, VersionContext, VersionFacts, VersionHistory, moved_out};
use rules::{Cause, Finding, Kind, Location, Scheme, Severity};
use tfstate::ParseError;

use super::absorbed::{Suspicion, absorbed};
use super::elsewhere::{Elsewhere, MoveSearch};
use crate::memory::room_for_a_state;
use crate::moves::Loss;
use crate::ports::{States, Version};
use crate::states::{missing, starts_like_a_state};
use crate::{Env, Error, Result};

/// One version as it was judged, and the history that follows from that.
struct Judged {
    history: VersionHistory,
    advance: Advance,
}

impl Judged {
    fn is_a_loss(&self) -> bool {
        self.advance.findings.first().is_some_and(|finding| {
            matches!(finding.kind, Kind::MassRemoval | Kind::StateDeleted) && finding.severity > Severity::Info
        })
    }
}

pub(super) struct Walk<'a> {
    env: &'a Env,
    states: &'a dyn States,
    state: &'a Location,
    pub history: VersionHistory,
    /// The outline of `history.last`, if it has been fetched.
    last_outline: Option<Outline>,
    /// Why the version just before could not be read, if it could not.
    passed_over: Option<(Cause, String)>,
    elsewhere: Elsewhere<'a>,
}

impl<'a> Walk<'a> {
    pub fn new(
        env: &'a Env,
        states: &'a dyn States,
        state: &'a Location,
        history: VersionHistory,
        search: MoveSearch<'a>,
    ) -> Self {
        Walk { env, states, state, history, last_outline: None, passed_over: None, elsewhere: Elsewhere::new(search) }
    }

    /// `Err` of the inner result is a version that can't be fetched and never will be.
    pub async fn fetch(&self, version: &Version) -> Result<Result<Content, Error>> {
        let key = &self.state.key;
        let content = async {
            Ok(match version {
                Version { deleted: true, .. } => Content::Deleted,
                Version { size, .. } if *size > tfstate::MAX_BYTES => Content::Unreadable(ParseError::TooLarge),
                _ if self.history.last.is_none() && !starts_like_a_state(self.states, key, version).await? => {
                    Content::Unreadable(ParseError::NoVersion)
                }
                _ => {
                    let _room = room_for_a_state().await;
                    let body = self.states.read(key, Some(&version.id)).await?;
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

    async fn outline_of(&self, known: &Known) -> Result<Option<Outline>> {
        match self.fetch(&Version { id: known.version.clone(), ..Version::default() }).await? {
            Ok(Content::Readable(facts, outline)) if facts.fingerprint == known.facts.fingerprint => Ok(outline),
            _ => Ok(None),
        }
    }

    /// A restore is known by its content: a writer could put anything in metadata.
    async fn restored(&self, content: &Content) -> Result<Option<String>> {
        let Content::Readable(facts, outline) = content else { return Ok(None) };
        for known in self.history.restorable() {
            let same = match outline {
                _ if known.facts.fingerprint == facts.fingerprint => true,
                Some(outline) if known.facts.resembles(facts) => {
                    // A bad version that differed only in its serial is not undone by being written again.
                    let last = self.last_outline.as_ref().filter(|_| self.history.last.as_ref() != Some(known));
                    let moved = last.is_none_or(|last| !last.same_content(outline));
                    moved && self.outline_of(known).await?.is_some_and(|old| old.same_content(outline))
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
                self.passed_over = Some((Cause::Unreadable, error.to_string()));
                let findings = vec![Finding::version_unchecked(self.state, &version.id, Cause::Unreadable, message)];
                return Ok((Advance { findings, ..Advance::default() }, None));
            }
        };
        if let (Some(last), None) = (&self.history.last, &self.last_outline) {
            self.last_outline = self.outline_of(last).await?;
        }
        let restored = self.restored(&content).await?;
        let fetchable =
            self.last_outline.is_some() || self.history.last.as_ref().is_some_and(|last| last.facts.encrypted);
        let can_restore = fetchable && !uncovered && self.state.scheme != Scheme::File;
        let context = VersionContext {
            config: &self.env.config,
            state: self.state,
            version: &version.id,
            can_restore,
            uncovered,
        };
        let previous = self.history.last.clone();
        let judge_without = |moved: &[Related]| {
            let mut history = self.history.clone();
            let elsewhere: BTreeSet<_> = moved.iter().filter_map(|one| one.from.clone()).collect();
            let advance =
                history.advance(&context, self.last_outline.as_ref(), &content, restored.as_deref(), &elsewhere);
            Judged { history, advance }
        };
        let mut judged = judge_without(&[]);
        let may_have_moved = !uncovered && self.state.scheme != Scheme::File && judged.is_a_loss();
        if let Some(before) =
            previous.as_ref().filter(|_| may_have_moved && !judged.advance.movement.removed.is_empty())
        {
            let loss =
                Loss { state: self.state, before: &before.version, at: version.modified, is_deletion: version.deleted };
            let found = self.elsewhere.find(self.env, &loss, &judged.advance.movement.removed).await;
            judged = judge_without(&found.moved);
            if judged.is_a_loss() {
                let at_best = judge_without(&[&found.moved[..], &found.unproved].concat());
                let audit_follows =
                    matches!(self.elsewhere.search, MoveSearch::StateCheck(_)) && self.env.config.checks.makes_any();
                judged.advance.waits_for_audit = audit_follows && !at_best.is_a_loss();
                judged.advance.gaps = found.gaps;
                if let Some(removal) = judged.advance.findings.first_mut().filter(|_| !found.unproved.is_empty()) {
                    removal.message += " Another state lists some of them too, and they are not known to still exist.";
                    removal.related = found.unproved;
                }
            }
            if !found.moved.is_empty() {
                judged.advance.moved_out = Some(moved_out(self.state, &version.id, found.moved));
            }
        }
        self.history = judged.history;
        let mut advance = judged.advance;
        // A version that was pushed over another, or put back, did not come from a refresh.
        let is_an_apply = !uncovered && advance.findings.iter().all(Finding::may_come_from_an_apply);
        if let (Some(previous), Some(old), Some(new), true) =
            (previous, &self.last_outline, content.outline(), is_an_apply)
        {
            let addresses = new.may_have_absorbed(old);
            let versions = [previous.version.as_str(), &version.id];
            let fetch = async |id: &str| {
                Ok(self.states.read(&self.state.key, Some(id)).await?.ok_or_else(|| missing(self.state))?.bytes)
            };
            let suspicion = Suspicion { state: self.state, addresses, versions, at: version.modified };
            let judged = absorbed(self.env, &suspicion, fetch).await;
            // The event comes again, and the sweep after that.
            if let (MoveSearch::StateCheck(_), Some(gap)) =
                (self.elsewhere.search, judged.gaps.iter().find(|gap| gap.may_pass()))
            {
                return Err(gap.clone().into());
            }
            advance.absorbed = judged.found;
            advance.gaps.extend(judged.gaps);
        }
        let too_large = match &content {
            Content::Unreadable(error) if error.is_our_limit() => Some((Cause::Limit, error.to_string())),
            _ => None,
        };
        if let Some((cause, why)) = std::mem::replace(&mut self.passed_over, too_large)
            && advance.findings.is_empty()
        {
            advance.findings.push(context.not_compared(cause, &why));
        }
        let Content::Readable(facts, outline) = content else { return Ok((advance, None)) };
        self.last_outline = outline;
        Ok((advance, Some(facts)))
    }
}
