//! One small change to a part of a value.

use serde_json::Value;
use tfstate::Type;

use crate::eval::Step;

#[derive(Clone, PartialEq)]
pub enum Action {
    Set(Value),
    Remove,
    Append(Value),
}

#[derive(Clone)]
pub struct Change<'t> {
    pub path: Vec<Step>,
    pub action: Action,
    /// Of the action's value.
    pub ty: &'t Type,
    /// Whether a resource takes the appended item as a nested block.
    pub is_block: bool,
}

impl<'t> Change<'t> {
    /// Of the value as a whole.
    pub fn whole(action: Action, ty: &'t Type) -> Self {
        Change { path: Vec::new(), action, ty, is_block: false }
    }

    pub fn set(value: impl Into<Value>) -> Change<'static> {
        Change::whole(Action::Set(value.into()), &Type::Dynamic)
    }

    /// As the value that holds this one sees it.
    pub fn under(&self, key: Step) -> Self {
        Change { path: [key].into_iter().chain(self.path.iter().cloned()).collect(), ..self.clone() }
    }

    /// As the part at the first step sees it.
    pub fn inner(&self) -> Self {
        Change { path: self.path.iter().skip(1).cloned().collect(), ..self.clone() }
    }

    /// The new value, if all of it is replaced.
    pub fn new_whole(&self) -> Option<&Value> {
        if let (Action::Set(value), []) = (&self.action, &self.path[..]) { Some(value) } else { None }
    }

    pub fn removes_it(&self) -> bool {
        self.path.is_empty() && self.action == Action::Remove
    }

    /// `None` if the value has no such part, and can't be given one.
    pub fn applied(&self, mut value: Value) -> Option<Value> {
        let inner = self.inner();
        match (self.path.first(), &self.action, &mut value) {
            (None, Action::Set(new), _) => return Some(new.clone()),
            (None, Action::Append(item), Value::Null) => return Some(vec![item.clone()].into()),
            (None, Action::Append(item), Value::Array(items)) => items.push(item.clone()),
            (Some(Step::Document), _, Value::String(text)) => *text = inner.made_in(text)?,
            (Some(Step::Name(name)), _, Value::Object(entries)) if inner.removes_it() => _ = entries.remove(name)?,
            (Some(Step::Name(name)), _, Value::Object(_) | Value::Null) => {
                value[name] = inner.applied(value[name].take())?
            }
            (Some(Step::Index(at)), _, Value::Array(items)) if inner.removes_it() && *at < items.len() => {
                _ = items.remove(*at)
            }
            (Some(Step::Index(at)), _, Value::Array(items)) => items[*at] = inner.applied(items.get(*at)?.clone())?,
            _ => return None,
        }
        Some(value)
    }
}
