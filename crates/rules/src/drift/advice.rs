//! What a person can do about a drifted resource.

use std::collections::BTreeSet;

use serde_json::Value;
use tfstate::Object;
use tfstate::value::is_zero;

use super::classify::Classified;
use super::controllers::maker_of;
use super::items::items;
use super::revertible::obstacle;
use crate::compare::difference::{Difference, Undo};
use crate::compare::node::MASK;
use crate::compare::siblings::has_values;
use crate::config::StateSettings;
use crate::finding::CHANGES_KEPT;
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
    pub object: &'a Object,
    /// The state's.
    pub lineage: &'a str,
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
    let apply = ["apply", &target];
    let refresh = ["apply", "-refresh-only", &target];
    let revert = revert_step(resource, differences, settings);
    let serious: Vec<_> =
        differences.iter().filter(|one| one.severity > Severity::Info).map(|one| &one.difference).collect();
    if resource.live.is_null() {
        let create = serious.first().map(|_| step("To revert it, create it again", &apply));
        let forget = step("To accept it, remove it from the code and run", &["state", "rm", resource.address]);
        return revert.into_iter().chain(create).chain([forget]).collect();
    }
    if differences.iter().all(Classified::was_left_unknown) {
        return vec![step("To replace it", &apply)];
    }
    if serious.is_empty() && differences.iter().any(|one| one.is_ignored_by_code) {
        return vec![NextStep::by_hand("If it was not meant, undo it by hand; an apply won't.")];
    } else if serious.is_empty() {
        return vec![step("To accept it, add it to ignore_changes and run", &refresh)];
    }
    if resource.object.type_name() == "aws_iam_policy_attachment"
        && serious.iter().any(|one| one.before.plain().is_null())
    {
        return vec![
            NextStep::by_hand(
                "An apply detaches the policy from all that this block does not list, even if another state attached it.",
            ),
            NextStep::by_hand("Use aws_iam_role_policy_attachment, or its like for users and groups, in its place."),
        ];
    }
    let mut next = Vec::new();
    let mut if_set = BTreeSet::new();
    let is_unmarked = |one: &Difference| {
        maker_of(resource.object.type_name(), &one.path.without_indexes(), &one.after.plain()).is_none()
    };
    let shown = Resource { live: &secrets.hide_in_value(resource.live), ..*resource };
    for difference in serious.iter().filter(|one| one.undo != Undo::Apply && is_unmarked(one)) {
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
    if let Some(revert) = revert {
        next.retain(|step| step.command.is_some());
        // An apply comes first only where it is sure to work as pasted, and there is time to read its plan.
        let is_urgent = differences.iter().any(|one| one.severity == Severity::Critical);
        let can_be_applied = settings.directory.is_some() && serious.iter().all(|one| one.undo == Undo::Apply);
        next.insert(if can_be_applied && !is_urgent { next.len() } else { 0 }, revert);
    }
    next.push(match resource.state.to_string().as_str() {
        "-" => NextStep::by_hand("To accept it, add it to the code."),
        _ => settings.accept_step(resource.state, resource.address),
    });
    next
}

/// It names each change, so that it covers no later one. It leaves out what a controller made, a policy that would give a
/// deleted role's access to its namesake, and a missing item that Terraform itself may have removed.
fn revert_step(resource: &Resource, differences: &[Classified], settings: &StateSettings) -> Option<NextStep> {
    let Resource { state, address, object, lineage, live, .. } = *resource;
    let serious: Vec<_> = differences.iter().filter(|one| one.severity > Severity::Info).cloned().collect();
    let is_alone = differences.len() == 1;
    let is_allowed = serious.iter().all(|one| obstacle(object, live, &one.difference, is_alone).is_none());
    if serious.is_empty() || !is_allowed || state.to_string() == "-" {
        return None;
    }
    let mut items = items(object, lineage, serious);
    let facts = settings.current_code().and_then(|code| code.facts.resource(object));
    let may_be_gone_on_purpose = |one: &Classified| {
        let list = facts.and_then(|facts| facts.lists.get(one.attribute()));
        one.is_a_lost_inline_item(object) && one.attribute() != "tags" && list.is_none_or(|list| list.state_has_more)
    };
    items.retain(|item| {
        item.maker(object.type_name()).is_none()
            && !item.has_a_deleted_principal()
            && !item.differences.iter().all(may_be_gone_on_purpose)
    });
    let ids: Vec<_> = items.iter().map(|item| item.id.as_str()).collect();
    Some(settings.revert_step(state, address, if ids.len() > CHANGES_KEPT { &[] } else { &ids }))
}

/// A command that undoes a difference whatever the code says. `resource` has its secrets hidden.
fn command_to_undo(resource: &Resource, difference: &Difference, secrets: &Secrets) -> Option<NextStep> {
    let Resource { object, live, region, .. } = *resource;
    let type_name = object.type_name();
    let shown = |value: Value| secrets.hide_in_value(&Place::of(&difference.path).show(&value));
    let before = shown(difference.before.masked());
    let item = shown(difference.after.masked());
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
