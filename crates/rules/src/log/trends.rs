//! Whether things are getting better.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::episode::{Episode, Outcome};
use super::history::episodes;
use crate::overview::{BySeverity, Open};
use crate::{Kind, Span, counted};

const WEEK: Span = Span::hours(7 * 24);
const WEEKS: usize = 53;
const REPEATS_WITHIN: Span = Span::hours(90 * 24);
const LEAST_REPEATS: usize = 2;
const NAMED_IN_WORDS: usize = 3;

/// The seven days up to `end`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Week {
    pub end: Timestamp,
    /// At its end, apart from the acknowledged.
    pub open: BySeverity,
    /// The same findings. Those of no owner are under the empty name.
    pub by_owner: BTreeMap<String, usize>,
    pub closed: usize,
    pub median_seconds_to_close: Option<i64>,
    /// As of its last scan that looked for unmanaged objects.
    pub percent_managed: Option<usize>,
}

/// A resource that drifts again and again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeat {
    pub state: String,
    pub address: String,
    pub times: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trends {
    /// Oldest first. The last one ends now.
    pub weeks: Vec<Week>,
    /// Within 90 days, the most frequent first.
    pub repeats: Vec<Repeat>,
}

impl Trends {
    /// `entries` are in order. The present is taken from `open`, so that it agrees with every other count.
    pub fn of(entries: &[Entry], open: &[Open], now: Timestamp) -> Self {
        let mut episodes = episodes(entries, now);
        episodes.retain(|episode| episode.kind != Kind::Unchecked && episode.outcome != Some(Outcome::Notice));
        let first = entries.first().map_or(now, |entry| entry.at.min(now));
        let ends = std::iter::successors(Some(now), |end| Some(WEEK.before(*end)).filter(|end| *end >= first));
        let acknowledged = acknowledgements(entries);
        let mut weeks = Vec::new();
        for end in ends.take(WEEKS) {
            let mut week = Week::ending(end, &episodes, entries);
            let mut count = |severity, owner: &Option<String>| {
                week.open.add(severity);
                *week.by_owner.entry(owner.clone().unwrap_or_default()).or_default() += 1;
            };
            if end == now {
                open.iter()
                    .filter(|open| open.is_counted())
                    .for_each(|open| count(open.finding.severity, &open.finding.owner));
            } else {
                let is_open =
                    |one: &&Episode| one.was_open_within(end, end) && !is_acknowledged(one, &acknowledged, end);
                episodes.iter().filter(is_open).for_each(|one| count(one.severity, &one.owner));
            }
            weeks.push(week);
        }
        weeks.reverse();
        Trends { weeks, repeats: repeats(&episodes, now) }
    }

    /// What a message has room for.
    pub fn for_a_message(mut self) -> Self {
        self.weeks.drain(..self.weeks.len().saturating_sub(4));
        self.repeats.truncate(NAMED_IN_WORDS);
        self
    }

    pub fn in_words(&self) -> Vec<String> {
        let Some(last) = self.weeks.last() else { return Vec::new() };
        let totals: Vec<_> = self.weeks.iter().map(|week| week.open.total().to_string()).collect();
        let mut owners: Vec<_> = last.by_owner.iter().filter(|(owner, _)| !owner.is_empty()).collect();
        owners.sort_by_key(|(_, count)| Reverse(**count));
        let owners: Vec<_> =
            owners.iter().take(NAMED_IN_WORDS).map(|(owner, count)| format!("{owner} ({count})")).collect();
        let closed = counted(last.closed, "finding");
        let repeat = |Repeat { state, address, times }: &Repeat| {
            format!("{address} in {state} has drifted {times} times in 90 days.")
        };
        let lines = [
            Some(format!("Open findings by week, oldest first: {}.", totals.join(", "))),
            (!owners.is_empty()).then(|| format!("The owners with the most: {}.", owners.join(", "))),
            last.median_seconds_to_close
                .map(|median| format!("{closed} closed this week, after a median of {}.", Span::seconds(median))),
            last.percent_managed.map(|percent| format!("{percent}% of the resources that were seen are managed.")),
        ];
        lines.into_iter().flatten().chain(self.repeats.iter().map(repeat)).collect()
    }
}

impl Week {
    fn ending(end: Timestamp, episodes: &[Episode], entries: &[Entry]) -> Self {
        let start = WEEK.before(end);
        let has_ended = |one: &&Episode| {
            one.closed.is_some_and(|at| start < at && at <= end) && one.outcome != Some(Outcome::Replaced)
        };
        let mut lengths: Vec<_> = episodes.iter().filter(has_ended).map(|one| one.open_seconds).collect();
        lengths.sort_unstable();
        let within =
            &entries[entries.partition_point(|one| one.at <= start)..entries.partition_point(|one| one.at <= end)];
        let percent_managed = within.iter().rev().filter_map(|entry| entry.coverage).find_map(|coverage| {
            let managed = coverage.resources.checked + coverage.resources.unchecked;
            (managed * 100).checked_div(managed + coverage.unmanaged?)
        });
        let median_seconds_to_close = lengths.get(lengths.len() / 2).copied();
        Week { end, closed: lengths.len(), median_seconds_to_close, percent_managed, ..Week::default() }
    }
}

/// By finding, what people decided about it, in order.
type Decisions<'a> = std::collections::HashMap<&'a str, Vec<&'a Entry>>;

fn acknowledgements(entries: &[Entry]) -> Decisions<'_> {
    let mut decisions = Decisions::new();
    for entry in entries.iter().filter(|entry| entry.reason.is_some()) {
        entry.finding.iter().for_each(|episode| decisions.entry(&episode.id).or_default().push(entry));
    }
    decisions
}

fn is_acknowledged(episode: &Episode, decisions: &Decisions, at: Timestamp) -> bool {
    let theirs = decisions.get(episode.id.as_str()).into_iter().flatten();
    let last = theirs.rev().find(|entry| episode.opened <= entry.at && entry.at <= at);
    last.is_some_and(|entry| entry.event == super::Event::Acknowledged && entry.until.is_none_or(|until| at < until))
}

fn repeats(episodes: &[Episode], now: Timestamp) -> Vec<Repeat> {
    let is_recent = |one: &&Episode| one.is_drift() && one.opened >= REPEATS_WITHIN.before(now);
    let mut counts = BTreeMap::<_, usize>::new();
    for episode in episodes.iter().filter(is_recent).filter(|one| one.outcome != Some(Outcome::Replaced)) {
        episode.address.iter().for_each(|address| *counts.entry((&episode.state, address)).or_default() += 1);
    }
    let frequent = counts.into_iter().filter(|(_, times)| *times >= LEAST_REPEATS);
    let mut repeats: Vec<_> = frequent
        .map(|((state, address), times)| Repeat { state: state.clone(), address: address.clone(), times })
        .collect();
    repeats.sort_by_key(|repeat| Reverse(repeat.times));
    repeats
}
