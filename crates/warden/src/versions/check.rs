//! Judges each new version of a watched state, once. An event is only a hint: order comes from the version list.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use rules::finding::{Check, Seen};
use rules::version::{Advance, JudgedVersion};
use rules::{Actor, Location, Span};

use super::digest::lasting_mismatch;
use super::elsewhere::MoveSearch;
use super::walk::Walk;
use crate::findings::Findings;
use crate::findings::outages::list_buckets;
use crate::findings::outbox::Batch;
use crate::findings::schedule::reminders;
use crate::ports::Version;
use crate::queue::ask_for_audit;
use crate::store::{Attached, Cursor, Lister, Store, state_key, unchanged};
use crate::{Deployed, Env, Error, MaybeDeployed, Result, first_error, join_limited};

/// More new versions than this at once are not worth replaying.
const MAX_CATCH_UP: usize = 1000;
const IDS_KEPT: usize = 20;
/// Once versioning is first turned on, S3 may list a version this long before it can read it. The sweep comes back for it.
const NOT_YET_READABLE: Span = Span::minutes(15);

/// What an event says about a write.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hint {
    pub version: Option<String>,
    pub etag: Option<String>,
    pub actor: Actor,
}

impl Hint {
    pub(crate) fn is_about(&self, version: &Version) -> bool {
        self.version.as_ref().map_or(self.etag.as_ref() == Some(&version.etag), |id| *id == version.id)
    }
}

enum CatchUp {
    /// Another worker moved the cursor first.
    Lost,
    Done {
        alert_may_wait: bool,
    },
}

/// Judges whatever is new, and alerts. Digests are left to `check_digest`, which has to wait.
#[tracing::instrument(skip_all, fields(%state))]
pub async fn check_state(deployed: &Deployed, state: &Location, hints: &[Hint]) -> Result<()> {
    let batch = Batch::new(format!("state {}", state_key(state)));
    // Another worker may be judging the same state. Whoever loses the cursor starts again from the winner's.
    for _ in 0..5 {
        match catch_up(deployed, state, hints, &batch).await? {
            CatchUp::Lost => {}
            CatchUp::Done { alert_may_wait: true } => return deployed.findings.outbox.send(&batch).await,
            CatchUp::Done { alert_may_wait: false } => return Ok(()),
        }
    }
    Err(Error::Unavailable(format!("other workers keep moving the cursor of {state}")))
}

async fn catch_up(deployed: &Deployed, state: &Location, hints: &[Hint], batch: &Batch) -> Result<CatchUp> {
    let Deployed { env, store, findings, queue, .. } = deployed;
    let states = env.backend(state).await?.states;
    let mut stored = store.get::<Cursor>(&state_key(state)).await?;
    let cursor = stored.as_ref().map(|stored| stored.value.clone());
    let mut judged = cursor.as_ref().map(|cursor| cursor.judged.clone()).unwrap_or_default();
    let versions = states.versions(&state.key, &judged, MAX_CATCH_UP).await?;
    let alert_from = match &cursor {
        Some(_) => Timestamp::MIN,
        None => attached_at(env, store, state, hints.iter().filter_map(|hint| hint.actor.when).min()).await?,
    };
    let (steps, uncovered) = unjudged(versions, cursor.as_ref(), alert_from);
    let history = cursor.map(|cursor| cursor.history).unwrap_or_default();
    let deployment = MaybeDeployed::Reached(deployed.clone().into());
    let mut walk = Walk::new(env, &*states, state, history, MoveSearch::StateCheck(&deployment));
    // With nothing new, this may be a second attempt whose first got as far as the outbox.
    let mut alert_may_wait = steps.is_empty();
    for version in steps {
        let fetched = walk.fetch(&version).await?;
        if matches!(fetched, Err(Error::NotFound(_))) && env.now() < NOT_YET_READABLE.after(version.modified) {
            break;
        }
        let (mut advance, facts) = walk.judge(&version, fetched, uncovered).await?;
        if version.modified >= alert_from {
            let hint = hints.iter().find(|hint| hint.is_about(&version)).or(hints.first().filter(|_| uncovered));
            let Advance { torn_down, waits_for_audit, .. } = advance;
            let written = if uncovered { env.now() } else { version.modified };
            let absorbed = std::mem::take(&mut advance.absorbed);
            alert_may_wait |= !advance.findings.is_empty() || !absorbed.is_empty();
            if !absorbed.is_empty() {
                findings.observe(state, &Seen::only(Check::Drift, absorbed), batch).await?;
            }
            let seen = JudgedVersion::new(advance, facts.is_some(), hint.map(|hint| &hint.actor), written);
            findings.observe(state, &seen, batch).await?;
            if waits_for_audit {
                ask_for_audit(env, &**queue, false).await?;
            }
            for check in [Check::Drift, Check::Coverage].into_iter().filter(|_| torn_down) {
                findings.observe(state, &Seen::all(check, None, env.now()), batch).await?;
            }
        }
        judged.retain(|id| *id != version.id);
        judged.insert(0, version.id);
        judged.truncate(IDS_KEPT);
        let moved = Cursor {
            state: state.clone(),
            judged: judged.clone(),
            modified: version.modified,
            deleted: version.deleted,
            history: walk.history.clone(),
            checked: env.now(),
        };
        stored = store.put(&state_key(state), moved, unchanged(stored.as_ref())).await?;
        if stored.is_none() {
            return Ok(CatchUp::Lost);
        }
    }
    Ok(CatchUp::Done { alert_may_wait })
}

async fn attached_at(env: &Env, store: &Store, state: &Location, event: Option<Timestamp>) -> Result<Timestamp> {
    // A bucket that the module created has no past.
    let Some(scope) = env.config.backend(state).filter(|backend| !backend.managed).map(|backend| &backend.url) else {
        return Ok(Timestamp::MIN);
    };
    // An event is stamped a little after its version, whose time has whole seconds.
    let at = Span::seconds(2).before(event.map_or(env.now(), |time| time.min(env.now())));
    Ok(store.first(&state_key(scope), Attached { at }).await?.at)
}

#[tracing::instrument(skip_all, fields(%state))]
pub async fn check_digest(env: &Env, findings: &Findings, state: &Location) -> Result<()> {
    let began = env.now();
    let open = findings.open(Some(state)).await?.into_iter().find(|open| open.check == Check::Digest);
    let mismatch = match lasting_mismatch(env, state, open.as_ref().map(|open| open.opened)).await {
        Ok(None) if open.is_none() => return Ok(()),
        Ok(mismatch) => mismatch,
        Err(gap) if gap.may_pass() => return Err(gap.into()),
        // A state or a table that can't be read has a finding of its own, and nothing is known of the digest.
        Err(_) => return Ok(()),
    };
    let batch = Batch::new(format!("digest {}", state_key(state)));
    let found = mismatch.is_some();
    findings.observe(state, &Seen::all(Check::Digest, mismatch, began), &batch).await?;
    if found { findings.outbox.send(&batch).await } else { Ok(()) }
}

/// Judges what no event announced.
#[tracing::instrument(skip_all)]
pub async fn sweep_states(deployed: &Deployed) -> Result<()> {
    let Deployed { env, store, findings, .. } = deployed;
    let cursors: HashMap<_, _> = store.values::<Cursor>("").await?.into_iter().map(|c| (c.state.clone(), c)).collect();
    let list = |bucket| changed_states(env, store, bucket, &cursors);
    let listings = list_buckets(env, store, findings, Lister::Versions, list).await?;
    let mut changed: BTreeSet<_> =
        listings.iter().flat_map(|(_, listing)| listing).flatten().flatten().cloned().collect();
    let checks = join_limited(4, changed.iter().map(|state| check_state(deployed, state, &[]))).await;
    // The first sight of an old state is no reason to download it twice; `doctor` covers old digests.
    changed.retain(|state| cursors.contains_key(state));
    let open = findings.review_silences(&reminders()).await?;
    let mismatched = open.iter().filter(|open| open.check == Check::Digest);
    changed.extend(
        mismatched.filter_map(|open| open.finding.state.parse().ok()).filter(|state| env.config.watches(state)),
    );
    let digests = join_limited(16, changed.iter().map(|state| check_digest(env, findings, state))).await;
    first_error(listings.into_iter().map(|(_, listing)| listing.map(drop)).chain(checks).chain(digests)).map(drop)
}

async fn changed_states(
    env: &Env,
    store: &Store,
    scope: &Location,
    cursors: &HashMap<Location, Cursor>,
) -> Result<Vec<Location>> {
    attached_at(env, store, scope, None).await?;
    let listing = env.backend(scope).await?.states.list_newest(&scope.key).await?;
    let newest: HashMap<_, _> = listing.into_iter().map(|(key, version)| (scope.with_key(&key), version.id)).collect();
    let unjudged =
        newest.iter().filter(|(state, id)| cursors.get(state).is_none_or(|cursor| cursor.judged.first() != Some(id)));
    let vanished = cursors.iter().filter(|(state, cursor)| !cursor.deleted && !newest.contains_key(state));
    let states = unjudged.map(|(state, _)| state).chain(vanished.map(|(state, _)| state));
    Ok(states.filter(|state| scope.covers(state) && env.config.watches(state)).cloned().collect())
}

/// The versions to judge, oldest first, and whether the only one is an old version that a deletion uncovered.
fn unjudged(mut versions: Vec<Version>, cursor: Option<&Cursor>, alert_from: Timestamp) -> (Vec<Version>, bool) {
    let Some(cursor) = cursor else {
        // A few versions from before we attached give the first new one something to be judged against.
        let new = versions.iter().take_while(|version| version.modified >= alert_from).count();
        let lead_in =
            versions[new..].iter().position(|version| !version.deleted && version.size > 0).map_or(0, |at| at + 1);
        versions.truncate(new + lead_in.max(1));
        versions.reverse();
        return (versions, false);
    };
    // Times are only a last resort, for when every version that we knew is gone.
    let placed = versions.iter().any(|version| cursor.judged.contains(&version.id));
    let is_new =
        |version: &&Version| !cursor.judged.contains(&version.id) && (placed || version.modified >= cursor.modified);
    let new: Vec<_> = versions.iter().take_while(is_new).cloned().collect();
    match versions.into_iter().next() {
        _ if !new.is_empty() => (new.into_iter().rev().collect(), false),
        Some(current) if Some(&current.id) == cursor.judged.first() => (Vec::new(), false),
        Some(current) => (vec![current], true),
        None if cursor.deleted => (Vec::new(), false),
        None => {
            let id = format!("after {}", cursor.judged.first().map_or("", String::as_str));
            (vec![Version { id, modified: cursor.modified, deleted: true, ..Version::default() }], true)
        }
    }
}
