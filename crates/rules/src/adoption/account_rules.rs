//! The fewest rules that give each state the other accounts that it lives in, and no more.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::facts::BucketFacts;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct AccountRule {
    #[serde(rename = "match")]
    pub patterns: Vec<String>,
    pub accounts: Vec<String>,
}

/// A key, and its accounts.
type Placed<'a> = (&'a str, Vec<String>);

pub fn account_rules(facts: &BucketFacts) -> Vec<AccountRule> {
    // A state that names no account, such as an empty one, fits any folder.
    let placed: Vec<Placed> = (facts.states.iter().filter(|(_, state)| !state.accounts.is_empty()))
        .map(|(key, state)| (key.as_str(), state.accounts.iter().cloned().collect()))
        .collect();
    let mut patterns = BTreeMap::<&[String], BTreeSet<String>>::new();
    let mut mixed = BTreeMap::<&str, (&Vec<String>, bool)>::new();
    for (key, accounts) in &placed {
        for folder in folders(key) {
            let (first, is_mixed) = mixed.entry(folder).or_insert((accounts, false));
            *is_mixed |= *first != accounts;
        }
    }
    for (key, accounts) in placed.iter().filter(|(_, accounts)| *accounts != [facts.account.clone()]) {
        let folder = folders(key).find(|folder| mixed.get(folder).is_some_and(|(_, is_mixed)| !is_mixed));
        patterns
            .entry(accounts)
            .or_default()
            .insert(folder.map_or_else(|| literal(key), |folder| literal(folder) + "*"));
    }
    let rule = |(accounts, patterns): (&[String], BTreeSet<_>)| AccountRule {
        patterns: patterns.into_iter().collect(),
        accounts: accounts.into(),
    };
    patterns.into_iter().map(rule).collect()
}

/// Widest first, each with its slash.
fn folders(key: &str) -> impl Iterator<Item = &str> {
    key.match_indices('/').map(|(at, _)| &key[..=at])
}

/// A pattern has no escapes, so each character with a meaning becomes "any one character".
fn literal(key: &str) -> String {
    key.replace(['*', '{', '}'], "?")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Location;
    use crate::adoption::StateFacts;

    #[test]
    fn a_folder_gets_one_rule_only_if_all_its_states_share_their_accounts() {
        let states = [
            ("prod/a/x", &["2"][..]),
            ("prod/b", &["2"]),
            ("prod/empty", &[]),
            ("shared/home", &["1"]),
            ("shared/{*}", &["2"]),
            ("shared/net/peering", &["2", "3"]),
        ];
        let state = |(key, accounts): (&str, &[&str])| {
            (
                key.into(),
                StateFacts { accounts: accounts.iter().map(|one| one.to_string()).collect(), ..Default::default() },
            )
        };
        let facts = BucketFacts {
            bucket: Location::s3("b", ""),
            account: "1".into(),
            around: Default::default(),
            states: states.map(state).into(),
        };
        let rules: Vec<_> = account_rules(&facts)
            .iter()
            .map(|rule| format!("{} {}", rule.patterns.join(","), rule.accounts.join(",")))
            .collect();
        assert_eq!(rules, ["prod/*,shared/??? 2", "shared/net/* 2,3"]);
    }
}
