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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_instance_holds_data_only_on_a_large_or_further_volume_that_goes_with_it() {
        let holds_data = |attributes| contents_of("aws_instance", &attributes).is_some();
        assert!(holds_data(json!({"root_block_device": [{"volume_size": 500}]})));
        assert!(holds_data(json!({"ebs_block_device": [{"volume_size": 1}]})));
        assert!(!holds_data(json!({"root_block_device": [{"volume_size": 8}]})));
        assert!(!holds_data(json!({"ebs_block_device": [{"volume_size": 500, "delete_on_termination": false}]})));
    }

    #[test]
    fn what_a_destroy_leaves_in_the_cloud_is_not_lost() {
        assert!(contents_of("aws_cloudwatch_log_group", &json!({})).is_some());
        assert_eq!(contents_of("aws_cloudwatch_log_group", &json!({"skip_destroy": true})), None);
        for (days, has_a_grace_period) in [(0, false), (30, true)] {
            let contents = contents_of("aws_secretsmanager_secret", &json!({"recovery_window_in_days": days}));
            assert_eq!(contents, Some(Contents { noun: "secret".into(), has_a_grace_period }));
        }
    }
}
