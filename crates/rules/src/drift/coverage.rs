//! What a scan could not read. Each shard stores its own part, and a state's findings are made from all the parts.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tfstate::Address;

use crate::finding::{Check, Ending, FindingRecord, Found, Nature, Observation};
use crate::steps::NextStep;
use crate::{Cause, Finding, Gap, Location, Missing, Summary, counted, shortened};

const ADDRESSES_KEPT: usize = 50;
const TYPES_NAMED: usize = 8;

/// What one shard left unread for one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unread {
    pub cause: Cause,
    pub subject: Subject,
    pub count: usize,
    /// A few addresses of each resource type.
    pub addresses: BTreeMap<String, Vec<String>>,
    /// The first error, with its secrets hidden.
    pub detail: String,
    /// It may pass by itself, and the scan before this one did not meet it.
    pub unconfirmed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    State,
    Resources,
    /// The resources of a provider that is not allowed.
    Provider(String),
    /// One attribute or kind of children, of resources that were otherwise read: `aws_iam_user.access_keys`.
    Part(String),
    /// Something that the scan needs beside the state and the cloud.
    Background(Missing),
}

impl Unread {
    pub fn state(cause: Cause, detail: &str) -> Self {
        let detail = detail.into();
        Unread { cause, subject: Subject::State, count: 1, addresses: BTreeMap::new(), detail, unconfirmed: false }
    }

    pub fn resource(address: &Address, cause: Cause, detail: &str, transient: bool) -> Self {
        Unread {
            subject: if cause == Cause::ProviderNotAllowed {
                Subject::Provider(detail.into())
            } else {
                Subject::Resources
            },
            addresses: [(address.resource.type_name.clone(), vec![shortened(&address.to_string(), 300)])].into(),
            unconfirmed: transient,
            ..Unread::state(cause, &shortened(&detail.split_whitespace().collect::<Vec<_>>().join(" "), 500))
        }
    }

    pub fn part(address: &Address, attribute: &str, cause: Cause, detail: &str, transient: bool) -> Self {
        let subject = Subject::Part(format!("{}.{attribute}", address.resource.type_name));
        Unread { subject, ..Unread::resource(address, cause, detail, transient) }
    }

    pub fn background(gap: &Gap) -> Self {
        let unread = Unread::state(gap.cause, &gap.detail);
        Unread { subject: Subject::Background(gap.missing), unconfirmed: gap.may_pass(), ..unread }
    }

    fn add(&mut self, other: Unread) {
        // The error that is quoted should be one that lasts.
        if self.unconfirmed && !other.unconfirmed {
            (self.detail, self.unconfirmed) = (other.detail, false);
        }
        self.count += other.count;
        for (type_name, addresses) in other.addresses {
            self.addresses.entry(type_name).or_default().extend(addresses);
        }
        let each = (ADDRESSES_KEPT / self.addresses.len().max(1)).max(1);
        self.addresses.values_mut().for_each(|addresses| addresses.truncate(each));
    }

    /// One finding for all that it stands for.
    pub fn finding(&self, state: &Location) -> Finding {
        let (subject, message) = match &self.subject {
            Subject::State => ("", self.detail.clone()),
            Subject::Background(missing) => {
                let detail = self.detail.clone();
                return Gap { about: state.clone(), missing: *missing, cause: self.cause, detail }.finding();
            }
            Subject::Provider(source) => (
                source.as_str(),
                format!("The provider {source} is not allowed, so {} went unread.", counted(self.count, "resource")),
            ),
            Subject::Part(part) => {
                let count = counted(self.count, "resource");
                (part.as_str(), format!("{part} could not be read for {count}; the rest was checked. {}", self.detail))
            }
            Subject::Resources => {
                let types: Vec<_> = self.addresses.keys().take(TYPES_NAMED).map(String::as_str).collect();
                let more = if self.addresses.len() > TYPES_NAMED { ", and more" } else { "" };
                let count = counted(self.count, "resource");
                ("resources", format!("{count} could not be read ({}{more}). {}", types.join(", "), self.detail))
            }
        };
        let named = self.addresses.values().flatten().filter(|_| !matches!(self.subject, Subject::Provider(_)));
        let finding =
            Finding { addresses: named.cloned().collect(), ..Finding::unchecked(state, subject, self.cause, message) };
        finding.with_steps([NextStep::by_hand(self.cause.advice())])
    }

    /// The finding for a single resource, as a scan with no deployment reports it.
    pub fn finding_for(&self, state: &Location, address: &str) -> Finding {
        let finding = Finding::unchecked(state, address, self.cause, self.detail.clone());
        Finding { address: Some(address.into()), ..finding }.with_steps([NextStep::by_hand(self.cause.advice())])
    }
}

/// One for each cause. One broken role is then one finding for the state, not one for each resource.
pub fn by_cause(unread: impl IntoIterator<Item = Unread>) -> Vec<Unread> {
    let mut causes = BTreeMap::<(Subject, Cause), Unread>::new();
    for one in unread {
        match causes.get_mut(&(one.subject.clone(), one.cause)) {
            Some(known) => known.add(one),
            None => drop(causes.insert((one.subject.clone(), one.cause), one)),
        }
    }
    causes.into_values().collect()
}

/// The latest scan of one shard of a state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastScan {
    pub state: Location,
    pub shards: u32,
    pub at: Timestamp,
    pub summary: Summary,
    #[serde(default)]
    pub run: String,
    #[serde(default)]
    pub unread: Vec<Unread>,
}

impl LastScan {
    /// Confirms each failure that the shard's scan in an earlier run met too.
    pub fn following(mut self, before: Option<&LastScan>) -> Self {
        let Some(before) = before else { return self };
        for unread in &mut self.unread {
            // A job that is delivered twice is still one scan.
            let repeats =
                |earlier: &Unread| earlier.cause == unread.cause && (before.run != self.run || !earlier.unconfirmed);
            unread.unconfirmed &= !before.unread.iter().any(repeats);
        }
        self
    }
}

/// One state's scans without those left from another number of shards, and whether every shard is among them.
pub fn current_shards(scans: &[LastScan]) -> (Vec<&LastScan>, bool) {
    let shards = scans.iter().max_by_key(|scan| scan.at).map_or(1, |newest| newest.shards);
    let current: Vec<_> = scans.iter().filter(|scan| scan.shards == shards).collect();
    let complete = current.len() >= shards as usize;
    (current, complete)
}

/// What the latest scans of a state left unread.
pub struct Coverage {
    found: Vec<Found>,
    complete: bool,
    at: Timestamp,
}

impl Coverage {
    /// `at` is when `scans` were fetched.
    pub fn of(state: &Location, scans: &[LastScan], at: Timestamp) -> Self {
        let (current, complete) = current_shards(scans);
        let all = || current.iter().flat_map(|scan| &scan.unread);
        let found = |merged: Unread| {
            let lasting =
                all().filter(|one| (one.cause, &one.subject) == (merged.cause, &merged.subject) && !one.unconfirmed);
            // Allowing a provider is one decision, however many of its types a state gains.
            let types = lasting.filter(|one| one.subject == Subject::Resources).flat_map(|one| one.addresses.keys());
            Found {
                nature: if merged.unconfirmed { Nature::Unconfirmed } else { Nature::Standing },
                details: types.cloned().collect::<BTreeSet<_>>(),
                partial: !complete,
                ..Found::standing(merged.finding(state), at)
            }
        };
        Coverage { found: by_cause(all().cloned()).into_iter().map(found).collect(), complete, at }
    }
}

impl Observation for Coverage {
    fn check(&self) -> Check {
        Check::Coverage
    }

    fn found(&self) -> &[Found] {
        &self.found
    }

    fn ended(&self, _: &FindingRecord) -> Option<(Ending, Timestamp)> {
        self.complete.then_some((Ending::Quiet, self.at))
    }
}
