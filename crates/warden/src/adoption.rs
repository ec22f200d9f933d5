//! Reads the states of a bucket that is not watched yet, for `init`.

use std::collections::BTreeMap;

use rules::adoption::StateFacts;
use rules::{Cause, Finding, Location};
use tfstate::Document;

use crate::ports::Version;
use crate::states::{candidates, starts_like_a_state};
use crate::{Env, Result, join_limited};

/// By key, with a finding for each state whose accounts can't be told.
pub async fn look_at_states(env: &Env, scope: &Location) -> Result<(BTreeMap<String, StateFacts>, Vec<Finding>)> {
    let backend = env.backend(scope).await?;
    let listed = candidates(env, scope).await?;
    let look = async |(state, version): &(Location, Version)| -> Result<Option<(StateFacts, Option<String>)>> {
        if !starts_like_a_state(&*backend.states, &state.key, version).await? {
            return Ok(None);
        }
        let Some(body) = backend.states.read(&state.key, None).await? else { return Ok(None) };
        let (facts, problem) = match tfstate::parse(&body.bytes) {
            Ok(Document::State(parsed)) => (StateFacts::of(&parsed), None),
            Ok(Document::Encrypted(_)) => (StateFacts::default(), Some("OpenTofu encrypts it".into())),
            _ if !state.key.ends_with(".tfstate") => return Ok(None),
            Ok(Document::Empty) => (StateFacts::default(), None),
            Err(error) => (StateFacts::default(), Some(error.to_string())),
        };
        Ok(Some((StateFacts { kms_key: body.encryption.get("key").cloned(), ..facts }, problem)))
    };
    let mut states = BTreeMap::new();
    let mut unread = Vec::new();
    for ((state, _), looked) in listed.iter().zip(join_limited(8, listed.iter().map(&look)).await) {
        let problem = match looked {
            Ok(None) => None,
            Ok(Some((facts, problem))) => {
                states.insert(state.key.clone(), facts);
                problem
            }
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => Some(error.to_string()),
        };
        unread.extend(
            problem.map(|why| Finding::unchecked(state, "", Cause::Unreadable, format!("It was not read: {why}."))),
        );
    }
    Ok((states, unread))
}
