//! `record`: stores what is known of the code behind a state.

use std::time::Duration;

use rules::code::KnownCode;
use rules::version::{Unsaved, unsaved};
use rules::{Finding, Location};
use tfstate::State;

use crate::ports::Job;
use crate::states::{Loaded, Opened, open};
use crate::store::{code_name, save};
use crate::{Deployed, Error, Result};

/// Compares the state that an apply left in a file with the one in the backend, and tells the deployment what is missing.
pub async fn record_unsaved(
    Deployed { env, queue, .. }: &Deployed,
    state: &Location,
    errored: State,
    describe: impl FnOnce(&Loaded) -> KnownCode,
) -> Result<Option<Finding>> {
    let current = match open(env, state).await {
        Ok(Opened::State(loaded)) => loaded.state,
        Ok(Opened::Unscannable(gap)) => return Err(gap.into()),
        Ok(Opened::Nothing) | Err(Error::NotFound(_)) => State::default(),
        Err(error) => return Err(error),
    };
    let errored = Loaded { location: state.clone(), version: None, state: errored };
    let mut settings = env.config.settings(state);
    settings.learn(describe(&errored), "");
    let Some(Unsaved { finding, objects }) = unsaved(state, &current, &errored.state, &settings, &env.hasher) else {
        return Ok(None);
    };
    if env.config.watches(state) {
        queue
            .send(&[Job::Unsaved { state: state.clone(), finding: finding.clone().into(), objects }], Duration::ZERO)
            .await?;
    }
    Ok(Some(finding))
}

/// `None` if no apply has written the state yet. `describe` says what the code is, given the state that it was applied to.
pub async fn record(
    Deployed { env, findings, blobs, queue, .. }: &Deployed,
    state: &Location,
    describe: impl AsyncFnOnce(&Loaded) -> KnownCode,
) -> Result<Option<KnownCode>> {
    if !env.config.watches(state) {
        return Err(Error::Invalid(format!("the deployment does not watch {state}")));
    }
    let loaded = match open(env, state).await {
        Ok(Opened::State(loaded)) => loaded,
        Ok(Opened::Nothing) | Err(Error::NotFound(_)) => return Ok(None),
        Ok(_) => return Err(Error::Invalid(format!("{state} can't be scanned, so there is nothing to record for it"))),
        Err(error) => return Err(error),
    };
    let code = describe(&loaded).await;
    save(&**blobs, &code_name(state), &code).await.map_err(|error| match error {
        Error::Denied(_) => error.with("; recording needs the module's recorder policy"),
        other => other,
    })?;
    if findings.open(Some(state)).await?.iter().any(|open| open.finding.is_drift()) {
        queue.send(&[Job::run(uuid::Uuid::new_v4().to_string(), Some(state.clone()))], Duration::ZERO).await?;
    }
    Ok(Some(code))
}
