//! IAM policies: when two are the same, and when one grants more than another.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Map, Value};
use tfstate::value::{is_zero, strings};
use wildmatch::WildMatch;

pub fn is_policy(document: &Value) -> bool {
    document.get("Statement").is_some_and(|statement| statement.is_array() || statement.is_object())
}

/// The policy that `value` is or holds, as a block of `inline_policy` does. Otherwise null.
pub fn within(value: &Value) -> &Value {
    let mut inner = value.as_object().into_iter().flat_map(Map::values);
    if is_policy(value) { value } else { inner.find(|inner| is_policy(inner)).unwrap_or(&Value::Null) }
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

/// A canonical policy, with one name for each set of operators that IAM treats alike.
pub fn with_usual_operators(policy: &Value) -> Value {
    let usual = |statement: &Value| {
        let mut tests = Value::Null;
        for (operator, key, values) in conditions(statement) {
            let is_literal = strings(values).iter().all(|value| !value.contains(['*', '?']));
            let is_as_like = operator.contains("Arn") || (operator.contains("String") && is_literal);
            let renamed = operator.replace("Equals", "Like");
            // Two tests of one key must both hold, so they stay apart.
            let is_free = statement["Condition"][&renamed][key].is_null();
            tests[if is_as_like && is_free { &renamed } else { operator }][key] = values.clone();
        }
        let mut statement = statement.clone();
        if !tests.is_null() {
            statement["Condition"] = tests;
        }
        statement
    };
    let mut renamed = policy.clone();
    if is_policy(policy) {
        renamed["Statement"] = statements(policy).iter().map(usual).collect();
    }
    canonical(&renamed).unwrap_or(renamed)
}

/// Whether a bucket policy refuses every request that does not use TLS.
pub fn denies_plain_http(policy: &str) -> bool {
    let policy = serde_json::from_str(policy).ok().and_then(|policy| canonical(&policy)).unwrap_or_default();
    statements(&policy).iter().any(|statement| {
        let mut insecure = conditions(statement).filter(|(operator, key, _)| {
            operator.starts_with("Bool") && key.eq_ignore_ascii_case("aws:SecureTransport")
        });
        statement["Effect"] == "Deny"
            && strings(&statement["Principal"]).contains(&"*")
            && strings(&statement["Action"]).iter().any(|action| ["*", "s3:*"].contains(action))
            && insecure.any(|(.., values)| strings(values) == ["false"])
    })
}

/// `policy` without the statements and settings that `other` has too.
pub fn without_shared(policy: &Value, other: &Value) -> Value {
    let mut own: Map<_, _> = policy.as_object().cloned().unwrap_or_default();
    own.retain(|name, value| other.get(name) != Some(value));
    let shared: HashSet<_> = statements(other).iter().collect();
    let unshared = statements(policy).iter().filter(|statement| !shared.contains(statement));
    own.insert("Statement".into(), unshared.cloned().collect());
    own.into()
}

/// Whether `after` allows something that `before` did not, or no longer denies something.
pub fn widened(before: &Value, after: &Value) -> bool {
    !beyond(after, before, "Allow").is_empty() || !beyond(before, after, "Deny").is_empty()
}

/// The statements of `policy` with this effect, each cut down to what `other` does not say too.
pub fn beyond(policy: &Value, other: &Value, effect: &str) -> Vec<Value> {
    let with_effect = |policy| statements(policy).iter().filter(|statement| statement["Effect"] == effect);
    let shared: HashSet<_> = with_effect(other).collect();
    let others: Vec<_> = with_effect(other).map(Reach::of).collect();
    with_effect(policy).filter(|own| !shared.contains(own)).filter_map(|own| uncovered(own, &others)).collect()
}

const PARTS: [&str; 3] = ["Action", "Resource", "Principal"];

/// A statement, ready to say which values of each of its `PARTS` it takes in.
struct Reach<'a> {
    statement: &'a Value,
    parts: [(HashSet<String>, Vec<WildMatch>); 3],
}

/// An absent part is one empty value. Actions match in any letter case.
fn values_of<'a>(statement: &'a Value, part: &str) -> impl Iterator<Item = (&'a str, String)> {
    let values = Some(strings(&statement[part])).filter(|values| !values.is_empty()).unwrap_or(vec![""]);
    values.into_iter().map(move |value| (value, if part == "Action" { value.to_lowercase() } else { value.into() }))
}

impl<'a> Reach<'a> {
    fn of(statement: &'a Value) -> Self {
        let part = |part| {
            let (wild, exact): (HashSet<_>, _) =
                values_of(statement, part).map(|(_, value)| value).partition(|value| value.contains(['*', '?']));
            // Most patterns name one resource's contents, and `exact` finds those that have not changed.
            (&exact | &wild, wild.iter().map(|pattern| WildMatch::new(pattern)).collect())
        };
        Reach { statement, parts: PARTS.map(part) }
    }

    fn takes_in(&self, part: usize, value: &str) -> bool {
        let (exact, wild) = &self.parts[part];
        exact.contains(value) || wild.iter().any(|pattern| pattern.matches(value))
    }

    /// Whether it has the same exceptions as `statement`, and no condition that is stricter.
    fn applies_whenever(&self, statement: &Value) -> bool {
        let is_implied = |(operator, key, values): (&str, &str, &Value)| {
            let own = &statement["Condition"][operator][key];
            let (narrow, wide) = if operator.contains("Not") { (values, own) } else { (own, values) };
            !own.is_null() && one_or_many(narrow).iter().all(|value| one_or_many(wide).contains(value))
        };
        ["NotAction", "NotResource", "NotPrincipal"].iter().all(|part| self.statement[part] == statement[part])
            && conditions(self.statement).all(is_implied)
    }
}

/// Each test's operator, key and values.
pub fn conditions(statement: &Value) -> impl Iterator<Item = (&str, &str, &Value)> {
    statement["Condition"].as_object().into_iter().flatten().flat_map(|(operator, tests)| {
        tests.as_object().into_iter().flatten().map(move |(key, values)| (operator.as_str(), key.as_str(), values))
    })
}

fn uncovered(statement: &Value, others: &[Reach]) -> Option<Value> {
    let candidates: Vec<_> = others.iter().filter(|other| other.applies_whenever(statement)).collect();
    // Values that the same statements take in are alike, which keeps the product of the three parts small.
    let [actions, resources, principals] = [0, 1, 2].map(|part| {
        let mut alike = BTreeMap::<Vec<bool>, Vec<&str>>::new();
        for (written, value) in values_of(statement, PARTS[part]) {
            alike.entry(candidates.iter().map(|one| one.takes_in(part, &value)).collect()).or_default().push(written);
        }
        alike
    });
    let mut left: [BTreeSet<&Vec<&str>>; 3] = Default::default();
    for (a, r) in actions.iter().flat_map(|a| resources.iter().map(move |r| (a, r))) {
        for p in principals.iter().filter(|p| !(0..candidates.len()).any(|at| a.0[at] && r.0[at] && p.0[at])) {
            left.iter_mut().zip([a.1, r.1, p.1]).for_each(|(left, values)| _ = left.insert(values));
        }
    }
    let mut narrowed = statement.as_object().filter(|_| !left[0].is_empty())?.clone();
    for (part, values) in PARTS.into_iter().zip(left) {
        narrowed.insert(part.into(), values.into_iter().flatten().copied().collect());
    }
    Some(narrowed.into())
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
            let narrow = policy(narrow);
            let wide = policy(wide);
            assert!(widened(&narrow, &wide) && !widened(&wide, &narrow), "{narrow} {wide}");
        }
    }
}
