//! `owner`. The index says which states may have a name, and only those, and any written since, are opened.

use std::collections::{BTreeMap, BTreeSet};

use rules::estate::names::{Match, NameFilter, owners, references, usual};
use rules::{Finding, Location};
use serde::Serialize;

use super::index::saved;
use crate::ports::{Blobs, Version};
use crate::states::{Opened, candidates, none_under, open_candidate};
use crate::store::{NAMES_NAME, Names};
use crate::{Env, Error, Result, first_error, join_limited};

const STATES_AT_ONCE: usize = 32;

/// The field names are public.
#[derive(Default, Serialize)]
pub struct Owners {
    pub owners: Vec<Match>,
    pub references: Vec<Match>,
    #[serde(skip)]
    pub states: usize,
    #[serde(skip)]
    pub unread: Vec<Finding>,
}

pub async fn owner(env: &Env, blobs: Option<&dyn Blobs>, scopes: &[Location], text: &str) -> Result<Owners> {
    let wanted = usual(text);
    if wanted.is_empty() {
        return Err(Error::Invalid("give an id, an ARN or a name".into()));
    }
    let listings = futures::future::try_join_all(scopes.iter().map(|scope| candidates(env, scope)));
    let (listed, Names(indexed)) = futures::try_join!(listings, saved(blobs, NAMES_NAME))?;
    let listed: BTreeMap<_, _> = listed.into_iter().flatten().collect();
    if let Some(scope) = scopes.first().filter(|_| listed.is_empty()) {
        return Err(none_under(scope));
    }
    let is_current =
        |(state, (etag, _)): &(Location, (String, _))| listed.get(state).is_some_and(|version| version.etag == *etag);
    let mut filters: BTreeMap<_, _> =
        indexed.into_iter().filter(is_current).map(|(state, (_, names))| (state, names)).collect();
    let having = |filters: &BTreeMap<Location, NameFilter>, names: &BTreeSet<String>| -> Vec<(&Location, &Version)> {
        let keys: Vec<_> = names.iter().map(|name| NameFilter::key(name, &env.hasher)).collect();
        let may_have =
            |state: &Location| filters.get(state).is_none_or(|filter| keys.iter().any(|key| filter.may_have(key)));
        listed.iter().filter(|(state, _)| !state.is_named_as_backup() && may_have(state)).collect()
    };

    let (mut answer, mut names) =
        (Owners { states: listed.len(), ..Owners::default() }, BTreeSet::from([wanted.clone()]));
    let first = having(&filters, &names);
    let look = first.iter().map(|(state, version)| async {
        Ok(match open_candidate(env, state, version).await? {
            Some(Opened::State(loaded)) => {
                let filter = filters.get(*state).cloned().unwrap_or_else(|| NameFilter::of(&loaded.state, &env.hasher));
                (filter, owners(state, &loaded.state, &wanted), None)
            }
            Some(Opened::Unscannable(unread)) => (NameFilter::default(), Vec::new(), Some(unread.finding(state))),
            _ => Default::default(),
        })
    });
    let looked = first_error(join_limited(STATES_AT_ONCE, look).await)?;
    for ((state, _), (filter, found, unread)) in first.into_iter().zip(looked) {
        filters.insert(state.clone(), filter);
        answer.unread.extend(unread);
        for (owner, other_names) in found {
            answer.owners.push(owner);
            names.extend(other_names);
        }
    }
    let look = having(&filters, &names).into_iter().map(|(state, version)| async {
        Ok(match open_candidate(env, state, version).await? {
            Some(Opened::State(loaded)) => references(state, &loaded.state, &names),
            _ => Vec::new(),
        })
    });
    answer.references = first_error(join_limited(STATES_AT_ONCE, look).await)?.into_iter().flatten().collect();
    let owning: BTreeSet<_> = answer.owners.iter().map(|owner| (owner.state.clone(), owner.address.clone())).collect();
    answer.references.retain(|one| !owning.contains(&(one.state.clone(), one.address.clone())));
    answer
        .owners
        .iter_mut()
        .chain(&mut answer.references)
        .for_each(|one| one.owner = env.config.settings(&one.state).owner);
    Ok(answer)
}
