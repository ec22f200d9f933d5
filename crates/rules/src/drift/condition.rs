//! The conditions that the table of changes can put on a difference.

use serde_json::Value;

use super::policy;
use super::siblings::{has_values, protocol};
use crate::resource_types::{CHANGES, ChangeRule, When};
use crate::value::{is_zero, strings};

/// A difference with its secrets in clear. `live` is null for a resource that is gone.
pub struct Observed<'a> {
    pub type_name: &'a str,
    pub path: &'a str,
    pub before: &'a Value,
    pub after: &'a Value,
    pub live: &'a Value,
}

pub fn rule_for(seen: &Observed) -> Option<&'static ChangeRule> {
    CHANGES.iter().find(|rule| {
        rule.types.has(seen.type_name)
            && rule.paths.covers(seen.path)
            && matches!(rule.when, When::Deleted) == seen.live.is_null()
            && has_values(seen.live, &rule.only)
            && rule.when.holds(seen)
    })
}

impl When {
    fn holds(&self, &Observed { before, after, live, .. }: &Observed) -> bool {
        let texts = before.as_str().zip(after.as_str());
        match self {
            When::Changed | When::Deleted => true,
            When::Added => is_zero(before),
            When::Removed => is_zero(after),
            When::TurnedOn => is_off(before) && !is_off(after),
            When::TurnedOff => !is_off(before) && is_off(after),
            When::Increased => after.as_f64() > before.as_f64(),
            When::Opened => is_open(after) && after["action"] != "deny",
            When::ResourceOpen => is_open(live),
            When::Widened => {
                policy::widened(before.get("policy").unwrap_or(before), after.get("policy").unwrap_or(after))
            }
            When::MinorUpgrade => texts.is_some_and(|(old, new)| is_minor_upgrade(old, new, live)),
            When::NewRevision => texts.is_some_and(|(old, new)| family(old) == family(new)),
            When::SameProtocol => protocol(before) == protocol(after),
            When::Became(names) => {
                let holds = |value| strings(value).iter().any(|text| names.has(text));
                holds(after) && !holds(before)
            }
            When::AppearedAs(names) => is_zero(before) && strings(after).iter().all(|text| names.has(text)),
        }
    }
}

fn is_off(value: &Value) -> bool {
    let word = value.as_str().map(str::to_lowercase);
    is_zero(value) || matches!(word.as_deref(), Some("disabled" | "suspended" | "none" | "off" | "false"))
}

fn is_open(value: &Value) -> bool {
    let is_vast = |text: &&str| match text.split_once('/').map(|(ip, bits)| (ip.parse(), bits.parse::<u8>())) {
        Some((Ok(std::net::IpAddr::V4(_)), Ok(bits))) => bits < 8,
        Some((Ok(std::net::IpAddr::V6(_)), Ok(bits))) => bits < 7,
        _ => false,
    };
    strings(value).iter().any(is_vast)
}

fn family(task_definition: &str) -> &str {
    let name = task_definition.rsplit('/').next().unwrap_or(task_definition);
    name.split(':').next().unwrap_or(name)
}

/// MySQL and MariaDB name a major version with two numbers, and the others with one.
fn is_minor_upgrade(old: &str, new: &str, live: &Value) -> bool {
    let numbers = |version: &str| version.split(['.', '_', '-']).filter_map(|n| n.parse().ok()).collect::<Vec<u64>>();
    let two = live["engine"].as_str().is_some_and(|engine| engine.contains("mysql") || engine.contains("maria"));
    let (old, new) = (numbers(old), numbers(new));
    new > old && old.iter().take(if two { 2 } else { 1 }).zip(&new).all(|(old, new)| old == new)
}
