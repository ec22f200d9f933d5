//! Carries a change back along the way that a value came.

use std::cell::{Cell, RefCell};

use hcl_edit::expr::BinaryOperator;
use serde_json::Value;
use tfstate::value::is_zero;

use super::candidate::{Candidate, DeadEnd, Link, Obstacle, Probed};
use super::change::{Action, Change};
use super::fit::fit;
use crate::eval::{Origin, Site, Step, Val};

/// Origins visited for one change. Real code takes a few dozen.
const MAX_VISITS: u32 = 5000;
const MAX_DEPTH: u32 = 250;

pub(super) type Candidates<'t> = Vec<Candidate<'t>>;

pub struct Traced<'t> {
    /// The best comes first.
    pub candidates: Candidates<'t>,
    pub dead_ends: Vec<DeadEnd>,
}

pub struct Tracer<'a> {
    /// Whether a value may be written out in another place than it is now.
    may_copy: &'a dyn Fn(&Value) -> bool,
    /// The code that stands for an id, within a module instance.
    pub(super) reference: &'a dyn Fn(&str, &str) -> Option<String>,
    chain: RefCell<Vec<Link>>,
    dead_ends: RefCell<Vec<DeadEnd>>,
    visits: Cell<u32>,
    depth: Cell<u32>,
}

pub(super) fn roundabout(mut candidates: Candidates) -> Candidates {
    candidates.iter_mut().for_each(|one| one.rank.is_roundabout = true);
    candidates
}

fn of_a_default(mut candidates: Candidates) -> Candidates {
    candidates.iter_mut().for_each(|one| one.rank.is_of_a_default = true);
    candidates
}

pub(super) fn is_written_out(value: &Val) -> bool {
    match &*value.origin {
        Origin::Literal(_) | Origin::Fragment { .. } => true,
        Origin::Either(parts) | Origin::Joined(parts) => parts.iter().all(is_written_out),
        Origin::Written(container) => {
            container.entries.iter().all(|entry| value.child(&entry.key).is_some_and(is_written_out))
        }
        _ => false,
    }
}

impl<'a> Tracer<'a> {
    pub fn new(may_copy: &'a dyn Fn(&Value) -> bool, reference: &'a dyn Fn(&str, &str) -> Option<String>) -> Self {
        Tracer {
            may_copy,
            reference,
            chain: RefCell::default(),
            dead_ends: RefCell::default(),
            visits: Cell::new(0),
            depth: Cell::new(0),
        }
    }

    pub fn trace<'t>(self, value: &Val, change: &Change<'t>) -> Traced<'t> {
        let mut candidates = self.push(value, change);
        if change.action == Action::Remove && matches!(change.path.last(), Some(Step::Name(_))) {
            candidates
                .extend(roundabout(self.push(value, &Change { action: Action::Set(Value::Null), ..change.clone() })));
        }
        candidates.retain(|one| one.probed.is_empty() && !one.edits.is_empty());
        candidates.sort_by_key(|one| one.rank);
        Traced { candidates, dead_ends: self.dead_ends.into_inner() }
    }

    pub(super) fn chain(&self) -> Vec<Link> {
        self.chain.borrow().clone()
    }

    pub(super) fn dead_end<'t>(&self, obstacle: Obstacle) -> Candidates<'t> {
        self.dead_ends.borrow_mut().push(DeadEnd { obstacle, chain: self.chain() });
        Vec::new()
    }

    pub(super) fn push<'t>(&self, value: &Val, change: &Change<'t>) -> Candidates<'t> {
        self.visits.set(self.visits.get() + 1);
        if self.visits.get() > MAX_VISITS || self.depth.get() > MAX_DEPTH {
            return Vec::new();
        }
        self.depth.set(self.depth.get() + 1);
        let candidates = self.by_origin(value, change);
        self.depth.set(self.depth.get() - 1);
        candidates
    }

    fn push_each<'v, 't>(&self, values: impl IntoIterator<Item = &'v Val>, change: &Change<'t>) -> Candidates<'t> {
        values.into_iter().flat_map(|value| self.push(value, change)).collect()
    }

    fn by_origin<'t>(&self, value: &Val, change: &Change<'t>) -> Candidates<'t> {
        let new_flag = change.new_whole().and_then(Value::as_bool);
        match &*value.origin {
            Origin::Computed(site) => site.iter().flat_map(|site| self.dead_end(expression_at(site))).collect(),
            Origin::Given(name) => self.dead_end(Obstacle::Given(name.clone())),
            Origin::Literal(site) => self.literal(value, site, change),
            Origin::Written(container) => self.written(value, container, change),
            Origin::Member { of, key } => self.push(of, &change.under(key.clone())),
            Origin::Named { name, site, value } => {
                self.chain.borrow_mut().push(Link { name: name.clone(), at: site.line() });
                let mut candidates = self.push(value, change);
                if candidates.is_empty() && self.dead_ends.borrow().is_empty() {
                    candidates = self.dead_end(expression_at(site));
                }
                self.chain.borrow_mut().pop();
                candidates
            }
            Origin::Either(values) => self.push_each(values, change),
            Origin::Merged { layers, is_sensitive } => self.merged(layers, *is_sensitive, change),
            Origin::Fallback { skipped, taken } => {
                let earlier =
                    skipped.iter().flat_map(|earlier| self.in_place_of(earlier, None, taken, change)).collect();
                let own = self.push(taken, change);
                [earlier, if is_written_out(taken) && !skipped.is_empty() { of_a_default(own) } else { own }].concat()
            }
            Origin::Default(default) => of_a_default(self.push(default, change)),
            Origin::Gathered { from, sample } => match change.path.first().and_then(|key| value.child(key)) {
                Some(child) => self.push(child, &change.inner()),
                None => {
                    let looped = sample.iter().flat_map(|sample| self.new_element(sample, change));
                    looped.chain(self.push_each(from, change)).collect()
                }
            },
            Origin::Made { element, .. } if change.removes_it() => self.push(element, change),
            Origin::Made { value, .. } => self.push(value, change),
            Origin::Wrapped(only) => self.as_only_item(only, change),
            Origin::Probe { id, is_key } => {
                vec![Candidate {
                    probed: vec![Probed { id: *id, is_key: *is_key, change: change.clone() }],
                    ..Candidate::default()
                }]
            }
            Origin::Choice { condition, taken, other } => self.choice(condition, taken, other, change),
            Origin::Not(operand) => new_flag.iter().flat_map(|flag| self.push(operand, &Change::set(!flag))).collect(),
            Origin::IsNull(operand) if new_flag == Some(true) => self.unset(operand),
            Origin::IsNull(_) => Vec::new(),
            Origin::Arithmetic { operator, left, right } => self.arithmetic(*operator, left, right, change),
            Origin::Encoded(inner) => match (change.path.first(), change.new_whole().and_then(crate::same::document)) {
                (Some(Step::Document), _) => self.push(inner, &change.inner()),
                (_, Some(document)) => self.push(inner, &Change::set(document)),
                _ => Vec::new(),
            },
            Origin::Decoded(text) => self.push(text, &change.under(Step::Document)),
            Origin::Statements(blocks) => self.new_statement(blocks, change),
            Origin::Statement(block) => self.statement(value, block, change),
            Origin::Joined(_)
            | Origin::Fragment { .. }
            | Origin::FileText(_)
            | Origin::Split { .. }
            | Origin::Delimited { .. } => {
                let new = match change.path.first() {
                    Some(Step::Document) => {
                        value.as_text().and_then(|text| change.inner().made_in(&text)).map(Value::from)
                    }
                    _ => change.applied(value.json().unwrap_or_default()),
                };
                new.iter().flat_map(|new| self.new_text(value, new)).collect()
            }
        }
    }

    fn unset<'t>(&self, value: &Val) -> Candidates<'t> {
        let removed = self.push(value, &Change { action: Action::Remove, ..Change::set(Value::Null) });
        [removed, self.push(value, &Change::set(Value::Null))].concat()
    }

    fn as_only_item<'t>(&self, only: &Val, change: &Change<'t>) -> Candidates<'t> {
        match &change.action {
            Action::Append(item) if change.path.is_empty() => {
                self.push(only, &Change::whole(Action::Set(item.clone()), change.ty))
            }
            _ => Vec::new(),
        }
    }

    /// Gives `target`, or its `key`, the value that `current` would have after the change.
    fn in_place_of<'t>(&self, target: &Val, key: Option<&Step>, current: &Val, change: &Change<'t>) -> Candidates<'t> {
        let push = |change: Change<'t>| self.push(target, &key.map_or(change.clone(), |key| change.under(key.clone())));
        match current.json() {
            _ if change.new_whole().is_some() => push(change.clone()),
            Some(old) if is_zero(&old) && !change.removes_it() => push(change.clone()),
            Some(old) if (self.may_copy)(&old) => {
                roundabout(change.applied(old).into_iter().flat_map(|new| push(Change::set(new))).collect())
            }
            _ => Vec::new(),
        }
    }

    fn merged<'t>(&self, layers: &[Val], is_sensitive: bool, change: &Change<'t>) -> Candidates<'t> {
        let key = change.path.first();
        let holder = layers.iter().enumerate().rev().find_map(|(at, layer)| Some((at, layer.child(key?)?)));
        let Some((at, current)) = holder else { return self.push_each(layers.iter().rev(), change) };
        let later =
            layers[at + 1..].iter().rev().filter(|layer| !is_sensitive && !matches!(*layer.origin, Origin::Given(_)));
        let own = self.push(&layers[at], change);
        own.into_iter().chain(later.flat_map(|layer| self.in_place_of(layer, key, current, &change.inner()))).collect()
    }

    /// A condition is never rewritten. The input that it tests may be, where that picks the wanted value.
    fn choice<'t>(&self, condition: &Val, taken: &Val, other: &Val, change: &Change<'t>) -> Candidates<'t> {
        let flipped = || self.push(condition, &Change::set(condition.as_bool() != Some(true)));
        let is_switched_off = is_written_out(taken) && taken.as_slice().is_some_and(<[Val]>::is_empty);
        let only_item = |list: &Val| {
            list.as_slice()
                .filter(|items| items.len() == 1 && matches!(*list.origin, Origin::Written(_)))
                .map(|items| items[0].clone())
        };
        match (&change.action, &change.path[..]) {
            (Action::Append(item), []) if is_switched_off => match only_item(other) {
                Some(_) if item.is_null() => flipped(),
                Some(only) => self.as_only_item(&only, change),
                None => self.push(other, change),
            },
            (Action::Remove, [Step::Index(0)]) if let Some(only) = only_item(taken) => {
                [flipped(), if is_written_out(&only) { Vec::new() } else { self.unset(&only) }].concat()
            }
            _ => {
                let is_the_other =
                    change.new_whole().is_some_and(|new| other.is_known() && fit(other, new, change.ty).is_exact());
                let by_input = if is_the_other { flipped() } else { Vec::new() };
                let by_other =
                    if is_written_out(taken) && !is_written_out(other) { self.push(other, change) } else { Vec::new() };
                [by_input, by_other, self.push(taken, change)].concat()
            }
        }
    }

    /// A number that is written beside a reference is a unit or an offset, so the reference takes the change.
    fn arithmetic<'t>(&self, operator: BinaryOperator, left: &Val, right: &Val, change: &Change<'t>) -> Candidates<'t> {
        let is_left = !is_written_out(left) || is_written_out(right);
        let (changed, steady) = if is_left { (left, right) } else { (right, left) };
        let wanted = change.new_whole().and_then(|new| Val::of_json(new).as_integer());
        let operand = wanted.zip(steady.as_integer()).and_then(|(wanted, steady)| match operator {
            BinaryOperator::Plus => wanted.checked_sub(steady),
            BinaryOperator::Minus if is_left => wanted.checked_add(steady),
            BinaryOperator::Minus => steady.checked_sub(wanted),
            BinaryOperator::Mul if wanted.checked_rem(steady)? == 0 => wanted.checked_div(steady),
            BinaryOperator::Div if is_left => wanted.checked_mul(steady),
            _ => None,
        });
        operand
            .and_then(|operand| Val::integer(operand).json())
            .into_iter()
            .flat_map(|new| self.push(changed, &Change::set(new)))
            .collect()
    }
}

fn expression_at(site: &Site) -> Obstacle {
    site.home.fetched_for.clone().map_or_else(|| Obstacle::Expression(site.line()), Obstacle::Fetched)
}
