//! Works out, from all that was gathered, the facts on which one item is judged.

use serde_json::Value;
use tfcode::{Facts, may_include};
use tfstate::value::strings;

use super::absorbed::Intended;
use super::child_resource::{Child, ChildRead};
use super::evidence::{Case, CodeSays, Doubt, Refusal, Shape};
use super::origins::Origins;
use super::unread::Unread;
use crate::compare::Comparison;
use crate::compare::policy::{canonical, statements, within};
use crate::compare::siblings::{has_managed_children, inline_list_of};
use crate::drift::controllers::is_written_by_aws;
use crate::drift::evidence::is_among;
use crate::drift::revertible::obstacle;
use crate::drift::{Classified, Context, Item};
use crate::finding::Evidence;
use crate::resource_types::{CONTROLLERS, InlineList, RemovedBy};
use crate::{Gap, Severity};

/// Who wants it reverted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asked {
    ByPerson,
    ByRule,
}

/// What a scan knows, and does not know, beside one resource's differences.
pub struct Circumstances<'a> {
    /// What could not be read for the scan of its state.
    pub gaps: &'a [Gap],
    pub is_acknowledged: bool,
    /// What the state would hold, had no apply absorbed a critical change.
    pub intended: Option<&'a Intended>,
    /// Changes that a scan saw in the cloud while the state did not have them.
    pub seen_as_drift: Vec<&'a Evidence>,
    /// All of the resource's, whether or not they are asked about.
    pub differences: usize,
    pub account: Result<(), Refusal>,
}

/// Makes the case of each item of one resource.
pub struct Examiner<'a> {
    pub context: &'a Context<'a>,
    pub now: &'a Comparison<'a>,
    pub circumstances: &'a Circumstances<'a>,
    pub origins: &'a Origins,
    pub asked: Asked,
    /// The ids of the access keys that the caller is using.
    pub own_keys: &'a [String],
}

impl Examiner<'_> {
    /// `read` has the contents of a child. Without it the case may be too favourable, and is never too harsh.
    pub fn case(&self, item: &Item, read: Option<&ChildRead>) -> Case {
        let child = Child::standing_for(self.now, item);
        let shape = self.shape(item, child.as_ref());
        let gaps = self.circumstances.gaps;
        let unread = item.differences.iter().filter_map(|one| Unread::bearing_on(gaps, self.now.object, one)).min();
        let speaks_for_it = match shape {
            Shape::Extra => denial(item, read).or_else(|| self.origins.speaking_for(self.now, item, true)),
            Shape::Replaced => self.origins.speaking_for(self.now, item, false),
            Shape::Value | Shape::Missing | Shape::ActiveKey => None,
        };
        Case {
            shape,
            is_critical: item.severity() == Severity::Critical,
            code: self.code_says(item, shape),
            is_inferred: item.differences.iter().any(|one| self.is_inferred(one)),
            refusal: self.refusal(item, child.as_ref(), unread),
            objections: self.objections(item, child.is_some(), unread),
            speaks_for_it,
        }
    }

    /// Tags have siblings too, and yet the resource's own code rules all of them.
    fn list(&self, item: &Item) -> Option<&'static InlineList> {
        inline_list_of(self.now.object.type_name(), item.attribute()).filter(|_| item.attribute() != "tags")
    }

    fn shape(&self, item: &Item, child: Option<&Child>) -> Shape {
        if self.access_key(item, child).is_some() {
            return Shape::ActiveKey;
        }
        match &item.differences[..] {
            _ if self.list(item).is_none() => Shape::Value,
            [Classified { difference, .. }] if difference.path.segments().is_empty() => {
                match [&difference.before, &difference.after].map(|side| side.normalised().is_null()) {
                    [true, _] => Shape::Extra,
                    [_, true] => Shape::Missing,
                    _ => Shape::Replaced,
                }
            }
            _ => Shape::Replaced,
        }
    }

    /// The id of the key that the item is about.
    fn access_key(&self, item: &Item, child: Option<&Child>) -> Option<String> {
        match child.filter(|child| child.row.removed_by == RemovedBy::Nobody) {
            Some(child) => Some(child.import_id.clone()),
            None if self.now.object.type_name() == "aws_iam_access_key" && item.attribute() == "status" => {
                self.now.object.id()
            }
            None => None,
        }
    }

    fn refusal(&self, item: &Item, child: Option<&Child>, unread: Option<Unread>) -> Option<Refusal> {
        let Comparison { object, reading, siblings, .. } = *self.now;
        let differences = || item.differences.iter().map(|one| &one.difference);
        let is_alone = self.circumstances.differences == 1;
        if !reading.live.is_null() && differences().any(|one| self.context.any_code_ignores(object, one)) {
            Some(Refusal::Ignored)
        } else if let Some(obstacle) = differences().find_map(|one| obstacle(object, &reading.live, one, is_alone)) {
            Some(Refusal::Obstacle(obstacle))
        } else if let Err(refusal) = &self.circumstances.account {
            Some(refusal.clone())
        } else if self.access_key(item, child).is_some_and(|key| self.own_keys.contains(&key)) {
            Some(Refusal::OwnKey)
        } else if self.asked == Asked::ByRule && child.is_some_and(|child| child.row.removed_by == RemovedBy::People) {
            Some(Refusal::Irreversible)
        } else if child.is_some_and(|child| has_managed_children(child.type_name(), &child.import_id, siblings)) {
            Some(Refusal::HasManagedChildren)
        } else {
            unread.filter(|unread| matches!(unread, Unread::Deployment | Unread::Code)).map(Refusal::Unread)
        }
    }

    fn objections(&self, item: &Item, is_removed_whole: bool, unread: Option<Unread>) -> Vec<Doubt> {
        let Comparison { object, reading, siblings, .. } = *self.now;
        let has_awss_statement =
            || statements(&item.in_the_cloud()).iter().any(|one| is_written_by_aws(one, siblings.account));
        let may_be_autoscaled =
            reading.is_autoscaled.is_none() && item.differences.iter().any(|one| one.may_be_autoscaled(object));
        let own = [
            item.maker(object.type_name()).map(Doubt::MadeBy),
            (is_removed_whole && has_awss_statement()).then_some(Doubt::PartlyWrittenByAws),
            item.has_a_deleted_principal().then_some(Doubt::PrincipalDeleted),
            (item.severity() == Severity::Info).then_some(Doubt::Expected),
            unread.map(Doubt::Unread),
            may_be_autoscaled.then_some(Doubt::MayBeAutoscaled),
            self.circumstances.is_acknowledged.then_some(Doubt::Acknowledged),
        ];
        own.into_iter().flatten().chain(self.origins.objections(self.now, item)).collect()
    }

    fn is_inferred(&self, one: &Classified) -> bool {
        let Circumstances { intended, seen_as_drift, .. } = self.circumstances;
        let hasher = self.context.hasher;
        let inferred = intended.iter().flat_map(|intended| &intended.inferred);
        (one.difference.absorbed || is_among(one, inferred, hasher))
            && !is_among(one, seen_as_drift.iter().copied(), hasher)
    }

    fn code_says(&self, item: &Item, shape: Shape) -> CodeSays {
        let object = self.now.object;
        let attribute = item.attribute();
        let Some(code) = self.context.settings.current_code() else { return CodeSays::Unknown };
        let Some(facts) = code.facts.resource(object) else {
            // Its block has left the code, or has a new name.
            return if self.now.reading.live.is_null() { CodeSays::Otherwise } else { CodeSays::Unknown };
        };
        let was_absorbed = self.circumstances.intended.is_some_and(|intended| intended.values.contains_key(attribute));
        let is_edited = facts.not_as_in_state.contains(attribute) && !was_absorbed;
        let Some(list) = self.list(item) else {
            return if is_edited { CodeSays::Otherwise } else { CodeSays::AsTheState };
        };
        let in_the_cloud = &item.in_the_cloud();
        let is_a_list =
            item.differences.iter().any(|one| one.difference.item || !one.difference.path.segments().is_empty());
        match (shape, facts.lists.get(attribute)) {
            (Shape::Extra, _) if may_be_a_new_resources(&code.facts, list, in_the_cloud) => CodeSays::Otherwise,
            (Shape::Extra | Shape::Replaced, Some(list)) if list.may_ask_for(in_the_cloud) => CodeSays::Otherwise,
            (Shape::Missing | Shape::Replaced, Some(list)) if list.state_has_more => CodeSays::Nothing,
            (_, Some(_)) => CodeSays::AsTheState,
            (Shape::Missing | Shape::Replaced, None) if !is_a_list && facts.accounts_for(attribute) => {
                CodeSays::AsTheState
            }
            (_, None) => CodeSays::Nothing,
        }
    }
}

/// Whether the code has gained a resource that may be for this item. `accept` writes such a one, which is in no state until
/// the next apply.
fn may_be_a_new_resources(code: &Facts, list: &InlineList, item: &Value) -> bool {
    code.resources.iter().filter(|(_, resource)| resource.is_unapplied).any(|(address, resource)| {
        let type_name = address.rsplit('.').nth(1).unwrap_or_default();
        let given = &resource.unapplied_arguments;
        list.siblings.iter().filter(|sibling| sibling.types.has(type_name)).any(|sibling| {
            let fields = sibling.item.iter().map(|(field, argument)| (field.clone(), given[argument].clone()));
            match &sibling.value {
                Some(argument) => may_include(&given[argument], item),
                // A record's name may be written without its zone.
                None => list.dns || may_include(&fields.collect(), item),
            }
        })
    })
}

/// Says so if an extra item only denies, or might.
fn denial(item: &Item, read: Option<&ChildRead>) -> Option<Doubt> {
    let value = item.in_the_cloud();
    let policy = match read.map(|read| &read.policy) {
        Some(Err(())) => return Some(Doubt::MayOnlyDeny),
        Some(Ok(Some(text))) => {
            serde_json::from_str::<Value>(text).ok().as_ref().and_then(canonical).unwrap_or_default()
        }
        _ => within(&value).clone(),
    };
    let all = statements(&policy);
    let only_denies = value["action"] == "deny"
        || strings(&value).iter().any(|text| CONTROLLERS.denying_policies.has(text))
        || (!all.is_empty() && all.iter().all(|statement| statement["Effect"] == "Deny"));
    only_denies.then_some(Doubt::OnlyDenies)
}
