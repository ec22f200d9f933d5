//! Finds the states under a prefix, and opens them.

use rules::{Cause, Gap, Location, Missing, Scheme};
use tfstate::{Document, ParseError, State};

use crate::ports::{Body, States, Version};
use crate::{Env, Error, Result};

/// Larger objects are downloaded only if they start like a state.
const SNIFF_ABOVE: u64 = 1 << 20;

pub struct Loaded {
    pub location: Location,
    /// `None` for standard input, which has no locks or history.
    pub version: Option<Version>,
    pub state: State,
}

impl Loaded {
    pub fn etag(&self) -> &str {
        self.version.as_ref().map_or("", |version| &version.etag)
    }
}

/// What stands at a key that was to be scanned.
pub(crate) enum Opened {
    State(Box<Loaded>),
    /// Zero bytes: no state yet.
    Nothing,
    Unscannable(Gap),
}

pub fn missing(state: &Location) -> Error {
    if state.scheme == Scheme::File && !state.key.contains(['/', '.']) {
        return Error::NotFound(format!(
            "no file or folder here is called {state}; if it is a bucket, write s3://{state}"
        ));
    }
    let what = if state.scheme == Scheme::File { "path" } else { "bucket and key" };
    Error::NotFound(format!("{state} does not exist; check the {what}"))
}

pub(crate) fn none_under(scope: &Location) -> Error {
    Error::NotFound(format!("{}, or give a prefix that holds states", missing(scope)))
}

pub fn no_state(state: &Location, error: &ParseError) -> Error {
    Error::Invalid(format!("{state} is no state that tfwarden can read: {error}"))
}

/// The objects under a prefix that may be states.
pub async fn candidates(env: &Env, scope: &Location) -> Result<Vec<(Location, Version)>> {
    let listing = env.backend(scope).await?.states.list(&scope.key).await?;
    let found = listing.into_iter().map(|(key, version)| (scope.with_key(&key), version));
    Ok(found.filter(|(state, _)| scope.covers(state) && env.config.may_be_state(state)).collect())
}

pub(crate) async fn starts_like_a_state(states: &dyn States, key: &str, version: &Version) -> Result<bool> {
    if version.size <= SNIFF_ABOVE || key.ends_with(".tfstate") {
        return Ok(true);
    }
    let start = states.peek(key, Some(version.id.as_str()).filter(|id| !id.is_empty())).await?;
    Ok(tfstate::starts_like_a_state(&start))
}

pub async fn read(env: &Env, location: &Location) -> Result<Body> {
    env.backend(location).await?.states.read(&location.key, None).await?.ok_or_else(|| missing(location))
}

pub(crate) async fn open(env: &Env, location: &Location) -> Result<Opened> {
    let body = read(env, location).await?;
    open_bytes(location, Some(body.version), &body.bytes)
}

pub(crate) fn open_bytes(location: &Location, version: Option<Version>, bytes: &[u8]) -> Result<Opened> {
    Ok(match tfstate::parse(bytes) {
        // How a file was saved changes nothing that it says about the cloud.
        Ok(Document::State(State { refusal: Some(error @ ParseError::Invalid(_)), .. })) => {
            Opened::Unscannable(no_state(location, &error).gap(location, Missing::State))
        }
        Ok(Document::State(state)) => Opened::State(Box::new(Loaded { location: location.clone(), version, state })),
        Ok(Document::Empty) => Opened::Nothing,
        Ok(Document::Encrypted(_)) => Opened::Unscannable(Gap {
            about: location.clone(),
            missing: Missing::State,
            cause: Cause::Encrypted,
            detail: "OpenTofu encrypts this state, so it can't be scanned for drift. Its versions are still checked."
                .into(),
        }),
        Err(error) if error.is_our_limit() => {
            Opened::Unscannable(no_state(location, &error).gap(location, Missing::State))
        }
        Err(error) => return Err(no_state(location, &error)),
    })
}

/// `None` for an object that turns out to be no state, in a bucket that holds other things too.
pub(crate) async fn open_candidate(env: &Env, state: &Location, version: &Version) -> Result<Option<Opened>> {
    let states = env.backend(state).await?.states;
    let opened = async {
        if !starts_like_a_state(&*states, &state.key, version).await? {
            return Ok(None);
        }
        let body = read(env, state).await?;
        match open_bytes(state, Some(body.version), &body.bytes) {
            opened if state.key.ends_with(".tfstate") => opened.map(Some),
            Err(error) if tfstate::is_a_broken_state(&body.bytes) => Err(error),
            Err(_) | Ok(Opened::Nothing) => Ok(None),
            Ok(opened) => Ok(Some(opened)),
        }
    };
    match opened.await {
        Err(Error::NotFound(_)) => Ok(None),
        Err(error) if !error.is_transient() => Ok(Some(Opened::Unscannable(error.gap(state, Missing::State)))),
        other => other,
    }
}

/// The watched buckets, and the state's own. A local file brings no folder with it.
pub(crate) fn scopes_around(env: &Env, state: &Location) -> Vec<Location> {
    let mut scopes: Vec<_> = env.config.buckets().cloned().collect();
    let is_apart = state.scheme != Scheme::File && !scopes.iter().any(|scope| scope.covers(state));
    scopes.extend(is_apart.then(|| state.with_key("")));
    scopes
}
