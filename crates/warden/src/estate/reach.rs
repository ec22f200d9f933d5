//! How much of a bucket is read.

use jiff::Timestamp;
use rules::Span;

#[derive(Clone, Copy)]
pub struct Reach {
    /// Earlier versions are searched for what has left a state since then.
    pub history_since: Option<Timestamp>,
    /// States that were last written before this are passed over.
    pub(crate) written_since: Timestamp,
    /// The largest state that is read, and the most that is in memory at once. Its values take ten times as much.
    pub(crate) megabytes: u32,
    /// Whether to note the names in each state, for `owner`.
    pub(crate) with_names: bool,
}

impl Reach {
    pub const NOW: Reach =
        Reach { history_since: None, written_since: Timestamp::MIN, megabytes: 160, with_names: false };
    pub const USUAL_HISTORY: Span = Span::hours(30 * 24);

    pub fn back_to(time: Timestamp) -> Self {
        Reach { history_since: Some(time), ..Reach::NOW }
    }
}
