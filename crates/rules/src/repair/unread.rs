//! Which of the things that could not be read bear on a difference.

use tfstate::Object;

use crate::drift::Classified;
use crate::{Gap, Missing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Unread {
    #[error("The deployment could not be asked whether someone has acknowledged it.")]
    Deployment,
    #[error("The recorded code could not be read, and it may ignore this.")]
    Code,
    #[error("Some other states could not be read, and one of those may manage it.")]
    OtherStates,
    #[error("Some earlier versions could not be read, and Terraform may have had a hand in it.")]
    History,
    #[error("The locks of other states could not be read, and a running apply may be adding it.")]
    Locks,
}

impl Unread {
    /// `gaps` are those of the scan of the object's state.
    pub(super) fn bearing_on(gaps: &[Gap], object: &Object, difference: &Classified) -> Option<Unread> {
        let unread = |gap: &Gap| match gap.missing {
            Missing::Deployment => Some(Unread::Deployment),
            Missing::RecordedCode => Some(Unread::Code),
            Missing::State | Missing::Listing => {
                difference.may_be_another_states(object).then_some(Unread::OtherStates)
            }
            Missing::EarlierVersions => difference.is_a_lost_inline_item(object).then_some(Unread::History),
            Missing::LostObjects | Missing::Locks | Missing::Digest => None,
        };
        gaps.iter().filter_map(unread).min()
    }
}
