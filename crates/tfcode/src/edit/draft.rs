//! The code with some edits made, and the check that one more does what it is for and nothing else.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tfstate::Type;

use super::default_tags::DefaultTags;
use super::others::Others;
use super::refusal::{Chain, Refusal};
use super::request::Update;
use crate::disk::Files;
use crate::eval::{Data, Evaluator, Snapshot, Stored, Val};
use crate::roots::{Environment, LoadedCode};
use crate::trace::{Candidate, Traced, moves_towards};
use crate::writing::splice::{Splice, applied};

/// For one change. The first or second is nearly always the one.
const MAX_CANDIDATES: usize = 40;

/// What stays the same from one draft to the next.
pub struct Setting<'a> {
    pub environment: &'a Environment,
    pub stored: Stored<'a>,
    pub others: Others<'a>,
    pub default_tags: DefaultTags,
    /// By address and attribute: all that changed in the cloud, and so may change in the code.
    pub drift: HashMap<(String, String), (&'a Update, &'a Type)>,
}

pub struct Draft<'a> {
    pub setting: &'a Setting<'a>,
    pub files: Files<'a>,
    pub loaded: LoadedCode<'a>,
    pub snapshot: Snapshot,
    /// By provider block.
    pub default_tags: Snapshot,
}

impl<'a> Draft<'a> {
    pub fn new(setting: &'a Setting<'a>, files: Files<'a>) -> Result<Self, Refusal> {
        let loaded = setting.environment.load(&files).map_err(|error| Refusal::Unreadable(error.to_string()))?;
        let evaluator = loaded.evaluator(&files, Some(&setting.stored), false);
        let mut snapshot = loaded.snapshot(&evaluator);
        let default_tags = setting.default_tags.fold_into(&mut snapshot);
        if evaluator.gave_up() {
            return Err(Refusal::Unreadable("The code has a cycle, or references that go too deep to follow.".into()));
        }
        drop(evaluator);
        Ok(Draft { setting, files, loaded, snapshot, default_tags })
    }

    pub fn tracing(&self) -> Evaluator<'_> {
        self.loaded.evaluator(&self.files, Some(&self.setting.stored), true)
    }

    /// The first candidate that `does_the_job`, and changes nothing but what drifted. `new` says which instances may appear.
    pub fn with_one_of(
        &self,
        traced: Traced,
        does_the_job: impl Fn(&Draft) -> bool,
        may_appear: impl Fn(&str, &Val) -> bool,
    ) -> Result<Self, Option<Refusal>> {
        let mut refusal = None;
        for candidate in traced.candidates.iter().take(MAX_CANDIDATES) {
            let chain = || Chain(candidate.chain.clone());
            let paths =
                Vec::from_iter(candidate.edits.iter().map(|edit| edit.file.path.as_str()).collect::<BTreeSet<_>>());
            if paths.iter().any(|path| self.files.is_generated(path)) {
                refusal.get_or_insert(Refusal::Generated { chain: chain(), at: candidate.at.clone() });
                continue;
            }
            let Some(next) = Draft::new(self.setting, self.edited(candidate)).ok().filter(&does_the_job) else {
                continue;
            };
            let mut serves = self.side_effects(&next, &may_appear);
            if serves.is_empty() || refusal.is_none() {
                serves.extend(self.setting.others.changed_by(&next.files, &paths));
            }
            if serves.is_empty() {
                return Ok(next);
            }
            refusal.get_or_insert(Refusal::Shared { chain: chain(), at: candidate.at.clone(), serves });
        }
        Err(refusal.or(traced.dead_ends.into_iter().next().map(Refusal::from)))
    }

    fn edited(&self, candidate: &Candidate) -> Files<'a> {
        let mut by_file = BTreeMap::<_, (_, Vec<Splice>)>::new();
        for edit in &candidate.edits {
            by_file.entry(&edit.file.path).or_insert((&edit.file, Vec::new())).1.extend(edit.splices.iter().cloned());
        }
        let each = by_file.into_values().map(|(file, splices)| (&file.path, applied(&file.text, &splices)));
        each.fold(self.files.clone(), |files, (path, text)| files.with(path, &text))
    }

    /// What differs in `next`, and has not drifted that way.
    fn side_effects(&self, next: &Draft, may_appear: &impl Fn(&str, &Val) -> bool) -> Vec<String> {
        let unset = Val::computed(Data::Null);
        let mut changed: Vec<_> =
            self.snapshot.keys().filter(|address| !next.snapshot.contains_key(*address)).cloned().collect();
        for (address, new) in &next.snapshot {
            let Some(old) = self.snapshot.get(address) else {
                changed.extend((!may_appear(address, new)).then(|| address.clone()));
                continue;
            };
            if old.hash() == new.hash() {
                continue;
            }
            let sides = [old, new].map(|side| side.as_map().cloned().unwrap_or_default());
            let is_a_side_effect = |name: &&String| {
                let [old, new] = [0, 1].map(|side| sides[side].get(*name).unwrap_or(&unset));
                let drift = self.setting.drift.get(&(address.clone(), name.to_string()));
                old.hash() != new.hash() && drift.is_none_or(|(update, ty)| !moves_towards(old, new, &update.after, ty))
            };
            changed.extend(
                sides.iter().flat_map(BTreeMap::keys).find(is_a_side_effect).map(|name| format!("{name} of {address}")),
            );
        }
        changed
    }
}
