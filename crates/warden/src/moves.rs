//! Gathers what `judge_move` needs to tell a move between states from the destruction of a copy.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use rules::estate::orphans::Existence;
use rules::estate::{Move, MoveVerdict, WrittenBy, judge_move};
use rules::object::Identity;
use rules::{Cause, Gap, Location, Missing};
use tfstate::Document;
use tokio::time::Instant;

use crate::Env;
use crate::drift::{Scanner, existence_of};
use crate::memory::room_for_a_state;
use crate::ports::Version;
use crate::states::{Opened, Past, open};

const VERSIONS_LISTED: usize = 200;
const VERSIONS_READ: usize = 20;

/// One write that lost objects.
pub(crate) struct Loss<'a> {
    pub state: &'a Location,
    /// The last version that had them.
    pub before: &'a str,
    pub at: Timestamp,
    /// The state was deleted, or left with zero bytes.
    pub is_deletion: bool,
}

/// A verdict for each of `moves`, in their order. With no scanner, it is `None` where only the cloud can tell.
pub(crate) async fn judge_moves(
    env: &Env,
    scanner: Option<&Scanner>,
    loss: &Loss<'_>,
    moves: &[Move<'_>],
    deadline: Option<Instant>,
) -> Vec<Option<MoveVerdict>> {
    let by = written_by(env, loss).await.unwrap_or(WrittenBy::Unknown);
    let mut by_destination = BTreeMap::<_, Vec<&Move>>::new();
    moves.iter().for_each(|one| by_destination.entry(one.to.state).or_default().push(one));
    let mut verdicts = HashMap::new();
    for (destination, moves) in by_destination {
        let had_them_first = match had_them_first(env, loss, destination, &moves).await {
            Ok(answer) => answer,
            Err(Gap { cause, detail, .. }) => {
                let unchecked = MoveVerdict::Unchecked(cause, detail);
                verdicts.extend(moves.iter().map(|one| (one.address, unchecked.clone())));
                continue;
            }
        };
        let answers = match scanner.filter(|_| judge_move(had_them_first, by, None).is_none()) {
            Some(scanner) => ask_the_cloud(scanner, destination, &moves, deadline).await,
            None => HashMap::new(),
        };
        for one in moves {
            let resource = one.to.resource;
            let is_only_in_states = resource.deposed || (resource.id.is_none() && resource.arn.is_none());
            let existence = if is_only_in_states { Some(&Existence::NotRead) } else { answers.get(&resource.address) };
            verdicts.extend(judge_move(had_them_first, by, existence).map(|verdict| (one.address, verdict)));
        }
    }
    moves.iter().map(|one| verdicts.get(one.address).cloned()).collect()
}

async fn written_by(env: &Env, loss: &Loss<'_>) -> Result<WrittenBy, Gap> {
    if loss.is_deletion {
        return Ok(WrittenBy::StateCommand);
    }
    let past = Past::of(env, loss.state).await?;
    Ok(WrittenBy::of_locks(&past.locks(VERSIONS_LISTED).await?.held_at(loss.at).await?))
}

/// The objects are read as their new state has them. Each gets an answer.
async fn ask_the_cloud(
    scanner: &Scanner,
    state: &Location,
    moves: &[&Move<'_>],
    deadline: Option<Instant>,
) -> HashMap<String, Existence> {
    let addresses: HashSet<_> = moves.iter().map(|one| one.to.resource.address.as_str()).collect();
    let mut answers = HashMap::new();
    let mut otherwise = Existence::Unchecked(Cause::Unavailable, format!("{state} was written meanwhile."));
    match open(&scanner.env, state).await.unwrap_or_else(|error| Opened::Unscannable(error.gap(state, Missing::State)))
    {
        Opened::State(loaded) => answers = existence_of(scanner, state, loaded.state, &addresses, deadline).await,
        Opened::Unscannable(gap) => otherwise = Existence::Unchecked(gap.cause, format!("{state}: {}", gap.detail)),
        Opened::Nothing => {}
    }
    for address in addresses {
        answers.entry(address.into()).or_insert_with(|| otherwise.clone());
    }
    answers
}

/// What one version says about the objects in question.
#[derive(Default)]
struct Sighting {
    has_any: bool,
    lineage: String,
}

/// Whether the other state is the original, and the one that lost the objects had only a copy of them.
async fn had_them_first(env: &Env, loss: &Loss<'_>, other: &Location, moves: &[&Move<'_>]) -> Result<bool, Gap> {
    let ours = Past::of(env, loss.state).await?;
    let our_versions = ours.versions(VERSIONS_LISTED).await?;
    // In a bucket that keeps no versions, nothing says who was first.
    let Some(position) = our_versions.iter().position(|version| version.id == loss.before) else { return Ok(false) };
    let before = &our_versions[position];

    let theirs = Past::of(env, other).await?;
    let their_versions = theirs.versions(VERSIONS_LISTED).await?;
    let mut arrival = None;
    for version in their_versions.iter().filter(|version| version.modified <= before.modified).take(VERSIONS_READ) {
        let sighting = look(env, &theirs, version, moves).await?;
        if !sighting.has_any {
            break;
        }
        arrival = Some((version.modified, sighting.lineage));
    }
    let Some((arrived, their_lineage)) = arrival else { return Ok(false) };

    // Times have whole seconds. A state of the other's lineage that gave way to another had been pushed over this one.
    let after = position.checked_sub(1).map(|newer| &our_versions[newer]).filter(|after| !after.deleted);
    if let Some(after) = after
        && look(env, &ours, before, moves).await?.lineage == their_lineage
        && ![their_lineage.as_str(), ""].contains(&look(env, &ours, after, moves).await?.lineage.as_str())
    {
        return Ok(true);
    }
    match our_versions[position..].iter().find(|version| version.modified <= arrived) {
        Some(then) => Ok(!look(env, &ours, then, moves).await?.has_any),
        None => Ok(our_versions.len() < VERSIONS_LISTED),
    }
}

async fn look(env: &Env, past: &Past, version: &Version, moves: &[&Move<'_>]) -> Result<Sighting, Gap> {
    let mut sighting = Sighting::default();
    if version.deleted {
        return Ok(sighting);
    }
    let hashes: HashSet<_> = moves.iter().map(|one| &one.to.identity.hash).collect();
    let _room = room_for_a_state().await;
    let document = tfstate::parse_each(&past.bytes(&version.id).await?.unwrap_or_default(), |object| {
        sighting.has_any = sighting.has_any
            || (object.is_current_managed()
                && Identity::of(&object, &object.attributes.value(), &env.hasher)
                    .is_some_and(|identity| hashes.contains(&identity.hash)));
    });
    if let Ok(Document::State(state)) = document {
        sighting.lineage = state.lineage;
    }
    Ok(sighting)
}
