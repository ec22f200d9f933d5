//! Whether an apply would change one object, going by its code and the state alone.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use tfcode::{DeclaredResource, IgnoredStep, Partial};
use tfstate::value::{is_zero, strings, without_types};
use tfstate::{Object, Schema, Type};

use super::configuration::{Configuration, is_same, proposed};
use crate::compare::Proposal;

/// What a provider plans for an object. An attribute is `None` if it is known only after the apply.
pub struct PlannedValues {
    pub attributes: BTreeMap<String, Option<Value>>,
    pub replaces: bool,
}

#[derive(Clone, PartialEq)]
pub enum Verdict {
    Unchanged,
    Changed(Changed),
    /// With why not, as a clause that holds no value.
    NotEvaluated(String),
}

#[derive(Clone, PartialEq)]
pub struct Changed {
    pub attributes: BTreeSet<String>,
    pub replaces: bool,
    /// What other blocks would see of it.
    pub after: Partial,
}

/// What is put to a provider about one object.
pub struct Question<'a> {
    declared: &'a DeclaredResource,
    schema: &'a Schema,
    configuration: Configuration<'a>,
    /// Our provider has none of the code's settings, so tags and the region are judged here.
    changed_by_settings: BTreeSet<String>,
    pub prior: Value,
}

impl<'a> Question<'a> {
    pub fn new(declared: &'a DeclaredResource, schema: &'a Schema, stored: &Value) -> Self {
        let configuration = Configuration::of(declared, schema, stored);
        let mut question =
            Question { declared, schema, configuration, changed_by_settings: BTreeSet::new(), prior: stored.clone() };
        question.configuration.value["id"].take();
        question
            .configuration
            .value
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|name, _| schema.root.field(name).is_some()));
        if schema.root.field("tags_all").is_some() {
            question.judge_tags();
        }
        if schema.root.field("region").is_some_and(|field| field.computed && !field.read_only) {
            question.judge_region();
        }
        question
    }

    fn judge_tags(&mut self) {
        let tags = self.configuration.value["tags"].take();
        let stored_all = self.prior["tags_all"].clone();
        let mut all = Map::new();
        let defaults = self.declared.provider.setting(&["default_tags", "tags"]).entries();
        let mut is_known = defaults.is_some();
        for (key, value) in defaults.into_iter().flatten() {
            is_known &= value.known().is_some() || tags.get(&key).is_some();
            let value = value.known().unwrap_or(&stored_all[&key]);
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            all.extend((!value.is_null()).then(|| (key, text.into())));
        }
        all.extend(tags.as_object().cloned().unwrap_or_default());
        let [keys, prefixes] =
            ["keys", "key_prefixes"].map(|name| self.declared.provider.setting(&["ignore_tags", name]));
        let [keys, prefixes] = [&keys, &prefixes].map(|list| list.known().map(strings).unwrap_or_default());
        all.retain(|key, _| !keys.contains(&key.as_str()) && !prefixes.iter().any(|prefix| key.starts_with(prefix)));
        let is_about_all = |path: &Vec<IgnoredStep>| {
            path.first().is_none_or(|step| *step == IgnoredStep::Attribute("tags_all".into()))
        };
        // Providers before version 3.38 stored no such attribute.
        let is_judged = !self.declared.ignore_changes.iter().any(is_about_all) && !stored_all.is_null();
        if !is_same(&tags, &self.prior["tags"], &Type::Dynamic) {
            self.changed_by_settings.insert("tags".into());
        } else if is_judged && !is_known {
            self.configuration.unknown.insert("default_tags".into());
        } else if is_judged && !is_same(&all.into(), &stored_all, &Type::Dynamic) {
            self.changed_by_settings.insert("tags_all".into());
        }
        self.configuration.value["tags"] = stored_all.clone();
        self.configuration.value["tags_all"] = Value::Null;
        self.prior["tags"] = stored_all;
    }

    fn judge_region(&mut self) {
        let own = self.configuration.value["region"].take();
        let wanted =
            Some(own).filter(|own| !own.is_null()).or(self.declared.provider.setting(&["region"]).known().cloned());
        let stored = &self.prior["region"];
        if wanted.is_some_and(|wanted| !is_zero(&wanted) && !is_zero(stored) && wanted != *stored) {
            self.changed_by_settings.insert("region".into());
        }
        self.configuration.value["region"] = stored.clone();
    }

    pub fn proposal(&self) -> Proposal {
        let config = self.configuration.value.clone();
        let proposed = proposed(&config, &self.prior, &self.schema.root);
        // With the stored value in their place, the provider would not say that they force a replacement.
        let mut after_apply = self.configuration.after_apply_paths.clone();
        after_apply.retain(|path| path.first().is_some_and(|name| !["tags", "region"].contains(&name.as_str())));
        Proposal { attributes: Vec::new(), proposed, config, after_apply }
    }

    /// `object` is as the state has it, which may be from an older provider that had fewer attributes.
    pub fn verdict(&self, object: &Object, answer: Result<PlannedValues, String>) -> Verdict {
        let Configuration { value: config, unknown, .. } = &self.configuration;
        let after_apply = self.configuration.after_apply();
        let written = object.attributes.value();
        let mut after: BTreeMap<_, _> = Partial::Known(without_types(written.clone())).entries().unwrap_or_default();
        let mut changed: BTreeSet<_> = &after_apply | &self.changed_by_settings;
        let mut replaces = changed.contains("region");
        let mut computed = BTreeSet::new();
        for (name, planned) in answer.iter().flat_map(|answer| &answer.attributes) {
            let is_new_to_the_state = written.get(name).is_none() && is_zero(&config[name]);
            let is_kept = |planned: &Value| is_same(planned, &self.prior[name], self.schema.root.member(name));
            if is_new_to_the_state
                || ["tags", "tags_all"].contains(&name.as_str())
                || planned.as_ref().is_some_and(is_kept)
            {
                continue;
            }
            let is_the_providers = planned.is_none() && is_zero(&config[name]);
            if is_the_providers { &mut computed } else { &mut changed }.insert(name.clone());
            after.insert(name.clone(), planned.clone().map_or(Partial::AfterApply, Partial::Known));
            replaces |= answer.as_ref().is_ok_and(|answer| answer.replaces);
        }
        if changed.is_empty() {
            changed = computed;
        }
        after.extend(after_apply.iter().map(|name| (name.clone(), Partial::AfterApply)));
        after.extend(
            self.declared
                .arguments
                .get_key_value("tags")
                .filter(|_| changed.contains("tags"))
                .map(|(name, tags)| (name.clone(), tags.clone())),
        );
        match answer {
            _ if replaces => Verdict::Changed(replaced(self.declared, object, changed)),
            _ if !changed.is_empty() => {
                Verdict::Changed(Changed { attributes: changed, replaces, after: Partial::Map(after) })
            }
            _ if !unknown.is_empty() => Verdict::NotEvaluated(format!(
                "{} could not be worked out",
                crate::text::some_of(unknown.iter().cloned())
            )),
            Err(why) => Verdict::NotEvaluated(why),
            Ok(_) => Verdict::Unchanged,
        }
    }
}

/// A new object has what its code gives, and all else only after the apply.
pub fn replaced(declared: &DeclaredResource, object: &Object, attributes: BTreeSet<String>) -> Changed {
    let stored = Partial::Known(object.attributes.value()).entries().unwrap_or_default();
    let mut after: BTreeMap<_, _> = stored.into_keys().map(|name| (name, Partial::AfterApply)).collect();
    after.extend(declared.arguments.clone().into_iter().filter(|(_, value)| *value != Partial::NULL));
    Changed { attributes, replaces: true, after: Partial::Map(after) }
}

/// For `terraform_data` and `null_resource`, which need no provider. `None` for any other type.
pub fn without_a_provider(declared: &DeclaredResource, object: &Object) -> Option<Verdict> {
    let (arguments, replacing) = match declared.type_name.as_str() {
        "terraform_data" => (json!({"input": "dynamic", "triggers_replace": "dynamic"}), "triggers_replace"),
        "null_resource" => (json!({"triggers": ["map", "string"]}), "triggers"),
        _ => return None,
    };
    let schema = Schema { version: 0, root: Type::from_expression(&json!(["object", arguments]))? };
    let stored = without_types(object.attributes.value());
    let question = Question::new(declared, &schema, &stored);
    let planned =
        question.configuration.value.as_object()?.iter().map(|(name, value)| (name.clone(), Some(value.clone())));
    let mut attributes: BTreeMap<_, _> = planned.collect();
    let differs = |name: &str| {
        question.configuration.after_apply().contains(name)
            || !is_same(&question.configuration.value[name], &stored[name], &Type::Dynamic)
    };
    attributes.extend(differs("input").then(|| ("output".into(), None)));
    let verdict = question.verdict(object, Ok(PlannedValues { attributes, replaces: false }));
    Some(match verdict {
        Verdict::Changed(changed) if differs(replacing) => {
            Verdict::Changed(replaced(declared, object, changed.attributes))
        }
        other => other,
    })
}
