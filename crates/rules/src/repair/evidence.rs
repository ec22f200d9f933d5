//! Whether the evidence is enough to revert one item. `revert` and `drift-revert` both decide here.

use super::unread::Unread;
use crate::Location;
use crate::additions::KnownTool;
use crate::drift::Obstacle;

/// All that bears on one item.
#[derive(Clone, Debug)]
pub struct Case {
    pub(super) shape: Shape,
    pub(super) is_critical: bool,
    pub(super) code: CodeSays,
    /// The state and the cloud agree on it, and only a write of the state suggests that it came from outside.
    pub(super) is_inferred: bool,
    pub(super) refusal: Option<Refusal>,
    /// These hold whatever the severity and the code.
    pub(super) objections: Vec<Doubt>,
    /// Why an item that the code does not rule may be someone's all the same.
    pub(super) speaks_for_it: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// A value that only this resource sets, or the whole of a deleted setting.
    Value,
    /// A rule, route, policy or child that the state lacks.
    Extra,
    /// An item of an inline list that only the state has.
    Missing,
    /// An item of an inline list, or a policy that a sibling could set, with other contents than in the state.
    Replaced,
    /// An access key that works, and should not by the state.
    ActiveKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CodeSays {
    Unknown,
    /// The code is known, and is not known to set this.
    Nothing,
    AsTheState,
    /// It has been edited since the last apply.
    Otherwise,
}

/// How closely a person has pointed at the item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Nothing,
    /// `--address` names a module or a resource that holds its instance.
    Group,
    Address,
    Item,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Proved,
    /// `--item` would settle it.
    NeedsNaming(Doubt),
    Never(Refusal),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error(transparent)]
    Unread(Unread),
    #[error("Someone has acknowledged it.")]
    Acknowledged,
    #[error("It is only info: a controller is meant to change this, or a severity rule says so.")]
    Expected,
    #[error("An autoscaler may have changed it, and the cloud could not say whether there is one.")]
    MayBeAutoscaled,
    #[error("It bears the mark of {0}, which may depend on it.")]
    MadeBy(&'static str),
    #[error("AWS wrote a part of this policy, and that part would go with the rest.")]
    PartlyWrittenByAws,
    #[error("CloudTrail shows that {0} made it.")]
    CalledBy(KnownTool),
    #[error("A principal was deleted. A revert would give its access to whoever has that name now.")]
    PrincipalDeleted,
    #[error("{0} manages this object too, and may want the change.")]
    AlsoManagedBy(Location),
    #[error("The state was rolled back, and the version that it replaced agrees with the cloud.")]
    RolledBack,
    #[error("A version of a state had it, so it may be on its way to another state.")]
    WasInAState,
    #[error("{0} is being applied, and may be adding it.")]
    OtherStateLocked(Location),
    #[error("It only denies, so removing it would grant access.")]
    OnlyDenies,
    #[error("The policy could not be read, and it may only deny.")]
    MayOnlyDeny,
    #[error("It is an access key, which may be in use. A revert would disable it, and not delete it.")]
    AccessKey,
    #[error("The code differs from the state here, so it may ask for this. Or it lacks its -var-file.")]
    CodeDiffers,
    #[error("The state has it too, so the code may have added it. --code would settle that.")]
    MayBeInCode,
    #[error(
        "It is not critical, and the code is not known to want the state's value. --code or --address may settle that."
    )]
    CodeUnknown,
    #[error("It is not critical, and the code is not known to set the whole list, so it may be someone else's.")]
    MayBeSomeones,
    #[error("The code is not known to list it, and Terraform may have removed it on purpose.")]
    NotListedInCode,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Obstacle(Obstacle),
    #[error(transparent)]
    Unread(Unread),
    #[error("The code ignores it.")]
    Ignored,
    #[error("Resources that Terraform manages would go with it.")]
    HasManagedChildren,
    #[error("It would come back under a new id, so a person has to remove it.")]
    Irreversible,
    #[error("It is the key that this command runs with.")]
    OwnKey,
    #[error("The state's data sources are in account {named}, and these credentials are for {actual}.")]
    OtherAccount { named: String, actual: String },
    #[error(
        "Nothing in the state says which account it is in. If it is {0}, give --account {0}, or set account in a states rule."
    )]
    AccountUnknown(String),
    #[error("Nothing in the state says which region it is in. Set region in a states rule.")]
    RegionUnknown,
}

impl Doubt {
    fn is_settled_by(&self, naming: Naming) -> bool {
        naming
            >= match self {
                Doubt::CodeUnknown => Naming::Group,
                Doubt::Acknowledged | Doubt::MayBeAutoscaled => Naming::Address,
                _ => Naming::Item,
            }
    }
}

pub fn verdict(case: &Case, naming: Naming) -> Verdict {
    if let Some(refusal) = &case.refusal {
        return Verdict::Never(refusal.clone());
    }
    let from_code = match case.code {
        CodeSays::Otherwise => Some(Doubt::CodeDiffers),
        CodeSays::Unknown if case.is_inferred => Some(Doubt::MayBeInCode),
        _ => None,
    };
    let speaks_for_it = case.speaks_for_it.clone();
    let from_shape = match case.shape {
        Shape::ActiveKey => Some(Doubt::AccessKey),
        _ if case.code == CodeSays::AsTheState => None,
        Shape::Missing => Some(Doubt::NotListedInCode),
        Shape::Value if case.is_critical => None,
        Shape::Extra | Shape::Replaced if case.is_critical => speaks_for_it,
        Shape::Extra => speaks_for_it.or(Some(Doubt::MayBeSomeones)),
        Shape::Value | Shape::Replaced => Some(Doubt::CodeUnknown),
    };
    let mut doubts = case.objections.iter().cloned().chain(from_code).chain(from_shape);
    doubts.find(|doubt| !doubt.is_settled_by(naming)).map_or(Verdict::Proved, Verdict::NeedsNaming)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The least naming with which it is reverted.
    fn needs(shape: Shape, is_critical: bool, code: CodeSays, change: impl Fn(&mut Case)) -> Option<Naming> {
        let mut case = Case {
            shape,
            is_critical,
            code,
            is_inferred: false,
            refusal: None,
            objections: vec![],
            speaks_for_it: None,
        };
        change(&mut case);
        let all = [Naming::Nothing, Naming::Group, Naming::Address, Naming::Item];
        all.into_iter().find(|naming| verdict(&case, *naming) == Verdict::Proved)
    }

    #[test]
    fn each_shape_needs_its_own_evidence() {
        use CodeSays::{AsTheState, Nothing, Otherwise, Unknown};
        for (shape, is_critical, code, expected) in [
            (Shape::Value, true, Unknown, Naming::Nothing),
            (Shape::Value, false, AsTheState, Naming::Nothing),
            (Shape::Value, false, Unknown, Naming::Group),
            (Shape::Value, true, Otherwise, Naming::Item),
            (Shape::Extra, true, Unknown, Naming::Nothing),
            (Shape::Extra, false, AsTheState, Naming::Nothing),
            (Shape::Extra, false, Nothing, Naming::Item),
            (Shape::Missing, false, AsTheState, Naming::Nothing),
            (Shape::Missing, true, Nothing, Naming::Item),
            (Shape::Replaced, false, Nothing, Naming::Group),
            (Shape::ActiveKey, true, AsTheState, Naming::Item),
        ] {
            assert_eq!(needs(shape, is_critical, code, |_| ()), Some(expected), "{shape:?} {is_critical} {code:?}");
        }
    }

    #[test]
    fn the_code_outweighs_what_speaks_for_an_item_and_nothing_outweighs_a_refusal() {
        let spoken_for = |case: &mut Case| case.speaks_for_it = Some(Doubt::WasInAState);
        assert_eq!(needs(Shape::Extra, true, CodeSays::Nothing, spoken_for), Some(Naming::Item));
        assert_eq!(needs(Shape::Extra, true, CodeSays::AsTheState, spoken_for), Some(Naming::Nothing));
        let inferred = |case: &mut Case| case.is_inferred = true;
        assert_eq!(needs(Shape::Extra, true, CodeSays::Unknown, inferred), Some(Naming::Item));
        assert_eq!(needs(Shape::Extra, true, CodeSays::Nothing, inferred), Some(Naming::Nothing));
        assert_eq!(needs(Shape::Value, true, CodeSays::AsTheState, |case| case.refusal = Some(Refusal::OwnKey)), None);
    }
}
