//! Decides whether a listed object belongs to nobody.

use std::collections::HashSet;

use serde_json::Value;
use tfstate::quote;
use tfstate::value::{is_zero, strings};

use super::classify::Context;
use super::made_by_aws::made_by_aws;
use crate::compare::siblings::is_sibling;
use crate::mask::secrets::Secrets;
use crate::object::{keys_of_parts, unique_keys};
use crate::resource_types::{TYPES, is_global, usual_type};
use crate::steps::{NextStep, Tool};
use crate::{Finding, KeyedHasher, short_hash};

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

impl Context<'_> {
    /// `None` if the object has nothing to import it by, or a rule hides it.
    pub fn unmanaged(&self, type_name: &str, attributes: &Value, region: &str, secrets: &Secrets) -> Option<Finding> {
        let text = |name: &str| attributes[name].as_str().filter(|text| !text.is_empty());
        let whole_id = ["id", "arn", "name"].into_iter().find_map(text)?;
        let id = secrets.hide_in_text(whole_id);
        let label = secrets.hide_in_text(text("name").unwrap_or(whole_id));
        // A plain hash of an id that holds a secret would let the secret be guessed.
        let identity = if id != whole_id && self.hasher.lasting { self.hasher.hash([whole_id]) } else { id.clone() };
        let word: String = label.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let word = word.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let address = format!("{type_name}.{word}_{}", &short_hash([&identity, region])[..4]);
        let place = if is_global(type_name) { String::new() } else { format!(" in {region}") };
        let message = format!("No scanned state owns {id}{place}.");
        let import = format!("import {{\n  to = {address}\n  id = {}\n}}", quote(&id));
        let occurrence = [usual_type(type_name), &identity, &place];
        let finding = Finding::unmanaged(self.state, &address, &occurrence, message).with_steps([NextStep::run(
            "To adopt it, add to the code",
            Tool::Code,
            import.clone(),
        )]);
        (!self.ignores_address(type_name, &address)).then_some(Finding { import_block: Some(import), ..finding })
    }
}
