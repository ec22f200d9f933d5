//! What a person can do about a drifted resource.

use std::collections::BTreeSet;

use serde_json::Value;
use tfstate::value::is_zero;

use super::classify::Classified;
use super::revertible::obstacle;
use crate::compare::difference::{Difference, Undo};
use crate::compare::node::MASK;
use crate::compare::siblings::{has_values, inline_list_of};
use crate::config::StateSettings;
use crate::mask::Place;
use crate::mask::secrets::Secrets;
use crate::resource_types::UNDO;
use crate::steps::{self, NextStep, Tool};
use crate::{Location, Severity};

const COMMANDS_SHOWN: usize = 5;

/// A drifted resource. `live` is null if it is gone.
pub struct Resource<'a> {
    pub state: &'a Location,
    pub address: &'a str,
    pub type_name: &'a str,
    pub live: &'a Value,
    pub region: &'a str,
}

pub fn next_steps(
    resource: &Resource,
    differences: &[Classified],
    settings: &StateSettings,
    secrets: &Secrets,
) -> Vec<NextStep> {
    let target = format!("-target={}", resource.address);
    let step = |purpose: &str, arguments: &[&str]| settings.terraform_step(purpose, arguments);
    let (apply, refresh) = (["apply", &target], ["apply", "-refresh-only", &target]);
    let serious: Vec<_> =
        differences.iter().filter(|one| one.severity > Severity::Info).map(|one| &one.difference).collect();
    if resource.live.is_null() {
        let create = serious.first().map(|_| step("To revert it, create it again", &apply));
        let forget = step("To accept it, remove it from the code and run", &["state", "rm", resource.address]);
        return create.into_iter().chain([forget]).collect();
    }
    if serious.is_empty() && differences.iter().any(|one| one.is_ignored_by_code) {
        return vec![NextStep::by_hand("If it was not meant, undo it by hand; an apply won't.")];
    } else if serious.is_empty() {
        return vec![step("To accept it, add it to ignore_changes and run", &refresh)];
    }
    let (mut next, mut if_set) = (Vec::new(), BTreeSet::new());
    let shown = Resource { live: &secrets.hide_in_value(resource.live), ..*resource };
    for difference in serious.iter().filter(|one| one.undo != Undo::Apply) {
        let command = if next.len() < COMMANDS_SHOWN { command_to_undo(&shown, difference, secrets) } else { None };
        match (command, difference.undo) {
            (None, Undo::ApplyIfSet) => _ = if_set.insert(difference.path.attribute()),
            (command, _) => {
                let by_hand = || NextStep::by_hand("To revert it, undo it by hand; an apply won't.");
                next.extend(Some(command.unwrap_or_else(by_hand)).filter(|step| !next.contains(step)));
            }
        }
    }
    if !if_set.is_empty() {
        let names = Vec::from_iter(if_set).join(" and ");
        next.push(step(&format!("To revert it, make sure that the code sets {names}, and run"), &apply));
    } else if serious.iter().any(|one| one.undo == Undo::Apply) {
        next.push(step("To revert it", &apply));
    }
    let is_piped = resource.state.to_string() == "-";
    if !is_piped && serious.iter().all(|one| obstacle(resource.type_name, resource.live, one).is_none()) {
        next.retain(|step| step.command.is_some());
        next.push(settings.revert_step(resource.state, resource.address));
    }
    next.push(match serious.iter().all(|one| one.extra_in.is_some_and(|list| list.look_up.is_some())) {
        true => NextStep::by_hand("To accept it, import it into a state, or add an ignore rule for this attribute."),
        false => step("To accept it, add it to the code and run", &refresh),
    });
    next
}

/// Empty unless there is one for every difference.
pub fn commands_to_redo(resource: &Resource, differences: &[Classified], secrets: &Secrets) -> Vec<NextStep> {
    let live = &secrets.hide_in_value(resource.live);
    let command = |Classified { difference, .. }: &Classified| {
        let item = secrets.hide_in_value(&Place::of(&difference.path).show(&difference.after.masked()));
        let mut templates = inline_list_of(resource.type_name, difference.path.attribute())?.add.iter();
        Some(NextStep::run(
            "Then run",
            Tool::AwsCli,
            templates.find_map(|template| fill(template, live, &item, resource.region))?,
        ))
    };
    differences.iter().map(command).collect::<Option<_>>().unwrap_or_default()
}

/// A command that undoes a difference whatever the code says. `resource` has its secrets hidden.
fn command_to_undo(resource: &Resource, difference: &Difference, secrets: &Secrets) -> Option<NextStep> {
    let Resource { type_name, live, region, .. } = *resource;
    let shown = |value: Value| secrets.hide_in_value(&Place::of(&difference.path).show(&value));
    let (before, item) = (shown(difference.before.masked()), shown(difference.after.masked()));
    let mut templates = difference.extra_in.iter().flat_map(|list| &list.remove);
    if let Some(command) = templates.find_map(|template| fill(template, live, &item, region)) {
        return Some(NextStep::run("To revert it, remove the extra item", Tool::AwsCli, command));
    }
    let name = difference.path.attribute();
    let row =
        UNDO.iter().find(|row| row.attribute == name && row.types.has(type_name) && has_values(live, &row.only))?;
    if is_zero(&before) {
        return Some(NextStep::run(
            &format!("To revert it, remove the {name}"),
            Tool::AwsCli,
            fill(row.remove.as_ref()?, live, &item, region)?,
        ));
    }
    // A value that is shown in part would be put back in part.
    let mut values = live.clone();
    let before = Some(before).filter(|before| *before == difference.before.plain())?.to_string();
    (values["before_in_quotes"], values["before"]) = (Value::from(before.as_str()).to_string().into(), before.into());
    Some(NextStep::run(
        "To revert it, put the old value back",
        Tool::AwsCli,
        fill(row.put_back.as_ref()?, &values, &item, region)?,
    ))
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
