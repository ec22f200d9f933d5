//! The saved results of conditions and checks. Nothing here uses them, but Terraform refuses a state whose are broken.

use crate::address::{is_instance_address, is_named_in_module};
use crate::fields::{Expect, Fields, Table, text};
use crate::json::Json;

const RESULT: Table<4> =
    [("object_kind", Expect::Text), ("config_addr", Expect::Text), ("status", Expect::Text), ("objects", Expect::List)];
const OBJECT: Table<3> = [("object_addr", Expect::Text), ("status", Expect::Text), ("failure_messages", Expect::Texts)];

pub(crate) fn check_results(stored: Option<Json>) -> Result<(), String> {
    for result in Fields::of_each(stored, "an entry", &RESULT) {
        result.problem().map_or(Ok(()), Err)?;
        let [kind, config_addr, _, objects] = result.values;
        let kind = text(kind);
        let config_addr = text(config_addr);
        // Kinds that a later version adds are passed over.
        let known = ["resource", "output", "check", "var"].contains(&kind.as_str());
        let is_valid = |address: &str| match kind.as_str() {
            "resource" => is_instance_address(address),
            kind => is_named_in_module(address, kind),
        };
        if known && (!is_valid(&config_addr) || config_addr.contains('[')) {
            return Err("config_addr is no valid address".into());
        }
        for object in Fields::of_each(objects, "an object", &OBJECT) {
            object.problem().map_or(Ok(()), Err)?;
            if known && !is_valid(&text(object.values[0])) {
                return Err("object_addr is no valid address".into());
            }
        }
    }
    Ok(())
}
