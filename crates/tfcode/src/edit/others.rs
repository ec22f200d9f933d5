//! Says which other environments an edit would change. Where that can't be known, it would.

use std::cell::OnceCell;

use crate::disk::{Files, Reads};
use crate::eval::{Snapshot, Val};
use crate::roots::Environment;

enum Evaluated {
    Whole(Snapshot),
    /// An error hides what a value depends on. It may be given variables in a way that can't be seen.
    WithErrors,
    Unreadable,
}

/// An environment before any edit.
struct Before {
    evaluated: Evaluated,
    reads: Reads,
}

pub struct Others<'a> {
    files: &'a Files<'a>,
    all: Vec<(&'a Environment, OnceCell<Before>)>,
}

fn evaluated(environment: &Environment, files: &Files) -> Evaluated {
    let Ok(loaded) = environment.load(files) else { return Evaluated::Unreadable };
    let evaluator = loaded.evaluator(files, None, false);
    let mut snapshot = loaded.snapshot(&evaluator);
    snapshot.insert("outputs".into(), evaluator.root().outputs(None));
    if evaluator.gave_up() || snapshot.values().any(Val::has_error) {
        Evaluated::WithErrors
    } else {
        Evaluated::Whole(snapshot)
    }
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
            let Before { evaluated: old, reads } = before.get_or_init(|| {
                let files = self.files.with_new_reads();
                Before { evaluated: evaluated(environment, &files), reads: files.reads() }
            });
            match old {
                Evaluated::Unreadable => paths.iter().any(|path| reads.may_lead_to(path, self.files)),
                _ if paths.iter().any(|path| reads.may_include_by_chance(path)) => true,
                _ if !paths.iter().any(|path| reads.includes(path)) => false,
                Evaluated::WithErrors => true,
                Evaluated::Whole(old) => {
                    !matches!(evaluated(environment, edited), Evaluated::Whole(new) if is_same(old, &new))
                }
            }
        };
        let mut names: Vec<_> =
            self.all.iter().filter(is_changed).map(|(environment, _)| environment.to_string()).collect();
        names.dedup();
        names
    }
}
