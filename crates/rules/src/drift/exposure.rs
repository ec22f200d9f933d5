//! Whether something is open to everyone, or to an account other than its own.

use serde_json::Value;
use tfstate::value::strings;

use crate::arn::{account_of_arn, is_account};
use crate::compare::policy::{conditions, statements};

/// Condition keys that narrow a principal of `*` to particular callers.
const NARROWING: [&str; 12] = [
    "sourcearn",
    "sourceaccount",
    "sourceowner",
    "sourcevpc",
    "sourcevpce",
    "sourceip",
    "sourceorgid",
    "principalarn",
    "principalaccount",
    "principalorgid",
    "calleraccount",
    "dataaccesspointaccount",
];

/// Whether it holds a range that takes in much of the internet.
pub fn is_open(value: &Value) -> bool {
    let is_vast = |text: &&str| match text.split_once('/').map(|(ip, bits)| (ip.parse(), bits.parse::<u8>())) {
        Some((Ok(std::net::IpAddr::V4(_)), Ok(bits))) => bits < 8,
        Some((Ok(std::net::IpAddr::V6(_)), Ok(bits))) => bits < 7,
        _ => false,
    };
    strings(value).iter().any(is_vast)
}

fn is_other_account(text: &str, own: &str) -> bool {
    let account = account_of_arn(text).or(Some(text).filter(|text| is_account(text)));
    // CloudFront's identities are in no account, and so are not counted.
    account.is_some_and(|account| !own.is_empty() && account != own)
}

/// For a principal, a list of accounts, or a child such as a permission or a subscription.
pub fn names_outsider(value: &Value, account: &str) -> bool {
    strings(value).iter().any(|text| ["*", "all"].contains(text) || is_other_account(text, account))
}

pub fn lets_outsiders_in(policy: &Value, account: &str) -> bool {
    statements(policy).iter().filter(|statement| statement["Effect"] == "Allow").any(|statement| {
        let narrows = |(operator, key, values): (&str, &str, &Value)| {
            let key = key.rsplit(':').next().unwrap_or(key).to_lowercase();
            let is_wide = |text: &&str| ["*", "0.0.0.0/0", "::/0"].contains(text) || is_other_account(text, account);
            let always_applies = !operator.contains("Not") && !operator.ends_with("IfExists");
            NARROWING.contains(&key.as_str()) && always_applies && !strings(values).iter().any(is_wide)
        };
        let principals = strings(&statement["Principal"]);
        let everyone = principals.contains(&"*") || !statement["NotPrincipal"].is_null();
        (everyone && !conditions(statement).any(narrows)) || principals.iter().any(|one| is_other_account(one, account))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn everyone_is_not_everyone_under_a_condition_that_names_the_caller() {
        let own = "111111111111";
        let other = "222222222222";
        for (principal, condition, expected) in [
            (json!({"AWS": ["*"]}), json!(null), true),
            (json!({"AWS": ["*"]}), json!({"Bool": {"aws:SecureTransport": ["true"]}}), true),
            (json!({"AWS": ["*"]}), json!({"StringEquals": {"AWS:SourceOwner": [own]}}), false),
            (json!({"AWS": ["*"]}), json!({"StringNotEquals": {"aws:SourceOwner": [own]}}), true),
            (json!({"AWS": ["*"]}), json!({"ArnLike": {"aws:SourceArn": [format!("arn:aws:sns:r:{other}:t")]}}), true),
            (json!({"AWS": [other]}), json!(null), true),
            (json!({"AWS": [own], "Service": ["sns.amazonaws.com"]}), json!(null), false),
        ] {
            let policy = json!({"Statement": [{"Effect": "Allow", "Principal": principal, "Condition": condition}]});
            assert_eq!(lets_outsiders_in(&policy, own), expected, "{policy}");
        }
    }
}
