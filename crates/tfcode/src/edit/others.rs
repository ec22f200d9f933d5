//! Says which other environments an edit would change. Where that can't be known, it would.

use std::cell::OnceCell;

use crate::disk::{Files, Reads};
use crate::eval::Snapshot;
use crate::roots::Environment;

/// An environment before any edit.
struct Before {
    /// `None` if its code could not all be read or worked out.
    snapshot: Option<Snapshot>,
    reads: Reads,
}

pub struct Others<'a> {
    files: &'a Files<'a>,
    all: Vec<(&'a Environment, OnceCell<Before>)>,
}

fn snapshot(environment: &Environment, files: &Files) -> Option<Snapshot> {
    let loaded = environment.load(files).ok()?;
    let evaluator = loaded.evaluator(files, None, false);
    let mut snapshot = loaded.snapshot(&evaluator);
    snapshot.insert("outputs".into(), evaluator.root().outputs(None));
    (!evaluator.gave_up()).then_some(snapshot)
}

fn is_same(a: &Snapshot, b: &Snapshot) -> bool {
    a.iter().map(|(address, one)| (address, one.hash())).eq(b.iter().map(|(address, one)| (address, one.hash())))
}

impl<'a> Others<'a> {
    pub fn new(files: &'a Files<'a>, environments: &'a [Environment]) -> Self {
        Others { files, all: environments.iter().map(|one| (one, OnceCell::new())).collect() }
    }

    /// `edited` has all edits so far, of which the newest are to these paths.
    pub fn changed_by(&self, edited: &Files, paths: &[&str]) -> Vec<String> {
        let is_changed = |(environment, before): &&(&Environment, OnceCell<Before>)| {
            let before = before.get_or_init(|| {
                let files = self.files.with_new_reads();
                Before { snapshot: snapshot(environment, &files), reads: files.reads() }
            });
            let Some(old) = &before.snapshot else {
                return paths.iter().any(|path| before.reads.may_lead_to(path, self.files));
            };
            paths.iter().any(|path| before.reads.may_include_by_chance(path))
                || (paths.iter().any(|path| before.reads.includes(path))
                    && snapshot(environment, edited).is_none_or(|new| !is_same(old, &new)))
        };
        let mut names: Vec<_> =
            self.all.iter().filter(is_changed).map(|(environment, _)| environment.to_string()).collect();
        names.dedup();
        names
    }
}
