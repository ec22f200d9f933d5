//! Changes an expression from one value to another, touching only the literals that differ.

use std::collections::BTreeSet;
use std::ops::Range;

use hcl_edit::expr::{Array, Expression, Object, ObjectKey, ObjectValue};
use serde_json::Value;
use tfstate::Type;

use super::print;
use super::same::{document, items, same};
use super::splice::{Splice, Within, exchange, range, replace};
use crate::values::{key_name, literal};

/// A part of a value: as the state has it, and as the code should have it.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub before: &'a Value,
    pub after: &'a Value,
    pub ty: &'a Type,
}

impl<'a> Wanted<'a> {
    pub fn under(self, key: &str) -> Self {
        Wanted { before: &self.before[key], after: &self.after[key], ty: self.ty.member(key) }
    }

    pub fn is_unchanged(self) -> bool {
        same(self.before, self.after, self.ty)
    }

    pub fn changed_keys(self) -> impl Iterator<Item = &'a String> {
        let keys = [self.before, self.after].into_iter().filter_map(Value::as_object).flat_map(|side| side.keys());
        let came_or_went =
            move |key: &str| matches!(self.ty, Type::Map(_)) && self.before[key].is_null() != self.after[key].is_null();
        keys.collect::<BTreeSet<_>>()
            .into_iter()
            .filter(move |key| came_or_went(key) || !self.under(key).is_unchanged())
    }

    /// The items that only `before` has, and those that only `after` has.
    pub fn gone_and_new(self) -> [Vec<&'a Value>; 2] {
        let only = |these: &'a Value, others: &Value| {
            let is_among = |item: &&Value| items(others).iter().any(|other| same(item, other, self.ty.element(0)));
            items(these).iter().filter(|item| !is_among(item)).collect()
        };
        [only(self.before, self.after), only(self.after, self.before)]
    }
}

/// What keeps an edit from being made.
pub enum Obstacle<'a> {
    /// This gives the value, and is no literal.
    Expression(&'a Expression),
    /// A `dynamic` block, or blocks that can't be told apart, at this place.
    Blocks(Range<usize>),
    /// The block does not give the value.
    Elsewhere,
}

pub type Edits<'a> = Result<Vec<Splice>, Obstacle<'a>>;

pub fn change<'a>(text: &str, expression: &'a Expression, wanted: Wanted) -> Edits<'a> {
    let written = literal(expression);
    if wanted.is_unchanged() || written.as_ref().is_some_and(|written| same(written, wanted.after, wanted.ty)) {
        return Ok(Vec::new());
    }
    let call = expression.as_func_call().map(|call| (call.name.name.as_str(), call.args.iter().collect::<Vec<_>>()));
    let has_keys = wanted.after.is_object() || wanted.after.is_null();
    match (expression, call.as_ref().map(|(name, arguments)| (*name, &arguments[..])), document(wanted.after)) {
        (Expression::Parenthesis(within), ..) => change(text, within.inner(), wanted),
        (Expression::Object(_), ..) if has_keys => maps(text, &[expression], wanted),
        (Expression::Array(list), ..) if !wanted.after.is_null() => self::list(text, expression, list, wanted),
        (_, Some(("merge", parts)), _) if has_keys => maps(text, parts, wanted),
        (_, Some(("toset" | "tolist" | "tomap", [only])), _) => change(text, only, wanted),
        (_, Some(("jsonencode", [only])), Some(after)) => {
            let before = &document(wanted.before).unwrap_or_default();
            change(text, only, Wanted { before, after: &after, ty: &Type::Dynamic })
        }
        _ if written.is_some() => {
            let whole = range(expression);
            let end = text[..whole.end].trim_end().len();
            Ok(vec![replace(text, whole.start..end, &print::expression(wanted.after, wanted.ty))])
        }
        _ => Err(Obstacle::Expression(expression)),
    }
}

/// `parts` are merged, so the last that has a key gives its value.
fn maps<'a>(text: &str, parts: &[&'a Expression], wanted: Wanted) -> Edits<'a> {
    let entry = |object: &'a Object, key: &str| object.iter().find(|(name, _)| key_name(name).as_deref() == Some(key));
    let whole = |(name, value): (&ObjectKey, &ObjectValue)| range(name).start..range(value.expr()).end;
    let obstacle =
        || parts.iter().rfind(|part| !part.is_object()).map_or(Obstacle::Elsewhere, |part| Obstacle::Expression(part));
    let mut splices = Vec::new();
    let mut gone = Vec::new();
    let mut new = Vec::new();
    for key in wanted.changed_keys() {
        let inner = wanted.under(key);
        match parts.iter().rev().find_map(|part| entry(part.as_object()?, key)) {
            Some(entry) if inner.after.is_null() => gone.push(whole(entry)),
            Some((_, value)) => splices.extend(change(text, value.expr(), inner)?),
            None if inner.before.is_null() => {
                new.push(format!("{} = {}", print::key(key), print::expression(inner.after, inner.ty)))
            }
            // It has been taken out already.
            None if inner.after.is_null() && parts.iter().all(|part| has_only_plain_keys(part)) => {}
            None => return Err(obstacle()),
        }
    }
    for (outer, object) in parts.iter().rev().filter_map(|part| Some((range(*part), part.as_object()?))) {
        let all: Vec<_> = object.iter().map(whole).collect();
        let own: Vec<_> = gone.iter().filter(|entry| all.contains(entry)).cloned().collect();
        splices.extend(exchange(text, (outer, Within::Object), &all, &own, &std::mem::take(&mut new)));
    }
    if new.is_empty() { Ok(splices) } else { Err(obstacle()) }
}

fn has_only_plain_keys(expression: &Expression) -> bool {
    expression.as_object().is_some_and(|object| object.iter().all(|(name, _)| key_name(name).is_some()))
}

fn list<'a>(text: &str, whole: &'a Expression, list: &'a Array, wanted: Wanted) -> Edits<'a> {
    let ty = wanted.ty.element(0);
    let [gone, mut new] = wanted.gone_and_new();
    let holding = |value: &Value| list.iter().find(|item| literal(item).is_some_and(|item| same(&item, value, ty)));
    // A set's order in the state is not that of the code.
    let in_place = |value: &Value| {
        let position = items(wanted.before).iter().position(|item| item == value)?;
        list.get(position).filter(|_| !matches!(wanted.ty, Type::Set(_)) || list.len() == 1)
    };
    let is_appended = || {
        let kept = items(wanted.before).iter().filter(|item| !gone.contains(item));
        kept.chain(new.iter().copied()).eq(items(wanted.after))
    };
    if matches!(wanted.ty, Type::List(_)) && !is_appended() && (gone.len(), new.len()) != (1, 1) {
        let replaced = || vec![replace(text, range(whole), &print::expression(wanted.after, wanted.ty))];
        return literal(whole).map(|_| replaced()).ok_or(Obstacle::Expression(whole));
    }
    let pairs_up = gone.len() == new.len();
    let mut splices = Vec::new();
    let mut removed = Vec::new();
    new.retain(|value| holding(value).is_none());
    for before in gone {
        let unmoved = || in_place(before).filter(|_| list.len() == items(wanted.before).len());
        match holding(before).or_else(unmoved) {
            Some(item) if pairs_up && !new.is_empty() => {
                splices.extend(change(text, item, Wanted { before, after: new.remove(0), ty })?)
            }
            Some(item) if item.is_object() || literal(item).is_some() => removed.push(range(item)),
            Some(item) => return Err(Obstacle::Expression(item)),
            // If all are literals, it has been taken out already.
            None => list.iter().find(|item| literal(item).is_none()).map(Obstacle::Expression).map_or(Ok(()), Err)?,
        }
    }
    let added: Vec<_> = new.iter().map(|value| print::expression(value, ty)).collect();
    let all: Vec<_> = list.iter().map(range).collect();
    splices.extend(exchange(text, (range(whole), Within::List), &all, &removed, &added));
    Ok(splices)
}
