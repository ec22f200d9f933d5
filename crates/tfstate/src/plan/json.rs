//! Reads what `terraform show -json PLAN` prints.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::model::{Action, Change, NotAPlan, OutputChange, Plan, Planned};
use crate::{Address, Attributes, Object, Provider, quote};

type Resources = BTreeMap<(String, Option<String>), Planned>;

pub fn from_json(bytes: &[u8]) -> Result<Plan, NotAPlan> {
    let text = crate::text(bytes);
    let refused = |why: &str| NotAPlan(why.into());
    let plan = match serde_json::Deserializer::from_str(&text).into_iter::<Value>().next() {
        None => return Err(refused("it is empty")),
        Some(Err(error)) => return Err(NotAPlan(format!("it is neither a saved plan nor valid JSON ({error})"))),
        Some(Ok(plan)) => plan,
    };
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
    let (mut resources, prior) = (Resources::new(), &plan["prior_state"]["values"]);
    add_module(&prior["root_module"], &mut resources)?;
    for one in managed(&plan["resource_changes"]) {
        let (change, planned) = (&one["change"], entry(&mut resources, one, &one["change"]["before"])?);
        mark(&mut planned.object, &change["before_sensitive"]);
        planned.change = Some(Change { action: action(&change["actions"]), after: change["after"].clone() });
    }
    for one in managed(&plan["resource_drift"]) {
        let (change, planned) = (&one["change"], entry(&mut resources, one, &one["change"]["after"])?);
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
        backend: None,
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

fn action(actions: &Value) -> Action {
    let has = |word: &str| list(actions).iter().any(|action| action == word);
    match (has("delete"), has("create"), has("forget")) {
        (true, true, _) => Action::Replace,
        (true, ..) => Action::Delete,
        (_, true, _) => Action::Create,
        (.., true) => Action::Forget,
        _ => Action::Keep,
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
