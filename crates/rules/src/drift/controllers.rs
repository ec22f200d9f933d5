//! Recognises what AWS and controllers do by themselves, by the marks that they leave.

use serde_json::Value;
use tfstate::value::strings;

use super::exposure::names_outsider;
use crate::compare::policy::{canonical, is_policy, statements, widened};
use crate::compare::siblings::protocol;
use crate::resource_types::CONTROLLERS;

/// Who made an item or a tag, by its mark. `path` has no indexes.
pub(crate) fn maker_of(type_name: &str, path: &str, item: &Value) -> Option<&'static str> {
    let (attribute, key) = path.split_once('.').unwrap_or((path, ""));
    let mut rows = CONTROLLERS.item.iter().filter(|row| row.types.has(type_name) && row.attributes.has(attribute));
    let marked = rows.find(|row| {
        let mark = if attribute == "tags" { Some(key) } else { item.as_str().or(item[&row.field].as_str()) };
        mark.is_some_and(|mark| row.values.has(mark))
    });
    marked.map(|row| row.by.as_str())
}

/// A rule for every protocol, or for SSH, is worth a page whoever made it.
pub(super) fn is_a_controllers_rule(type_name: &str, path: &str, rule: &Value) -> bool {
    let port = |name: &str| rule[name].as_i64().unwrap_or(0);
    let opens_too_much = match protocol(&rule["protocol"]).as_str() {
        "-1" => true,
        "tcp" => (port("from_port")..=port("to_port")).contains(&22),
        _ => false,
    };
    maker_of(type_name, path, rule).is_some() && !opens_too_much
}

pub(crate) fn is_written_by_aws(statement: &Value, account: &str) -> bool {
    let principals = strings(&statement["Principal"]);
    let actions = strings(&statement["Action"]);
    CONTROLLERS.statement.iter().any(|row| {
        statement["Sid"].as_str().is_some_and(|sid| row.sids.has(sid))
            && (!principals.is_empty() && principals.iter().all(|principal| row.services.has(principal)))
            && (!actions.is_empty() && actions.iter().all(|action| row.actions.has(action)))
            && !names_outsider(&statement["Condition"], account)
    })
}

pub(super) fn gained_only_awss_statements(before: &Value, after: &Value, account: &str) -> bool {
    let old = statements(before);
    let new = statements(after);
    new.len() > old.len()
        && old.iter().all(|statement| new.contains(statement))
        && new.iter().all(|statement| old.contains(statement) || is_written_by_aws(statement, account))
}

/// `wanted`, with the statements that AWS has written into `live`. Both are policies as text.
pub(crate) fn keeping_awss_statements(wanted: &Value, live: &Value, account: &str) -> Option<Value> {
    let parsed = |text: &Value| serde_json::from_str::<Value>(text.as_str()?).ok().filter(is_policy);
    let mut policy = parsed(wanted)?;
    let live = parsed(live)?;
    let known = canonical(&policy)?;
    let is_new = |statement: &Value| {
        let alone = canonical(&serde_json::json!({"Statement": statement})).unwrap_or_default();
        !statements(&known).contains(&alone["Statement"][0])
    };
    let kept: Vec<_> = statements(&live).iter().filter(|one| is_written_by_aws(one, account) && is_new(one)).collect();
    if kept.is_empty() {
        return None;
    }
    policy["Statement"] = statements(&policy).iter().chain(kept).cloned().collect();
    Some(policy.to_string().into())
}

/// Once a role or user is deleted, a policy that named it shows its id.
fn is_an_id(principal: &str) -> bool {
    let rest = principal.strip_prefix("AROA").or(principal.strip_prefix("AIDA"));
    rest.is_some_and(|rest| rest.len() >= 12 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

pub(crate) fn has_a_deleted_principal(before: &Value, after: &Value) -> bool {
    fn principals(policy: &Value) -> Vec<&str> {
        statements(policy).iter().flat_map(|statement| strings(&statement["Principal"])).collect()
    }
    let old = principals(before);
    principals(after).iter().any(|principal| is_an_id(principal) && !old.contains(principal))
}

pub(super) fn only_lost_a_principal(before: &Value, after: &Value) -> bool {
    if !has_a_deleted_principal(before, after) {
        return false;
    }
    let without_ids = |statement: &Value| {
        let mut statement = statement.clone();
        if let Some(named) = statement.pointer_mut("/Principal/AWS").and_then(Value::as_array_mut) {
            named.retain(|principal| !principal.as_str().is_some_and(is_an_id));
        }
        (!strings(&statement["Principal"]).is_empty()).then_some(statement)
    };
    let rest: Vec<_> = statements(after).iter().filter_map(without_ids).collect();
    !widened(before, &serde_json::json!({"Statement": rest}))
}
