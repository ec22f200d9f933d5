//! Evaluates an expression.

use std::collections::BTreeMap;

use hcl_edit::expr::{Array, Conditional, Expression, ForExpr, Object, ObjectKey, Traversal, TraversalOperator};
use hcl_edit::{Decorated, Span};

use super::evaluator::Scope;
use super::place::{Container, Entry, Step, Within};
use super::value::{Data, Origin, Sample, Val, number};

/// What one turn of a `for` gives.
struct Turn {
    is_kept: Val,
    key: Option<Val>,
    value: Val,
}

impl Turn {
    fn parts(&self) -> impl Iterator<Item = &Val> {
        [&self.is_kept, &self.value].into_iter().chain(&self.key)
    }
}

impl Scope<'_> {
    pub fn value(&self, expression: &Expression) -> Val {
        let value = self.evaluator.within_limits(|| self.evaluate(expression));
        match *value.origin {
            Origin::Computed(None) => value.from(Origin::Computed(Some(self.site(expression)))),
            _ => value,
        }
    }

    fn evaluate(&self, expression: &Expression) -> Val {
        let written = |data: Data| Val::new(data, Origin::Literal(self.site(expression)));
        match expression {
            Expression::Null(_) => written(Data::Null),
            Expression::Bool(flag) => written(Data::Bool(**flag)),
            Expression::Number(given) => written(number(&given.value().to_string()).map_or(Data::Error, Data::Number)),
            Expression::String(text) => written(Data::Text(text.to_string())),
            Expression::StringTemplate(template) => self.quoted(template),
            Expression::HeredocTemplate(heredoc) => self.heredoc(heredoc, self.site(expression)),
            Expression::Parenthesis(within) => self.value(within.inner()),
            Expression::Array(items) => self.list(items),
            Expression::Object(entries) => self.object(entries),
            Expression::Variable(name) => self.reference(name.as_str(), &[], self.site(expression)).0,
            Expression::Traversal(traversal) => self.traversal(traversal, expression),
            Expression::Conditional(choice) => self.conditional(choice),
            Expression::FuncCall(call) => self.function(call),
            Expression::UnaryOp(operation) => self.unary(operation, self.site(expression)),
            Expression::BinaryOp(operation) => self.binary(operation),
            Expression::ForExpr(each) => self.for_each(each),
        }
    }

    fn list(&self, list: &Array) -> Val {
        let items: Vec<_> = list.iter().map(|item| self.value(item)).collect();
        match &items[..] {
            [only] if only.is_error() => return Val::error().from(Origin::Wrapped(only.clone())),
            _ if items.iter().any(Val::is_error) => return Val::error(),
            _ => {}
        }
        let entry = |(index, item)| {
            let site = self.site(item);
            Entry { key: Step::Index(index), value: site.range.clone(), site }
        };
        let entries = list.iter().enumerate().map(entry).collect();
        let container = Container { site: self.site(list), within: Within::List, entries, last: None };
        Val::new(Data::List(items), Origin::Written(container))
    }

    fn object(&self, object: &Object) -> Val {
        let mut values = BTreeMap::new();
        let mut entries = Vec::new();
        let mut under_unknown_keys = Vec::new();
        for (key, item) in object.iter() {
            let name = match key {
                ObjectKey::Ident(name) => Val::text(name.as_str()),
                ObjectKey::Expression(expression) => self.value(expression),
            };
            let value = self.value(item.expr());
            match name.as_text() {
                _ if value.is_error() => return Val::error(),
                None if name.is_unknown() => under_unknown_keys.extend([name, value]),
                None => return Val::error(),
                Some(name) => {
                    let range = item.expr().span().unwrap_or_default();
                    let site = self.site_at(key.span().unwrap_or_default().start..range.end);
                    entries.push(Entry { key: Step::Name(name.clone()), site, value: range });
                    values.insert(name, value);
                }
            }
        }
        let container = Container { site: self.site(object), within: Within::Object, entries, last: None };
        let whole = Val::new(Data::Map(values), Origin::Written(container));
        if under_unknown_keys.is_empty() { whole } else { Val::unknown(whole.hash(), &under_unknown_keys) }
    }

    fn traversal(&self, traversal: &Traversal, whole: &Expression) -> Val {
        let (start, steps) = match traversal.expr.as_variable() {
            Some(name) => self.reference(name.as_str(), &traversal.operators, self.site(whole)),
            None => (self.value(&traversal.expr), &traversal.operators[..]),
        };
        self.follow(start, steps)
    }

    fn follow(&self, mut value: Val, mut steps: &[Decorated<TraversalOperator>]) -> Val {
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            value = match step.value() {
                TraversalOperator::GetAttr(name) => value.get(name.as_str()),
                TraversalOperator::Index(index) => value.index(&self.value(index)),
                TraversalOperator::LegacyIndex(index) => value.index(&Val::integer((**index).into())),
                TraversalOperator::FullSplat(_) => return self.splat(&value, rest),
                TraversalOperator::AttrSplat(_) => {
                    let is_dotted = |step: &&Decorated<TraversalOperator>| {
                        matches!(step.value(), TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                    };
                    let (each, after) = rest.split_at(rest.iter().take_while(is_dotted).count());
                    steps = after;
                    self.splat(&value, each)
                }
            };
        }
        value
    }

    fn splat(&self, list: &Val, steps: &[Decorated<TraversalOperator>]) -> Val {
        let items = match list.data() {
            Data::Error => return Val::error(),
            Data::Unknown(_) => return Val::unknown("splat", [&self.follow(list.clone(), steps)]),
            Data::Null => return Val::new(Data::List(Vec::new()), Origin::Wrapped(list.clone())),
            _ => list.items().unwrap_or_else(|| vec![list.clone()]),
        };
        let each: Vec<_> = items.into_iter().map(|item| self.follow(item, steps)).collect();
        if each.iter().any(Val::is_error) { Val::error() } else { Val::new(Data::List(each), Origin::gathered(&[])) }
    }

    fn conditional(&self, choice: &Conditional) -> Val {
        let condition = self.value(&choice.cond_expr);
        let if_true = self.value(&choice.true_expr);
        let if_false = self.value(&choice.false_expr);
        let (taken, other) = match condition.as_bool() {
            Some(true) => (if_true, if_false),
            Some(false) => (if_false, if_true),
            None if condition.is_unknown() => {
                let unknown = Val::unknown("?", [&condition, &if_true, &if_false]);
                return unknown.from(Origin::Either(vec![if_true, if_false]));
            }
            None => return Val::error(),
        };
        // Both results must have one type.
        let result = match (taken.as_text(), other.data()) {
            (Some(text), Data::Text(_)) => Val::text(text),
            _ => taken.clone(),
        };
        result.from(Origin::Choice { condition, taken, other })
    }

    fn turn(&self, each: &ForExpr, key: Val, value: Val) -> Turn {
        let mut scope = self.with(each.intro.value_var.as_str(), value);
        if let Some(name) = &each.intro.key_var {
            scope = scope.with(name.as_str(), key);
        }
        let is_kept = each.cond.as_ref().map_or_else(|| Val::bool(true), |condition| scope.value(&condition.expr));
        if is_kept.as_bool() == Some(false) {
            return Turn { is_kept, key: None, value: Val::computed(Data::Null) };
        }
        Turn { is_kept, key: each.key_expr.as_ref().map(|key| scope.value(key)), value: scope.value(&each.value_expr) }
    }

    fn for_each(&self, each: &ForExpr) -> Val {
        let collection = self.value(&each.intro.collection_expr);
        let mut made_from = vec![collection.clone()];
        let sample = (self.evaluator.world.takes_samples || collection.is_unknown()).then(|| {
            let probe = self.evaluator.probe(&collection);
            let turn = self.turn(each, probe.key, probe.value);
            made_from.extend(turn.parts().cloned());
            Sample { probe: probe.id, collection: collection.clone(), key: turn.key, value: turn.value }
        });
        let origin = Origin::Gathered { from: Vec::new(), sample };
        let Some(pairs) = collection.pairs() else {
            return if collection.is_unknown() { Val::unknown("for", &made_from) } else { Val::error() }.from(origin);
        };
        let mut turns = Vec::new();
        for (key, element) in pairs {
            let mut turn = self.turn(each, key, element.clone());
            turn.value = turn.value.from(Origin::Made { value: turn.value.clone(), element });
            turns.extend((turn.is_kept.as_bool() != Some(false)).then_some(turn));
        }
        if turns.iter().any(|turn| turn.is_kept.is_unknown() || turn.key.as_ref().is_some_and(Val::is_unknown)) {
            return Val::unknown("for", turns.iter().flat_map(Turn::parts));
        }
        collected(turns, each).map_or_else(Val::error, |data| Val::new(data, origin))
    }
}

/// `None` where Terraform gives an error.
fn collected(turns: Vec<Turn>, each: &ForExpr) -> Option<Data> {
    if turns.iter().any(|turn| turn.is_kept.as_bool().is_none() || turn.value.is_error()) {
        return None;
    } else if each.key_expr.is_none() {
        return Some(Data::List(turns.into_iter().map(|turn| turn.value).collect()));
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for turn in turns {
        groups.entry(turn.key?.as_text()?).or_default().push(turn.value);
    }
    let entry = |(key, mut group): (String, Vec<Val>)| match each.grouping {
        true => Some((key, Val::new(Data::List(group), Origin::gathered(&[])))),
        false => group.pop().filter(|_| group.is_empty()).map(|only| (key, only)),
    };
    groups.into_iter().map(entry).collect::<Option<_>>().map(Data::Map)
}
