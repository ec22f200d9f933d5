//! The ways in which AWS hands back a value that means the same as the one that it was given.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tfstate::value::{is_zero, values_at};

use crate::arn::account_of_arn;

/// `path` has no indexes.
pub fn is_same_in_any_case(stored: &Value, live: &Value, path: &str) -> bool {
    let in_lower_case = |object| -> BTreeSet<_> {
        values_at(object, path).into_iter().filter_map(Value::as_str).map(str::to_lowercase).collect()
    };
    let before = in_lower_case(stored);
    !before.is_empty() && before == in_lower_case(live)
}

/// Whether `arn` names the key, role or function in this account that has the id or name `short`.
pub fn is_arn_of(short: &str, arn: &str, account: &str) -> bool {
    let ends_with_it = arn.strip_suffix(short).is_some_and(|start| start.ends_with(['/', ':']));
    ends_with_it && account_of_arn(arn) == Some(account)
}

/// Which objects each rule of a bucket's lifecycle applies to, wherever its prefix is written.
pub fn lifecycle_filters(configuration: &Value) -> BTreeSet<String> {
    let of_rule = |rule: &Value| {
        let mut filter = rule["filter"][0].as_object().cloned().unwrap_or_default();
        if !is_zero(&rule["prefix"]) {
            filter.insert("prefix".into(), rule["prefix"].clone());
        }
        filter.retain(|_, value| !is_zero(value));
        json!([rule["id"], filter]).to_string()
    };
    values_at(configuration, "rule").into_iter().map(of_rule).collect()
}
