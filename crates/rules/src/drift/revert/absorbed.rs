//! Works out what a state would hold had no apply copied a critical change into it.

use serde_json::{Map, Value};

use crate::drift::classify::Context;
use crate::drift::compare::Comparison;
use crate::drift::evidence::is_among;
use crate::drift::patch::{Towards, patched};
use crate::drift::reading::Reading;
use crate::finding::Evidence;

/// A critical change that the state may have taken in.
pub struct Absorbed {
    pub evidence: Evidence,
    /// Only a write of the state showed it, so the code may have made it.
    pub is_inferred: bool,
}

/// The attributes that would differ. `earlier` are the object's earlier versions, newest first. With them comes whether
/// one of the changes is such as code often makes: a rule that opens a web port.
pub fn state_without(
    context: &Context,
    now: &Comparison,
    absorbed: &[Absorbed],
    earlier: &[Value],
) -> (Map<String, Value>, bool) {
    let (mut state, mut changed, mut is_usual_in_code) = (now.reading.stored.clone(), Map::new(), false);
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
                is_usual_in_code |= *is_inferred && differences.iter().any(|one| is_for_the_web(&one.after.plain()));
                state[name] = value.clone();
                changed.insert(name.clone(), value);
                break;
            }
        }
    }
    (changed, is_usual_in_code)
}

fn is_for_the_web(rule: &Value) -> bool {
    rule["from_port"] == rule["to_port"] && [80, 443].iter().any(|port| rule["to_port"] == *port)
}
