//! Why a difference is left alone although it could be acted on.

use tfstate::Object;

use crate::drift::evidence::is_among;
use crate::drift::{Classified, Context};
use crate::finding::Evidence;
use crate::{Gap, Missing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Doubt {
    #[error("The deployment could not be asked whether someone has acknowledged it.")]
    DeploymentUnread,
    #[error("The recorded code could not be read, and it may ignore this.")]
    CodeUnread,
    #[error("Some other states could not be read, and one of those may manage it.")]
    OtherStatesUnread,
    #[error("Some earlier versions could not be read, and Terraform itself may have removed it.")]
    HistoryUnread,
    #[error("Someone has acknowledged it. To revert it all the same, name it with --address.")]
    Acknowledged,
    #[error("The code may have added this. If it has not, give --code, or name the resource with --address.")]
    MayBeInCode,
}

/// What is known, and not known, beside one resource's differences.
#[derive(Default)]
pub struct Doubts<'a> {
    /// What could not be read for the scan of its state.
    pub gaps: &'a [Gap],
    /// A person gave its very address.
    pub is_named: bool,
    pub is_acknowledged: bool,
    /// Changes that only a write of the state showed.
    pub inferred: &'a [Evidence],
    /// Changes that a scan saw in the cloud while the state did not have them.
    pub seen_as_drift: Vec<&'a Evidence>,
}

impl Doubts<'_> {
    /// Nobody's word makes up for what could not be read.
    pub fn unread(&self, object: &Object, difference: &Classified) -> Option<Doubt> {
        let doubt = |gap: &Gap| match gap.missing {
            Missing::Deployment => Some(Doubt::DeploymentUnread),
            Missing::RecordedCode => Some(Doubt::CodeUnread),
            Missing::State | Missing::Listing => {
                difference.may_be_another_states(object).then_some(Doubt::OtherStatesUnread)
            }
            Missing::EarlierVersions => difference.is_a_lost_inline_item(object).then_some(Doubt::HistoryUnread),
            Missing::LostObjects | Missing::Locks | Missing::Digest => None,
        };
        self.gaps.iter().filter_map(doubt).min()
    }

    pub fn against_reverting(&self, context: &Context, object: &Object, difference: &Classified) -> Option<Doubt> {
        let is_inferred = (difference.difference.absorbed || is_among(difference, self.inferred, context.hasher))
            && !is_among(difference, self.seen_as_drift.iter().copied(), context.hasher);
        // Had the known code asked for it, it would be no difference.
        let may_be_in_code = is_inferred && context.resource_facts(object).is_none();
        match self.unread(object, difference) {
            Some(unread) => Some(unread),
            None if self.is_named => None,
            None if self.is_acknowledged => Some(Doubt::Acknowledged),
            None => may_be_in_code.then_some(Doubt::MayBeInCode),
        }
    }
}
