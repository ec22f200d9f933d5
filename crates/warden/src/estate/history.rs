//! Reads one state, and enough of its earlier versions to know what has left it.

use rules::estate::names::NameFilter;
use rules::estate::{Presence, StateFacts, Write};
use rules::{Cause, Location};
use tfstate::{Document, State};

use super::reach::Reach;
use crate::ports::Version;
use crate::states::{Opened, open_candidate};
use crate::{Env, Error, Result};

pub(super) const VERSIONS_LISTED: usize = 100;
/// These many of the newest are all read. Of the others, only those that were replaced by something smaller.
const ALWAYS_READ: usize = 3;
const MOST_READ: usize = 20;

pub(super) struct Subject<'a> {
    pub env: &'a Env,
    pub state: &'a Location,
    pub reach: Reach,
    pub known: Option<&'a StateFacts>,
}

fn write(version: &Version) -> Write {
    Write { version: version.id.clone(), at: version.modified, size: version.size, serial: None, resources: None }
}

/// `None` if that version has expired, or is no state.
pub(super) async fn earlier_state(env: &Env, state: &Location, version: &str) -> Result<Option<State>> {
    let body = env.backend(state).await?.states.read(&state.key, Some(version)).await;
    match body {
        Err(Error::NotFound(_) | Error::Invalid(_)) | Ok(None) => Ok(None),
        Err(error) => Err(error),
        Ok(Some(body)) => Ok(match tfstate::parse(&body.bytes) {
            Ok(Document::State(state)) => Some(state),
            _ => None,
        }),
    }
}

impl Subject<'_> {
    /// `listed` has the newest version, and all recent ones if `is_whole`.
    pub async fn facts(&self, listed: &[Version], is_whole: bool) -> Result<StateFacts> {
        let (env, settings) = (self.env, &self.env.config.settings(self.state));
        let (mut facts, newest, serial) = self.current(&listed[0]).await?;
        match (&facts.presence, self.known) {
            (Presence::NoState, _) => return Ok(facts.at(&newest.etag, Vec::new(), settings)),
            (Presence::Unreadable(..), Some(known)) => {
                let mut last = known.clone();
                last.presence = facts.presence;
                return Ok(last.at(&newest.etag, known.writes.clone(), settings));
            }
            _ => {}
        }
        let versions = self.versions(newest, listed, is_whole).await?;
        let mut writes: Vec<_> = versions.iter().map(write).collect();
        writes[0].serial = serial;
        writes[0].resources = serial.map(|_| facts.resources.iter().filter(|resource| !resource.deposed).count());
        facts = facts.at(&versions[0].etag, writes, settings);

        let known_version = self.known.and_then(|known| known.writes.first()).map(|write| &write.version);
        let unknown = versions.iter().skip(1).take_while(|version| Some(&version.id) != known_version).count();
        let pairs = versions.windows(2).take(unknown).enumerate().filter(|(age, pair)| {
            let (successor, earlier) = (&pair[0], &pair[1]);
            let may_have_lost = *age < ALWAYS_READ || self.known.is_some() || earlier.size > successor.size;
            let is_recent = self.reach.history_since.is_some_and(|since| successor.modified >= since);
            may_have_lost && is_recent && !earlier.deleted && self.fits(earlier)
        });
        let was_read = matches!(facts.presence, Presence::State | Presence::Gone);
        let pairs: Vec<_> = pairs.map(|(_, pair)| pair).filter(|_| was_read).take(MOST_READ).collect();
        for pair in pairs {
            match earlier_state(env, self.state, &pair[1].id).await {
                Ok(Some(earlier)) => facts.recall(&earlier, &pair[1].id, &write(&pair[0]), settings, &env.hasher),
                Err(error) if error.is_transient() => return Err(error),
                Ok(None) | Err(_) => {}
            }
        }
        if let Some(known) = self.known {
            facts.follow(known, &write(&versions[unknown]));
        }
        Ok(facts.finish())
    }

    fn fits(&self, version: &Version) -> bool {
        version.size >> 20 < u64::from(self.reach.megabytes)
    }

    /// With the version that was read, which may be newer than the listing, and its serial.
    async fn current(&self, listed: &Version) -> Result<(StateFacts, Version, Option<u64>)> {
        let (env, state) = (self.env, self.state);
        let was_a_state = self.known.is_some_and(|known| known.presence != Presence::NoState);
        let presence = match listed {
            Version { deleted: true, .. } => Presence::Gone,
            _ if !self.fits(listed) && (was_a_state || state.key.ends_with(".tfstate")) => {
                Presence::Unreadable(Cause::Limit, format!("It is larger than {} MB.", self.reach.megabytes))
            }
            _ if !self.fits(listed) => Presence::NoState,
            _ => match open_candidate(env, state, listed).await? {
                Some(Opened::State(loaded)) => {
                    let mut facts = StateFacts::of(state, &loaded.state, &env.config.settings(state), &env.hasher);
                    facts.names = self.reach.with_names.then(|| NameFilter::of(&loaded.state, &env.hasher));
                    return Ok((facts, loaded.version.unwrap_or_else(|| listed.clone()), Some(loaded.state.serial)));
                }
                Some(Opened::Unscannable(unread)) => Presence::Unreadable(unread.cause, unread.finding(state).message),
                Some(Opened::Nothing) => Presence::Gone,
                None if was_a_state => Presence::Gone,
                None => Presence::NoState,
            },
        };
        Ok((StateFacts::without_state(presence), listed.clone(), None))
    }

    /// `newest`, and those before it.
    async fn versions(&self, newest: Version, listed: &[Version], is_whole: bool) -> Result<Vec<Version>> {
        let is_it = |version: &Version| match newest.deleted {
            true => version.deleted,
            false => version.etag == newest.etag,
        };
        let all = match self.reach.history_since {
            None => Vec::new(),
            Some(_) if is_whole && listed.iter().any(is_it) => listed.to_vec(),
            Some(_) => {
                match self.env.backend(self.state).await?.states.versions(&self.state.key, &[], VERSIONS_LISTED).await {
                    Err(error) if error.is_transient() => return Err(error),
                    listed => listed.unwrap_or_default(),
                }
            }
        };
        let from_newest: Vec<_> = all.into_iter().skip_while(|version| !is_it(version)).collect();
        Ok(if from_newest.is_empty() { vec![newest] } else { from_newest })
    }
}
