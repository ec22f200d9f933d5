//! Looks in other states for what one write has lost.

use std::collections::HashSet;
use std::time::Duration;

use rules::estate::{Estate, Move, MoveVerdict, OLDEST_ARRIVAL};
use rules::finding::Related;
use rules::object::Identity;
use rules::{Cause, Gap, Location, Missing};

use crate::drift::Scanner;
use crate::index::{Index, Reach};
use crate::memory::room_for_a_state;
use crate::moves::{Loss, judge_moves};
use crate::states::{Past, scopes_around};
use crate::{Env, MaybeDeployed};

/// The alert about a removal goes out by then, wherever its objects may be.
const LONGEST_SEARCH: Duration = Duration::from_secs(20);
/// `state-check` has little memory.
const MEGABYTES: u32 = 16;

/// Who is looking.
#[derive(Clone, Copy)]
pub enum MoveSearch<'a> {
    /// It can't read the cloud, and leaves that to the audit.
    StateCheck(&'a MaybeDeployed),
    Command(&'a Scanner),
}

#[derive(Default)]
pub(super) struct Found {
    pub moved: Vec<Related>,
    /// Another state has these, and it is not known whether they still exist.
    pub unproved: Vec<Related>,
    pub gaps: Vec<Gap>,
}

pub(super) struct Elsewhere<'a> {
    pub search: MoveSearch<'a>,
    /// It is made only once a write has lost something.
    index: Option<Index>,
}

impl<'a> Elsewhere<'a> {
    pub fn new(search: MoveSearch<'a>) -> Self {
        Elsewhere { search, index: None }
    }

    /// `lost` are addresses of the version before.
    pub async fn find(&mut self, env: &Env, loss: &Loss<'_>, lost: &[String]) -> Found {
        let found = match self.search {
            MoveSearch::Command(_) => self.look(env, loss, lost).await,
            MoveSearch::StateCheck(_) => {
                tokio::time::timeout(LONGEST_SEARCH, self.look(env, loss, lost)).await.unwrap_or_else(|_| {
                    Err(Gap::new(&loss.state.with_key(""), Missing::Listing, Cause::TimedOut, "the time ran out"))
                })
            }
        };
        found.unwrap_or_else(|gap| Found { gaps: vec![gap], ..Found::default() })
    }

    async fn look(&mut self, env: &Env, loss: &Loss<'_>, lost: &[String]) -> Result<Found, Gap> {
        let recent = Reach { written_since: OLDEST_ARRIVAL.before(loss.at), ..Reach::NOW };
        let (deployment, reach, scanner) = match self.search {
            MoveSearch::StateCheck(deployment) => (deployment, Reach { megabytes: MEGABYTES, ..recent }, None),
            MoveSearch::Command(scanner) => (&MaybeDeployed::None, recent, Some(scanner)),
        };
        let index =
            self.index.get_or_insert_with(|| Index::of(env, deployment, &scopes_around(env, loss.state), reach));
        let states = index.states().await.map_err(|error| error.gap(loss.state, Missing::Listing))?;
        let mut found = Found { gaps: states.around(loss.state).gaps, ..Found::default() };
        if !states.in_use().any(|(other, facts)| other != loss.state && !facts.resources.is_empty()) {
            return Ok(found);
        }
        let estate = Estate::new(&env.config, &states);
        let identities = identities(env, loss.state, loss.before, lost).await?;
        let moves: Vec<_> = identities
            .iter()
            .filter_map(|(address, identity)| {
                Some(Move { address, to: estate.destination(loss.state, identity, loss.at)? })
            })
            .collect();
        if moves.is_empty() {
            return Ok(found);
        }
        for (one, verdict) in moves.iter().zip(judge_moves(env, scanner, loss, &moves, None).await) {
            match verdict {
                Some(MoveVerdict::Moved) => found.moved.push(one.related()),
                Some(MoveVerdict::NotMoved) => {}
                None => found.unproved.push(one.related()),
                Some(MoveVerdict::Unchecked(cause, why)) => {
                    found.unproved.push(one.related());
                    let detail = format!("What left this state could not be looked for in the cloud. {why}");
                    found.gaps.push(Gap { about: loss.state.clone(), missing: Missing::LostObjects, cause, detail });
                }
            }
        }
        Ok(found)
    }
}

async fn identities(
    env: &Env,
    state: &Location,
    version: &str,
    wanted: &[String],
) -> Result<Vec<(String, Identity)>, Gap> {
    let wanted: HashSet<_> = wanted.iter().collect();
    let _room = room_for_a_state().await;
    let bytes = Past::of(env, state).await?.bytes(version).await?.unwrap_or_default();
    let mut found = Vec::new();
    _ = tfstate::parse_each(&bytes, |object| {
        let address = object.address.to_string();
        if wanted.contains(&address) {
            found.extend(Identity::of(&object, &object.attributes.value(), &env.hasher).map(|one| (address, one)));
        }
    });
    Ok(found)
}
