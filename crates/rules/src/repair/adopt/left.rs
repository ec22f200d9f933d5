//! Why `adopt` leaves something as it is.

use crate::Cause;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Left {
    #[error("The cloud has no such object, so an apply creates it.")]
    NotFound,
    #[error("It is not an object in AWS, so an apply makes it anew, with new values.")]
    NotInAws,
    #[error("Its {0} comes from something that was not found, or could not be worked out.")]
    Waits(String),
    #[error("The code gives no name and no tag to know it by, or the provider can't list its type.")]
    NothingToGoBy,
    #[error("Several objects fit it: {0}. Import the right one yourself, and run this again.")]
    Several(String),
    #[error("The one object that fits it also fits {0}. Import the right one yourself, and run this again.")]
    FitsAnother(String),
    #[error("{0} manages that object.")]
    Owned(String),
    #[error("{0} could not be read, and may manage that object.")]
    MayBeOwned(String),
    #[error("The provider could not read it ({0}). {advice}", advice = .0.advice())]
    Unread(Cause),
    #[error("Its provider is for another account or profile than these credentials are.")]
    Elsewhere,
    #[error(
        "No object has this id or name. Give its ARN, or its type as in aws_sqs_queue=ID, or its region as in ID@eu-west-1."
    )]
    UnknownId,
    #[error("Nothing in the code tells this environment from the others that share it, and they would import it too.")]
    SharedRoot,
    #[error("The object differs from the code in {0}, so an apply would change it.")]
    Differs(String),
    #[error("A plan would replace the object after importing it.")]
    Replaced,
    #[error("A plan fails with it: {0}")]
    PlanFails(String),
    #[error("What it belongs to was left.")]
    ParentLeft,
}

impl Left {
    /// Whether an ordinary apply is all that it needs.
    pub fn is_for_an_apply(&self) -> bool {
        matches!(self, Left::NotFound | Left::NotInAws)
    }
}
