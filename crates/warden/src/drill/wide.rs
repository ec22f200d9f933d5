//! `drill --wide`: reads one object of each type in each account, to learn what a scan would leave unchecked.

use std::collections::{BTreeMap, BTreeSet};

use rules::arn::account_of_arn;
use rules::drill::TypeRead;
use rules::index::IndexedStates;

use crate::Result;
use crate::drift::{Outcome, Scan};
use crate::ports::Version;
use crate::states::{Opened, open_candidate};
use crate::worker::Worker;

/// The accounts that the states' resources are in.
pub(super) fn accounts_in(states: &IndexedStates) -> BTreeSet<String> {
    let resources = states.to_scan().flat_map(|(_, facts)| &facts.resources);
    let accounts = resources.filter_map(|resource| account_of_arn(resource.arn.as_ref()?));
    accounts.filter(|account| rules::arn::is_account(account)).map(String::from).collect()
}

pub(super) async fn read_one_of_each(worker: &Worker, states: &IndexedStates) -> Result<Vec<TypeRead>> {
    let env = &worker.deployed.env;
    let mut reads = BTreeMap::<(String, String), TypeRead>::new();
    let mut seen_in_the_index = BTreeSet::new();
    for (state, facts) in states.to_scan() {
        let known = seen_in_the_index.len();
        seen_in_the_index.extend(facts.resources.iter().map(|resource| {
            (resource.arn.as_deref().and_then(account_of_arn).unwrap_or(&facts.account), &resource.type_name)
        }));
        if seen_in_the_index.len() == known {
            continue;
        }
        let Some(Opened::State(loaded)) = open_candidate(env, state, &Version::default()).await? else { continue };
        let mut scan = Scan::new(env, *loaded, |object| object.is_current_managed());
        let mut firsts = BTreeMap::new();
        for (index, object) in scan.managed().filter(|(_, object)| !scan.context(env).ignores(object)) {
            let account = scan.place(index).account.clone().unwrap_or_else(|| facts.account.clone());
            firsts.entry((account, object.type_name().to_string())).or_insert(index);
        }
        firsts.retain(|key, _| !reads.contains_key(key));
        scan.choose(|_, index| firsts.values().any(|first| *first == index));
        worker.scanner.first_pass(&mut scan, None).await;
        for (key, index) in firsts {
            let failure = match scan.outcome(index) {
                Outcome::Failed(failure) => Some(failure),
                Outcome::Read(read) => read.failures.first().map(|(_, failure)| failure),
                _ => continue,
            };
            let failure = failure.map(|failure| (failure.cause, failure.text.as_str()));
            reads.insert(key.clone(), TypeRead::new(key.0, key.1, failure));
        }
    }
    Ok(reads.into_values().collect())
}
