//! Finds out what goes with an object that was deleted with its data, and what the cloud still has of it.

use std::collections::BTreeSet;

use rules::drift::losses::{Loss, Remains, is_setting_of, query_for_remains};
use rules::estate::names::references;
use rules::finding::Related;
use rules::index::{NameFilter, usual};
use rules::resource_types::contents_of;
use rules::{Cause, Location};

use super::background::Sources;
use super::scan::{Outcome, Scan};
use super::scanner::Scanner;
use crate::join_limited;
use crate::ports::Version;
use crate::states::{Opened, open_candidate};
use crate::store::{NAMES_NAME, Names, load};

const DEPENDANTS_NAMED: usize = 100;

fn is_gone(scan: &Scan, index: usize) -> bool {
    scan.read(index).is_some_and(|read| read.reading.live.is_null())
}

/// Whatever can't be found out here only makes the finding shorter.
pub(super) async fn look_into_losses(scanner: &Scanner, scan: &mut Scan, sources: Sources<'_>) {
    let gone: Vec<_> = scan.chosen.iter().copied().filter(|index| is_gone(scan, *index)).collect();
    if gone.is_empty() {
        return;
    }
    let holding_data =
        scan.managed().filter(|(_, object)| contents_of(object.type_name(), &object.attributes.value()).is_some());
    let is_involved = |(index, parent): &(usize, &tfstate::Object)| {
        gone.contains(index) || gone.iter().any(|child| is_setting_of(scan.object(*child), parent))
    };
    let involved: Vec<_> = holding_data.filter(is_involved).map(|(index, _)| index).collect();
    // A setting's parent may be another job's to report.
    let unread = involved.iter().copied().filter(|index| matches!(scan.outcomes[*index], Outcome::Unread)).collect();
    scanner.read_all(scan, unread, None).await;
    let lost: Vec<_> = involved.into_iter().filter(|index| is_gone(scan, *index)).collect();
    let names: Vec<_> = lost.iter().map(|index| names_of(scan, *index)).collect();
    let elsewhere = dependants_elsewhere(scanner, sources, &scan.loaded.location, &names).await;
    let remains = join_limited(8, lost.iter().map(|index| remains_of(scanner, scan, *index))).await;
    for (((index, names), elsewhere), remains) in lost.into_iter().zip(names).zip(elsewhere).zip(remains) {
        let parent = scan.object(index);
        let settings = scan.managed().filter(|(_, object)| is_setting_of(object, parent));
        let settings: Vec<_> = settings.map(|(_, object)| object.address.to_string()).collect();
        let block = parent.address.resource.config_address();
        // A block depends on every instance of another, so that tells only where there is one.
        let is_alone =
            scan.managed().filter(|(_, object)| object.address.resource.config_address() == block).count() == 1;
        let by_code = scan.managed().filter(|(_, object)| is_alone && object.dependencies.contains(&block));
        let by_value = references(&scan.loaded.location, &scan.loaded.state, &names).into_iter().map(|one| one.address);
        let mut here: BTreeSet<_> = by_code.map(|(_, object)| object.address.to_string()).chain(by_value).collect();
        here.retain(|address| !settings.contains(address) && *address != parent.address.to_string());
        let state = scan.loaded.location.to_string();
        let here = here.into_iter().map(|address| Related { state: state.clone(), address: Some(address), from: None });
        let dependants = elsewhere.into_iter().chain(here).take(DEPENDANTS_NAMED).collect();
        scan.losses.insert(index, Loss { remains, settings, dependants });
    }
}

fn names_of(scan: &Scan, index: usize) -> BTreeSet<String> {
    scan.object(index)
        .attributes
        .texts(["id", "arn", "address", "endpoint"])
        .iter()
        .flatten()
        .map(|name| usual(name))
        .collect()
}

/// For each set of names, what refers to it in the other states.
async fn dependants_elsewhere(
    Scanner { env, .. }: &Scanner,
    sources: Sources<'_>,
    own: &Location,
    names: &[BTreeSet<String>],
) -> Vec<Vec<Related>> {
    let mut dependants = vec![Vec::new(); names.len()];
    if names.is_empty() {
        return dependants;
    }
    let Ok(index) = sources.index.states().await else { return dependants };
    let stored = async { load::<Names>(&*sources.deployment.reached()?.blobs, NAMES_NAME).await.ok()? };
    let Names(filters) = stored.await.unwrap_or_default();
    let keys: Vec<_> = names.iter().flatten().map(|name| NameFilter::key(name, &env.hasher)).collect();
    let may_refer = index.in_use().filter(|(state, facts)| {
        let filter = filters.get(*state).filter(|(etag, _)| *etag == facts.etag);
        *state != own && facts.exists() && filter.is_none_or(|(_, filter)| keys.iter().any(|key| filter.may_have(key)))
    });
    let look = async |state: &Location| match open_candidate(env, state, &Version::default()).await {
        Ok(Some(Opened::State(loaded))) => names.iter().map(|names| references(state, &loaded.state, names)).collect(),
        _ => Vec::new(),
    };
    let states: Vec<_> = may_refer.map(|(state, _)| state).collect();
    for of_a_state in join_limited(4, states.into_iter().map(&look)).await {
        for (all, found) in dependants.iter_mut().zip(of_a_state) {
            all.extend(found.into_iter().map(|one| Related {
                state: one.state.to_string(),
                address: Some(one.address),
                from: None,
            }));
        }
    }
    dependants
}

async fn remains_of(Scanner { env, reader, .. }: &Scanner, scan: &Scan, index: usize) -> Remains {
    let object = scan.object(index);
    let Some(target) = reader.target(scan, index) else { return Remains::Nothing };
    if let Some(arn) = object.id().filter(|_| object.type_name() == "aws_secretsmanager_secret") {
        return match reader.accounts.secret_deleted_at(target.role.as_deref(), &target.region, &arn).await {
            Ok(deleted) => deleted.map_or(Remains::Nothing, |deleted| Remains::of_a_secret(deleted, env.now())),
            Err(_) => Remains::Unknown,
        };
    }
    let Some(query) = query_for_remains(object.type_name(), &object.attributes.value()) else {
        return Remains::Nothing;
    };
    match reader.ask(&target, &query).await {
        Ok(answer) => answer.first().map(Remains::in_answer).unwrap_or_default(),
        // A data source that finds nothing fails.
        Err(failure) if failure.cause == Cause::ProviderFailed => Remains::Nothing,
        Err(_) => Remains::Unknown,
    }
}
