//! Sets the code's value against the state's and the cloud's, and says what has still to change.

use std::collections::BTreeSet;

use serde_json::Value;
use tfstate::Type;
use tfstate::value::is_zero;

use super::change::{Action, Change};
use super::fit::{Fit, decoded, fit, items_of, part};
use crate::eval::{Step, Val};
use crate::same::{document, items, same};
use crate::writing::print::takes_blocks;

/// A part of a value: as the state has it, and as the code should have it.
#[derive(Clone, Copy)]
pub struct Wanted<'v, 't> {
    pub before: &'v Value,
    pub after: &'v Value,
    pub ty: &'t Type,
}

/// The way to a part of the code that has neither the state's value nor the cloud's.
pub struct Unapplied(pub Vec<Step>);

type Changes<'t> = Result<Vec<Change<'t>>, Unapplied>;

fn within<'t>(key: Step, inner: Changes<'t>) -> Changes<'t> {
    match inner {
        Ok(changes) => Ok(changes.iter().map(|change| change.under(key.clone())).collect()),
        Err(Unapplied(path)) => Err(Unapplied([vec![key], path].concat())),
    }
}

impl<'v, 't> Wanted<'v, 't> {
    pub fn under(self, key: &str) -> Self {
        Wanted { before: &self.before[key], after: &self.after[key], ty: self.ty.member(key) }
    }

    pub fn changed_keys(self) -> impl Iterator<Item = &'v String> {
        let keys = [self.before, self.after].into_iter().filter_map(Value::as_object).flat_map(|side| side.keys());
        let differs = move |key: &&String| {
            let inner = self.under(key);
            let came_or_went = matches!(self.ty, Type::Map(_)) && inner.before.is_null() != inner.after.is_null();
            came_or_went || !same(inner.before, inner.after, inner.ty)
        };
        keys.collect::<BTreeSet<_>>().into_iter().filter(differs)
    }

    /// It is empty once the code has all that changed.
    pub fn changes(self, code: &Val) -> Changes<'t> {
        let Wanted { before, after, ty } = self;
        if let (Some(code), Some(before), Some(after)) = (decoded(code), document(before), document(after)) {
            return within(
                Step::Document,
                Wanted { before: &before, after: &after, ty: &Type::Dynamic }.changes(&code),
            );
        }
        let is_list = matches!(ty, Type::List(_) | Type::Set(_)) || (code.as_slice().is_some() && !after.is_null());
        let is_map = matches!(ty, Type::Map(_) | Type::Object(_)) || (code.as_map().is_some() && after.is_object());
        match (is_list, is_map) {
            (true, _) => self.of_list(code),
            (_, true) => self.of_map(code),
            _ => self.of_single(code),
        }
    }

    fn of_single(self, code: &Val) -> Changes<'t> {
        let Wanted { before, after, ty } = self;
        // Where only the letter case has changed, the old text still looks like the new.
        let now = fit(code, after, ty);
        let is_there = match code.is_null() {
            true => after.is_null(),
            false => code.is_known() && (now.is_exact() || (now.is_possible() && !fit(code, before, ty).is_possible())),
        };
        let loses_an_empty_tag = after.is_null() && *before == "" && !code.is_null();
        if is_there && !loses_an_empty_tag {
            Ok(Vec::new())
        } else if !code.is_null() && !code.is_error() && !fit(code, before, ty).is_possible() {
            Err(Unapplied(Vec::new()))
        } else {
            Ok(vec![Change::whole(if after.is_null() { Action::Remove } else { Action::Set(after.clone()) }, ty)])
        }
    }

    fn of_map(self, code: &Val) -> Changes<'t> {
        let mut all = Vec::new();
        for key in self.changed_keys().filter(|key| self.ty.field(key).is_none_or(|field| !field.read_only)) {
            let inner = if code.is_unknown() { code.get(key) } else { part(code, key) };
            let mut changes = self.under(key).changes(&inner);
            for own in changes.iter_mut().flatten().filter(|change| change.path.is_empty()) {
                own.is_block = self.ty.field(key).is_some_and(takes_blocks);
            }
            all.extend(within(Step::Name(key.clone()), changes)?);
        }
        Ok(all)
    }

    /// The items that only `before` has, those that both have, and those that only `after` has.
    fn gone_kept_and_new(self) -> [Vec<&'v Value>; 3] {
        let is_in =
            |item: &Value, others: &Value| items(others).iter().any(|other| same(item, other, self.ty.element(0)));
        let (kept, gone) = items(self.before).iter().partition(|item| is_in(item, self.after));
        [gone, kept, items(self.after).iter().filter(|item| !is_in(item, self.before)).collect()]
    }

    fn of_list(self, code: &Val) -> Changes<'t> {
        let Wanted { before, after, ty } = self;
        let ty_of_items = ty.element(0);
        let append = |item: &Value| Change::whole(Action::Append(item.clone()), ty_of_items);
        let [gone, kept, mut new] = self.gone_kept_and_new();
        let holds_objects = items(before).iter().chain(items(after)).any(Value::is_object);
        let is_reordered = matches!(ty, Type::List(_)) && !kept.iter().chain(&new).copied().eq(items(after));
        let is_one_for_one = gone.len() == 1
            && new.len() == 1
            && items(before).iter().position(|one| one == gone[0]) == items(after).iter().position(|one| one == new[0]);
        if code.is_null() {
            return Ok(match holds_objects {
                true => items(after).iter().map(append).collect(),
                false => Vec::from_iter((!is_zero(after)).then(|| Change::whole(Action::Set(after.clone()), ty))),
            });
        } else if !holds_objects && (after.is_null() || (is_reordered && !is_one_for_one)) {
            return self.of_single(code);
        } else if code.as_slice().is_none() {
            return if gone.is_empty() { Ok(new.into_iter().map(append).collect()) } else { self.of_single(code) };
        }
        let mut unclaimed: Vec<_> = items_of(code).iter().enumerate().collect();
        let mut claim = |judge: &dyn Fn(&Val) -> Fit| {
            let fits = unclaimed.iter().map(|(_, one)| judge(one)).enumerate();
            let (at, _) = fits.filter(|(_, fit)| fit.is_possible()).min_by_key(|(_, fit)| *fit)?;
            Some(unclaimed.remove(at))
        };
        kept.iter().for_each(|item| _ = claim(&|one| fit(one, item, ty_of_items)));
        let pairs_up = holds_objects || gone.len() == new.len();
        let mut all = Vec::new();
        let mut unpaired = Vec::new();
        for old in gone {
            let Some(at) = nearest(old, &new, ty_of_items).filter(|_| pairs_up) else {
                unpaired.push(old);
                continue;
            };
            let pair = Wanted { before: old, after: new.remove(at), ty: ty_of_items };
            let only = items_of(code).first().filter(|_| items_of(code).len() == 1 && items(before).len() == 1);
            match claim(&|one| pair.fit_of_either(one)).or(only.map(|only| (0, only))) {
                Some((index, item)) => all.extend(within(Step::Index(index), pair.changes(item))?),
                None => all.push(append(pair.after)),
            }
        }
        for old in unpaired {
            let found = claim(&|one| fit(one, old, ty_of_items));
            all.extend(found.map(|(index, _)| Change::whole(Action::Remove, ty_of_items).under(Step::Index(index))));
        }
        let is_there = |one: &Val, item: &Value| {
            if one.is_known() { fit(one, item, ty_of_items) } else { Fit { differing: 1, open: 0 } }
        };
        all.extend(new.into_iter().filter(|item| claim(&|one| is_there(one, item)).is_none()).map(append));
        Ok(all)
    }

    /// For an item that is on its way from one value to the other. The parts that change may have any value meanwhile.
    fn fit_of_either(self, code: &Val) -> Fit {
        let either = fit(code, self.before, self.ty).min(fit(code, self.after, self.ty));
        let Some(fields) = self.before.as_object() else { return either };
        let changed: BTreeSet<_> = self.changed_keys().collect();
        let is_given = |key: &&String| !changed.contains(key) && !part(code, key).is_null();
        let steady: Fit =
            fields.keys().filter(is_given).map(|key| fit(&part(code, key), &fields[key], self.ty.member(key))).sum();
        Fit { differing: steady.differing, open: 100 * either.differing + either.open }
    }
}

/// The new item that is most like `item`, if they differ in less than half of their fields, or it is the only one.
fn nearest(item: &Value, new: &[&Value], ty: &Type) -> Option<usize> {
    let distance = |after: &Value| Wanted { before: item, after, ty }.changed_keys().count();
    let (at, least) = new.iter().map(|after| distance(after)).enumerate().min_by_key(|(_, distance)| *distance)?;
    (new.len() == 1 || item.as_object().is_none_or(|fields| 2 * least < fields.len())).then_some(at)
}
