//! What becomes of a drift finding that a later scan no longer makes.

use serde::{Deserialize, Serialize};

use super::compare::{Comparison, Difference};
use crate::{Finding, KeyedHasher, Kind, Status};

const FACTS_KEPT: usize = 20;

/// One change, as keyed facts that can be looked for in a later state and a later read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    attribute: String,
    gained: Vec<String>,
    lost: Vec<String>,
}

impl Evidence {
    pub(super) fn of(difference: &Difference, hasher: &KeyedHasher) -> Self {
        let [before, after] = difference.facts();
        // Of an item that went, only the item as a whole is sure to be absent: others may share its fields.
        let telling = |fact: &&String| !difference.item || fact.starts_with(&format!("{} has ", difference.plain_path));
        let hashes = |facts: Vec<&String>| facts.into_iter().take(FACTS_KEPT).map(|fact| hasher.hash([fact])).collect();
        Evidence {
            attribute: difference.attribute.clone(),
            gained: hashes(after.difference(&before).filter(telling).collect()),
            lost: hashes(before.difference(&after).filter(telling).collect()),
        }
    }

    /// Whether the change is in the state, and whether it is in the cloud.
    fn holds(&self, now: &Comparison) -> [bool; 2] {
        now.facts(&self.attribute).map(|facts| {
            let hashes: Vec<_> = facts.iter().map(|fact| now.siblings.hasher.hash([fact])).collect();
            let any = !self.gained.is_empty() || !self.lost.is_empty();
            let new_value_alone = !self.gained.is_empty() || !self.lost.iter().any(|fact| hashes.contains(fact));
            any && self.gained.iter().all(|fact| hashes.contains(fact)) && new_value_alone
        })
    }
}

/// What a scan learnt about the resource of an open finding.
pub enum Later<'a> {
    /// It was not read, or the read failed.
    Unknown,
    LeftState,
    /// It has another finding now.
    DriftedOtherwise,
    Read(&'a Comparison<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Open,
    Resolved,
    Absorbed,
    /// A newer finding or an ignore rule covers it, so it closes without a word.
    Superseded,
}

pub fn fate(kind: Kind, evidence: &[Evidence], later: &Later) -> Fate {
    let comparison = match later {
        Later::Unknown => return Fate::Open,
        Later::LeftState => return Fate::Absorbed,
        Later::DriftedOtherwise => return Fate::Superseded,
        Later::Read(comparison) if comparison.reading.live.is_null() => return Fate::Superseded,
        Later::Read(_) if kind == Kind::DriftDeleted => return Fate::Resolved,
        Later::Read(comparison) => comparison,
    };
    let held: Vec<_> = evidence.iter().map(|evidence| evidence.holds(comparison)).collect();
    if held.contains(&[true, true]) {
        Fate::Absorbed
    } else if held.contains(&[false, true]) {
        Fate::Superseded
    } else {
        Fate::Resolved
    }
}

/// The finding as it is announced when it ends. `None` if it ends without a word.
pub fn closing(finding: &Finding, fate: Fate, left_state: bool) -> Option<Finding> {
    let (status, message) = match fate {
        Fate::Open | Fate::Superseded => return None,
        Fate::Resolved => (Status::Resolved, "The cloud matches the state again."),
        Fate::Absorbed if left_state => (Status::Absorbed, "The resource left the state while it was drifted."),
        Fate::Absorbed => (Status::Absorbed, "An apply copied this change into the state. It was not reverted."),
    };
    let check =
        (status == Status::Absorbed).then(|| "Check that the code asks for this; no later scan will report it.".into());
    Some(Finding { status, message: message.into(), next_steps: check.into_iter().collect(), ..finding.clone() })
}
