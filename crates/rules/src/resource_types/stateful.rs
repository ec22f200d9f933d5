//! What an object holds that its code can't make again.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

use super::names::Names;
use super::tables::{data_in, table};

/// In gigabytes. A smaller root volume is taken to hold only what its image has.
const LARGE_ROOT_VOLUME: u64 = 100;

static STATEFUL: LazyLock<BTreeMap<String, Names>> = LazyLock::new(|| table(include_str!("stateful.toml")));

#[derive(Debug, PartialEq, Eq)]
pub struct Contents {
    /// Such as `database`.
    pub noun: String,
    /// AWS keeps it for some days after a destroy.
    pub has_a_grace_period: bool,
}

/// `None` if a destroy of this object loses nothing.
pub fn contents_of(type_name: &str, attributes: &Value) -> Option<Contents> {
    let listed = || STATEFUL.iter().find(|(_, types)| types.has(type_name)).map(|(noun, _)| noun.clone());
    let noun = data_in(type_name).map(|data| data.to_string()).or_else(listed)?;
    let volumes = |name: &str| {
        attributes[name].as_array().into_iter().flatten().filter(|one| one["delete_on_termination"] != false)
    };
    let is_large = |volume: &Value| volume["volume_size"].as_u64() >= Some(LARGE_ROOT_VOLUME);
    let holds_some = match type_name {
        "aws_instance" => volumes("ebs_block_device").next().is_some() || volumes("root_block_device").any(is_large),
        _ => attributes["skip_destroy"] != true,
    };
    let has_a_grace_period = type_name == "aws_secretsmanager_secret" && attributes["recovery_window_in_days"] != 0;
    holds_some.then_some(Contents { noun, has_a_grace_period })
}
