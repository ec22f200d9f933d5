//! When a bucket that can't be listed is worth telling someone about.

use jiff::Timestamp;

use crate::steps::NextStep;
use crate::{Cause, Finding, Location, Span};

/// Three sweeps of the locks.
const PATIENCE: Span = Span::minutes(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It may pass, so the job fails and is tried again.
    Retry,
    /// The job reports it, and goes on with the other buckets.
    Report,
}

pub fn judge(is_transient: bool, since: Timestamp, now: Timestamp) -> Verdict {
    if is_transient && now < PATIENCE.after(since) { Verdict::Retry } else { Verdict::Report }
}

pub fn finding(bucket: &Location, error: &str) -> Finding {
    let message = format!("The states here are not being fully checked: {error}.");
    Finding::listing(bucket, message).with_steps([NextStep::by_hand(Cause::Unlisted.advice())])
}
