//! What a plan creates that is there already: under another address in the same plan, or in the cloud alone.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use tfstate::Type;
use tfstate::plan::{Action, Plan, Planned};
use tfstate::value::is_zero;

use crate::compare::node::same;
use crate::drift::Context;
use crate::mask::Secrets;
use crate::resource_types::{IMPORTS, Whereabouts, has_remote_object, named_id};
use crate::steps::{NextStep, Tool, import_block};
use crate::{Finding, Kind, Severity};

/// AWS gives these a policy of its own.
const DEFAULT_POLICIES: [&str; 3] = ["__default_policy_ID", "key-default-1", "auto-"];

pub(crate) fn is_a_default_policy(text: &str) -> bool {
    let policy: Value = serde_json::from_str(text).unwrap_or_default();
    // People add statements to the default, and leave its id.
    policy["Id"].as_str().is_some_and(|own| DEFAULT_POLICIES.iter().any(|id| own.starts_with(id)))
        && crate::compare::policy::statements(&policy).len() <= 1
}

/// One object that a plan destroys at one address, and creates at another.
pub struct Rename<'a> {
    pub from: &'a Planned,
    pub to: &'a Planned,
    /// They have one name in the cloud. Otherwise they only have the same arguments.
    pub is_one_object: bool,
}

fn with_action(plan: &Plan, action: Action) -> impl Iterator<Item = &Planned> {
    let is_such = move |one: &&Planned| one.change.as_ref().is_some_and(|change| change.action == action);
    plan.resources
        .iter()
        .filter(is_such)
        .filter(|one| has_remote_object(&one.object.provider) && one.object.deposed.is_none())
}

fn after(planned: &Planned) -> &Value {
    planned.change.as_ref().map_or(&Value::Null, |change| &change.after)
}

/// Equal for one object, as far as its attributes can tell.
fn name_in_the_cloud(type_name: &str, attributes: &Value) -> Option<String> {
    let mut arguments = attributes.clone();
    for computed in ["url", "id"].into_iter().chain((type_name != "aws_sns_topic_policy").then_some("arn")) {
        arguments.as_object_mut()?.remove(computed);
    }
    let id = named_id(type_name, &arguments, Whereabouts { account: "-", region: "-" })?;
    Some(format!("{type_name} {id} {}", attributes["region"]))
}

fn has_same_arguments(old: &Value, new: &Value) -> bool {
    let mut given =
        new.as_object().into_iter().flatten().filter(|(name, value)| !is_zero(value) && *name != "region").peekable();
    given.peek().is_some() && given.all(|(name, value)| is_within(value, &old[name]))
}

/// What is known only after the apply is null.
fn is_within(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Null, _) => true,
        (Value::Object(entries), _) => entries.iter().all(|(name, one)| is_within(one, &old[name])),
        (Value::Array(new), Value::Array(old)) => new.iter().all(|one| old.iter().any(|other| is_within(one, other))),
        _ => same(&Type::Dynamic, new, old),
    }
}

pub fn renames(plan: &Plan) -> Vec<Rename<'_>> {
    let mut deleted = HashMap::<_, Vec<_>>::new();
    for one in with_action(plan, Action::Delete).filter(|one| !one.refreshed.is_null()) {
        let type_name = one.object.type_name();
        deleted.entry(name_in_the_cloud(type_name, &one.refreshed).unwrap_or(type_name.into())).or_default().push(one);
    }
    let mut by_origin = BTreeMap::<_, Vec<_>>::new();
    for to in with_action(plan, Action::Create) {
        let type_name = to.object.type_name();
        let name = name_in_the_cloud(type_name, after(to));
        let is_one_object = name.is_some();
        let candidates = deleted.get(&name.unwrap_or(type_name.into())).into_iter().flatten().copied();
        let fitting: Vec<_> =
            candidates.filter(|from| is_one_object || has_same_arguments(&from.refreshed, after(to))).take(2).collect();
        if let [from] = fitting[..] {
            by_origin.entry(from.object.address.to_string()).or_default().push(Rename { from, to, is_one_object });
        }
    }
    by_origin.into_values().filter(|all| all.len() == 1).flatten().collect()
}

impl Rename<'_> {
    pub fn step(&self) -> NextStep {
        let block = format!("moved {{\n  from = {}\n  to   = {}\n}}", self.from.object.address, self.to.object.address);
        NextStep::run("If it only has a new address, add to the code", Tool::Code, block)
    }
}

/// A create that would clash with an object, or overwrite a setting, if that is there.
pub struct Create<'a> {
    pub planned: &'a Planned,
}

/// Those whose object the plan does not destroy too.
pub fn creates_to_look_for(plan: &Plan) -> Vec<Create<'_>> {
    let leaving = with_action(plan, Action::Delete).chain(with_action(plan, Action::Replace));
    let leaving: Vec<_> = leaving.filter_map(|one| name_in_the_cloud(one.object.type_name(), &one.refreshed)).collect();
    let is_wanted = |one: &&Planned| {
        let type_name = one.object.type_name();
        let is_listed = IMPORTS.clash.has(type_name) || IMPORTS.overwrite.values().any(|types| types.has(type_name));
        let may_overwrite = ["overwrite", "allow_overwrite"].iter().any(|name| after(one)[name] == true);
        is_listed
            && !may_overwrite
            && name_in_the_cloud(type_name, after(one)).is_some_and(|name| !leaving.contains(&name))
    };
    with_action(plan, Action::Create).filter(is_wanted).map(|planned| Create { planned }).collect()
}

impl Create<'_> {
    pub fn region(&self) -> Option<&str> {
        after(self.planned)["region"].as_str()
    }

    pub fn import_id(&self, place: Whereabouts) -> Option<String> {
        named_id(self.planned.object.type_name(), after(self.planned), place)
    }

    /// The plan's own refresh of a bucket, a queue or a topic shows its policy.
    pub fn shown_by<'p>(&self, plan: &'p Plan) -> Option<&'p Value> {
        let parent_type = self.planned.object.type_name().strip_suffix("_policy")?;
        let id = self.import_id(Whereabouts::default())?;
        let is_it = |one: &&Planned| one.object.type_name() == parent_type && one.refreshed["id"] == id;
        plan.resources
            .iter()
            .find(is_it)
            .map(|parent| &parent.refreshed)
            .filter(|parent| parent.get("policy").is_some())
    }

    /// `None` if the object that is there would lose nothing, and fail nothing.
    fn harm(&self, live: &Value) -> Option<String> {
        let type_name = self.planned.object.type_name();
        if IMPORTS.clash.has(type_name) {
            return Some(
                "This apply creates an object that exists already, so it will fail, or take that object over.".into(),
            );
        }
        let is_lost = |name: &&String| {
            let is_default = live[name].as_str().is_some_and(is_a_default_policy);
            let is_kept = !is_zero(&after(self.planned)[name]) && is_within(&live[name], &after(self.planned)[name]);
            !is_zero(&live[name]) && !is_default && !is_kept
        };
        let mut attributes = IMPORTS.overwrite.iter().filter(|(_, types)| types.has(type_name)).map(|(name, _)| name);
        attributes.find(is_lost).map(|name| {
            format!("This apply overwrites a {name} that is there already, and that this state does not manage.")
        })
    }
}

impl Context<'_> {
    fn on_create(&self, planned: &Planned, severity: Severity, message: String) -> Option<Finding> {
        let finding = self.on_plan(Kind::PlanCreatesExisting, severity, planned, Vec::new(), message);
        (!self.ignores(&planned.object)).then_some(finding)
    }

    /// `import_id` is given if the provider has found the object by it.
    pub fn creates_existing(
        &self,
        create: &Create,
        live: &Value,
        import_id: Option<&str>,
        secrets: &Secrets,
    ) -> Option<Finding> {
        let block = import_id.map(|id| import_block(&create.planned.object.address, &secrets.hide_in_text(id)));
        let step = match &block {
            Some(block) => {
                NextStep::run("To see what it has, and take it over, add to the code", Tool::Code, block.clone())
            }
            None => NextStep::by_hand("Import it first, so that the plan shows what would be lost."),
        };
        let finding = self.on_create(create.planned, Severity::Warning, create.harm(live)?)?;
        Some(Finding { import_block: block, ..finding }.with_steps([step]))
    }

    pub fn renames(&self, rename: &Rename) -> Option<Finding> {
        let from = &rename.from.object.address;
        let (severity, message) = match rename.is_one_object {
            true => (
                Severity::Warning,
                format!(
                    "This apply creates the very object that it destroys as {from}, in either order, so it may fail or end with none."
                ),
            ),
            false => {
                (Severity::Info, format!("This apply destroys {from}, and creates one with the same arguments here."))
            }
        };
        Some(self.on_create(rename.to, severity, message)?.with_steps([rename.step()]))
    }
}
