//! What the lifecycle hands to the writer of findings.

use crate::finding::model::Finding;
use crate::finding::record::FindingRecord;
use crate::finding::silence::Silence;

/// One step in a finding's life. All of it is stored in one transaction, or none of it.
#[derive(Clone, Debug)]
pub struct Transition {
    pub record: FindingRecord,
    pub alert: Option<Finding>,
    pub why: Reason,
    /// The finding that this one takes over from, now closed.
    pub replaced: Option<FindingRecord>,
    /// The record's acknowledgement from now on.
    pub acknowledgement: Option<Silence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Opened,
    Updated,
    Replaced,
    Ended,
    Absorbed,
    /// It tells of an acknowledgement that another transition may delete, so it must be stored first.
    Undone,
    /// A mute or an acknowledgement has run out.
    Reminded,
}
