//! Reads what `terraform show -json PLAN` prints.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::model::{Action, Change, NotAPlan, OutputChange, Plan, Planned, Plans};
use crate::{Address, Attributes, Object, Provider, quote};

type Resources = BTreeMap<(String, Option<String>), Planned>;

/// Every plan in a file. `terragrunt run --all` and shell loops put several in one, which is then in their order.
pub fn from_json(bytes: &[u8]) -> Result<Plans, NotAPlan> {
    let text = crate::text(bytes);
    let mut all = Plans::default();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let mut documents = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let plan = match documents.next() {
            Some(Ok(document)) => one_plan(&document),
            Some(Err(error)) => Err(NotAPlan(format!("it is neither a saved plan nor valid JSON ({error})"))),
            None => break,
        };
        match plan {
            Ok(plan) => all.plans.push(plan),
            Err(error) if all.plans.is_empty() => return Err(error),
            // GitHub's wrapper for Terraform follows the output with commands of its own, such as `::debug::`.
            Err(_) if rest.starts_with("::") => {}
            Err(error) => all.unread = all.unread.take().or(Some(error)),
        }
        rest = match documents.byte_offset() {
            0 => rest.split_once('\n').map_or("", |(_, after)| after),
            end => &rest[end..],
        };
        // Files that are joined keep their byte order marks.
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    }
    if all.plans.is_empty() { Err(NotAPlan("it is empty".into())) } else { Ok(all) }
}

fn one_plan(plan: &Value) -> Result<Plan, NotAPlan> {
    let refused = |why: &str| NotAPlan(why.into());
    match plan["format_version"].as_str() {
        _ if plan.get("@level").is_some() => return Err(refused("it is the log of plan -json; give show -json PLAN")),
        _ if plan.get("encrypted_data").is_some() => return Err(refused("it is encrypted; give tofu show -json PLAN")),
        _ if plan.get("planned_values").is_none() && plan.get("resource_changes").is_none() => {
            return Err(refused("it has no planned changes; give a saved plan, or terraform show -json PLAN"));
        }
        Some(version) if !version.starts_with("0.") && !version.starts_with("1.") => {
            return Err(refused("its format is newer than this tfwarden reads"));
        }
        _ => {}
    }
    let prior = &plan["prior_state"]["values"];
    let mut resources = Resources::new();
    add_module(&prior["root_module"], &mut resources)?;
    let deferred = list(&plan["deferred_changes"]).iter().map(|one| &one["resource_change"]);
    let mut not_judged = Vec::new();
    for one in list(&plan["resource_changes"]).iter().chain(deferred).filter(|one| one["mode"] != "data") {
        let change = &one["change"];
        // The instances of a deferred block may have no keys yet.
        let has_address = one["address"].as_str().is_some_and(|address| address.parse::<Address>().is_ok());
        let Some(action) = action(&change["actions"]).filter(|_| has_address && one["mode"] == "managed") else {
            if change["actions"] != json!(["create"]) && one["mode"] != "ephemeral" {
                not_judged.push(one["address"].as_str().unwrap_or("a resource with no address").into());
            }
            continue;
        };
        let planned = entry(&mut resources, one, &change["before"])?;
        mark(&mut planned.object, &change["before_sensitive"]);
        if action == Action::Create {
            mark(&mut planned.object, &change["after_sensitive"]);
        }
        planned.change = Some(Change { action, after: change["after"].clone() });
    }
    for one in managed(&plan["resource_drift"]) {
        let change = &one["change"];
        let planned = entry(&mut resources, one, &change["after"])?;
        planned.object.attributes = Attributes::Json(change["before"].to_string().into());
        ["before_sensitive", "after_sensitive"].iter().for_each(|side| mark(&mut planned.object, &change[side]));
    }
    let mut sets = HashMap::new();
    add_configuration(&plan["configuration"]["root_module"], "", &mut sets);
    for planned in resources.values_mut() {
        planned.sets = sets.get(&planned.object.address.resource.config_address()).cloned().unwrap_or_default();
    }
    let outputs = prior["outputs"].as_object().into_iter().flat_map(|outputs| outputs.values());
    Ok(Plan {
        resources: resources.into_values().collect(),
        sensitive_outputs: outputs.filter(|one| one["sensitive"] == true).map(|one| one["value"].clone()).collect(),
        output_changes: plan["output_changes"].as_object().into_iter().flatten().filter_map(output_change).collect(),
        not_judged,
        backend: None,
        chooses_its_account: plan["configuration"]["provider_config"]
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, block)| ["assume_role", "profile"].iter().any(|name| block["expressions"].get(name).is_some())),
        errored: plan["errored"] == true,
    })
}

fn output_change((name, change): (&String, &Value)) -> Option<(String, OutputChange)> {
    let is_unknown = change["after_unknown"].to_string().contains("true");
    let change = match change["actions"][0].as_str()? {
        "update" if is_unknown => OutputChange::Unknown,
        "update" if !change["after"].is_null() => OutputChange::To(change["after"].clone()),
        "update" | "delete" => OutputChange::Removed,
        _ => return None,
    };
    Some((name.clone(), change))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn managed(resources: &Value) -> impl Iterator<Item = &Value> {
    list(resources).iter().filter(|one| one["mode"] == "managed")
}

fn add_module(module: &Value, into: &mut Resources) -> Result<(), NotAPlan> {
    for one in managed(&module["resources"]) {
        mark(&mut entry(into, one, &one["values"])?.object, &one["sensitive_values"]);
    }
    list(&module["child_modules"]).iter().try_for_each(|child| add_module(child, into))
}

fn add_configuration(module: &Value, prefix: &str, into: &mut HashMap<String, BTreeSet<String>>) {
    for one in managed(&module["resources"]) {
        let names = one["expressions"].as_object().into_iter().flat_map(|expressions| expressions.keys().cloned());
        into.insert(format!("{prefix}{}", one["address"].as_str().unwrap_or_default()), names.collect());
    }
    for (name, call) in module["module_calls"].as_object().into_iter().flatten() {
        add_configuration(&call["module"], &format!("{prefix}module.{name}."), into);
    }
}

fn entry<'a>(resources: &'a mut Resources, one: &Value, refreshed: &Value) -> Result<&'a mut Planned, NotAPlan> {
    let address: Address = (one["address"].as_str().unwrap_or_default().parse())
        .map_err(|_| NotAPlan("one of its resources has no valid address".into()))?;
    let provider = Provider::read(&format!("provider[{}]", quote(one["provider_name"].as_str().unwrap_or_default())))
        .ok_or_else(|| NotAPlan(format!("{address} has no valid provider")))?;
    let deposed = one["deposed"].as_str().or(one["deposed_key"].as_str()).map(String::from);
    Ok(resources.entry((address.to_string(), deposed.clone())).or_insert_with(|| {
        let object = Object { deposed, ..Object::new(address, Arc::new(provider), refreshed) };
        Planned { object, refreshed: refreshed.clone(), change: None, sets: BTreeSet::new() }
    }))
}

/// `None` if it has a word that this release does not know.
fn action(actions: &Value) -> Option<Action> {
    const KNOWN: [&str; 6] = ["no-op", "read", "update", "create", "delete", "forget"];
    let words = list(actions);
    let has = |word: &str| words.iter().any(|action| action == word);
    let are_known = !words.is_empty() && words.iter().all(|word| KNOWN.iter().any(|known| word == known));
    match (has("delete"), has("create"), has("forget")) {
        (true, true, _) => Some(Action::Replace),
        (true, ..) => Some(Action::Delete),
        _ if !are_known => None,
        (_, true, _) => Some(Action::Create),
        (.., true) => Some(Action::Forget),
        _ => Some(Action::Keep),
    }
}

/// `marks` is shaped like the value, with `true` at each sensitive part.
fn mark(object: &mut Object, marks: &Value) {
    fn paths(marks: &Value, above: &[Value], into: &mut Vec<Value>) {
        let mut descend = |step: Value, inner| paths(inner, &[above, &[json!({"value": step})]].concat(), into);
        match marks {
            Value::Object(entries) => entries.iter().for_each(|(name, inner)| descend(name.as_str().into(), inner)),
            Value::Array(items) => items.iter().enumerate().for_each(|(at, inner)| descend(at.into(), inner)),
            Value::Bool(true) => into.push(above.into()),
            _ => {}
        }
    }
    let mut found = Vec::new();
    paths(marks, &[], &mut found);
    object.add_marks(found);
}
