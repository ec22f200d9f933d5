//! An acknowledgement, a deferral or a mute.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Globs;

/// A person's decision to keep a finding or some states quiet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silence {
    /// A finding's id for an acknowledgement or a deferral, and a state glob for a mute.
    pub subject: String,
    pub reason: String,
    pub by: String,
    pub until: Option<Timestamp>,
    /// Nobody has decided on the finding yet, so it is quiet and no more than that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
}

impl Silence {
    pub fn is_active(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn covers(&self, state: &str) -> bool {
        let globs = Globs::new([self.subject.as_str()]);
        matches!((globs, state.parse()), (Ok(globs), Ok(state)) if globs.matches_state(&state))
    }
}
