//! Which findings a command is about.

use crate::{Finding, Globs, Severity};

/// A finding must match all that is given.
#[derive(Clone, Default)]
pub struct Filter {
    pub ids: Vec<String>,
    pub state: Option<Globs>,
    pub address: Option<Globs>,
    pub owner: Option<String>,
    pub severities: Vec<Severity>,
    pub kinds: Vec<crate::Kind>,
}

impl Filter {
    pub fn matches(&self, finding: &Finding) -> bool {
        let is_at_address = |globs: &Globs| finding.address.as_ref().is_some_and(|address| globs.matches(address));
        (self.ids.is_empty() || self.ids.contains(&finding.id))
            && self.takes_state(&finding.state, finding.owner.as_deref())
            && self.address.as_ref().is_none_or(is_at_address)
            && (self.severities.is_empty() || self.severities.contains(&finding.severity))
            && (self.kinds.is_empty() || self.kinds.contains(&finding.kind))
    }

    pub fn takes_state(&self, url: &str, owner: Option<&str>) -> bool {
        let is_of_state = |globs: &Globs| url.parse().is_ok_and(|state| globs.matches_state(&state));
        self.state.as_ref().is_none_or(is_of_state) && self.takes_owner(owner)
    }

    fn takes_owner(&self, owner: Option<&str>) -> bool {
        self.owner.as_ref().is_none_or(|wanted| owner.is_some_and(|owner| owner.eq_ignore_ascii_case(wanted.trim())))
    }

    pub fn is_empty(&self) -> bool {
        let has_no_pattern = self.state.is_none() && self.address.is_none() && self.owner.is_none();
        has_no_pattern && self.ids.is_empty() && self.severities.is_empty() && self.kinds.is_empty()
    }
}
