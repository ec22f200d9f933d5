//! Which of a resource's differences count, and how much each matters.

use serde_json::Value;
use tfstate::Object;

use super::condition::{Observed, rule_for};
use super::difference::Difference;
use super::reading::Reading;
use crate::arn::account_of_arn;
use crate::config::{Config, StateSettings};
use crate::resource_types::ancestors;
use crate::{Globs, KeyedHasher, Location, Severity};

/// One state, and the rules that apply to it.
pub struct Context<'a> {
    pub config: &'a Config,
    pub state: &'a Location,
    pub settings: &'a StateSettings,
    pub hasher: &'a KeyedHasher,
    /// The account that the state's role reads. Empty if it is not known.
    pub account: &'a str,
}

/// A difference that is worth reporting.
pub struct Classified {
    pub(super) difference: Difference,
    pub(super) severity: Severity,
    pub(super) why: Option<&'static str>,
}

impl Context<'_> {
    fn selects(&self, (of_type, at): (&str, &str), [state, address, type_name]: [&Option<Globs>; 3]) -> bool {
        state.as_ref().is_none_or(|globs| globs.matches_state(self.state))
            && type_name.as_ref().is_none_or(|globs| globs.matches(of_type))
            && address.as_ref().is_none_or(|globs| ancestors(at).any(|address| globs.matches(address)))
    }

    /// Whether a rule hides everything about this resource, failures to read it included.
    pub fn ignores(&self, object: &Object) -> bool {
        self.ignores_address(object.type_name(), &object.address.to_string())
    }

    pub(super) fn ignores_address(&self, type_name: &str, address: &str) -> bool {
        let mut whole = self.config.ignore.iter().filter(|rule| rule.attribute.is_none() && rule.tag.is_none());
        whole.any(|rule| self.selects((type_name, address), [&rule.state, &rule.address, &rule.type_name]))
    }

    /// Whether a rule hides every difference in this attribute.
    pub fn ignores_attribute(&self, object: &Object, name: &str) -> bool {
        self.config.ignore.iter().filter(|rule| rule.tag.is_none()).any(|rule| {
            rule.attribute.as_ref().is_none_or(|globs| globs.matches(name))
                && self.selects(
                    (object.type_name(), &object.address.to_string()),
                    [&rule.state, &rule.address, &rule.type_name],
                )
        })
    }

    pub(super) fn account_of<'a>(&'a self, attributes: &'a Value) -> &'a str {
        attributes["arn"].as_str().and_then(account_of_arn).unwrap_or(self.account)
    }

    /// The differences that count, and how many more an ignore rule hid.
    pub fn classify(
        &self,
        object: &Object,
        Reading { stored, live, .. }: &Reading,
        differences: Vec<Difference>,
    ) -> (Vec<Classified>, usize) {
        let (mut kept, mut ignored) = (Vec::new(), 0);
        let resource = (object.type_name(), &*object.address.to_string());
        for difference in differences {
            let (before, after) = (difference.before.plain(), difference.after.plain());
            let (path, full_path) = (&difference.path.without_indexes(), difference.path.to_string());
            let (type_name, account) = (object.type_name(), self.account_of(stored));
            let rule = rule_for(&Observed { type_name, path, before: &before, after: &after, live, stored, account });
            // The provider's word is not taken for a change that would be critical.
            if difference.is_respelt && rule.is_none_or(|rule| rule.level != Some(Severity::Critical)) {
                continue;
            }
            let at_path = |globs: &Option<Globs>| {
                globs
                    .as_ref()
                    .is_none_or(|globs| ancestors(path).chain(ancestors(&full_path)).any(|p| globs.matches(p)))
            };
            let tag = match difference.path.attribute() {
                "tag" => after["key"].as_str().or(before["key"].as_str()),
                _ => path.split_once("tags.").map(|(_, key)| key),
            };
            let overridden = self.config.severity.iter().rev().find(|rule| {
                self.selects(resource, [&rule.state, &rule.address, &rule.type_name]) && at_path(&rule.attribute)
            });
            let built_in = rule.map_or(Some(Severity::Warning), |rule| rule.level);
            // Only a rule that names the attribute can make a silent difference speak.
            let Some(severity) =
                overridden.filter(|r| built_in.is_some() || r.attribute.is_some()).map(|r| r.level).or(built_in)
            else {
                continue;
            };
            let hidden = self.config.ignore.iter().any(|rule| {
                self.selects(resource, [&rule.state, &rule.address, &rule.type_name])
                    && at_path(&rule.attribute)
                    && rule.tag.as_ref().is_none_or(|globs| tag.is_some_and(|tag| globs.matches(tag)))
            });
            match hidden {
                true => ignored += 1,
                false => kept.push(Classified {
                    why: rule.filter(|_| overridden.is_none()).map(|r| r.why.as_str()),
                    severity,
                    difference,
                }),
            }
        }
        (kept, ignored)
    }
}
