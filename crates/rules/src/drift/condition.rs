//! The conditions that the table of changes can put on a difference.

use serde_json::Value;
use tfstate::value::{is_zero, strings};

use super::exposure::{self, is_open};
use super::{controllers, spellings};
use crate::Severity;
use crate::compare::policy;
use crate::compare::siblings::{has_values, protocol};
use crate::resource_types::{CHANGES, ChangeRule, When, contents_of};

/// A difference with its secrets in clear. `live` is null for a resource that is gone.
pub struct Observed<'a> {
    pub type_name: &'a str,
    pub path: &'a str,
    pub before: &'a Value,
    pub after: &'a Value,
    pub live: &'a Value,
    pub stored: &'a Value,
    /// The resource's own. Empty if it is not known.
    pub account: &'a str,
    pub is_autoscaled: bool,
    /// A create that failed left the state without this value, which the provider works out.
    pub was_left_unknown: bool,
}

pub fn rule_for(seen: &Observed) -> Option<&'static ChangeRule> {
    first_rule(seen).or_else(|| critical_rule_inside(seen))
}

/// A block that came or went as a whole is as bad as the worst setting in it.
fn critical_rule_inside(seen: &Observed) -> Option<&'static ChangeRule> {
    let only_block = |value: &'_ Value| match value.as_array().map(Vec::as_slice) {
        Some([block]) => block.as_object().cloned(),
        _ => None,
    };
    let before = only_block(seen.before);
    let after = only_block(seen.after);
    let before = before.unwrap_or_default();
    let after = after.unwrap_or_default();
    before.keys().chain(after.keys()).find_map(|name| {
        let [before, after] = [&before, &after].map(|block| block.get(name).unwrap_or(&Value::Null));
        let inner = Observed { path: &format!("{}.{name}", seen.path), before, after, ..*seen };
        rule_for(&inner).filter(|rule| rule.level == Some(Severity::Critical))
    })
}

fn first_rule(seen: &Observed) -> Option<&'static ChangeRule> {
    CHANGES.iter().find(|rule| {
        rule.types.has(seen.type_name)
            && rule.paths.covers(seen.path)
            && matches!(rule.when, When::Deleted | When::DeletedWithData) == seen.live.is_null()
            && has_values(seen.live, &rule.only)
            && rule.unchanged.as_ref().is_none_or(|name| seen.stored[name] == seen.live[name])
            && rule.when.holds(seen)
    })
}

impl When {
    fn holds(&self, seen: &Observed) -> bool {
        let Observed { type_name, path, before, after, live, account, .. } = *seen;
        let texts = before.as_str().zip(after.as_str());
        match self {
            When::Changed | When::Deleted => true,
            When::DeletedWithData => contents_of(type_name, seen.stored).is_some(),
            When::Added => is_zero(before),
            When::Removed => is_zero(after),
            When::TurnedOn => is_off(before) && !is_off(after),
            When::TurnedOff => !is_off(before) && is_off(after),
            When::Increased => after.as_f64() > before.as_f64(),
            When::Opened => is_open(after) && after["action"] != "deny",
            When::ResourceOpen => is_open(live),
            When::Widened => {
                let [before, after] = [before, after].map(|side| policy::with_usual_operators(policy::within(side)));
                policy::widened(&before, &after)
            }
            When::SamePolicy => {
                policy::is_policy(before) && policy::with_usual_operators(before) == policy::with_usual_operators(after)
            }
            When::SameInAnyCase => spellings::is_same_in_any_case(seen.stored, live, path),
            When::SameByItsArn => texts.is_some_and(|(old, new)| spellings::is_arn_of(old, new, account)),
            When::SameFilters => spellings::lifecycle_filters(seen.stored) == spellings::lifecycle_filters(live),
            When::LeftUnknown => {
                seen.was_left_unknown && !is_open(after) && !exposure::lets_outsiders_in(after, account)
            }
            When::Shared => exposure::names_outsider(after, account) && !exposure::names_outsider(before, account),
            When::MinorUpgrade => texts.is_some_and(|(old, new)| is_minor_upgrade(old, new, live)),
            When::NewRevision => texts.is_some_and(|(old, new)| family(old) == family(new)),
            When::SameProtocol => protocol(before) == protocol(after),
            When::Autoscaled => seen.is_autoscaled,
            When::WrittenByAws => controllers::gained_only_awss_statements(before, after, account),
            When::ControllersItem => is_zero(before) && controllers::is_a_controllers_item(type_name, path, after),
            When::ControllersOpenRule => is_open(after) && controllers::is_a_controllers_item(type_name, path, after),
            When::PrincipalDeleted => controllers::only_lost_a_principal(before, after),
            When::Became(names) => {
                let holds = |value| strings(value).iter().any(|text| names.has(text));
                holds(after) && !holds(before)
            }
            When::Lost(names) => {
                let holds = |value| strings(value).iter().any(|text| names.has(text));
                holds(before) && !holds(after)
            }
            When::AppearedAs(names) => is_zero(before) && strings(after).iter().all(|text| names.has(text)),
        }
    }
}

fn is_off(value: &Value) -> bool {
    let word = value.as_str().map(str::to_lowercase);
    is_zero(value) || matches!(word.as_deref(), Some("disabled" | "inactive" | "suspended" | "none" | "off" | "false"))
}

fn family(task_definition: &str) -> &str {
    let name = task_definition.rsplit('/').next().unwrap_or(task_definition);
    name.split(':').next().unwrap_or(name)
}

/// MySQL and MariaDB name a major version with two numbers, and the others with one.
fn is_minor_upgrade(old: &str, new: &str, live: &Value) -> bool {
    let numbers = |version: &str| version.split(['.', '_', '-']).filter_map(|n| n.parse().ok()).collect::<Vec<u64>>();
    let two = live["engine"].as_str().is_some_and(|engine| engine.contains("mysql") || engine.contains("maria"));
    let old = numbers(old);
    let new = numbers(new);
    new > old && old.iter().take(if two { 2 } else { 1 }).zip(&new).all(|(old, new)| old == new)
}
