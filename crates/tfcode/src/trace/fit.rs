//! How well a value in the code agrees with one that a provider has read.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use tfstate::Type;
use tfstate::value::is_zero;

use crate::eval::{Data, Val};
use crate::same::as_text;
use crate::same::{document, items};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    /// The parts that the code gives another value.
    pub differing: usize,
    /// Those that it leaves to the provider, or that are unknown.
    pub open: usize,
}

impl Fit {
    const DIFFERS: Fit = Fit { differing: 1, open: 0 };
    const OPEN: Fit = Fit { differing: 0, open: 1 };

    pub fn is_possible(self) -> bool {
        self.differing == 0
    }

    pub fn is_exact(self) -> bool {
        self == Fit::default()
    }
}

impl std::iter::Sum for Fit {
    fn sum<I: Iterator<Item = Fit>>(all: I) -> Self {
        all.fold(Fit::default(), |a, b| Fit { differing: a.differing + b.differing, open: a.open + b.open })
    }
}

/// What is left out is null.
pub fn part(code: &Val, name: &str) -> Val {
    code.as_map().and_then(|entries| entries.get(name)).cloned().unwrap_or_else(|| Val::computed(Data::Null))
}

/// Within a document, one item may stand for a list of it.
pub fn items_of(code: &Val) -> &[Val] {
    code.as_slice().unwrap_or(if code.is_null() { &[] } else { std::slice::from_ref(code) })
}

pub fn decoded(code: &Val) -> Option<Val> {
    let Data::Text(text) = code.data() else { return None };
    document(&text.as_str().into()).map(|value| Val::of_json(&value))
}

/// AWS gives back some texts in a spelling of its own.
pub fn is_respelt(written: &str, read: &str) -> bool {
    let usual = |text: &str| match text.trim_end().trim_end_matches('.').to_lowercase().as_str() {
        "all" => "-1".to_string(),
        "icmp" => "1".into(),
        "tcp" => "6".into(),
        "udp" => "17".into(),
        other => other.strip_suffix(":root").and_then(|arn| arn.rsplit(':').next()).unwrap_or(other).into(),
    };
    usual(written) == usual(read)
}

pub fn fit(code: &Val, value: &Value, ty: &Type) -> Fit {
    match code.data() {
        Data::Unknown(_) => Fit::OPEN,
        Data::Error => Fit::DIFFERS,
        Data::Null if value.is_null() || (*ty != Type::Dynamic && is_zero(value)) => Fit::default(),
        Data::Null if *ty == Type::Dynamic && *value != "" => Fit::DIFFERS,
        Data::Null => Fit::OPEN,
        _ if value.is_array() || code.as_slice().is_some() => of_lists(items_of(code), items(value), ty),
        Data::Map(entries) => {
            let keys: BTreeSet<_> =
                entries.keys().chain(value.as_object().into_iter().flat_map(|all| all.keys())).collect();
            let of_key = |key: &String| match (ty.field(key), entries.get(key).filter(|one| !one.is_null())) {
                (Some(field), None) if field.computed || field.read_only => Fit::default(),
                (_, None) if matches!(ty, Type::Map(_)) && !value[key].is_null() => Fit::DIFFERS,
                _ => fit(&part(code, key), &value[key], ty.member(key)),
            };
            keys.into_iter().map(of_key).sum()
        }
        _ => match (decoded(code).zip(document(value)), code.as_text().zip(as_text(value))) {
            (Some((code, value)), _) => fit(&code, &value, &Type::Dynamic),
            (_, Some((written, read))) if written == read => Fit::default(),
            (_, Some((written, read))) if is_respelt(&written, &read) => Fit::OPEN,
            _ if is_zero(value) && code.json().is_some_and(|written| is_zero(&written)) => Fit::default(),
            _ => Fit::DIFFERS,
        },
    }
}

fn of_lists(code: &[Val], values: &[Value], ty: &Type) -> Fit {
    let ty_of_items = ty.element(0);
    if matches!(ty, Type::List(_)) {
        return if code.len() == values.len() {
            code.iter().zip(values).map(|(one, value)| fit(one, value, ty_of_items)).sum()
        } else {
            Fit::DIFFERS
        };
    }
    let best_for_value =
        |value: &Value| code.iter().map(|one| fit(one, value, ty_of_items)).min().unwrap_or(Fit::DIFFERS);
    let is_spare = |one: &&Val| !values.iter().any(|value| fit(one, value, ty_of_items).is_possible());
    values.iter().map(best_for_value).chain(code.iter().filter(is_spare).map(|_| Fit::DIFFERS)).sum()
}

/// Whether all in which `new` differs from `old` is as `wanted` has it.
pub fn moves_towards(old: &Val, new: &Val, wanted: &Value, ty: &Type) -> bool {
    if old.hash() == new.hash() {
        return true;
    } else if let (Some(old), Some(new), Some(wanted)) = (decoded(old), decoded(new), document(wanted)) {
        return moves_towards(&old, &new, &wanted, &Type::Dynamic);
    }
    if new.as_slice().is_some() || (wanted.is_array() && new.is_known()) {
        return items_move_towards(items_of(old), items_of(new), items(wanted), ty.element(0));
    }
    let Some(entries) = new.as_map().or(old.as_map().filter(|_| new.is_null())) else {
        return new.is_known() && fit(new, wanted, ty).is_possible() && (!new.is_null() || is_zero(wanted));
    };
    let mut keys = entries.keys().chain(old.as_map().into_iter().flat_map(|all| all.keys()));
    keys.all(|key| moves_towards(&part(old, key), &part(new, key), &wanted[key], ty.member(key)))
}

fn items_move_towards(old: &[Val], new: &[Val], wanted: &[Value], ty: &Type) -> bool {
    let without = |these: &[Val], others: &[Val]| -> Vec<Val> {
        let others: HashSet<_> = others.iter().map(Val::hash).collect();
        these.iter().filter(|one| !others.contains(&one.hash())).cloned().collect()
    };
    let lost = without(old, new);
    let gained = without(new, old);
    let becomes = |one: &Val, value: &Value| {
        (one.is_known() && fit(one, value, ty).is_possible())
            || lost.iter().any(|was| moves_towards(was, one, value, ty))
    };
    let stays = |value: &Value| new.iter().any(|one| fit(one, value, ty).is_possible());
    gained.iter().all(|one| wanted.iter().any(|value| becomes(one, value)))
        && lost.iter().all(|one| wanted.iter().all(|value| !fit(one, value, ty).is_exact() || stays(value)))
}
