//! Weighs one resource's differences and words the finding.

use serde_json::Value;
use tfstate::Object;

use super::cause::Cause;
use super::compare::Difference;
use super::condition::{Observed, rule_for};
use super::knowledge::ancestors;
use super::ledger::Evidence;
use super::node::is_zero;
use super::secrets::Secrets;
use crate::config::{Config, StateSettings};
use crate::{Change, Finding, Globs, KeyedHasher, Kind, Location, Severity, Status, shortened, steps};

/// One state, and the rules that apply to it.
pub struct Context<'a> {
    pub config: &'a Config,
    pub state: &'a Location,
    pub settings: &'a StateSettings,
    pub hasher: &'a KeyedHasher,
}

/// A difference that is worth reporting.
pub struct Classified {
    difference: Difference,
    severity: Severity,
    why: Option<&'static str>,
}

pub struct Drifted {
    pub finding: Finding,
    pub evidence: Vec<Evidence>,
}

impl Context<'_> {
    fn selects(&self, (of_type, at): (&str, &str), [state, address, type_name]: [&Option<Globs>; 3]) -> bool {
        state.as_ref().is_none_or(|globs| globs.matches_state(self.state))
            && type_name.as_ref().is_none_or(|globs| globs.matches(of_type))
            && address.as_ref().is_none_or(|globs| ancestors(at).any(|address| globs.matches(address)))
    }

    /// Whether a rule hides everything about this resource, failures to read it included.
    pub fn ignores(&self, object: &Object) -> bool {
        self.ignores_address(object.type_name(), &object.address())
    }

    pub(super) fn ignores_address(&self, type_name: &str, address: &str) -> bool {
        let mut whole = self.config.ignore.iter().filter(|rule| rule.attribute.is_none() && rule.tag.is_none());
        whole.any(|rule| self.selects((type_name, address), [&rule.state, &rule.address, &rule.type_name]))
    }

    /// The differences that count, and how many more an ignore rule hid. `live` is null for a deletion.
    pub fn classify(&self, object: &Object, live: &Value, differences: Vec<Difference>) -> (Vec<Classified>, usize) {
        let (mut kept, mut ignored) = (Vec::new(), 0);
        for difference in differences {
            let resource = (object.type_name(), &*object.address());
            let (before, after) = (difference.before.plain(), difference.after.plain());
            let path = &difference.plain_path;
            let rule =
                rule_for(&Observed { type_name: object.type_name(), path, before: &before, after: &after, live });
            let at_path = |globs: &Option<Globs>| {
                globs
                    .as_ref()
                    .is_none_or(|globs| ancestors(path).chain(ancestors(&difference.path)).any(|p| globs.matches(p)))
            };
            let tag = match difference.attribute.as_str() {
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

    pub fn drifted(
        &self,
        object: &Object,
        live: &Value,
        region: &str,
        classified: &[Classified],
        secrets: &Secrets,
    ) -> Drifted {
        let address = object.address();
        let change = |Classified { difference, .. }: &Classified| {
            let (before, after) = difference.shown();
            let (before, after) = (secrets.hide_in_value(&before), secrets.hide_in_value(&after));
            Change { path: secrets.hide_in_text(&difference.path), before, after }
        };
        let changes: Vec<_> = classified.iter().map(change).collect();
        let worst = classified.iter().rev().max_by_key(|classified| classified.severity);
        let severity = worst.map_or(Severity::Warning, |worst| worst.severity);
        let why = worst.and_then(|worst| worst.why).map(|why| format!(" {why}.")).unwrap_or_default();
        let mut paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
        paths.dedup();
        let absorbed = classified.iter().all(|classified| classified.difference.absorbed);
        let paths = shortened(&paths.join(", "), 200);
        let (kind, message) = match (live.is_null(), absorbed) {
            (true, _) => (Kind::DriftDeleted, format!("The provider reports that this no longer exists.{why}")),
            (_, true) => (
                Kind::DriftChanged,
                format!(
                    "{paths} has an item that no resource manages, and an apply has copied it into the state.{why}"
                ),
            ),
            _ => (Kind::DriftChanged, format!("{paths} changed outside Terraform.{why}")),
        };
        // A second drift of a secret is news too, so what was masked counts by its keyed hash.
        let mut occurrence = vec![address.clone()];
        for (change, Classified { difference, .. }) in changes.iter().zip(classified) {
            let after = difference.after.plain();
            let masked = secrets.hide_in_value(&difference.after.masked()) != after;
            let value = match (masked, self.hasher.lasting) {
                (true, true) => self.hasher.hash([after.to_string()]),
                (true, false) => change.after.to_string(),
                (false, _) => difference.after.normalised().to_string(),
            };
            // A controller changes its value all day. That is one finding, not one for each value.
            occurrence.extend([
                change.path.clone(),
                if severity == Severity::Info { String::new() } else { format!("{} {value}", change.before) },
            ]);
        }
        let occurrence: Vec<_> = occurrence.iter().map(String::as_str).collect();
        let finding = Finding {
            status: if absorbed { Status::Absorbed } else { Status::New },
            next_steps: self.next_steps(&address, live, region, severity, classified, secrets),
            address: Some(address),
            changes,
            ..Finding::new(kind, severity, &self.state.to_string(), &occurrence, message)
        };
        Drifted {
            finding,
            evidence: classified.iter().map(|classified| Evidence::of(&classified.difference, self.hasher)).collect(),
        }
    }

    fn next_steps(
        &self,
        address: &str,
        live: &Value,
        region: &str,
        severity: Severity,
        classified: &[Classified],
        secrets: &Secrets,
    ) -> Vec<String> {
        let target = format!("-target={address}");
        let step = |purpose, arguments: &[&str]| steps::terraform(purpose, self.settings, arguments);
        let refresh = ["apply", "-refresh-only", &target];
        if live.is_null() {
            let forget = step("To accept it, remove it from the code and run", &["state", "rm", address]);
            let create =
                (severity > Severity::Info).then(|| step("To revert it, create it again", &["apply", &target]));
            return create.into_iter().chain([forget]).collect();
        }
        let (extras, own): (Vec<_>, Vec<_>) =
            classified.iter().filter(|w| w.severity > Severity::Info).partition(|w| w.difference.extra_in.is_some());
        if extras.is_empty() && own.is_empty() {
            return vec![step("To accept it, add it to ignore_changes and run", &refresh)];
        }
        let removal = |extra: &&Classified| {
            let (parent, item) = (secrets.hide_in_value(live), secrets.hide_in_value(&extra.difference.after.masked()));
            let templates = extra.difference.extra_in.iter().flat_map(|list| &list.remove);
            match templates.filter_map(|template| fill(template, &parent, &item, region)).next() {
                Some(command) => format!("To revert it, remove the extra item: {command}"),
                None => "To revert it, remove the extra item by hand; an apply won't.".into(),
            }
        };
        let mut next: Vec<_> = extras.iter().take(5).map(removal).collect();
        next.dedup();
        next.extend(own.first().map(|_| step("To revert it", &["apply", &target])));
        next.push(step("To accept it, add it to the code and run", &refresh));
        next
    }

    pub fn unchecked(&self, address: Option<String>, cause: Cause, detail: &str) -> Finding {
        let subject = address.as_deref().unwrap_or(if cause == Cause::ProviderNotAllowed { detail } else { "" });
        let message = shortened(&detail.split_whitespace().collect::<Vec<_>>().join(" "), 500);
        let finding = Finding::unchecked(&self.state.to_string(), subject, cause.name(), message);
        Finding { address, next_steps: vec![cause.advice().into()], ..finding }
    }
}

/// Fills `{region}`, `{item}`, `{item.field}` and `{attribute}`. Round brackets in a template stand for braces.
fn fill(template: &str, parent: &Value, item: &Value, region: &str) -> Option<String> {
    let value = |name: &str| {
        let value = match name.strip_prefix("item") {
            _ if name == "region" => return Some(region.to_string()),
            Some("") => item,
            Some(field) => &item[&field[1..]],
            None => &parent[name],
        };
        let value = value.get(0).unwrap_or(value);
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        (value.is_number() || !(is_zero(value) || text.contains(super::node::MASK))).then_some(text)
    };
    let word = |word: &str| {
        let braces = |text: &str| text.replace('(', "{").replace(')', "}");
        let mut pieces = word.split('{');
        let mut filled = braces(pieces.next()?);
        for piece in pieces {
            let (name, rest) = piece.split_once('}')?;
            filled += &(value(name)? + &braces(rest));
        }
        Some(steps::quoted(&filled))
    };
    Some(template.split(' ').map(word).collect::<Option<Vec<_>>>()?.join(" "))
}

impl Difference {
    /// A deletion, as a change to `id`.
    pub fn deletion(object: &Object) -> Self {
        let id = super::node::Node::Scalar(object.id().unwrap_or_else(|| object.address()).into());
        Difference {
            attribute: "id".into(),
            path: "id".into(),
            plain_path: "id".into(),
            before: id,
            ..Difference::default()
        }
    }
}
