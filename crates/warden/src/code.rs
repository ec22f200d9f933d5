//! Stores and fetches what is known of the code behind a state.

use rules::Location;
use rules::code::KnownCode;

use crate::ports::Blobs;
use crate::states::{Loaded, Opened, open};
use crate::store::{code_name, load, save};
use crate::worker::Job;
use crate::{Deployed, Error, Result};

pub async fn recorded(blobs: &dyn Blobs, state: &Location) -> Result<Option<KnownCode>> {
    match load(blobs, &code_name(state)).await {
        // Facts that can't be read hide nothing.
        Err(error) if !error.is_transient() => {
            tracing::warn!("the recorded code of {state} was not used: {error}");
            Ok(None)
        }
        loaded => loaded,
    }
}

/// `describe` says what the code is, given the state that it was applied to.
pub async fn record(
    Deployed { env, findings, blobs, queue, .. }: &Deployed,
    state: &Location,
    describe: impl AsyncFnOnce(&Loaded) -> KnownCode,
) -> Result<KnownCode> {
    if !env.config.watches(state) {
        return Err(Error::Invalid(format!("the deployment does not watch {state}")));
    }
    let Opened::State(loaded) = open(env, state).await? else {
        return Err(Error::Invalid(format!("{state} can't be scanned, so there is nothing to record for it")));
    };
    let code = describe(&loaded).await;
    save(&**blobs, &code_name(state), &code).await.map_err(|error| match error {
        Error::Denied(_) => error.with("; recording needs the module's recorder policy"),
        other => other,
    })?;
    if findings.open(Some(state)).await?.iter().any(|open| open.finding.is_drift()) {
        queue.send(&[Job::run(uuid::Uuid::new_v4().to_string(), Some(state.clone()))], Default::default()).await?;
    }
    Ok(code)
}
