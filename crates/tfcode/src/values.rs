//! The values that can be worked out without running Terraform: literals, variables and locals.

use std::cell::Cell;
use std::collections::BTreeMap;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::template::Element;
use serde_json::{Map, Value};

use crate::canonical::words_of;
use crate::code::Code;
use crate::file::{CodeError, File, Line};
use crate::{json, syntax};

/// References followed for one value. It ends cycles, and locals that double at each step.
const MAX_REFERENCES: u32 = 200;

/// The root module's variables. A later value replaces an earlier one.
#[derive(Default)]
pub struct Variables(pub(crate) BTreeMap<String, Given>);

pub(crate) struct Given {
    pub value: Option<Value>,
    pub line: Option<Line>,
    /// They differ wherever two values may.
    pub words: Vec<String>,
}

impl Variables {
    pub fn add_file(&mut self, file: &File) -> Result<(), CodeError> {
        if file.is_json() {
            let values = json::value(file)?;
            let given = |value: &Value| Given {
                value: Some(value.clone()),
                line: Some(file.line_at(0)),
                words: vec![value.to_string()],
            };
            let each = values.as_object().into_iter().flatten();
            self.0.extend(each.map(|(name, value)| (name.clone(), given(value))));
            return Ok(());
        }
        for one in syntax::body(file)?.attributes() {
            let line = file.line_at(one.span().map_or(0, |span| span.start));
            let value = literal(&one.value);
            let words = value.as_ref().map_or_else(|| words_of(&one.value), |value| vec![value.to_string()]);
            self.0.insert(one.key.as_str().into(), Given { value, line: Some(line), words });
        }
        Ok(())
    }

    /// From `-var` or `TF_VAR_`.
    pub fn add_text(&mut self, name: &str, text: &str) {
        let structure = Some(text).filter(|text| text.starts_with(['[', '{']) && text.matches(['[', '{']).count() < 50);
        let value = structure.and_then(|text| literal(&text.parse().ok()?)).unwrap_or(text.into());
        self.0
            .insert(name.into(), Given { value: Some(value), line: None, words: vec![Value::from(text).to_string()] });
    }
}

/// The value of an expression that refers to nothing.
pub fn literal(expression: &Expression) -> Option<Value> {
    evaluate(expression, &|_, _| None)
}

pub fn key_name(key: &ObjectKey) -> Option<String> {
    match key {
        ObjectKey::Ident(name) => Some(name.as_str().into()),
        ObjectKey::Expression(expression) => literal(expression).as_ref().and_then(as_text),
    }
}

/// As Terraform converts a value where a string is wanted.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The first two names of a reference, such as `var` and `size`.
pub fn reference(expression: &Expression) -> Option<(&str, &str)> {
    let traversal = expression.as_traversal()?;
    let TraversalOperator::GetAttr(name) = traversal.operators.first()?.value() else { return None };
    Some((traversal.expr.as_variable()?.as_str(), name.as_str()))
}

fn evaluate(expression: &Expression, look_up: &dyn Fn(&str, &str) -> Option<Value>) -> Option<Value> {
    let inner = |expression: &Expression| evaluate(expression, look_up);
    let piece = |element: &Element| match element {
        Element::Literal(text) => Some(text.to_string()),
        Element::Interpolation(one) => as_text(&inner(&one.expr)?),
        Element::Directive(_) => None,
    };
    match expression {
        Expression::Null(_) => Some(Value::Null),
        Expression::Bool(flag) => Some((**flag).into()),
        Expression::Number(number) => serde_json::from_str(&number.value().to_string()).ok(),
        Expression::String(text) => Some(text.as_str().into()),
        Expression::StringTemplate(template) => template.iter().map(piece).collect::<Option<String>>().map(Into::into),
        Expression::HeredocTemplate(heredoc) => {
            heredoc.template.iter().map(piece).collect::<Option<String>>().map(Into::into)
        }
        Expression::Parenthesis(within) => inner(within.inner()),
        Expression::Array(items) => items.iter().map(inner).collect(),
        Expression::Object(entries) => {
            entries.iter().map(|(key, value)| Some((key_name(key)?, inner(value.expr())?))).collect()
        }
        Expression::Conditional(choice) => {
            inner(if inner(&choice.cond_expr)?.as_bool()? { &choice.true_expr } else { &choice.false_expr })
        }
        Expression::FuncCall(call) if !call.args.expand_final() => {
            function(call.name.name.as_str(), call.args.iter().map(inner).collect::<Option<_>>()?)
        }
        Expression::Traversal(traversal) => {
            let (kind, name) = reference(expression)?;
            traversal.operators.iter().skip(1).try_fold(look_up(kind, name)?, |value, step| match step.value() {
                TraversalOperator::GetAttr(name) => value.get(name.as_str()).cloned(),
                TraversalOperator::Index(index) => value.get(as_text(&inner(index)?)?).cloned(),
                _ => None,
            })
        }
        _ => None,
    }
}

fn function(name: &str, arguments: Vec<Value>) -> Option<Value> {
    let lists = || arguments.iter().map(Value::as_array).collect::<Option<Vec<_>>>();
    match (name, &arguments[..]) {
        ("toset" | "tolist" | "tomap" | "distinct" | "sort", [only]) => Some(only.clone()),
        ("jsonencode", [only]) => Some(only.to_string().into()),
        ("keys", [Value::Object(entries)]) => Some(entries.keys().cloned().collect()),
        ("concat" | "setunion", _) => Some(lists()?.into_iter().flatten().cloned().collect()),
        ("merge", _) => {
            let maps = arguments.iter().map(Value::as_object).collect::<Option<Vec<_>>>()?;
            Some(maps.into_iter().flat_map(Map::clone).collect())
        }
        _ => None,
    }
}

/// Where an expression stands.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub code: &'a Code,
    /// The module call's.
    pub key: &'a str,
    pub variables: &'a Variables,
    pub each: Option<Each<'a>>,
}

/// One element of a `dynamic` block's collection.
#[derive(Clone, Copy)]
pub(crate) struct Each<'a> {
    /// The iterator's.
    pub name: &'a str,
    pub key: Option<&'a str>,
    pub value: &'a Value,
}

impl Scope<'_> {
    pub fn value(self, expression: &Expression) -> Option<Value> {
        self.follow(expression, &Cell::new(MAX_REFERENCES))
    }

    fn follow(self, expression: &Expression, left: &Cell<u32>) -> Option<Value> {
        let Scope { code, key, variables, each } = self;
        let follow_in = |key: &str, expression: &Expression| Scope { key, each: None, ..self }.follow(expression, left);
        evaluate(expression, &|kind, name| {
            if let Some(each) = each.filter(|each| each.name == kind) {
                return if name == "key" { each.key.map(Value::from) } else { Some(each.value.clone()) };
            }
            left.set(left.get().checked_sub(1)?);
            let module = &code.calls.get(key)?.module;
            let given = code.caller(key).and_then(|(parent, call)| Some((parent, call.attribute(name)?.1)));
            match (kind, given, variables.0.get(name).filter(|_| key.is_empty())) {
                ("local", ..) => follow_in(key, &module.local(name)?.1.value),
                ("var", Some((parent, argument)), _) => follow_in(parent, &argument.value),
                ("var", _, Some(given)) => given.value.clone(),
                ("path", ..) if name == "module" => Some(code.calls.get(key)?.directory.as_str().into()),
                ("path", ..) if name == "root" || name == "cwd" => Some(".".into()),
                ("var", ..) => literal(&module.blocks.get(&format!("var.{name}"))?.attribute("default")?.1.value),
                _ => None,
            }
        })
    }
}

impl Code {
    /// The value of an expression within the call `key`.
    pub(crate) fn value(&self, key: &str, expression: &Expression, variables: &Variables) -> Option<Value> {
        Scope { code: self, key, variables, each: None }.value(expression)
    }
}
