//! What is wrong with one version, given the one before.

use std::collections::{HashMap, HashSet};

use tfstate::{Mode, Object, ParseError, State};

use super::{Content, VersionFacts};
use crate::config::Checks;
use crate::{Kind, Severity};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Corrupt(ParseError),
    Emptied,
    Deleted,
    SerialRegressed { from: u64, to: u64 },
    SerialReused(u64),
    LineageChanged { from: String, to: String },
    MassRemoval { lost: usize, of: usize },
    VersionDowngraded { from: String, to: String },
    EncryptionRemoved,
}

impl Fault {
    pub fn kind(&self) -> Kind {
        match self {
            Fault::Corrupt(_) => Kind::StateCorrupt,
            Fault::Emptied => Kind::StateEmptied,
            Fault::Deleted => Kind::StateDeleted,
            Fault::SerialRegressed { .. } => Kind::SerialRegressed,
            Fault::SerialReused(_) => Kind::SerialReused,
            Fault::LineageChanged { .. } => Kind::LineageChanged,
            Fault::MassRemoval { .. } => Kind::MassRemoval,
            Fault::VersionDowngraded { .. } => Kind::VersionDowngraded,
            Fault::EncryptionRemoved => Kind::EncryptionRemoved,
        }
    }

    pub fn severity(&self) -> Severity {
        match self {
            // A planned destroy looks just like a mass removal.
            Fault::MassRemoval { .. } | Fault::VersionDowngraded { .. } => Severity::Warning,
            _ => Severity::Critical,
        }
    }

    pub fn is_teardown(&self) -> bool {
        matches!(self, Fault::Deleted | Fault::MassRemoval { .. })
    }
}

/// The managed addresses that came and went. An object that only moved is in neither list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Movement {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Judgement {
    pub faults: Vec<Fault>,
    pub movement: Movement,
}

/// `old_state` is absent where the older version is encrypted or can no longer be fetched.
pub fn judge(old: &VersionFacts, old_state: Option<&State>, after: &Content, checks: &Checks) -> Judgement {
    let lost_whole = |fault| {
        let removed =
            old_state.iter().flat_map(|state| state.managed()).map(|object| object.address.to_string()).collect();
        Judgement { faults: vec![fault], movement: Movement { added: Vec::new(), removed } }
    };
    let (new, new_state) = match after {
        Content::Deleted if old.blank => return Judgement::default(),
        Content::Deleted => return lost_whole(Fault::Deleted),
        Content::Empty => return lost_whole(Fault::Emptied),
        Content::Unreadable(error) => return lost_whole(Fault::Corrupt(error.clone())),
        Content::Readable(new, _) if new.fingerprint == old.fingerprint => return Judgement::default(),
        Content::Readable(new, state) => (new, state.as_ref()),
    };
    let both = old_state.zip(new_state);
    let mut faults = Vec::new();
    if old.lineage != new.lineage && !old.lineage.is_empty() && !new.lineage.is_empty() {
        // A migration first writes an empty state with a lineage of its own.
        if !old.blank {
            faults.push(Fault::LineageChanged { from: old.lineage.clone(), to: new.lineage.clone() });
        }
    } else if new.serial < old.serial {
        faults.push(Fault::SerialRegressed { from: old.serial, to: new.serial });
    } else if new.serial == old.serial && !both.is_some_and(|(old, new)| old.same_content(new)) {
        faults.push(Fault::SerialReused(new.serial));
    }
    let movement = both.map(|(old, new)| Movement::between(old, new)).unwrap_or_default();
    if let (Some(of), Some(left)) = (old.managed, new.managed) {
        let lost = if both.is_some() { movement.removed.len() } else { of.saturating_sub(left) };
        if lost >= checks.mass_removal_count.max(1) && lost * 100 >= of * checks.mass_removal_percent {
            faults.push(Fault::MassRemoval { lost, of });
        }
    }
    faults.extend(downgrade(old, new).filter(|_| !old.blank || old.lineage == new.lineage));
    faults.extend((old.encrypted && !new.encrypted).then_some(Fault::EncryptionRemoved));
    Judgement { faults, movement }
}

fn downgrade(old: &VersionFacts, new: &VersionFacts) -> Option<Fault> {
    let release = |version: &str| {
        semver::Version::parse(version.trim_start_matches('v')).ok().map(|version| (version.major, version.minor))
    };
    let (from, to) = (old.terraform_version.clone()?, new.terraform_version.clone()?);
    let both_tofu = old.tofu_registry && new.tofu_registry;
    let other_tool = !both_tofu && (old.tofu_registry != new.tofu_registry || old.compact != new.compact);
    (release(&to)? < release(&from)? && !other_tool).then_some(Fault::VersionDowngraded { from, to })
}

impl Movement {
    pub fn between(old: &State, new: &State) -> Self {
        let mut arrivals = HashMap::<String, Vec<String>>::new();
        let (left, came) = (only_in(old, new), only_in(new, old));
        if left.is_empty() || came.is_empty() {
            let addresses =
                |objects: Vec<&Object>| objects.into_iter().map(|object| object.address.to_string()).collect();
            return Movement { added: addresses(came), removed: addresses(left) };
        }
        for object in came {
            arrivals.entry(identity(object)).or_default().push(object.address.to_string());
        }
        let moved = |object: &&Object| arrivals.get_mut(&identity(object)).and_then(Vec::pop).is_some();
        let (_, gone): (Vec<_>, Vec<_>) = left.into_iter().partition(moved);
        let mut added: Vec<_> = arrivals.into_values().flatten().collect();
        added.sort();
        Movement { added, removed: gone.into_iter().map(|object| object.address.to_string()).collect() }
    }
}

fn only_in<'a>(state: &'a State, other: &State) -> Vec<&'a Object> {
    let managed = other.objects.iter().filter(|object| object.address.resource.mode == Mode::Managed);
    let present: HashSet<_> = managed.map(|object| &object.address).collect();
    state.managed().filter(|object| !present.contains(&object.address)).collect()
}

/// The type is left out, since a `moved` block can change it.
fn identity(object: &Object) -> String {
    object.id().unwrap_or_else(|| object.attributes.value().to_string())
}
