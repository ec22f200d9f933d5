//! From a new value for an attribute to the edits that might give it. Each is only a candidate until it has been checked.

mod candidate;
mod change;
mod documents;
mod fit;
mod loops;
mod push;
mod strings;
mod wanted;
mod written;

pub(crate) use candidate::{Candidate, DeadEnd, FileEdit, Link, Obstacle};
pub(crate) use change::{Action, Change};
pub(crate) use fit::{fit, moves_towards};
pub(crate) use push::{Traced, Tracer};
pub(crate) use wanted::{Unapplied, Wanted};
