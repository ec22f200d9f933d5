//! How much of a bucket is read.

use jiff::Timestamp;
use rules::Span;
use rules::index::Lookups;

#[derive(Clone, Copy)]
pub struct Reach {
    /// Earlier versions are searched for what has left a state since then.
    pub(crate) history_since: Option<Timestamp>,
    /// Earlier versions that were denied before are tried again.
    pub(crate) retries_history: bool,
    /// States that were last written before this are passed over.
    pub(crate) written_since: Timestamp,
    /// The largest state that is read, and the most that is in memory at once.
    pub(crate) megabytes: u32,
    pub(crate) lookups: Lookups,
}

impl Reach {
    pub const NOW: Reach = Reach {
        history_since: None,
        retries_history: false,
        written_since: Timestamp::MIN,
        megabytes: (tfstate::MAX_BYTES >> 20) as u32 + 1,
        lookups: Lookups::Without,
    };
    pub const USUAL_HISTORY: Span = Span::hours(30 * 24);

    pub fn back_to(time: Timestamp) -> Self {
        Reach { history_since: Some(time), retries_history: true, ..Reach::NOW }
    }
}
