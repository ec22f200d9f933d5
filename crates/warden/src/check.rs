//! Judges each new version of a watched state, once. An event is only a hint: order comes from the version list.

use std::collections::HashMap;

use jiff::Timestamp;
use rules::digest::{self, Found};
use rules::version::VersionHistory;
use rules::{Actor, Finding, Kind, Location, Span};
use serde::{Deserialize, Serialize};

use crate::history::Walk;
use crate::outages::Lister;
use crate::ports::{Backend, Expect, Version};
use crate::records::{Batch, Record, key_of};
use crate::{Deployed, Env, Error, Result, first_error, join_limited};

/// More new versions than this at once are not worth replaying.
const MAX_CATCH_UP: usize = 1000;
const TRAIL: usize = 20;
/// Once versioning is first turned on, S3 may list a version this long before it can read it. The sweep comes back for it.
const NOT_YET_READABLE: Span = Span::minutes(15);

/// What an event says about a write.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hint {
    pub version: Option<String>,
    pub etag: Option<String>,
    pub actor: Actor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cursor {
    pub state: Location,
    /// The ids of the last versions judged, newest first. The older ones place us when the newest is destroyed.
    pub trail: Vec<String>,
    pub modified: Timestamp,
    pub deleted: bool,
    pub track: VersionHistory,
    pub checked: Timestamp,
}

impl Record for Cursor {
    const PARTITION: &'static str = "cursor";
}

/// When we first saw a bucket. What happened before is not news.
#[derive(Serialize, Deserialize)]
struct Attached {
    at: Timestamp,
}

impl Record for Attached {
    const PARTITION: &'static str = "attached";
}

impl Deployed {
    pub fn watches(&self, state: &Location) -> bool {
        self.buckets().any(|bucket| bucket.covers(state)) && self.config.may_be_state(state)
    }

    async fn attached_at(&self, state: &Location, event: Option<Timestamp>) -> Result<Timestamp> {
        // A bucket that the module created has no past.
        let Some(scope) = self.config.backend(state).filter(|backend| !backend.managed).map(|backend| &backend.url)
        else {
            return Ok(Timestamp::MIN);
        };
        // An event is stamped a little after its version, whose time has whole seconds.
        let at = Span::seconds(2).before(event.map_or(self.now(), |time| time.min(self.now())));
        Ok(self.book.first(&key_of(scope), Attached { at }).await?.at)
    }

    /// Judges whatever is new, and alerts. Digests are left to `check_digest`, which has to wait.
    pub async fn check_state(&self, state: &Location, hints: &[Hint]) -> Result<()> {
        let batch = self.batch(format!("state {}", key_of(state))).await?;
        let backend = self.backend(state).await?;
        // Another worker may be judging the same state. Whoever loses the cursor starts again from the winner's.
        for _ in 0..5 {
            if let Some(news) = self.catch_up(&*backend, state, hints, &batch).await? {
                return if news { self.flush(Some(batch.name())).await } else { Ok(()) };
            }
        }
        Err(Error::Unavailable(format!("other workers keep moving the cursor of {state}")))
    }

    /// `None` if the cursor was lost to another worker, and else whether an alert may be waiting.
    async fn catch_up(
        &self,
        backend: &dyn Backend,
        state: &Location,
        hints: &[Hint],
        batch: &Batch,
    ) -> Result<Option<bool>> {
        let stored = self.book.get::<Cursor>(&key_of(state)).await?;
        let mut revision = stored.as_ref().map(|stored| stored.revision.clone());
        let cursor = stored.map(|stored| stored.value);
        let mut trail = cursor.as_ref().map(|cursor| cursor.trail.clone()).unwrap_or_default();
        let versions = backend.versions(&state.key, &trail, MAX_CATCH_UP).await?;
        let news_from = match &cursor {
            Some(_) => Timestamp::MIN,
            None => self.attached_at(state, hints.iter().filter_map(|hint| hint.actor.when).min()).await?,
        };
        let (steps, uncovered) = unjudged(versions, cursor.as_ref(), news_from);
        let track = cursor.map(|cursor| cursor.track).unwrap_or_default();
        let mut walk = Walk { env: self, backend, state, track, last_state: None };
        // With nothing new, this may be a second attempt whose first got as far as the outbox.
        let mut news = steps.is_empty();
        for version in steps {
            let fetched = walk.fetch(&version).await?;
            if matches!(fetched, Err(Error::NotFound(_))) && self.now() < NOT_YET_READABLE.after(version.modified) {
                break;
            }
            let (advance, _) = walk.judge(&version, fetched, uncovered).await?;
            if version.modified >= news_from {
                let about = |hint: &&Hint| {
                    hint.version.as_ref().map_or(hint.etag.as_ref() == Some(&version.etag), |id| *id == version.id)
                };
                let actor =
                    hints.iter().find(about).or(hints.first().filter(|_| uncovered)).map(|hint| hint.actor.clone());
                for finding in advance.findings {
                    self.raise(Finding { actor: actor.clone(), ..finding }, Vec::new(), batch).await?;
                    news = true;
                }
                if advance.torn_down || !advance.undone.is_empty() {
                    let undone = |finding: &Finding| advance.torn_down || advance.undone.contains(&finding.id);
                    self.close_quietly(&state.to_string(), undone, batch).await?;
                }
            }
            trail.retain(|id| *id != version.id);
            trail.insert(0, version.id);
            trail.truncate(TRAIL);
            let (track, checked) = (walk.track.clone(), self.now());
            let moved = Cursor {
                state: state.clone(),
                trail: trail.clone(),
                modified: version.modified,
                deleted: version.deleted,
                track,
                checked,
            };
            revision = self
                .book
                .put(&key_of(state), &moved, revision.as_deref().map_or(Expect::Absent, Expect::Revision))
                .await?;
            if revision.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(news))
    }

    pub async fn check_digest(&self, state: &Location) -> Result<()> {
        let backend = self.backend(state).await?;
        if backend.lock_table().is_none() {
            return Ok(());
        }
        let mismatch = self.lasting_digest_mismatch(&*backend, state).await?;
        let batch = self.batch(format!("digest {}", key_of(state))).await?;
        let id = mismatch.as_ref().map(|finding| finding.id.clone());
        let mended = |finding: &Finding| finding.kind == Kind::DigestMismatch && Some(&finding.id) != id.as_ref();
        self.close_quietly(&state.to_string(), mended, &batch).await?;
        let Some(finding) = mismatch else { return Ok(()) };
        self.raise(finding, Vec::new(), &batch).await?;
        self.flush(Some(batch.name())).await
    }

    /// Judges what no event announced.
    pub async fn sweep_states(&self) -> Result<()> {
        let cursors: HashMap<_, _> =
            self.book.values::<Cursor>("").await?.into_iter().map(|c| (c.state.clone(), c)).collect();
        let listings = join_limited(4, self.buckets().map(|bucket| self.changed_states(bucket, &cursors))).await;
        let listings = self.settle_listings(Lister::Versions, listings).await?;
        let mut changed: Vec<_> = listings.iter().flatten().flatten().flatten().cloned().collect();
        let checks = join_limited(4, changed.iter().map(|state| self.check_state(state, &[]))).await;
        // The first sight of an old state is no reason to download it twice; `doctor` covers old digests.
        changed.retain(|state| cursors.contains_key(state));
        let mismatched = self.open_findings(None).await?.into_iter().map(|stored| stored.value.finding);
        changed.extend(
            mismatched.filter(|finding| finding.kind == Kind::DigestMismatch).filter_map(|f| f.state.parse().ok()),
        );
        let digests = join_limited(16, changed.iter().map(|state| self.check_digest(state))).await;
        first_error(listings.into_iter().map(|listing| listing.map(drop)).chain(checks).chain(digests)).map(drop)
    }

    async fn changed_states(&self, scope: &Location, cursors: &HashMap<Location, Cursor>) -> Result<Vec<Location>> {
        self.attached_at(scope, None).await?;
        let listing = self.backend(scope).await?.list_newest(&scope.key).await?;
        let newest: HashMap<_, _> =
            listing.into_iter().map(|(key, version)| (scope.with_key(&key), version.id)).collect();
        let unjudged = newest
            .iter()
            .filter(|(state, id)| cursors.get(state).is_none_or(|cursor| cursor.trail.first() != Some(id)));
        let vanished = cursors.iter().filter(|(state, cursor)| !cursor.deleted && !newest.contains_key(state));
        let states = unjudged.map(|(state, _)| state).chain(vanished.map(|(state, _)| state));
        Ok(states.filter(|state| scope.covers(state) && self.watches(state)).cloned().collect())
    }
}

/// The versions to judge, oldest first, and whether the only one is an old version that a deletion uncovered.
fn unjudged(mut versions: Vec<Version>, cursor: Option<&Cursor>, news_from: Timestamp) -> (Vec<Version>, bool) {
    let Some(cursor) = cursor else {
        // A few versions from before we attached give the first new one something to be judged against.
        let new = versions.iter().take_while(|version| version.modified >= news_from).count();
        let lead_in =
            versions[new..].iter().position(|version| !version.deleted && version.size > 0).map_or(0, |at| at + 1);
        versions.truncate(new + lead_in.max(1));
        versions.reverse();
        return (versions, false);
    };
    // Times are only a last resort, for when every version that we knew is gone.
    let placed = versions.iter().any(|version| cursor.trail.contains(&version.id));
    let is_new =
        |version: &&Version| !cursor.trail.contains(&version.id) && (placed || version.modified >= cursor.modified);
    let new: Vec<_> = versions.iter().take_while(is_new).cloned().collect();
    match versions.into_iter().next() {
        _ if !new.is_empty() => (new.into_iter().rev().collect(), false),
        Some(current) if Some(&current.id) == cursor.trail.first() => (Vec::new(), false),
        Some(current) => (vec![current], true),
        None if cursor.deleted => (Vec::new(), false),
        None => {
            let id = format!("after {}", cursor.trail.first().map_or("", String::as_str));
            (vec![Version { id, modified: cursor.modified, deleted: true, ..Version::default() }], true)
        }
    }
}

impl Env {
    /// The digest and what it should describe, if they disagree right now.
    pub(crate) async fn digest_mismatch(
        &self,
        backend: &dyn Backend,
        key: &str,
    ) -> Result<Option<(String, Found, Option<Version>)>> {
        let Some(digest) = backend.digest(key).await? else { return Ok(None) };
        let body = backend.read(key, None).await?;
        let found = Found::of(body.as_ref().map(|body| &body.bytes[..]));
        Ok(found.contradicts(&digest).then(|| (digest, found, body.map(|body| body.version))))
    }

    /// A mismatch that outlasts Terraform's own gap between the two writes, and that someone will run into.
    pub(crate) async fn lasting_digest_mismatch(
        &self,
        backend: &dyn Backend,
        state: &Location,
    ) -> Result<Option<Finding>> {
        let first = match self.digest_mismatch(backend, &state.key).await {
            Ok(Some(first)) => first,
            Err(error) if error.is_transient() => return Err(error),
            // A state that can't be read has been reported as such.
            _ => return Ok(None),
        };
        // A team that locks with lock files alone never reads the digest, and leaves it stale with every write.
        if let (Found::Sound(_), Some(version)) = (&first.1, &first.2)
            && backend.lockfile_seen(&state.key).await?.is_some_and(|seen| seen >= version.modified)
        {
            return Ok(None);
        }
        tokio::time::sleep(digest::GAP).await;
        let lasting = self.digest_mismatch(backend, &state.key).await?.filter(|second| *second == first);
        Ok(lasting.map(|(digest, found, _)| {
            digest::finding(state, backend.lock_table().unwrap_or_default(), &digest, &found)
        }))
    }
}
