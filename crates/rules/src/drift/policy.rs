//! IAM policies: when two are the same, and when one grants more than another.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use wildmatch::WildMatch;

use crate::value::{is_zero, strings};

pub fn is_policy(document: &Value) -> bool {
    document.get("Statement").is_some_and(|statement| statement.is_array() || statement.is_object())
}

pub fn statements(policy: &Value) -> &[Value] {
    policy.get("Statement").map_or(&[], one_or_many)
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// One spelling for all the ways in which AWS may hand a policy back. `None` for other JSON.
pub fn canonical(document: &Value) -> Option<Value> {
    let mut policy = document.as_object().filter(|_| is_policy(document))?.clone();
    policy.retain(|_, value| value != "");
    let sorted: BTreeMap<_, _> = statements(document).iter().map(statement).map(|s| (s.to_string(), s)).collect();
    policy.insert("Statement".into(), sorted.into_values().collect());
    Some(policy.into())
}

fn statement(statement: &Value) -> Value {
    let Some(parts) = statement.as_object() else { return statement.clone() };
    let each = |value: &Value, spell: &dyn Fn(&Value) -> Value| match value.as_object() {
        Some(entries) => entries.iter().map(|(key, value)| (key.clone(), spell(value))).collect(),
        None => value.clone(),
    };
    let part = |(name, value): (&String, &Value)| {
        let value = match name.as_str() {
            "Effect" if value.as_str().is_some_and(|effect| effect.eq_ignore_ascii_case("allow")) => "Allow".into(),
            "Effect" if value.as_str().is_some_and(|effect| effect.eq_ignore_ascii_case("deny")) => "Deny".into(),
            "Action" | "NotAction" | "Resource" | "NotResource" => members(value, |text| text),
            "Principal" | "NotPrincipal" if value == "*" => serde_json::json!({"AWS": ["*"]}),
            "Principal" | "NotPrincipal" => each(value, &|principals| members(principals, account_of_root)),
            "Condition" => each(value, &|tests| each(tests, &|values| members(values, |text| text))),
            _ => value.clone(),
        };
        (name.clone(), value)
    };
    parts.iter().map(part).filter(|(_, value)| !is_zero(value)).collect()
}

fn members(value: &Value, spell: fn(&str) -> &str) -> Value {
    let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), |text| spell(text).into());
    one_or_many(value).iter().map(text).collect::<BTreeSet<_>>().into_iter().collect()
}

fn account_of_root(principal: &str) -> &str {
    let account = principal.strip_suffix(":root").and_then(|arn| arn.rsplit(':').next());
    account.filter(|_| principal.starts_with("arn:")).unwrap_or(principal)
}

/// Whether a bucket policy refuses every request that does not use TLS.
pub fn denies_plain_http(policy: &str) -> bool {
    let policy = serde_json::from_str(policy).ok().and_then(|policy| canonical(&policy)).unwrap_or_default();
    statements(&policy).iter().any(|statement| {
        let tests = ["Bool", "BoolIfExists"]
            .iter()
            .filter_map(|operator| statement["Condition"][operator].as_object())
            .flatten();
        let mut insecure = tests.filter(|(key, _)| key.eq_ignore_ascii_case("aws:SecureTransport"));
        statement["Effect"] == "Deny"
            && strings(&statement["Principal"]).contains(&"*")
            && strings(&statement["Action"]).iter().any(|action| ["*", "s3:*"].contains(action))
            && insecure.any(|(_, values)| strings(values) == ["false"])
    })
}

/// `policy` without the statements and settings that `other` has too.
pub fn without_shared(policy: &Value, other: &Value) -> Value {
    let mut own: Map<_, _> = policy.as_object().cloned().unwrap_or_default();
    own.retain(|name, value| other.get(name) != Some(value));
    let unshared = statements(policy).iter().filter(|statement| !statements(other).contains(statement));
    own.insert("Statement".into(), unshared.cloned().collect());
    own.into()
}

/// Whether `after` allows something that `before` did not, or no longer denies something.
pub fn widened(before: &Value, after: &Value) -> bool {
    let exceeds = |policy, other, effect: &str| {
        let with_effect = |policy| statements(policy).iter().filter(|s| s["Effect"] == effect).collect::<Vec<_>>();
        with_effect(policy).into_iter().any(|statement| !is_covered(statement, &with_effect(other)))
    };
    exceeds(after, before, "Allow") || exceeds(before, after, "Deny")
}

fn is_covered(statement: &Value, others: &[&Value]) -> bool {
    let tests = |statement: &Value| -> BTreeSet<String> {
        let operators = statement["Condition"].as_object().into_iter().flatten();
        let tests =
            operators.flat_map(|(op, tests)| tests.as_object().into_iter().flatten().map(move |test| (op, test)));
        tests.map(|(operator, (key, values))| format!("{operator} {key} {values}")).collect()
    };
    let as_broad = |other: &&&Value| {
        ["NotAction", "NotResource", "NotPrincipal"].iter().all(|part| other[part] == statement[part])
            && tests(other).is_subset(&tests(statement))
    };
    let values = |part| Some(strings(&statement[part])).filter(|values| !values.is_empty()).unwrap_or(vec![""]);
    let having = |candidates: &[&Value], part: &str, value: &str| -> Vec<usize> {
        let grants = |other: &Value| match strings(&other[part]) {
            patterns if patterns.is_empty() => value.is_empty(),
            patterns if part == "Action" => patterns.iter().any(|p| WildMatch::new_case_insensitive(p).matches(value)),
            patterns => patterns.iter().any(|pattern| WildMatch::new(pattern).matches(value)),
        };
        (0..candidates.len()).filter(|index| grants(candidates[*index])).collect()
    };
    let candidates: Vec<_> = others.iter().filter(as_broad).copied().collect();
    // Values that the same statements grant are alike, which keeps the product of the three parts small.
    let classes = |part| values(part).iter().map(|value| having(&candidates, part, value)).collect::<BTreeSet<_>>();
    let (actions, resources, principals) = (classes("Action"), classes("Resource"), classes("Principal"));
    actions
        .iter()
        .all(|a| resources.iter().all(|r| principals.iter().all(|p| a.iter().any(|i| r.contains(i) && p.contains(i)))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn policy(statements: Value) -> Value {
        canonical(&json!({"Version": "2012-10-17", "Statement": statements})).unwrap()
    }

    #[test]
    fn spellings_of_one_policy_are_equal() {
        let written =
            policy(json!({"Effect": "allow", "Sid": "", "Action": "a:B", "Condition": {"Bool": {"k": false}},
            "Principal": {"AWS": ["2", "arn:aws:iam::1:root"]}}));
        let returned = policy(json!([{"Effect": "Allow", "Action": ["a:B"], "Condition": {"Bool": {"k": ["false"]}},
            "Principal": {"AWS": ["1", "2"]}}]));
        assert_eq!(written, returned);
    }

    #[test]
    fn only_more_access_is_wider() {
        let allow = |action: &str| json!({"Effect": "Allow", "Action": action, "Resource": "*"});
        let deny = json!({"Effect": "Deny", "Action": "s3:*", "Resource": "*"});
        let mut conditional = allow("s3:*");
        conditional["Condition"] = json!({"Bool": {"aws:MultiFactorAuthPresent": "true"}});
        for (narrow, wide) in [
            (json!([allow("s3:GetObject")]), json!([allow("S3:*")])),
            (json!([conditional]), json!([allow("s3:*")])),
            (json!([allow("*"), deny]), json!([allow("*")])),
        ] {
            let (narrow, wide) = (policy(narrow), policy(wide));
            assert!(widened(&narrow, &wide) && !widened(&wide, &narrow), "{narrow} {wide}");
        }
    }
}
