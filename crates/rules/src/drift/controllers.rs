//! Recognises what AWS and controllers do by themselves, by the marks that they leave.

use serde_json::Value;
use tfstate::value::{strings, values_at};

use super::exposure::{is_open, names_outsider};
use crate::arn::{account_of_arn, is_account};
use crate::compare::policy::{canonical, conditions, is_policy, statements, widened};
use crate::compare::siblings::protocol;
use crate::resource_types::{CONTROLLERS, MarkedItem};

/// Whether a whole object exists without any person having made it. A group with a rule that no controller would
/// add is never taken for one.
pub fn made_by_aws(type_name: &str, attributes: &Value) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let is_marked = CONTROLLERS.object.iter().filter(|row| row.types.has(type_name)).any(|row| {
        let mut values = row.attribute.exact.iter().flat_map(|path| values_at(attributes, path));
        values.any(|value| row.value.has(&text(value)))
    });
    let is_an_open_door = |rule: &&Value| opens_too_much(rule) && is_open(rule);
    is_marked && !values_at(attributes, "ingress").iter().any(is_an_open_door)
}

/// `path` has no indexes.
fn mark_on(type_name: &str, path: &str, item: &Value) -> Option<&'static MarkedItem> {
    let (attribute, key) = path.split_once('.').unwrap_or((path, ""));
    let mut rows = CONTROLLERS.item.iter().filter(|row| row.types.has(type_name) && row.attributes.covers(path));
    rows.find(|row| {
        let fields = row.field.exact.iter().flat_map(|field| values_at(item, field));
        let mut marks = fields.chain([item]).filter_map(Value::as_str);
        if attribute == "tags" { row.values.has(key) } else { marks.any(|mark| row.values.has(mark)) }
    })
}

/// Who made an item or a tag, by its mark.
pub(crate) fn maker_of(type_name: &str, path: &str, item: &Value) -> Option<&'static str> {
    mark_on(type_name, path, item).map(|row| row.by.as_str())
}

/// A rule for every protocol, or for SSH or remote desktop, is worth a page whoever made it.
fn opens_too_much(rule: &Value) -> bool {
    let port = |name: &str| rule[name].as_i64().unwrap_or(0);
    match rule.get("protocol").map(protocol).as_deref() {
        Some("-1") => true,
        Some("tcp") => [22, 3389].iter().any(|door| (port("from_port")..=port("to_port")).contains(door)),
        _ => false,
    }
}

pub(super) fn is_a_controllers_item(type_name: &str, path: &str, item: &Value) -> bool {
    mark_on(type_name, path, item).is_some_and(|row| row.is_routine) && !opens_too_much(item)
}

/// Whether the statement is limited to this account's own sources or logs.
fn names_the_owner(statement: &Value, account: &str) -> bool {
    let is_own = |named: &str| is_account(named) && (account.is_empty() || named == account);
    let mut sources = conditions(statement).filter(|(operator, key, _)| {
        let is_a_source = ["aws:SourceAccount", "aws:SourceArn"].iter().any(|name| name.eq_ignore_ascii_case(key));
        is_a_source && !operator.contains("Not") && !operator.ends_with("IfExists")
    });
    let resources = strings(&statement["Resource"]);
    let is_own_logs =
        |arn: &&str| arn.split_once("/AWSLogs/").and_then(|(_, rest)| rest.split('/').next()).is_some_and(is_own);
    sources.any(|(.., values)| strings(values).iter().all(|one| is_own(account_of_arn(one).unwrap_or(one))))
        || (!resources.is_empty() && resources.iter().all(is_own_logs))
}

pub(crate) fn is_written_by_aws(statement: &Value, account: &str) -> bool {
    let principals = strings(&statement["Principal"]);
    let actions = strings(&statement["Action"]);
    CONTROLLERS.statement.iter().any(|row| {
        statement["Sid"].as_str().is_some_and(|sid| row.sids.has(sid))
            && (!principals.is_empty() && principals.iter().all(|principal| row.services.has(principal)))
            && (!actions.is_empty() && actions.iter().all(|action| row.actions.has(action)))
            && !names_outsider(&statement["Condition"], account)
            && (!row.names_the_owner || names_the_owner(statement, account))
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
