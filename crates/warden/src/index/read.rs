//! Reads one state, and enough of its earlier versions to know what has left it.

use rules::drift::Context;
use rules::index::{Lookups, Presence, StateFacts, VersionWritten};
use rules::{Cause, Gap, Location, Missing};
use tfstate::State;

use super::reach::Reach;
use crate::Env;
use crate::ports::Version;
use crate::states::{Opened, Past, open_candidate};

pub(super) const VERSIONS_LISTED: usize = 100;
/// These many of the newest are all read. Of the others, only those that were replaced by something smaller.
const ALWAYS_READ: usize = 3;
const MOST_READ: usize = 20;

/// What a listing says of one key.
pub(super) enum Listed {
    Newest(Version),
    /// All that it has lately had, newest first.
    All(Vec<Version>),
}

impl Listed {
    pub fn versions(&self) -> &[Version] {
        match self {
            Listed::Newest(version) => std::slice::from_ref(version),
            Listed::All(versions) => versions,
        }
    }
}

pub(super) struct Subject<'a> {
    pub env: &'a Env,
    pub state: &'a Location,
    pub reach: Reach,
    pub known: Option<&'a StateFacts>,
}

struct Current {
    facts: StateFacts,
    /// It may be newer than the listing.
    version: Version,
    serial: Option<u64>,
}

fn written(version: &Version) -> VersionWritten {
    VersionWritten {
        version: version.id.clone(),
        at: version.modified,
        size: version.size,
        serial: None,
        resources: None,
    }
}

impl Subject<'_> {
    pub async fn facts(&self, listed: &Listed) -> StateFacts {
        let settings = &self.env.config.settings(self.state);
        let Current { facts, version: newest, serial } = self.current(&listed.versions()[0]).await;
        match (&facts.presence, self.known) {
            (Presence::NoState, _) => return facts.at(&newest.etag, Vec::new(), settings),
            (Presence::Unreadable(..), Some(known)) => {
                let mut last = known.clone();
                last.presence = facts.presence;
                return last.at(&newest.etag, known.writes.clone(), settings);
            }
            (Presence::Unreadable(..), None) => return facts.at(&newest.etag, vec![written(&newest)], settings),
            _ => {}
        }
        let (versions, unlisted) = match self.versions(&newest, listed).await {
            Ok(versions) => (versions, None),
            Err(gap) => (vec![newest], Some(gap)),
        };
        let mut writes: Vec<_> = versions.iter().map(written).collect();
        writes[0].serial = serial;
        writes[0].resources = serial.map(|_| facts.resources.iter().filter(|resource| !resource.deposed).count());
        let mut facts = facts.at(&versions[0].etag, writes, settings);

        let known_write = self.known.and_then(|known| known.writes.first());
        let new = known_write.map(|write| versions.iter().take_while(|version| version.id != write.version).count());
        let unread = self.recall(&mut facts, &versions, new.unwrap_or(0)).await.err();
        facts.unread_versions = unlisted.or(unread);
        if let Some(known) = self.known {
            facts.follow(known, &written(&versions[new.unwrap_or(versions.len()).saturating_sub(1)]));
            facts.keep_fates(known);
        }
        facts.finish()
    }

    /// Takes in the earlier versions that may have had more. The first `new` were written since the known one.
    async fn recall(&self, facts: &mut StateFacts, versions: &[Version], new: usize) -> Result<(), Gap> {
        let Some(since) = self.reach.history_since else { return Ok(()) };
        let settings = self.env.config.settings(self.state);
        let knows_the_rest = self.known.is_some_and(|known| {
            !known.writes.is_empty() && known.unread_versions.is_none() && known.is_built_as_now(&settings)
        });
        let may_have_had_more = |age: &usize| {
            let earlier = &versions[*age];
            let successor = &versions[age - 1];
            let is_telling = *age < new || (!knows_the_rest && (*age <= ALWAYS_READ || earlier.size > successor.size));
            is_telling && successor.modified >= since && !earlier.deleted
        };
        let past = Past::of(self.env, self.state).await?;
        let mut result = Ok(());
        for age in (1..versions.len()).filter(may_have_had_more).take(MOST_READ) {
            match past.state(&versions[age].id).await {
                Ok(Some(earlier)) => {
                    let write = VersionWritten {
                        serial: Some(earlier.serial),
                        resources: Some(earlier.managed().count()),
                        ..written(&versions[age])
                    };
                    facts.recall(self.facts_of(&earlier, Lookups::Without), write, &written(&versions[age - 1]));
                }
                Ok(None) => {}
                // The others would fail as well.
                Err(gap) if gap.may_pass() || gap.cause == Cause::Denied => return Err(gap),
                Err(gap) => result = Err(gap),
            }
        }
        result
    }

    fn facts_of(&self, state: &State, lookups: Lookups) -> StateFacts {
        let Env { config, hasher, .. } = self.env;
        let settings = &config.settings(self.state);
        StateFacts::of(&Context { config, state: self.state, settings, hasher, account: "" }, state, lookups)
    }

    async fn current(&self, listed: &Version) -> Current {
        let was_a_state = self.known.is_some_and(|known| known.presence != Presence::NoState);
        let fits = listed.size >> 20 < u64::from(self.reach.megabytes);
        let unreadable = |gap: Gap| Presence::Unreadable(gap.cause, gap.detail);
        let presence = match listed {
            Version { deleted: true, .. } => Presence::Gone,
            _ if !fits && (was_a_state || self.state.key.ends_with(".tfstate")) => {
                let why = format!("it is larger than {} MB", self.reach.megabytes);
                unreadable(Gap::new(self.state, Missing::State, Cause::Unreadable, why))
            }
            _ if !fits => Presence::NoState,
            _ => match open_candidate(self.env, self.state, listed).await {
                Ok(Some(Opened::State(loaded))) => {
                    return Current {
                        facts: self.facts_of(&loaded.state, self.reach.lookups),
                        serial: Some(loaded.state.serial),
                        version: loaded.version.unwrap_or_else(|| listed.clone()),
                    };
                }
                Ok(Some(Opened::Unscannable(gap))) => unreadable(gap),
                Ok(Some(Opened::Nothing)) => Presence::Gone,
                Ok(None) if was_a_state => Presence::Gone,
                Ok(None) => Presence::NoState,
                Err(error) => unreadable(error.gap(self.state, Missing::State)),
            },
        };
        Current { facts: StateFacts::without_state(presence), version: listed.clone(), serial: None }
    }

    /// `newest`, and those before it.
    async fn versions(&self, newest: &Version, listed: &Listed) -> Result<Vec<Version>, Gap> {
        let is_it = |version: &Version| match newest.deleted {
            true => version.deleted,
            false => version.etag == newest.etag,
        };
        let all = match listed {
            _ if self.reach.history_since.is_none() => Vec::new(),
            Listed::All(all) if all.iter().any(is_it) => all.clone(),
            _ => Past::of(self.env, self.state).await?.versions(VERSIONS_LISTED).await?,
        };
        let from_newest: Vec<_> = all.into_iter().skip_while(|version| !is_it(version)).collect();
        Ok(if from_newest.is_empty() { vec![newest.clone()] } else { from_newest })
    }
}
