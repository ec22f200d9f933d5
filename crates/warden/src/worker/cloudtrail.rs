//! Follows CloudTrail: reads again just the resources that a write call named, and says who made the call.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rules::cloudtrail::{Call, is_management_event, name_hash, name_hashes};
use rules::drift::could_have_made;
use rules::finding::Observation;
use rules::index::IndexedStates;
use rules::overview::CallRecord;
use rules::plan::cache::SETTLING;
use rules::{Location, Span, Summary, short_hash};
use serde_json::Value;
use tokio::time::Instant;

use super::context::{Looked, Worker};
use crate::concurrent::PARALLEL_CALLS;
use crate::drift::{Outcome, Scan, ScanObservation};
use crate::estate::made_key;
use crate::findings::outbox::Batch;
use crate::ports::{ApiCall, Job, Version};
use crate::queue::postpone;
use crate::states::{Opened, open_candidate};
use crate::store::{FeedHealth, LastCall, Maker, SeenCall, Unmatched, additions_prefix, state_key};
use crate::{Deployed, Result, first_error, join_limited};

/// Time for an apply that holds no lock, or one in a sibling's state, to write its state.
const AFTER_TERRAFORM: Duration = Duration::from_secs(180);
const OLDEST_LISTING: Span = Span::minutes(10);
/// With a call's own 2,000 at most, this many hashes fit a message on the queue.
const HASHES_IN_A_JOB: usize = 3000;

/// Takes a burst of records together, so that each state is read and alerted once.
#[tracing::instrument(skip_all, fields(records = records.len()))]
pub async fn follow(worker: &Worker, records: &[Value], deadline: Option<Instant>) -> Result<()> {
    let Deployed { env, store, queue, .. } = &worker.deployed;
    let now = env.now();
    let own_roles = env.config.deployment.as_ref().map_or(&[][..], |deployment| &deployment.roles);
    let read = records.iter().filter_map(|record| Call::read(record, own_roles).ok());
    let calls: BTreeMap<_, _> = read.map(|call| (short_hash([&call.id]), call)).collect();
    let only_using: BTreeSet<_> = calls.iter().filter(|(_, call)| call.only_uses).map(|(id, _)| id.clone()).collect();
    let seen = first_error(join_limited(PARALLEL_CALLS, calls.keys().map(|id| store.value::<SeenCall>(id))).await)?;
    if env.config.drift.unmanaged {
        note_makers(&worker.deployed, calls.values()).await?;
    }
    let hashed = |(id, call): (String, Call)| {
        let name_hashes = call.names.iter().map(|name| name_hash(&env.hasher, &call.service, name)).collect();
        let addition = call.addition(&env.hasher, now);
        let Call { account, region, actor, by_terraform, service, .. } = call;
        (ApiCall { id, account, region, actor, name_hashes, by_terraform, addition }, service)
    };
    let unseen = calls.into_iter().zip(seen).filter(|(_, seen)| seen.is_none());
    let (calls, services): (Vec<_>, Vec<_>) = unseen.map(|(call, _)| hashed(call)).unzip();
    if !calls.is_empty() {
        let mut index = worker.index.listed_since(OLDEST_LISTING.before(now)).await?;
        // A call may name a resource that was applied since the last listing.
        let changing: Vec<_> = calls.iter().filter(|call| !only_using.contains(&call.id)).cloned().collect();
        let names_nothing = |call: &ApiCall| !call.by_terraform && !is_matched(&index, call);
        if changing.iter().any(names_nothing) && listing_gap(&index).after(index.at) <= now {
            index = worker.index.listed_since(now).await?;
        }
        // A call that only quotes a managed role or key has changed something else, which may be managed too.
        let is_placed = |(call, service): &(&ApiCall, &String)| {
            only_using.contains(&call.id)
                || index
                    .to_scan()
                    .any(|(_, facts)| call.name_hashes.iter().any(|hash| facts.has_name_in(service, hash)))
        };
        let unmatched: Vec<_> = calls.iter().zip(&services).filter(|call| !is_placed(call)).collect();
        note_unmatched(&worker.deployed, &unmatched).await?;
        note_creations(&worker.deployed, &index, &calls).await?;
        if index.at < now {
            let later = match_jobs(changing.iter().filter(|call| !is_matched(&index, call)), now);
            queue.send(&later, listing_gap(&index).as_std().max(AFTER_TERRAFORM)).await?;
        }
        act_on(worker, &index, &changing, deadline).await?;
        first_error(join_limited(PARALLEL_CALLS, calls.iter().map(|call| store.set(&call.id, SeenCall(now)))).await)?;
    }
    // Noting a feed writes to our table, which a trail may log as a data event in turn.
    let management = records.iter().filter(|record| is_management_event(record));
    let feeds: BTreeSet<_> =
        management.filter_map(|r| r["recipientAccountId"].as_str().zip(r["awsRegion"].as_str())).collect();
    first_error(
        join_limited(4, feeds.iter().map(|(account, region)| note_feed(&worker.deployed, account, region))).await,
    )
    .map(drop)
}

pub(super) async fn match_again(
    worker: &Worker,
    calls: &[ApiCall],
    received: Timestamp,
    deadline: Option<Instant>,
) -> Result<()> {
    act_on(worker, &*worker.index.listed_since(received).await?, calls, deadline).await
}

/// The least time between listings for unmatched calls: a second for every ten states. Most calls in an account name
/// nothing managed, and this keeps their cost from growing with the estate.
fn listing_gap(index: &IndexedStates) -> Span {
    Span::seconds(i64::try_from(index.states.len() / 10).unwrap_or(i64::MAX)).min(OLDEST_LISTING)
}

fn is_matched(index: &IndexedStates, call: &ApiCall) -> bool {
    index.to_scan().any(|(_, facts)| call.name_hashes.iter().any(|hash| facts.has_name(hash)))
}

fn match_jobs<'a>(calls: impl Iterator<Item = &'a ApiCall>, received: Timestamp) -> Vec<Job> {
    let mut parts = BTreeMap::<usize, Vec<ApiCall>>::new();
    let mut used = 0;
    for call in calls.filter(|call| !call.name_hashes.is_empty()) {
        parts.entry(used / HASHES_IN_A_JOB).or_default().push(call.clone());
        // Its actor takes as much room as 30 hashes, and its values as much as 20.
        used += call.name_hashes.len() + 50;
    }
    parts.into_values().map(|calls| Job::Match { calls, received }).collect()
}

async fn note_makers(Deployed { env, store, .. }: &Deployed, calls: impl Iterator<Item = &Call>) -> Result<()> {
    let mut makers = BTreeMap::new();
    for call in calls.filter(|call| !call.by_terraform) {
        let maker = Maker { actor: call.actor.clone(), at: env.now() };
        makers.extend(call.made(&env.hasher).into_iter().map(|key| (key, maker.clone())));
    }
    first_error(join_limited(PARALLEL_CALLS, makers.iter().map(|(key, maker)| store.set(key, maker.clone()))).await)
        .map(drop)
}

async fn note_unmatched(Deployed { env, store, .. }: &Deployed, calls: &[(&ApiCall, &String)]) -> Result<()> {
    let mut counts = BTreeMap::<(&str, &str), u64>::new();
    calls.iter().for_each(|(call, service)| *counts.entry((&call.account, service)).or_default() += 1);
    for ((account, service), count) in counts {
        let add = |known: Option<&Unmatched>| {
            let count = known.map_or(0, |known| known.count) + count;
            Some(Unmatched { account: account.into(), service: service.into(), count, last: env.now() })
        };
        store.update(&short_hash([account, service]), add).await?;
    }
    Ok(())
}

/// Should the apply never finish, this tells what it made.
async fn note_creations(
    Deployed { env, store, .. }: &Deployed,
    index: &IndexedStates,
    calls: &[ApiCall],
) -> Result<()> {
    const NAMES_NOTED: usize = 50;
    let creates = |name: &String| {
        ["Create", "Run", "Allocate", "Put", "Register", "Request"]
            .iter()
            .any(|verb| name.rsplit(':').next().is_some_and(|name| name.starts_with(verb)))
    };
    let is_new = |hash: &&String| !index.to_scan().any(|(_, facts)| facts.has_name(hash));
    let mut made = BTreeMap::new();
    for call in calls.iter().filter(|call| call.by_terraform && call.actor.call.as_ref().is_some_and(creates)) {
        let at = call.actor.when.unwrap_or(env.now());
        made.extend(call.name_hashes.iter().filter(is_new).take(NAMES_NOTED).map(|hash| (made_key(hash), at)));
    }
    first_error(join_limited(PARALLEL_CALLS, made.iter().map(|(key, at)| store.set(key, LastCall(*at)))).await)
        .map(drop)
}

async fn note_feed(Deployed { env, store, .. }: &Deployed, account: &str, region: &str) -> Result<()> {
    let now = env.now();
    let beat = |known: Option<&FeedHealth>| {
        let from = known.filter(|known| known.is_alive(now)).map_or(now, |known| known.from);
        Some(FeedHealth { account: account.into(), region: region.into(), from, last: now })
    };
    store.update(&short_hash([account, region]), beat).await.map(drop)
}

/// Rechecks each state that the calls name, now and again once AWS has settled.
async fn act_on(worker: &Worker, index: &IndexedStates, calls: &[ApiCall], deadline: Option<Instant>) -> Result<()> {
    let Deployed { env, store, queue, .. } = &worker.deployed;
    let mut rechecks = BTreeMap::<(&Location, bool), Vec<ApiCall>>::new();
    let mut additions = BTreeMap::new();
    for call in calls {
        for (state, facts) in index.to_scan() {
            let shared: BTreeSet<_> = call.name_hashes.iter().filter(|hash| facts.has_name(hash)).cloned().collect();
            let keys = shared.iter().map(|hash| additions_prefix(hash) + &call.id);
            additions.extend(keys.filter_map(|key| Some((key, call.addition.clone()?))));
            if !shared.is_empty() {
                rechecks.entry((state, call.by_terraform)).or_default().push(ApiCall {
                    name_hashes: shared,
                    addition: None,
                    ..call.clone()
                });
            }
        }
    }
    // Trust is withdrawn before anything slow happens.
    let named: BTreeSet<_> = rechecks.values().flatten().flat_map(|call| &call.name_hashes).collect();
    first_error(join_limited(PARALLEL_CALLS, named.iter().map(|hash| store.set(hash, LastCall(env.now())))).await)?;
    first_error(join_limited(PARALLEL_CALLS, additions.iter().map(|(key, one)| store.set(key, one.clone()))).await)?;
    let act = async |((state, by_terraform), calls): (&(&Location, bool), &Vec<ApiCall>)| {
        if !by_terraform {
            recheck(worker, state, calls, 0, deadline).await?;
        }
        let later = Job::Recheck { state: (*state).clone(), calls: calls.clone(), postponed: 0 };
        queue.send(&[later], if *by_terraform { AFTER_TERRAFORM } else { SETTLING.as_std() }).await
    };
    first_error(join_limited(4, rechecks.iter().map(&act)).await).map(drop)
}

pub(super) async fn recheck(
    worker: &Worker,
    state: &Location,
    calls: &[ApiCall],
    postponed: u32,
    deadline: Option<Instant>,
) -> Result<Summary> {
    let Deployed { env, store, findings, queue, .. } = &worker.deployed;
    let loaded_at = env.now();
    let Some(Opened::State(loaded)) = open_candidate(env, state, &Version::default()).await? else {
        return Ok(Summary::default());
    };
    let mut scan = Scan::new(env, *loaded, |_| true);
    let mut named_by = BTreeMap::<String, Vec<&ApiCall>>::new();
    let mut chosen = BTreeSet::new();
    for (index, object) in scan.managed() {
        let own = name_hashes(&env.hasher, object.type_name(), &object.attributes.value());
        let here = |call: &&ApiCall| scan.place(index).may_be_in(object.type_name(), &call.account, &call.region);
        let naming: Vec<_> = calls.iter().filter(here).filter(|call| !call.name_hashes.is_disjoint(&own)).collect();
        if !naming.is_empty() {
            chosen.insert(index);
            named_by.insert(object.address.to_string(), naming);
        }
    }
    scan.choose(|_, index| chosen.contains(&index));
    for call in calls {
        let named = named_by.iter().filter(|(_, naming)| naming.contains(&call));
        let addresses: Vec<_> = named.map(|(address, _)| address.clone()).take(10).collect();
        if !addresses.is_empty() {
            let record = CallRecord {
                at: call.actor.when.unwrap_or(loaded_at),
                state: state.clone(),
                addresses,
                actor: call.actor.clone(),
            };
            store.set(&format!("{}#{}", call.id, state_key(state)), record).await?;
        }
    }
    let must_wait = !matches!(worker.examine(&mut scan, postponed, deadline).await?, Looked::Done);
    if must_wait || !scan.chosen_with(|outcome| matches!(outcome, Outcome::OutOfTime)).is_empty() {
        let again = Job::Recheck { state: state.clone(), calls: calls.into(), postponed: postponed + 1 };
        postpone(&**queue, again, postponed).await?;
    }
    if must_wait {
        return Ok(Summary::default());
    }
    let mut verdicts = scan.verdicts(env);
    for found in &mut verdicts.drifted {
        let naming = found.finding.address.as_ref().and_then(|address| named_by.get(address)).into_iter().flatten();
        let able = naming.filter(|call| could_have_made(&call.actor, &found.finding, &found.evidence));
        found.finding.actor = able.max_by_key(|call| call.actor.when).map(|call| call.actor.clone());
    }
    // A read of a few resources says nothing about the others, or about coverage.
    let batch = Batch::new(format!("look {}", state_key(state)));
    let seen = ScanObservation::new(env, &scan, verdicts.drifted, loaded_at, &|_| false).with_applies(calls).await;
    findings.observe(state, &seen, &batch).await?;
    worker.offer_to_revert(state, seen.found(), calls.first().map_or("", |call| &call.id)).await?;
    findings.outbox.send(&batch).await.map(|()| verdicts.summary)
}
