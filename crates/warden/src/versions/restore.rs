//! Puts an earlier version back, under Terraform's own locks.
//!
//! The steps are lock, save a copy if the store would keep none, write, repair the digest, unlock. Stopped after any of
//! them, nothing is lost: what was current still exists, the lock can be removed as any other, and running it again finishes the job.

use rules::version::{Content, Movement, Outline};
use rules::{Location, digest, keys};
use serde::Serialize;

use super::consequences::{Consequences, consequences};
use crate::drift::Scanner;
use crate::locks::OwnLock;
use crate::ports::{Body, StateWriter, States};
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
    /// The store would not keep the current version, so a copy is saved beside it first.
    pub needs_copy: bool,
    #[serde(skip)]
    body: Body,
    #[serde(skip)]
    replaces: Option<Body>,
}

#[derive(Debug)]
pub struct Restored {
    /// The version that is current now.
    pub version: String,
    pub copy: Option<Location>,
    /// What to give `--version` to go back, if what was replaced is a sound state.
    pub undo: Option<String>,
}

pub async fn plan_restore(env: &Env, state: &Location, version: &str, expect: Option<&str>) -> Result<Restore> {
    let states = env.backend(state).await?.states;
    let newest = states.versions(&state.key, &[], 1).await?.pop().ok_or_else(|| missing(state))?;
    let unknown =
        || Error::NotFound(format!("{state} has no version {version} with content; tfwarden history lists them"));
    let body = match keys::is_copy_name(version) {
        true => states.read(&copy_of(state, version).key, None).await?,
        false => states.read(&state.key, Some(version)).await?,
    };
    let mut body = body.ok_or_else(unknown)?;
    let (facts, wanted) = match Content::of(&body.bytes, &env.hasher) {
        Content::Readable(facts, wanted) => (facts, wanted),
        Content::Unreadable(error) => {
            return Err(no_state(&state.with_key(&format!("{} at {version}", state.key)), &error));
        }
        _ => return Err(Error::Invalid(format!("version {version} is empty; tfwarden history lists the others"))),
    };
    let current = match newest.deleted {
        true => None,
        false => Some(states.read(&state.key, Some(&newest.id)).await?.ok_or_else(|| changed(state))?),
    };
    let already_current = current.as_ref().is_some_and(|current| current.bytes == body.bytes);
    if let Some(expected) = expect.filter(|expected| *expected != newest.id && !already_current) {
        return Err(Error::Invalid(format!(
            "{state} is now at version {}, not {expected}; preview again without --expect",
            newest.id
        )));
    }
    let content = current.as_ref().map_or(Content::Deleted, |current| Content::of(&current.bytes, &env.hasher));
    let Movement { added, removed, .. } = match &wanted {
        Some(wanted) => Movement::between(content.outline().unwrap_or(&Outline::default()), wanted),
        None => Movement::default(),
    };
    // A key that was adopted since is kept. A bad write that dropped the key does not take it from the good version.
    if let Some(current) = current.as_ref().filter(|current| current.encryption.len() >= body.encryption.len()) {
        body.encryption = current.encryption.clone();
    }
    let needs_copy = !already_current && needs_copy(&*states, current.as_ref()).await?;
    Ok(Restore {
        state: state.clone(),
        version: version.into(),
        serial: facts.serial,
        current: newest.id.clone(),
        current_serial: content.facts().map(|facts| facts.serial),
        added,
        removed,
        already_current,
        needs_copy,
        body,
        replaces: current.map(|current| Body { version: newest, ..current }),
    })
}

impl Restore {
    pub async fn consequences(&self, scanner: &Scanner) -> Consequences {
        let current = self.replaces.as_ref().map_or(&[][..], |current| &current.bytes);
        consequences(scanner, &self.state, &self.body.bytes, current).await
    }
}

fn copy_of(state: &Location, name: &str) -> Location {
    state.with_key(&format!("{}.{name}", state.key))
}

fn changed(state: &Location) -> Error {
    Error::Invalid(format!("{state} changed after the preview, so nothing was written"))
}

async fn needs_copy(states: &dyn States, current: Option<&Body>) -> Result<bool> {
    match current.filter(|current| !current.bytes.is_empty()) {
        Some(current) => Ok(!states.keeps_when_replaced(&current.version).await?),
        None => Ok(false),
    }
}

pub async fn restore(env: &Env, writer: &dyn StateWriter, plan: &Restore, who: &str) -> Result<Restored> {
    let lock = OwnLock { state: &plan.state, operation: "restore", who, like: &plan.body };
    lock.around(env, writer, write(env, writer, plan)).await
}

async fn write(env: &Env, writer: &dyn StateWriter, plan: &Restore) -> Result<Restored> {
    let Restore { state, body, replaces, .. } = plan;
    let newest = env.backend(state).await?.states.versions(&state.key, &[], 1).await?.pop();
    let newest = newest.filter(|newest| newest.id == plan.current).ok_or_else(|| changed(state))?;
    let name = keys::copy_name(env.now());
    let copy = plan.needs_copy.then(|| copy_of(state, &name));
    if let Some((copy, current)) = copy.as_ref().zip(replaces.as_ref()) {
        let saved = writer.write(&copy.key, current, None).await;
        let unsaved =
            |why: String| Error::Invalid(format!("nothing was restored, since no copy could be saved: {why}"));
        saved.map_err(|error| unsaved(error.to_string()))?.ok_or_else(|| unsaved(format!("{copy} exists")))?;
    }
    let saved = copy.iter().map(|copy| format!("; the state from before is saved as {copy}")).collect::<String>();
    let written = match plan.already_current {
        true => Ok(Some(newest)),
        false => writer.write(&state.key, body, replaces.as_ref().map(|current| &current.version)).await,
    };
    let version = written.map_err(|error| error.with(&saved))?.ok_or_else(|| changed(state))?.id;
    writer.set_digest(&state.key, Some(&digest::md5(&body.bytes))).await.map_err(|error| {
        error.with(&format!(
            "{saved}; the state was restored, but Terraform will refuse it until this command is run again"
        ))
    })?;
    let undo = Some(if plan.needs_copy { name } else { plan.current.clone() });
    Ok(Restored { version, copy, undo: undo.filter(|_| plan.current_serial.is_some() && !plan.already_current) })
}
