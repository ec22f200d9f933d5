//! The managed objects that came and went between two versions. One that only moved did neither.

use std::collections::{BTreeSet, HashMap};

use super::outline::{Entry, Outline};
use crate::resource_types::Data;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Movement {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// The address stayed, and has another object.
    pub replaced: Vec<String>,
    /// The old and new address of each object that has another.
    pub moved: Vec<(String, String)>,
    /// The objects that went and held data.
    pub with_data: Vec<(String, Data)>,
}

impl Movement {
    pub fn between(old: &Outline, new: &Outline) -> Self {
        let mut arrivals = HashMap::<_, Vec<&Entry>>::new();
        for entry in only_in(new, old) {
            // A bucket's settings have the bucket's id.
            arrivals.entry((entry.key.id, entry.data)).or_default().push(entry);
        }
        let mut movement = Movement::default();
        for gone in only_in(old, new) {
            let same_id = arrivals.get_mut(&(gone.key.id, gone.data));
            if let Some(arrived) = same_id.and_then(|entries| entries.pop_if(|entry| entry.is_same_object(gone))) {
                let is_move = gone.is_lasting && !gone.deposed && !arrived.deposed;
                movement.moved.extend(is_move.then(|| (gone.address.to_string(), arrived.address.to_string())));
                continue;
            }
            let list = match new.at(&gone.address).first() {
                None => &mut movement.removed,
                Some(successor) if gone.is_replaced_by(successor) => &mut movement.replaced,
                Some(_) => continue,
            };
            list.extend((!gone.deposed).then(|| gone.address.to_string()));
            movement.with_data.extend(gone.data.map(|data| (gone.address.to_string(), data)));
        }
        let is_added = |entry: &&Entry| !entry.deposed && old.at(&entry.address).is_empty();
        movement.added = arrivals.into_values().flatten().filter(is_added).map(|one| one.address.to_string()).collect();
        movement.added.sort();
        movement
    }

    /// Leaves out what has gone to other states, and says how many that is.
    pub(super) fn without(&mut self, elsewhere: &BTreeSet<String>) -> usize {
        let before = self.removed.len();
        self.removed.retain(|address| !elsewhere.contains(address));
        self.with_data.retain(|(address, _)| !elsewhere.contains(address));
        before - self.removed.len()
    }

    /// Every address whose object went, with those that held data first.
    pub fn lost(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let all = self.with_data.iter().map(|(address, _)| address).chain(&self.removed).chain(&self.replaced);
        all.filter(|address| seen.insert(*address)).cloned().collect()
    }
}

fn only_in<'a>(outline: &'a Outline, other: &'a Outline) -> impl Iterator<Item = &'a Entry> {
    outline.entries.iter().filter(|entry| !other.at(&entry.address).iter().any(|found| found.is_same_object(entry)))
}
