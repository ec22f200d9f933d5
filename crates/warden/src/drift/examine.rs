//! The one way to find out what has drifted in a state. It reads the chosen objects, gathers what could explain each
//! difference, and reads again whatever is left. What it could not gather stays with the scan as a gap.

use std::collections::HashSet;

use futures::StreamExt;
use jiff::Timestamp;
use rules::Gap;
use rules::drift::Classified;
use rules::finding::FindingRecord;
use tfstate::Object;
use tokio::time::Instant;

use super::absorbed::undo_absorbed;
use super::background::{Background, Sources};
use super::losses::look_into_losses;
use super::scan::{Purpose, Scan};
use super::scanner::Scanner;
use crate::index::Index;
use crate::states::Past;
use crate::{Env, Result};

/// How many earlier versions are searched for a sibling that Terraform has destroyed.
pub(super) const EARLIER_VERSIONS: usize = 20;

pub(crate) enum Examined {
    Read,
    /// The state is being applied, or has been written, so no difference can be trusted. With the reason.
    Busy(String),
}

pub(crate) async fn examine(
    scanner: &Scanner,
    scan: &mut Scan,
    sources: Sources<'_>,
    purpose: Purpose,
    deadline: Option<Instant>,
) -> Result<Examined> {
    let env = &scanner.env;
    let began = env.now();
    // The last quarter of the time is for confirming what the first pass finds.
    let first_deadline = deadline.map(|deadline| deadline - deadline.saturating_duration_since(Instant::now()) / 4);
    scanner.first_pass(scan, first_deadline).await;
    scan.learn(Background::gather(env, sources, &scan.loaded).await, purpose);
    if purpose == Purpose::Repair
        && let Err(gap) = undo_absorbed(env, scan).await
    {
        scan.gaps.push(gap);
    }

    let suspects = scan.suspects(env, &scan.chosen);
    // A sibling in another state may also have come to manage what an apply absorbed.
    let has_absorbed = scan.recorded.records.iter().any(FindingRecord::is_absorbed);
    if has_absorbed || !having(env, scan, &suspects, Classified::depends_on_other_states).is_empty() {
        scan.others = sources.index.states().await?.around(&scan.loaded.location);
    }
    let mut own_history = Ok(());
    if !having(env, scan, &suspects, Classified::is_a_lost_inline_item).is_empty() {
        own_history = recall_former_siblings(env, scan).await;
    }
    let suspects = scanner.confirm(scan, suspects, deadline).await;
    ask_other_states_again(env, scan, sources.index, &suspects, began).await?;

    let suspects = scan.suspects(env, &suspects);
    keep_gaps_that_matter(env, scan, &suspects, own_history.err());
    if purpose == Purpose::Report {
        look_into_losses(scanner, scan, sources).await;
    }
    if suspects.is_empty() && scan.recorded.records.is_empty() {
        return Ok(Examined::Read);
    }
    Ok(scanner.why_busy(&scan.loaded).await?.map_or(Examined::Read, Examined::Busy))
}

/// Those of `among` that have such a difference.
pub(super) fn having(env: &Env, scan: &Scan, among: &[usize], is_such: fn(&Classified, &Object) -> bool) -> Vec<usize> {
    let has_one = |index: &usize| scan.differences(env, *index).iter().any(|one| is_such(one, scan.object(*index)));
    among.iter().copied().filter(has_one).collect()
}

async fn recall_former_siblings(env: &Env, scan: &mut Scan) -> Result<(), Gap> {
    if scan.loaded.version.is_none() {
        return Ok(());
    }
    let past = Past::of(env, &scan.loaded.location).await?;
    let versions = past.versions(EARLIER_VERSIONS + 1).await?;
    let mut states = past.states(&versions, 1);
    let mut result = Ok(());
    while let Some(earlier) = states.next().await {
        match earlier {
            Ok(earlier) => earlier.state.iter().for_each(|state| scan.recall_siblings(env, state)),
            Err(gap) => result = Err(gap),
        }
    }
    result
}

/// A sibling may have been applied since the last listing, or destroyed in another state.
async fn ask_other_states_again(
    env: &Env,
    scan: &mut Scan,
    index: &Index,
    suspects: &[usize],
    began: Timestamp,
) -> Result<()> {
    let in_lists = having(env, scan, suspects, Classified::depends_on_other_states);
    if in_lists.is_empty() {
        return Ok(());
    }
    let oldest = if are_all_known(env, scan, &in_lists) { Timestamp::MIN } else { began };
    let states = match having(env, scan, &in_lists, Classified::is_a_lost_inline_item).is_empty() {
        true => index.listed_since(oldest).await?,
        false => index.with_history(oldest).await?,
    };
    scan.others = states.around(&scan.loaded.location);
    Ok(())
}

/// Whether each already has its open finding, which is no reason to list every bucket again.
fn are_all_known(env: &Env, scan: &Scan, suspects: &[usize]) -> bool {
    let open = scan.recorded.records.iter().filter(|record| record.is_open());
    let known: HashSet<_> = open.map(|record| &record.finding.id).collect();
    if known.is_empty() {
        return false;
    }
    let secrets = scan.secrets();
    let found = |index: &usize| scan.describe(env, *index, &scan.differences(env, *index), &secrets);
    suspects.iter().filter_map(found).all(|found| known.contains(&found.finding.id))
}

/// What could only have explained a difference is no gap where none is left.
fn keep_gaps_that_matter(env: &Env, scan: &mut Scan, suspects: &[usize], own_history: Option<Gap>) {
    if suspects.is_empty() {
        scan.gaps.retain(|gap| gap.missing != rules::Missing::RecordedCode);
    }
    if !having(env, scan, suspects, Classified::may_be_another_states).is_empty() {
        scan.gaps.extend(scan.others.gaps.clone());
    }
    if !having(env, scan, suspects, Classified::is_a_lost_inline_item).is_empty() {
        scan.gaps.extend(own_history.into_iter().chain(scan.others.history_gaps.clone()));
    }
}
