//! What a person can do about a drifted resource.

use serde_json::Value;

use super::classify::Classified;
use super::node::MASK;
use super::secrets::Secrets;
use crate::Severity;
use crate::config::StateSettings;
use crate::steps::{self, NextStep};
use crate::value::is_zero;

const REMOVALS_SHOWN: usize = 5;

/// A drifted resource. `live` is null if it is gone.
pub struct Resource<'a> {
    pub address: &'a str,
    pub live: &'a Value,
    pub region: &'a str,
}

pub fn next_steps(
    Resource { address, live, region }: &Resource,
    differences: &[Classified],
    settings: &StateSettings,
    secrets: &Secrets,
) -> Vec<NextStep> {
    let target = format!("-target={address}");
    let step = |purpose, arguments: &[&str]| NextStep::terraform(purpose, settings, arguments);
    let refresh = ["apply", "-refresh-only", &target];
    let serious = differences.iter().filter(|one| one.severity > Severity::Info);
    let (extras, own): (Vec<_>, Vec<_>) = serious.partition(|one| one.difference.extra_in.is_some());
    if live.is_null() {
        let create = own.first().map(|_| step("To revert it, create it again", &["apply", &target]));
        let forget = step("To accept it, remove it from the code and run", &["state", "rm", address]);
        return create.into_iter().chain([forget]).collect();
    }
    if extras.is_empty() && own.is_empty() {
        return vec![step("To accept it, add it to ignore_changes and run", &refresh)];
    }
    let removal = |extra: &&Classified| {
        let (parent, item) = (secrets.hide_in_value(live), secrets.hide_in_value(&extra.difference.after.masked()));
        let templates = extra.difference.extra_in.iter().flat_map(|list| &list.remove);
        match templates.filter_map(|template| fill(template, &parent, &item, region)).next() {
            Some(command) => NextStep::run("To revert it, remove the extra item", command),
            None => NextStep::by_hand("To revert it, remove the extra item by hand; an apply won't."),
        }
    };
    let mut next: Vec<_> = extras.iter().take(REMOVALS_SHOWN).map(removal).collect();
    next.dedup();
    next.extend(own.first().map(|_| step("To revert it", &["apply", &target])));
    next.push(step("To accept it, add it to the code and run", &refresh));
    next
}

/// Fills `{region}`, `{item}`, `{item.field}` and `{attribute}`. Round brackets in a template stand for braces.
fn fill(template: &str, parent: &Value, item: &Value, region: &str) -> Option<String> {
    let value = |name: &str| {
        let value = match name.strip_prefix("item") {
            _ if name == "region" => return Some(region.to_string()),
            Some("") => item,
            Some(field) => &item[&field[1..]],
            None => &parent[name],
        };
        let value = value.get(0).unwrap_or(value);
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        (value.is_number() || !(is_zero(value) || text.contains(MASK))).then_some(text)
    };
    let word = |word: &str| {
        let braces = |text: &str| text.replace('(', "{").replace(')', "}");
        let mut pieces = word.split('{');
        let mut filled = braces(pieces.next()?);
        for piece in pieces {
            let (name, rest) = piece.split_once('}')?;
            filled += &(value(name)? + &braces(rest));
        }
        Some(steps::quoted(&filled))
    };
    Some(template.split(' ').map(word).collect::<Option<Vec<_>>>()?.join(" "))
}
