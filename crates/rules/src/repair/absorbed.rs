//! Works out what a state would hold had no apply copied a critical change into it.

use serde_json::{Map, Value};

use super::patch::{Towards, patched};
use crate::compare::comparison::Comparison;
use crate::compare::reading::Reading;
use crate::drift::classify::Context;
use crate::drift::evidence::is_among;
use crate::finding::Evidence;

/// A critical change that the state may have taken in.
pub struct Absorbed {
    pub evidence: Evidence,
    /// Only a write of the state showed it, so the code may have made it.
    pub is_inferred: bool,
}

/// What a state would hold.
#[derive(Default)]
pub struct Intended {
    /// The attributes that would differ.
    pub values: Map<String, Value>,
    /// The changes among those that are only inferred.
    pub inferred: Vec<Evidence>,
}

/// `earlier` are the object's earlier versions, newest first.
pub fn state_without(context: &Context, now: &Comparison, absorbed: &[Absorbed], earlier: &[Value]) -> Intended {
    let mut state = now.reading.stored.clone();
    let mut intended = Intended::default();
    for Absorbed { evidence, is_inferred } in absorbed {
        let name = &evidence.attribute;
        if now.schema.root.field(name).is_none() || context.code_accounts_for(now.object, name) {
            continue;
        }
        // What only came can be taken out with no earlier version at hand.
        let nothing = evidence.lost.is_empty().then_some(&Value::Null);
        for old in earlier.iter().filter_map(|object| object.get(name)).chain(nothing) {
            let mut reading = Reading::new(state.clone(), state.clone());
            reading.stored[name] = old.clone();
            let write = &Comparison { reading: &reading, ..*now };
            let (mut found, _) = context.classify(now.object, &reading, write.differences());
            found.retain(|one| !one.difference.absorbed && is_among(one, [evidence], context.hasher));
            let differences: Vec<_> = found.iter().map(|one| &one.difference).collect();
            if let Some(value) = patched(write, &differences, Towards::State).remove(name) {
                intended.inferred.extend(is_inferred.then(|| evidence.clone()));
                state[name] = value.clone();
                intended.values.insert(name.clone(), value);
                break;
            }
        }
    }
    intended
}
