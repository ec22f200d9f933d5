//! What is wrong with one version, given the one before.

use std::collections::BTreeSet;

use tfstate::ParseError;

use super::{Content, Movement, Outline, VersionFacts};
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
    MassRemoval(Loss),
    VersionDowngraded { from: String, to: String },
    EncryptionRemoved,
}

/// Why the objects that left a state are worth a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Many of them, or all.
    Most { removed: usize, replaced: usize, of: usize },
    /// Few, but some held data.
    Data,
    /// They are in the file, and Terraform passes over them.
    WithoutProvider(Vec<String>),
    /// An encrypted state has become too short to hold any.
    AllEncrypted,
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
            Fault::MassRemoval(_) => Kind::MassRemoval,
            Fault::VersionDowngraded { .. } => Kind::VersionDowngraded,
            Fault::EncryptionRemoved => Kind::EncryptionRemoved,
        }
    }

    pub fn severity(&self) -> Severity {
        match self {
            // A planned destroy looks just like a mass removal.
            Fault::MassRemoval(_) | Fault::VersionDowngraded { .. } => Severity::Warning,
            _ => Severity::Critical,
        }
    }

    pub fn is_teardown(&self) -> bool {
        matches!(self, Fault::Deleted | Fault::MassRemoval(_))
    }
}

#[derive(Debug, Default)]
pub struct Judgement {
    pub faults: Vec<Fault>,
    pub movement: Movement,
}

/// `old_outline` is absent where the older version is encrypted or can no longer be fetched. `elsewhere` has
/// the addresses whose objects have gone to other states.
pub fn judge(
    old: &VersionFacts,
    old_outline: Option<&Outline>,
    after: &Content,
    elsewhere: &BTreeSet<String>,
    checks: &Checks,
) -> Judgement {
    let lost_whole = |fault| {
        let movement = old_outline.map(|old| Movement::between(old, &Outline::default())).unwrap_or_default();
        Judgement { faults: vec![fault], movement }
    };
    let (new, new_outline) = match after {
        Content::Deleted if old.blank => return Judgement::default(),
        Content::Deleted => {
            let mut judgement = lost_whole(Fault::Deleted);
            let is_renamed = judgement.movement.without(elsewhere) > 0 && judgement.movement.removed.is_empty();
            judgement.faults.retain(|_| !is_renamed);
            return judgement;
        }
        Content::Empty => return lost_whole(Fault::Emptied),
        Content::Unreadable(error) => return lost_whole(Fault::Corrupt(error.clone())),
        Content::Readable(new, _) if new.fingerprint == old.fingerprint => return Judgement::default(),
        Content::Readable(new, outline) => (new, outline.as_ref()),
    };
    let both = old_outline.zip(new_outline);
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
    let mut movement = both.map(|(old, new)| Movement::between(old, new)).unwrap_or_default();
    if matches!(faults[..], [Fault::LineageChanged { .. }]) {
        // That finding already says that these are another state's objects.
        movement.with_data.retain(|(address, _)| movement.replaced.binary_search(address).is_err());
        movement.replaced.clear();
    }
    let moved_out = movement.without(elsewhere);
    let staying = &VersionFacts { managed: old.managed.map(|count| count.saturating_sub(moved_out)), ..old.clone() };
    faults.extend(loss((staying, old_outline), (new, new_outline), &movement, checks).map(Fault::MassRemoval));
    faults.extend(downgrade(old, new).filter(|_| !old.blank || old.lineage == new.lineage));
    faults.extend((old.encrypted && !new.encrypted).then_some(Fault::EncryptionRemoved));
    Judgement { faults, movement }
}

fn downgrade(old: &VersionFacts, new: &VersionFacts) -> Option<Fault> {
    let release = |version: &str| {
        semver::Version::parse(version.trim_start_matches('v')).ok().map(|version| (version.major, version.minor))
    };
    let from = old.terraform_version.clone()?;
    let to = new.terraform_version.clone()?;
    let both_tofu = old.tofu_registry && new.tofu_registry;
    let other_tool = !both_tofu && (old.tofu_registry != new.tofu_registry || old.compact != new.compact);
    (release(&to)? < release(&from)? && !other_tool).then_some(Fault::VersionDowngraded { from, to })
}

type Side<'a> = (&'a VersionFacts, Option<&'a Outline>);

fn loss((old, old_outline): Side, (new, new_outline): Side, movement: &Movement, checks: &Checks) -> Option<Loss> {
    if let Some(outline) = new_outline.filter(|outline| !outline.without_provider.is_empty()) {
        return Some(Loss::WithoutProvider(outline.without_provider.clone()));
    }
    let (Some(of), Some(left)) = (old.managed, new.managed) else {
        return (new.encrypted && new.blank && !old.blank && old.managed != Some(0)).then_some(Loss::AllEncrypted);
    };
    let removed = if old_outline.is_some() { movement.removed.len() } else { of.saturating_sub(left) };
    let replaced = movement.replaced.len();
    let lost = removed + replaced;
    let many = lost >= checks.mass_removal_count.max(1) && lost * 100 >= of * checks.mass_removal_percent;
    // Replacing or swapping a state's only resource is ordinary work.
    let all = lost > 0 && (left == 0 || old_outline.is_some_and(|old| all_went(old, movement)));
    if many || all {
        return Some(Loss::Most { removed, replaced, of });
    }
    (!movement.with_data.is_empty()).then_some(Loss::Data)
}

fn all_went(old: &Outline, Movement { removed, replaced, .. }: &Movement) -> bool {
    let is_in = |list: &[String], address: &str| list.binary_search_by(|one| one.as_str().cmp(address)).is_ok();
    let lasting = || old.current().filter(|entry| entry.is_lasting);
    lasting().count() > 1 && lasting().all(|entry| is_in(removed, &entry.address) || is_in(replaced, &entry.address))
}
