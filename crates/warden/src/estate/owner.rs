//! `owner`. The index says which states may have a name, and only those, and any written since, are opened.

use std::collections::{BTreeMap, BTreeSet};

use rules::estate::names::{Match, owners, references};
use rules::index::{NameFilter, usual};
use rules::{Gap, Location};
use serde::Serialize;

use crate::ports::Version;
use crate::states::{Opened, candidates, none_under, open_candidate};
use crate::store::{NAMES_NAME, Names, load};
use crate::{Env, Error, MaybeDeployed, Result, first_error, join_limited};

const STATES_AT_ONCE: usize = 32;

/// The field names are public.
#[derive(Default, Serialize)]
pub struct Owners {
    pub owners: Vec<Match>,
    pub references: Vec<Match>,
    #[serde(skip)]
    pub states: usize,
    #[serde(skip)]
    pub unread: Vec<Gap>,
}

pub async fn owner(env: &Env, deployment: &MaybeDeployed, scopes: &[Location], text: &str) -> Result<Owners> {
    let wanted = usual(text);
    if wanted.is_empty() {
        return Err(Error::Invalid("give an id, an ARN or a name".into()));
    }
    let listings = futures::future::try_join_all(scopes.iter().map(|scope| candidates(env, scope)));
    // Without these, every state is opened, and the answer is the same.
    let stored = async { load::<Names>(&*deployment.reached()?.blobs, NAMES_NAME).await.ok()? };
    let (listed, stored) = futures::join!(listings, stored);
    let Names(indexed) = stored.unwrap_or_default();
    let listed: BTreeMap<_, _> = listed?.into_iter().flatten().collect();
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

    let mut answer = Owners { states: listed.len(), ..Owners::default() };
    let mut names = BTreeSet::from([wanted.clone()]);
    let first = having(&filters, &names);
    let look = first.iter().map(|(state, version)| async {
        Ok(match open_candidate(env, state, version).await? {
            Some(Opened::State(loaded)) => {
                let filter = filters.get(*state).cloned().unwrap_or_else(|| NameFilter::of(&loaded.state, &env.hasher));
                (filter, owners(state, &loaded.state, &wanted), None)
            }
            Some(Opened::Unscannable(gap)) => (NameFilter::default(), Vec::new(), Some(gap)),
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
            Some(Opened::State(loaded)) => Ok(references(state, &loaded.state, &names)),
            Some(Opened::Unscannable(gap)) => Err(gap),
            _ => Ok(Vec::new()),
        })
    });
    for found in first_error(join_limited(STATES_AT_ONCE, look).await)? {
        match found {
            Ok(references) => answer.references.extend(references),
            Err(gap) => answer.unread.push(gap),
        }
    }
    let owning: BTreeSet<_> = answer.owners.iter().map(|owner| (owner.state.clone(), owner.address.clone())).collect();
    answer.references.retain(|one| !owning.contains(&(one.state.clone(), one.address.clone())));
    answer
        .owners
        .iter_mut()
        .chain(&mut answer.references)
        .for_each(|one| one.owner = env.config.settings(&one.state).owner);
    Ok(answer)
}
