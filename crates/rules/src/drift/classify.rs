//! Which of a resource's differences count, and how much each matters.

use serde_json::Value;
use tfcode::ResourceFacts;
use tfstate::Object;

use super::condition::{Observed, rule_for};
use crate::arn::account_of_arn;
use crate::compare::difference::{Difference, Undo};
use crate::compare::reading::Reading;
use crate::compare::siblings::inline_list_of;
use crate::config::{Config, Selector, StateSettings};
use crate::resource_types::{ancestors, autoscaled};
use crate::{Globs, KeyedHasher, Location, Severity};

/// One state, and the rules that apply to it.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub config: &'a Config,
    pub state: &'a Location,
    pub settings: &'a StateSettings,
    pub hasher: &'a KeyedHasher,
    /// The account that the state's role reads. Empty if it is not known.
    pub account: &'a str,
}

/// A difference that is worth reporting.
#[derive(Clone)]
pub struct Classified {
    pub(crate) difference: Difference,
    pub severity: Severity,
    pub(crate) why: Option<&'static str>,
    /// It would be critical, were it not for that.
    pub(crate) is_ignored_by_code: bool,
}

impl Classified {
    pub fn attribute(&self) -> &str {
        self.difference.path.attribute()
    }

    /// Whether it only fills in what a failed create left out of the state.
    pub fn was_left_unknown(&self) -> bool {
        self.difference.was_left_unknown && self.severity == Severity::Info
    }

    /// Whether a sibling, in this state or another, might explain it.
    pub fn is_in_an_inline_list(&self, object: &Object) -> bool {
        inline_list_of(object.type_name(), self.attribute()).is_some()
    }

    /// Whether it is in a value that an autoscaler would change, and none is known so far.
    pub fn may_be_autoscaled(&self, object: &Object) -> bool {
        let path = self.difference.path.without_indexes();
        !self.difference.is_autoscaled && autoscaled(object.type_name()).is_some_and(|row| row.paths.has(&path))
    }

    /// Whether a resource in another state might explain it.
    pub fn depends_on_other_states(&self, object: &Object) -> bool {
        self.is_in_an_inline_list(object) || self.may_be_autoscaled(object)
    }

    /// Whether a state that could not be read might manage it. A tag that has only changed its value is this state's.
    pub fn may_be_another_states(&self, object: &Object) -> bool {
        let Difference { before, after, .. } = &self.difference;
        let has_new_value = !before.normalised().is_null() && !after.normalised().is_null();
        self.is_in_an_inline_list(object) && !(self.attribute() == "tags" && has_new_value)
    }

    /// Whether a sibling that Terraform has destroyed might explain it.
    pub fn is_a_lost_inline_item(&self, object: &Object) -> bool {
        self.is_in_an_inline_list(object) && self.difference.after.normalised().is_null()
    }

    /// Whether a later read has this difference too.
    pub fn is_among(&self, later: &[Classified]) -> bool {
        let path = &self.difference.path;
        let after = self.difference.after.normalised();
        let is_same = |other: &Difference| match self.difference.item {
            true => {
                other.after.normalised() == after && other.before.normalised() == self.difference.before.normalised()
            }
            false => true,
        };
        later.iter().any(|other| other.difference.path == *path && is_same(&other.difference))
    }
}

fn tag_in(difference: &Difference) -> Option<String> {
    match difference.path.attribute() {
        "tag" => {
            [&difference.after, &difference.before].iter().find_map(|side| Some(side.plain()["key"].as_str()?.into()))
        }
        _ => difference.path.without_indexes().split_once("tags.").map(|(_, key)| key.into()),
    }
}

impl Context<'_> {
    fn matches(&self, selector: Selector, type_name: &str, address: &str) -> bool {
        !crate::keys::is_drill(&self.state.key)
            && selector.state.is_none_or(|globs| globs.matches_state(self.state))
            && selector.type_name.is_none_or(|globs| globs.matches(type_name))
            && selector.address.is_none_or(|globs| ancestors(address).any(|above| globs.matches(above)))
    }

    /// Whether a rule hides everything about this resource, failures to read it included.
    pub fn ignores(&self, object: &Object) -> bool {
        self.ignores_address(object.type_name(), &object.address.to_string())
    }

    pub(crate) fn ignores_address(&self, type_name: &str, address: &str) -> bool {
        let mut whole = self.config.ignore.iter().filter(|rule| rule.attribute.is_none() && rule.tag.is_none());
        whole.any(|rule| self.matches(rule.selector(), type_name, address))
    }

    /// Whether a rule hides every difference in this attribute.
    pub fn ignores_attribute(&self, object: &Object, name: &str) -> bool {
        self.config.ignore.iter().filter(|rule| rule.tag.is_none()).any(|rule| {
            rule.attribute.as_ref().is_none_or(|globs| globs.matches(name))
                && self.matches(rule.selector(), object.type_name(), &object.address.to_string())
        })
    }

    pub(crate) fn resource_facts(&self, object: &Object) -> Option<&ResourceFacts> {
        self.settings.current_code()?.facts.resource(object)
    }

    pub fn code_accounts_for(&self, object: &Object, attribute: &str) -> bool {
        let applied = self.settings.current_code().and_then(|code| code.applied.as_ref());
        // The plan that `record` ran would still have changed it.
        let is_pending = applied
            .and_then(|hashes| hashes.get(&object.address.resource.config_address()))
            .is_some_and(String::is_empty);
        !is_pending && self.resource_facts(object).is_some_and(|facts| facts.accounts_for(attribute))
    }

    /// By `ignore_changes` or `ignore_tags`, even in code that is outdated. Neither covers a child.
    pub(crate) fn any_code_ignores(&self, object: &Object, difference: &Difference) -> bool {
        let is_child = difference.extra_in.is_some_and(|list| list.look_up.is_some());
        self.settings.code.as_ref().filter(|_| !is_child).is_some_and(|code| {
            code.facts.resource(object).is_some_and(|facts| facts.ignores(&difference.path))
                || tag_in(difference).is_some_and(|tag| code.facts.ignores_tag(object, &tag))
        })
    }

    /// Drops the items that the code lists beside its siblings', and settles what an apply would undo.
    fn with_code(&self, object: &Object, mut differences: Vec<Difference>) -> Vec<Difference> {
        let Some(facts) = self.resource_facts(object) else { return differences };
        let absorbed: Vec<_> = differences.iter().filter(|one| one.absorbed).map(|one| one.path.clone()).collect();
        differences.retain(|one| {
            let name = one.path.attribute();
            let count = || absorbed.iter().filter(|path| **path == one.path).count();
            !(one.absorbed
                && (facts.accounts_for(name) || facts.blocks.get(name).is_some_and(|blocks| count() <= *blocks)))
        });
        for one in differences.iter_mut().filter(|one| one.undo == Undo::ApplyIfSet) {
            one.undo = match facts.sets.contains(one.path.attribute()) {
                true if one.path.segments().is_empty() => Undo::Apply,
                true => Undo::ApplyIfSet,
                false => Undo::ByHand,
            };
        }
        differences
    }

    pub(crate) fn account_of<'a>(&'a self, attributes: &'a Value) -> &'a str {
        attributes["arn"].as_str().and_then(account_of_arn).unwrap_or(self.account)
    }

    /// The differences that count, and how many more an ignore rule hid.
    pub fn classify(
        &self,
        object: &Object,
        Reading { stored, live, .. }: &Reading,
        differences: Vec<Difference>,
    ) -> (Vec<Classified>, usize) {
        let mut kept = Vec::new();
        let mut ignored = 0;
        let address = object.address.to_string();
        for mut difference in self.with_code(object, differences) {
            let path = &difference.path.without_indexes();
            let full_path = difference.path.to_string();
            let type_name = object.type_name();
            let rule = rule_for(&Observed {
                type_name,
                path,
                before: &difference.before.plain(),
                after: &difference.after.plain(),
                live,
                stored,
                account: self.account_of(stored),
                is_autoscaled: difference.is_autoscaled,
                was_left_unknown: difference.was_left_unknown,
            });
            // The provider's word is not taken for a change that would be critical.
            if difference.is_respelt && rule.is_none_or(|rule| rule.level != Some(Severity::Critical)) {
                continue;
            }
            let at_path = |globs: &Option<Globs>| {
                globs
                    .as_ref()
                    .is_none_or(|globs| ancestors(path).chain(ancestors(&full_path)).any(|p| globs.matches(p)))
            };
            let tag = tag_in(&difference);
            let overridden = self
                .config
                .severity
                .iter()
                .rev()
                .find(|rule| self.matches(rule.selector(), type_name, &address) && at_path(&rule.attribute));
            let built_in = rule.map_or(Some(Severity::Warning), |rule| rule.level);
            // Only a rule that names the attribute can make a silent difference speak.
            let Some(severity) =
                overridden.filter(|r| built_in.is_some() || r.attribute.is_some()).map(|r| r.level).or(built_in)
            else {
                continue;
            };
            let hidden = self.config.ignore.iter().any(|rule| {
                self.matches(rule.selector(), type_name, &address)
                    && at_path(&rule.attribute)
                    && rule.tag.as_ref().is_none_or(|globs| tag.as_ref().is_some_and(|tag| globs.matches(tag)))
            });
            let is_ignored_by_code =
                !live.is_null() && !self.settings.code_is_outdated && self.any_code_ignores(object, &difference);
            if hidden || (is_ignored_by_code && severity < Severity::Critical) {
                ignored += 1;
                continue;
            }
            let why = rule.filter(|_| overridden.is_none()).map(|r| r.why.as_str());
            let severity = if is_ignored_by_code { Severity::Info } else { severity };
            if is_ignored_by_code {
                difference.undo = Undo::ByHand;
            }
            kept.push(Classified { why, severity, difference, is_ignored_by_code });
        }
        (kept, ignored)
    }
}
