//! Why the code was not edited, and where a person should do it.

use crate::file::Line;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("The code has no block for it.")]
    NoBlock,
    #[error("The block at {at} serves {instances} instances. Edit it there, or what it takes its values from.")]
    SeveralInstances { at: Line, instances: usize },
    #[error("Its module is called {calls} times, so the block at {at} serves them all. Edit the call at {call}.")]
    SeveralCalls { at: Line, calls: usize, call: Line },
    #[error("It is in a module that terraform init fetched. Edit the call at {0}.")]
    Fetched(Line),
    #[error("Its block is in JSON, which is usually generated. Edit {0}, or what writes it.")]
    Json(Line),
    #[error("The value at {used} comes from {name}. Edit it at {set}.")]
    Variable { name: String, used: Line, set: Line },
    #[error("The value is worked out by an expression. Edit it at {0}.")]
    Expression(Line),
    #[error("The value is not written in the block at {0}. Edit the provider's default_tags, or whatever sets it.")]
    Elsewhere(Line),
    #[error("The edit would not be valid code. Edit {0} by hand.")]
    Invalid(Line),
}
