//! Values as `terraform fmt` lays them out. Lines after the first are indented from nothing.

use serde_json::Value;
use tfstate::value::is_zero;
use tfstate::{Field, Type, quote};

use crate::same::document;

pub fn indented(text: &str, by: &str) -> String {
    text.replace('\n', &format!("\n{by}"))
}

pub fn key(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        && !["for", "null", "true", "false"].contains(&name);
    if is_plain { name.into() } else { quote(name) }
}

pub fn braced(lines: &[String]) -> String {
    if lines.is_empty() { "{}".into() } else { format!("{{\n  {}\n}}", indented(&lines.join("\n"), "  ")) }
}

/// The equals signs of neighbours line up, unless a value takes several lines.
pub fn aligned(entries: &[(String, String)]) -> Vec<String> {
    let runs = entries.chunk_by(|a, b| !a.1.contains('\n') && !b.1.contains('\n'));
    let lines = |run: &[(String, String)]| -> Vec<_> {
        let width = run.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        run.iter().map(|(name, value)| format!("{name:width$} = {value}")).collect()
    };
    runs.flat_map(lines).collect()
}

/// Older providers offer some lists of objects as blocks too, and people write them so.
pub fn takes_blocks(field: &Field) -> bool {
    field.block || matches!(&field.ty, Type::List(item) | Type::Set(item) if matches!(**item, Type::Object(_)))
}

/// Whether even an empty value must be written. The provider's schema does not say that a rule's ports are required.
pub fn is_needed(name: &str, field: &Field, value: &Value) -> bool {
    !value.is_null() && (field.required || name.ends_with("_port"))
}

pub struct Printer<'a> {
    /// As in a var-file, it may use no reference and no function.
    pub is_constant: bool,
    /// The code that stands for an id.
    pub reference: &'a dyn Fn(&str) -> Option<String>,
}

impl Printer<'_> {
    pub fn expression(&self, value: &Value, ty: &Type) -> String {
        match value {
            Value::String(text) if self.is_constant => quote(text),
            Value::String(text) => match document(value).filter(|_| *ty == Type::String) {
                Some(document) => format!("jsonencode({})", self.expression(&document, &Type::Dynamic)),
                None => (self.reference)(text).unwrap_or_else(|| quote(text)),
            },
            Value::Array(items) => {
                let each: Vec<_> = items.iter().map(|item| self.expression(item, ty.element(0))).collect();
                format!("[{}]", each.join(", "))
            }
            Value::Object(entries) if !entries.is_empty() => {
                let entry = |(name, inner): (&String, &Value)| (key(name), self.expression(inner, ty.member(name)));
                braced(&aligned(&entries.iter().map(entry).collect::<Vec<_>>()))
            }
            other => other.to_string(),
        }
    }

    /// The lines of a block's body. `first` are arguments that are already code.
    pub fn body(&self, mut first: Vec<(String, String)>, values: &Value, ty: &Type) -> Vec<String> {
        let mut blocks = Vec::new();
        for (name, value) in values.as_object().into_iter().flatten() {
            let Some(field) = ty.field(name).filter(|field| !field.read_only) else { continue };
            match value {
                _ if first.iter().any(|(given, _)| given == name)
                    || (is_zero(value) && !is_needed(name, field, value)) => {}
                Value::Array(items) if takes_blocks(field) => {
                    blocks.extend(items.iter().map(|item| self.block(name, item, field.ty.element(0))))
                }
                _ => first.push((name.clone(), self.expression(value, &field.ty))),
            }
        }
        aligned(&first).into_iter().chain(blocks).collect()
    }

    pub fn block(&self, name: &str, values: &Value, ty: &Type) -> String {
        format!("{name} {}", braced(&self.body(Vec::new(), values, ty)))
    }
}
