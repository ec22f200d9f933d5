//! Turns one difference into the changes that a reader sees: by their path within a document, and with no secret.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;
use tfstate::{Path, Segment};

use super::documents::{hidden_parts, shown_url, structure_of, url_in};
use super::place::{Place, label_of, shown_key};
use super::secrets::Secrets;
use super::sentences::sentence;
use crate::Change;
use crate::compare::difference::Difference;
use crate::compare::policy::{is_policy, without_shared};

/// Never empty.
pub fn changes(difference: &Difference, secrets: &Secrets) -> Vec<Change> {
    let before = difference.before.masked();
    let after = difference.after.masked();
    let mut found = Changes { secrets, list: Vec::new() };
    let place = Place::of(&difference.path);
    found.between(&difference.path, &place, &before, &after);
    if found.list.is_empty() {
        found.add(&difference.path, &place, &before, &after);
    }
    found.list
}

struct Changes<'a> {
    secrets: &'a Secrets,
    list: Vec<Change>,
}

impl Changes<'_> {
    fn between(&mut self, path: &Path, place: &Place, before: &Value, after: &Value) {
        match (before, after) {
            _ if before == after => {}
            _ if is_policy(before) || is_policy(after) => self.add(path, place, before, after),
            (Value::String(old), Value::String(new)) => self.texts(path, place, (old, new), (before, after)),
            (Value::Object(old), Value::Object(new)) => {
                for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                    let inner = path.join(Segment::Name(shown_key(key).into()));
                    self.between(&inner, &place.under(key), &before[key], &after[key]);
                }
            }
            (Value::Array(old), Value::Array(new)) if old.iter().chain(new).all(Value::is_object) => {
                self.objects(path, place, old, new)
            }
            _ => self.add(path, place, before, after),
        }
    }

    fn texts(&mut self, path: &Path, place: &Place, (old, new): (&str, &str), (before, after): (&Value, &Value)) {
        if let Some((old, new)) = url_in(old).zip(url_in(new)).filter(|(old, new)| shown_url(old) == shown_url(new)) {
            return self.between(path, &place.secret(), &hidden_parts(&old), &hidden_parts(&new));
        }
        match (place.inside(), structure_of(old), structure_of(new)) {
            (Some(inside), Some(old), Some(new)) => self.between(path, &inside, &old, &new),
            _ => self.add(path, place, before, after),
        }
    }

    /// Pairs objects by their names if each has its own, or else by position if none came or went.
    fn objects(&mut self, path: &Path, place: &Place, old: &[Value], new: &[Value]) {
        fn by_label(items: &[Value]) -> Option<BTreeMap<&str, &Value>> {
            let named: BTreeMap<_, _> =
                items.iter().map(|item| Some((label_of(item)?, item))).collect::<Option<_>>()?;
            (named.len() == items.len()).then_some(named)
        }
        if let Some((old, new)) = by_label(old).zip(by_label(new)) {
            for label in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let [before, after] = [&old, &new].map(|side| side.get(label).copied().unwrap_or(&Value::Null));
                let inner = path.join(Segment::Label(shown_key(label).into()));
                self.between(&inner, &place.of_item_named(label), before, after);
            }
        } else if old.len() == new.len() {
            for (index, (before, after)) in old.iter().zip(new).enumerate() {
                self.between(&path.join(Segment::Index(index)), place, before, after);
            }
        } else {
            let [in_old, in_new] = [old, new].map(|side| side.iter().collect::<HashSet<_>>());
            old.iter().filter(|item| !in_new.contains(item)).for_each(|item| self.add(path, place, item, &Value::Null));
            new.iter().filter(|item| !in_old.contains(item)).for_each(|item| self.add(path, place, &Value::Null, item));
        }
    }

    fn add(&mut self, path: &Path, place: &Place, before: &Value, after: &Value) {
        let show = |value: &Value| self.secrets.hide_in_value(&place.show(value));
        let shown_before = show(before);
        let shown_after = show(after);
        let summary = sentence(path, &shown_before, &shown_after);
        let (before, after) = match is_policy(before) && is_policy(after) {
            true => (show(&without_shared(before, after)), show(&without_shared(after, before))),
            false => (shown_before, shown_after),
        };
        self.list.push(Change { path: self.secrets.hide_in_text(&path.to_string()), before, after, summary });
    }
}
