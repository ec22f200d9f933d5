//! Follows CloudTrail: reads again just the resources that a write call named, and says who made the call.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rules::drift::vouch::{HEARTBEAT_GAP, SETTLING};
use rules::overview::Event;
use rules::trail::{Call, handle, name_hashes};
use rules::{Actor, Location, Severity, Span, Summary, short_hash};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::jobs::{Job, Worker};
use super::scan::Scan;
use super::scanner::Opened;
use crate::ports::Version;
use crate::records::{Record, key_of, unchanged};
use crate::{Deployed, PARALLEL_CALLS, Result, first_error, join_limited};

/// Time for an apply that holds no lock, or one in a sibling's state, to write its state.
const AFTER_TERRAFORM: Duration = Duration::from_secs(180);
const FEED_MEMORY: Span = Span::hours(8 * 24);

/// One write call, without its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiCall {
    pub id: String,
    pub account: String,
    pub actor: Actor,
    /// Only those that some state has too.
    #[serde(rename = "handles")]
    pub name_hashes: BTreeSet<String>,
}

/// A call that named managed resources. It stays in the timeline even if the change was undone before any read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    at: Timestamp,
    state: Location,
    addresses: Vec<String>,
    actor: Actor,
}

impl Record for Change {
    const PARTITION: &'static str = "change";

    fn expires(&self) -> Option<Timestamp> {
        Some(Span::hours(14 * 24).after(self.at))
    }
}

impl From<Change> for Event {
    fn from(Change { at, state, addresses, actor }: Change) -> Event {
        let address = Some(addresses.join(", "));
        Event {
            at,
            what: "API call".into(),
            severity: Severity::Info,
            state: state.to_string(),
            address,
            actor: Some(actor),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unmatched {
    pub account: String,
    pub service: String,
    pub count: u64,
    pub last: Timestamp,
}

impl Record for Unmatched {
    const PARTITION: &'static str = "unmatched";
}

/// When a call last named the resource whose handle is the key.
#[derive(Serialize, Deserialize)]
pub(super) struct LastCall(pub Timestamp);

impl Record for LastCall {
    const PARTITION: &'static str = "named";

    fn expires(&self) -> Option<Timestamp> {
        Some(FEED_MEMORY.after(self.0))
    }
}

/// Records from one account and region have kept coming since `from`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FeedHealth {
    pub account: String,
    pub region: String,
    pub from: Timestamp,
    pub last: Timestamp,
}

impl Record for FeedHealth {
    const PARTITION: &'static str = "alive";
}

#[derive(Serialize, Deserialize)]
struct Seen(Timestamp);

impl Record for Seen {
    const PARTITION: &'static str = "seen";

    fn expires(&self) -> Option<Timestamp> {
        Some(Span::hours(25).after(self.0))
    }
}

impl Deployed {
    /// Changes a record that other workers may be changing too.
    async fn update<T: Record>(&self, key: &str, change: impl Fn(Option<&T>) -> T) -> Result<()> {
        for _ in 0..10 {
            let stored = self.book.get::<T>(key).await?;
            let value = change(stored.as_ref().map(|stored| &stored.value));
            if self.book.put(key, &value, unchanged(stored.as_ref())).await?.is_some() {
                return Ok(());
            }
        }
        Err(crate::Error::Unavailable(format!("the record {key} keeps changing")))
    }

    async fn note_alive(&self, account: &str, region: &str) -> Result<()> {
        let now = self.now();
        let beat = |known: Option<&FeedHealth>| {
            let from = known.filter(|known| HEARTBEAT_GAP.after(known.last) >= now).map_or(now, |known| known.from);
            FeedHealth { account: account.into(), region: region.into(), from, last: now }
        };
        self.update(&short_hash([account, region]), beat).await
    }
}

impl Worker {
    /// Takes a burst of records together, so that each state is read and alerted once.
    pub async fn follow(&self, records: &[Value], deadline: Option<Instant>) -> Result<()> {
        let (deployed, now) = (&self.deployed, self.deployed.now());
        let own_roles = deployed.config.deployment.as_ref().map_or(&[][..], |deployment| &deployment.roles);
        let calls: BTreeMap<_, _> = records
            .iter()
            .filter_map(|r| Call::read(r, own_roles).ok())
            .map(|call| (short_hash([&call.id]), call))
            .collect();
        let seen =
            first_error(join_limited(PARALLEL_CALLS, calls.keys().map(|id| deployed.book.value::<Seen>(id))).await)?;
        let calls: Vec<_> = calls.iter().zip(seen).filter(|(_, seen)| seen.is_none()).map(|(call, _)| call).collect();
        let index = if calls.is_empty() { Default::default() } else { self.index().await? };
        let mut looks = BTreeMap::<(&Location, bool), Vec<ApiCall>>::new();
        let mut unmatched = BTreeMap::<(&str, &str), u64>::new();
        for (id, call) in &calls {
            let named: BTreeSet<_> =
                call.names.iter().map(|name| handle(&deployed.hasher, &call.service, name)).collect();
            let mut matched = false;
            for (state, entry) in &index.states {
                let name_hashes: BTreeSet<_> =
                    named.iter().filter(|handle| entry.name_hashes.contains(*handle)).cloned().collect();
                if !name_hashes.is_empty() {
                    let mention = ApiCall {
                        id: (*id).clone(),
                        account: call.account.clone(),
                        actor: call.actor.clone(),
                        name_hashes,
                    };
                    looks.entry((state, call.by_terraform)).or_default().push(mention);
                    matched = true;
                }
            }
            if !matched {
                *unmatched.entry((&call.account, &call.service)).or_default() += 1;
            }
        }
        // Trust is withdrawn before anything slow happens.
        let (named, at): (BTreeSet<_>, _) =
            (looks.values().flatten().flat_map(|mention| &mention.name_hashes).collect(), LastCall(now));
        first_error(join_limited(PARALLEL_CALLS, named.iter().map(|handle| deployed.book.set(handle, &at))).await)?;
        for ((account, service), count) in unmatched {
            let add = |known: Option<&Unmatched>| Unmatched {
                account: account.into(),
                service: service.into(),
                count: known.map_or(0, |known| known.count) + count,
                last: now,
            };
            deployed.update(&short_hash([account, service]), add).await?;
        }
        let follow = async |((state, by_terraform), mentions): (&(&Location, bool), &Vec<ApiCall>)| {
            if !by_terraform {
                self.look(state, mentions, 0, deadline).await?;
            }
            let later = Job::Look { state: (*state).clone(), mentions: mentions.clone(), put_off: 0 };
            deployed.queue.send(&[later], if *by_terraform { AFTER_TERRAFORM } else { SETTLING.as_std() }).await
        };
        first_error(join_limited(4, looks.iter().map(&follow)).await)?;
        let done = Seen(now);
        first_error(join_limited(PARALLEL_CALLS, calls.iter().map(|(id, _)| deployed.book.set(id, &done))).await)?;
        let feeds: BTreeSet<_> =
            records.iter().filter_map(|r| r["recipientAccountId"].as_str().zip(r["awsRegion"].as_str())).collect();
        first_error(join_limited(4, feeds.iter().map(|(account, region)| deployed.note_alive(account, region))).await)
            .map(drop)
    }

    pub(super) async fn look(
        &self,
        state: &Location,
        mentions: &[ApiCall],
        put_off: u32,
        deadline: Option<Instant>,
    ) -> Result<Summary> {
        let deployed = &self.deployed;
        let Some(Opened::State(loaded)) = self.scanner.open_candidate(state, &Version::default()).await? else {
            return Ok(Summary::default());
        };
        let mut scan = Scan::new(deployed, *loaded, |_| false);
        let mut named_by = BTreeMap::<String, Vec<&ApiCall>>::new();
        for (index, object) in
            scan.loaded.state.objects.iter().enumerate().filter(|(_, object)| object.is_current_managed())
        {
            let own = name_hashes(&deployed.hasher, object.type_name(), &object.attributes.value());
            let here = |mention: &&ApiCall| {
                scan.places[index].account.as_ref().is_none_or(|account| *account == mention.account)
            };
            let naming: Vec<_> =
                mentions.iter().filter(here).filter(|mention| !mention.name_hashes.is_disjoint(&own)).collect();
            if !naming.is_empty() {
                scan.chosen.push(index);
                named_by.insert(object.address(), naming);
            }
        }
        for mention in mentions {
            let addresses =
                named_by.iter().filter(|(_, naming)| naming.contains(&mention)).map(|(address, _)| address.clone());
            let at = mention.actor.when.unwrap_or(deployed.now());
            let change = Change {
                at,
                state: state.clone(),
                addresses: addresses.take(10).collect(),
                actor: mention.actor.clone(),
            };
            if !change.addresses.is_empty() {
                deployed.book.set(&format!("{}#{}", mention.id, key_of(state)), &change).await?;
            }
        }
        let Some(mut verdicts) = self.examine(&mut scan, deadline).await? else {
            self.put_off(Job::Look { state: state.clone(), mentions: mentions.into(), put_off: put_off + 1 }, put_off)
                .await?;
            return Ok(Summary::default());
        };
        for drifted in &mut verdicts.drifted {
            let naming =
                drifted.finding.address.as_ref().and_then(|address| named_by.get(address)).into_iter().flatten();
            drifted.finding.actor =
                naming.max_by_key(|mention| mention.actor.when).map(|mention| mention.actor.clone());
        }
        let (batch, summary) = (deployed.batch(format!("look {}", key_of(state))).await?, verdicts.summary);
        self.record_scan(&scan, verdicts, None, &batch).await?;
        deployed.flush(Some(batch.name())).await.map(|()| summary)
    }
}
