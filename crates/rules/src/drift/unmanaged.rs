//! Decides whether a listed object belongs to nobody.

use std::collections::HashSet;

use serde_json::Value;
use tfstate::value::{is_zero, strings};
use tfstate::{Path, Type};

use super::classify::Context;
use super::condition::{Observed, rule_for};
use super::controllers::made_by_aws;
use super::exposure::lets_outsiders_in;
use crate::compare::difference::Difference;
use crate::compare::node::{Known, Node, NodeBuilder};
use crate::compare::siblings::is_sibling;
use crate::config::Config;
use crate::mask::changes;
use crate::mask::secrets::Secrets;
use crate::object::{created_at, keys_of_parts, unique_keys};
use crate::resource_types::{OwnResources, TYPES, When, is_global, usual_type};
use crate::steps::{NextStep, import_block};
use crate::{Actor, Finding, KeyedHasher, Severity, short_hash};

/// Sorts listed objects into those that something owns, and the rest.
pub struct Ownership<'a> {
    hasher: &'a KeyedHasher,
    /// From [`crate::object::keys_for_listings`].
    keys: HashSet<String>,
    /// The VPCs that someone made. The provider leaves the default one out of its list.
    made_vpcs: HashSet<String>,
}

impl<'a> Ownership<'a> {
    pub fn new(hasher: &'a KeyedHasher, keys: HashSet<String>) -> Self {
        Ownership { hasher, keys, made_vpcs: HashSet::new() }
    }

    /// What AWS made along with a listed object is not reported on its own.
    pub fn add_listed(&mut self, type_name: &str, attributes: &Value) {
        self.keys.extend(keys_of_parts(attributes, self.hasher));
        if type_name == "aws_vpc" && !made_by_aws(type_name, attributes) {
            self.made_vpcs.extend(attributes["id"].as_str().map(String::from));
        }
    }

    pub fn is_unmanaged(&self, type_name: &str, attributes: &Value) -> bool {
        let is_owned = unique_keys(type_name, attributes, self.hasher).iter().any(|key| self.keys.contains(key));
        let in_default_vpc = strings(&attributes["vpc_id"]).iter().any(|vpc| !self.made_vpcs.contains(*vpc));
        let came_with_it =
            in_default_vpc && TYPES.unmanaged.come_with_default_vpc.has(type_name) && is_zero(&attributes["tags"]);
        !(is_owned || came_with_it || made_by_aws(type_name, attributes))
    }
}

/// A parent's inline list already reports an extra child.
pub fn is_part_of_another(type_name: &str) -> bool {
    TYPES.unmanaged.settings_of_another.has(type_name)
        || (is_sibling(type_name) && !TYPES.unmanaged.stand_alone.has(type_name))
}

/// An object that was listed, and that no state has.
pub struct Unowned<'a> {
    pub type_name: &'a str,
    pub attributes: &'a Value,
    pub region: &'a str,
    /// What the provider has imported it by. `None` if it can't be imported.
    pub import_id: Option<&'a str>,
    pub maker: Option<Actor>,
}

/// Whether the module made it. The names are the module's, after that of the deployment.
fn is_our_own(config: &Config, type_name: &str, attributes: &Value) -> bool {
    let deployment = config.deployment.as_ref().map_or("tfwarden", |deployment| &deployment.name);
    let OwnResources { types, endings } = &TYPES.unmanaged.our_own;
    let is_ours = |name: &str| {
        let name = name.rsplit(['/', ':']).next().unwrap_or(name);
        name == deployment || name.strip_prefix(deployment).is_some_and(|ending| endings.has(ending))
    };
    let names = ["name", "bucket", "function_name", "alarm_name", "dashboard_name"];
    let is_our_key =
        config.backends.iter().any(|one| one.kms_key.as_deref().is_some_and(|arn| attributes["arn"] == arn));
    let is_our_bucket = usual_type(type_name) == "aws_s3_bucket"
        && config.backends.iter().any(|one| one.managed && attributes["bucket"] == one.url.bucket);
    is_our_key
        || is_our_bucket
        || (types.has(usual_type(type_name)) && names.iter().filter_map(|name| attributes[name].as_str()).any(is_ours))
}

impl Context<'_> {
    /// `None` if the object has no name, or is our own, or a rule hides it.
    pub fn unmanaged(&self, unowned: &Unowned, secrets: &Secrets) -> Option<Finding> {
        let Unowned { type_name, attributes, region, import_id, .. } = *unowned;
        let text = |name: &str| attributes[name].as_str().filter(|text| !text.is_empty());
        let whole_id = ["id", "arn", "name"].into_iter().find_map(text)?;
        let id = secrets.hide_in_text(whole_id);
        let label = secrets.hide_in_text(text("name").unwrap_or(whole_id));
        // A plain hash of an id that holds a secret would let the secret be guessed.
        let identity = if id != whole_id && self.hasher.lasting { self.hasher.hash([whole_id]) } else { id.clone() };
        let word: String = label.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let word = word.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let address = format!("{type_name}.{word}_{}", &short_hash([&identity, region])[..4]);
        if self.ignores_address(type_name, &address) || is_our_own(self.config, type_name, attributes) {
            return None;
        }
        let place = if is_global(type_name) { String::new() } else { format!(" in {region}") };
        let mut message = format!("No scanned state owns {id}{place}.");
        let made = created_at(attributes).or(unowned.maker.as_ref().and_then(|maker| maker.when));
        message.extend(made.map(|time| format!(" It was made on {}.", time.strftime("%Y-%m-%d"))));
        let exposures = exposures(type_name, attributes, self.account_of(attributes));
        message.extend(exposures.first().map(|one| format!(" {}.", one.why)));
        let import = import_id.map(|id| import_block(&address, &secrets.hide_in_text(id)));
        let finding = Finding {
            severity: if exposures.is_empty() { Severity::Warning } else { Severity::Critical },
            changes: exposures.iter().flat_map(|one| changes(&one.difference, secrets)).collect(),
            actor: unowned.maker.clone(),
            import_block: import.clone(),
            ..Finding::unmanaged(self.state, &address, &[usual_type(type_name), &identity, &place], message)
        };
        let steps = match import {
            Some(block) => vec![
                self.settings.adopt_step("To write its code", Some(&finding.id)),
                NextStep::code("Or write its resource yourself, with", block),
            ],
            None => vec!["The provider can't import it. If it is not needed, delete it.".into()],
        };
        Some(finding.with_steps(steps))
    }
}

struct Exposure {
    difference: Difference,
    why: &'static str,
}

/// What would be critical, had it come as drift. Every policy grants something, so one counts only if it lets outsiders in.
fn exposures(type_name: &str, attributes: &Value, account: &str) -> Vec<Exposure> {
    let known = Known::default();
    let ty = Type::like([attributes]);
    let mut found = Vec::new();
    for (name, value) in attributes.as_object().into_iter().flatten() {
        let Some(node) = NodeBuilder::new(type_name, &known, &[]).field(&ty, name, value) else { continue };
        let items = if let Node::List(items) | Node::Set(items) = &node { items.clone() } else { vec![node] };
        for item in items {
            let after = &item.plain();
            let seen = Observed {
                type_name,
                path: name,
                before: &Value::Null,
                after,
                live: attributes,
                stored: &Value::Null,
                account,
                is_autoscaled: false,
                was_left_unknown: false,
            };
            let rule = rule_for(&seen).filter(|rule| match rule.when {
                _ if rule.level != Some(Severity::Critical) || is_zero(after) => false,
                When::Widened => lets_outsiders_in(after, account),
                When::Added => after.as_str().is_some_and(|arn| arn.ends_with(":policy/AdministratorAccess")),
                When::Opened | When::ResourceOpen | When::TurnedOn | When::Shared => true,
                When::Became(_) => type_name != "aws_iam_access_key",
                _ => false,
            });
            let difference = Difference::at(Path::new(name)).of(Node::Null, item);
            found.extend(rule.map(|rule| Exposure { difference, why: &rule.why }));
        }
    }
    found
}
