//! `record`: stores what is known of the code behind a state.

use std::time::Duration;

use rules::Location;
use rules::code::KnownCode;

use crate::ports::Job;
use crate::states::{Loaded, Opened, open};
use crate::store::{code_name, save};
use crate::{Deployed, Error, Result};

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
        queue.send(&[Job::run(uuid::Uuid::new_v4().to_string(), Some(state.clone()))], Duration::ZERO).await?;
    }
    Ok(code)
}
