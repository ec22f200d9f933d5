//! Puts an earlier version back, under Terraform's own locks.
//!
//! The steps are lock, write, mend the digest, unlock. Stopped after any of them, nothing is lost: every version still
//! exists, the lock can be removed as any other, and running it again finishes the job.

use rules::version::{Content, Movement};
use rules::{Location, digest, steps};
use serde::Serialize;
use tfstate::LockRecord;

use crate::history::{missing, no_state};
use crate::ports::{Backend, Body, Version};
use crate::{Env, Error, Result};

#[derive(Debug, Serialize)]
pub struct Restore {
    pub state: Location,
    pub version: String,
    pub serial: u64,
    /// The version that it replaces, which is a delete marker for a deleted state.
    pub current: String,
    pub current_serial: Option<u64>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// The current version already has these very bytes.
    pub already_current: bool,
    #[serde(skip)]
    body: Body,
    #[serde(skip)]
    replaces: Option<Version>,
}

impl Env {
    pub async fn plan_restore(&self, state: &Location, version: &str, expect: Option<&str>) -> Result<Restore> {
        let backend = self.backend(state).await?;
        let newest = backend.versions(&state.key, &[], 1).await?.pop().ok_or_else(|| missing(state))?;
        let unknown =
            || Error::NotFound(format!("{state} has no version {version} with content; tfwarden history lists them"));
        let mut body = backend.read(&state.key, Some(version)).await?.ok_or_else(unknown)?;
        let (facts, wanted) = match Content::of(&body.bytes, &self.hasher) {
            Content::Readable(facts, wanted) => (facts, wanted),
            Content::Unreadable(error) => {
                return Err(no_state(&state.with_key(&format!("{} at {version}", state.key)), &error));
            }
            _ => return Err(Error::Invalid(format!("version {version} is empty; tfwarden history lists the others"))),
        };
        let current = if newest.deleted { None } else { backend.read(&state.key, Some(&newest.id)).await? };
        let already_current = current.as_ref().is_some_and(|current| current.bytes == body.bytes);
        if let Some(expected) = expect.filter(|expected| *expected != newest.id && !already_current) {
            return Err(Error::Invalid(format!(
                "{state} is now at version {}, not {expected}; preview again without --expect",
                newest.id
            )));
        }
        let content = current.as_ref().map_or(Content::Deleted, |current| Content::of(&current.bytes, &self.hasher));
        let Movement { added, removed } = match (content.state(), &wanted) {
            (Some(current), Some(wanted)) => Movement::between(current, wanted),
            (None, Some(wanted)) => {
                Movement { added: wanted.managed().map(|o| o.address()).collect(), removed: Vec::new() }
            }
            _ => Movement::default(),
        };
        // A key that was adopted since is kept. A bad write that dropped the key does not take it from the good version.
        if let Some(current) = current.filter(|current| current.encryption.len() >= body.encryption.len()) {
            body.encryption = current.encryption;
        }
        Ok(Restore {
            state: state.clone(),
            version: version.into(),
            serial: facts.serial,
            current: newest.id.clone(),
            current_serial: content.facts().map(|facts| facts.serial),
            added,
            removed,
            already_current,
            body,
            replaces: Some(newest).filter(|newest| !newest.deleted),
        })
    }

    /// Returns the id of the version that is current afterwards.
    pub async fn restore(&self, plan: &Restore, who: &str) -> Result<String> {
        let (backend, key) = (self.backend(&plan.state).await?, &plan.state.key);
        let write = async {
            let changed =
                || Error::Invalid(format!("{} changed after the preview, so nothing was written", plan.state));
            let newest = backend
                .versions(key, &[], 1)
                .await?
                .pop()
                .filter(|newest| newest.id == plan.current)
                .ok_or_else(changed)?;
            let written = match plan.already_current {
                true => newest,
                false => backend.write(key, &plan.body, plan.replaces.as_ref()).await?.ok_or_else(changed)?,
            };
            backend.set_digest(key, Some(&digest::md5(&plan.body.bytes))).await?;
            Ok(written.id)
        };
        self.under_lock(&*backend, &plan.state, "tfwarden-restore", who, &plan.body, write).await
    }

    pub(crate) async fn under_lock<T>(
        &self,
        backend: &dyn Backend,
        state: &Location,
        operation: &str,
        who: &str,
        like: &Body,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let id = hex::encode(crate::random::<16>()?);
        let record = LockRecord {
            id: [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-"),
            operation: operation.into(),
            info: String::new(),
            who: who.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            created: Some(self.now().to_string()),
            path: format!("{}/{}", state.bucket, state.key),
        };
        let Some(parts) = backend.acquire(&state.key, &record, like).await? else {
            let holder =
                backend.locks_on(&state.key).await?.into_iter().find_map(|part| part.record).unwrap_or_default();
            let unlock = steps::command(&["terraform", "force-unlock", &holder.id]);
            return Err(Error::Invalid(format!(
                "{state} is locked by {} ({}); wait, or if that run is dead: {unlock}",
                holder.who,
                holder.command()
            )));
        };
        let result = work.await;
        let released = crate::first_error(crate::join_limited(1, parts.iter().map(|part| backend.release(part))).await);
        let still_locked =
            |error| Error::Unavailable(format!("done, but the lock {} is still held: {error}", record.id));
        result.and_then(|value| released.map(|_| value).map_err(still_locked))
    }
}
