//! Puts an earlier version back, under Terraform's own locks.
//!
//! The steps are lock, write, repair the digest, unlock. Stopped after any of them, nothing is lost: every version still
//! exists, the lock can be removed as any other, and running it again finishes the job.

use rules::version::{Content, Movement};
use rules::{Location, digest};
use serde::Serialize;

use crate::locks::OwnLock;
use crate::ports::{Body, StateWriter, Version};
use crate::states::{missing, no_state};
use crate::{Env, Error, Result};

#[derive(Serialize)]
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

pub async fn plan_restore(env: &Env, state: &Location, version: &str, expect: Option<&str>) -> Result<Restore> {
    let states = env.backend(state).await?.states;
    let newest = states.versions(&state.key, &[], 1).await?.pop().ok_or_else(|| missing(state))?;
    let unknown =
        || Error::NotFound(format!("{state} has no version {version} with content; tfwarden history lists them"));
    let mut body = states.read(&state.key, Some(version)).await?.ok_or_else(unknown)?;
    let (facts, wanted) = match Content::of(&body.bytes, &env.hasher) {
        Content::Readable(facts, wanted) => (facts, wanted),
        Content::Unreadable(error) => {
            return Err(no_state(&state.with_key(&format!("{} at {version}", state.key)), &error));
        }
        _ => return Err(Error::Invalid(format!("version {version} is empty; tfwarden history lists the others"))),
    };
    let current = if newest.deleted { None } else { states.read(&state.key, Some(&newest.id)).await? };
    let already_current = current.as_ref().is_some_and(|current| current.bytes == body.bytes);
    if let Some(expected) = expect.filter(|expected| *expected != newest.id && !already_current) {
        return Err(Error::Invalid(format!(
            "{state} is now at version {}, not {expected}; preview again without --expect",
            newest.id
        )));
    }
    let content = current.as_ref().map_or(Content::Deleted, |current| Content::of(&current.bytes, &env.hasher));
    let Movement { added, removed } = match (content.state(), &wanted) {
        (Some(current), Some(wanted)) => Movement::between(current, wanted),
        (None, Some(wanted)) => {
            Movement { added: wanted.managed().map(|o| o.address.to_string()).collect(), removed: Vec::new() }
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
pub async fn restore(env: &Env, writer: &dyn StateWriter, plan: &Restore, who: &str) -> Result<String> {
    let (states, key) = (env.backend(&plan.state).await?.states, &plan.state.key);
    let write = async {
        let changed = || Error::Invalid(format!("{} changed after the preview, so nothing was written", plan.state));
        let newest = states.versions(key, &[], 1).await?.pop();
        let newest = newest.filter(|newest| newest.id == plan.current).ok_or_else(changed)?;
        let written = match plan.already_current {
            true => newest,
            false => writer.write(key, &plan.body, plan.replaces.as_ref()).await?.ok_or_else(changed)?,
        };
        writer.set_digest(key, Some(&digest::md5(&plan.body.bytes))).await?;
        Ok(written.id)
    };
    let lock = OwnLock { state: &plan.state, operation: "tfwarden-restore", who, like: &plan.body };
    lock.around(env, writer, write).await
}
