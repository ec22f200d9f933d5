//! Reads the findings' lives from the log.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::entry::{Entry, Event};
use super::episode::{Episode, Outcome};
use crate::Span;

/// A scan may see a revert's effect a moment before the revert is logged.
const REVERT_MARGIN: Span = Span::minutes(1);

/// Oldest first, and each once: of two with one id, the one that comes first in `entries` stands. A scan can't see who
/// undid a change, so here an end that follows a revert is put down to that revert.
pub fn in_order(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut ids = HashSet::new();
    entries.retain(|entry| ids.insert(entry.id.clone()));
    let mut reverts = HashMap::<_, Vec<Timestamp>>::new();
    for revert in entries.iter().filter(|entry| entry.event == Event::Reverted) {
        reverts.entry((revert.state.clone(), revert.address.clone())).or_default().push(revert.at);
    }
    let undone = entries
        .iter_mut()
        .filter_map(|entry| entry.finding.as_mut())
        .filter(|one| one.outcome == Some(Outcome::Undone));
    for episode in undone {
        let times = reverts.get(&(Some(episode.state.clone()), episode.address.clone()));
        if times.into_iter().flatten().any(|at| episode.was_open_within(REVERT_MARGIN.before(*at), *at)) {
            episode.outcome = Some(Outcome::Reverted);
        }
    }
    entries.sort_by_key(|entry| (entry.at, entry.finding.as_ref().map(|episode| episode.opened), entry.event));
    entries
}

/// Oldest first. `entries` are in order.
pub fn episodes(entries: &[Entry], now: Timestamp) -> Vec<Episode> {
    let mut episodes = Vec::<Episode>::new();
    let mut latest = HashMap::<&str, usize>::new();
    for (event, told) in entries.iter().filter_map(|entry| Some((entry.event, entry.finding.as_ref()?))) {
        match latest.get(told.id.as_str()).map(|index| &mut episodes[*index]) {
            Some(known) if known.closed.is_none() && (known.opened == told.opened || event != Event::Opened) => {
                known.update(told)
            }
            // An acknowledgement can arrive just after the end.
            Some(known) if known.opened == told.opened => {}
            known => {
                if let Some(unended) = known.filter(|known| known.closed.is_none()) {
                    unended.closed = Some(told.opened);
                    unended.outcome = Some(Outcome::Replaced);
                }
                latest.insert(&told.id, episodes.len());
                episodes.push(told.clone());
            }
        }
    }
    for episode in &mut episodes {
        episode.open_seconds = Span::between(episode.opened, episode.closed.unwrap_or(now)).as_seconds();
    }
    episodes.sort_by(|a, b| (a.opened, &a.id).cmp(&(b.opened, &b.id)));
    episodes
}
