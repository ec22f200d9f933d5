//! Where else an item may have come from: another state, an earlier version, a running apply or another tool.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;
use tfstate::value::is_zero;

use super::evidence::Doubt;
use super::unread::Unread;
use crate::additions::{Addition, gather_values, tool_behind};
use crate::arn::is_account;
use crate::compare::Comparison;
use crate::compare::policy::{is_policy, statements};
use crate::compare::siblings::inline_list_of;
use crate::drift::Item;
use crate::index::StateFacts;
use crate::lock::Lock;
use crate::resource_types::InlineList;
use crate::{Location, Span};

/// A run that began longer ago than this is taken to be dead, as it is before its lock is released.
const LONGEST_APPLY: Span = Span::hours(12);

/// What was gathered about one object. It holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Origins {
    /// Its attributes in earlier versions of its state.
    pub earlier: Vec<Value>,
    /// Its attributes in the version that a rollback replaced. Null if that version did not have it.
    pub before_rollback: Option<Value>,
    pub other_copies: Vec<OtherCopy>,
    /// A state that could own an item of it, and that is being applied.
    pub locked: Option<Location>,
    pub calls: Vec<Addition>,
    /// What could have spoken for an item of it.
    pub unread: Option<Unread>,
}

/// The same object, in another state that manages it too.
#[derive(Clone)]
pub struct OtherCopy {
    pub state: Location,
    /// `None` if that state could not be read.
    pub attributes: Option<Value>,
}

/// Whether the holder of another state's lock may be adding items in this account. `facts` are that state's.
pub fn may_be_adding_items(lock: &Lock, facts: Option<&StateFacts>, account: &str, now: Timestamp) -> bool {
    let is_an_apply = lock.record.as_ref().is_none_or(|record| !record.is_plan())
        && !lock.parts.iter().all(|part| part.is_tfwardens());
    let taken = lock.record.as_ref().and_then(|record| record.created_at());
    let is_dead = taken.max(lock.last_write).is_some_and(|at| LONGEST_APPLY.after(at) < now) && taken.is_some();
    let resources = facts.iter().flat_map(|facts| &facts.resources);
    let accounts: BTreeSet<_> = resources.filter_map(|one| one.identity.as_ref()?.account.as_deref()).collect();
    is_an_apply && !is_dead && (accounts.is_empty() || accounts.contains(account))
}

impl Origins {
    /// Another state, or a later version of this one, has what the cloud has.
    pub(super) fn objections(&self, now: &Comparison, item: &Item) -> Vec<Doubt> {
        let has_it = |copy: &Value| agrees_with_the_cloud(now, item, copy);
        let other = self.other_copies.iter().find(|copy| copy.attributes.as_ref().is_none_or(has_it));
        let rolled_back = self.before_rollback.as_ref().filter(|copy| has_it(copy)).map(|_| Doubt::RolledBack);
        other.map(|copy| Doubt::AlsoManagedBy(copy.state.clone())).into_iter().chain(rolled_back).collect()
    }

    /// For an item of an inline list, or a child. `is_extra` says that the state has nothing in its place.
    pub(super) fn speaking_for(&self, now: &Comparison, item: &Item, is_extra: bool) -> Option<Doubt> {
        let list = inline_list_of(now.object.type_name(), item.attribute())?;
        let had_a_sibling = |one: &crate::drift::Classified| {
            !one.difference.after.normalised().is_null()
                && list.once_had(&now.reading.stored, &one.difference.after, now.siblings)
        };
        let has_it = |copy: &Value| agrees_with_the_cloud(now, item, copy);
        // What the state has absorbed is in its earlier versions too, which says nothing more.
        let was_listed = || is_extra && self.earlier.iter().any(has_it) && !has_it(&now.object.attributes.value());
        if item.differences.iter().any(had_a_sibling) || was_listed() {
            return Some(Doubt::WasInAState);
        }
        let tool = tool_behind(&telling_values(list, &item.in_the_cloud()), &self.calls, now.siblings.hasher);
        tool.map(Doubt::CalledBy)
            .or(self.locked.clone().map(Doubt::OtherStateLocked))
            .or(self.unread.map(Doubt::Unread))
    }
}

/// Whether another copy of the object has this item as the cloud does.
fn agrees_with_the_cloud(now: &Comparison, item: &Item, copy: &Value) -> bool {
    let live = &now.reading.live;
    if live.is_null() || copy.is_null() {
        return live.is_null() && copy.is_null();
    }
    // No copy of a parent shows its children.
    if now.schema.root.field(item.attribute()).is_none() {
        return false;
    }
    let mut left = now.between(copy, live);
    left.retain(|other| other.path.attribute() == item.attribute());
    !item.differences.iter().map(|one| &one.difference).any(|own| {
        let own_facts = own.facts();
        left.iter().any(|other| match own.item && other.item {
            true => other.facts() == own_facts,
            false => own.path.segments().iter().zip(other.path.segments()).all(|(a, b)| a == b),
        })
    })
}

/// The values that any call which made this item must have had.
fn telling_values(list: &InlineList, item: &Value) -> BTreeSet<String> {
    let mut values = BTreeSet::new();
    match item {
        _ if is_policy(item) => statements(item).iter().for_each(|one| gather_values(one, &mut values)),
        Value::Object(fields) => {
            let is_telling = |name: &str| name != "protocol" && (list.key.has(name) || list.split.has(name));
            let telling = fields.iter().filter(|(name, value)| is_telling(name) && !is_zero(value));
            telling.for_each(|(_, value)| gather_values(value, &mut values));
        }
        other => gather_values(other, &mut values),
    }
    // A call may spell an account as the ARN of its root.
    values.retain(|value| !is_account(value));
    values
}
