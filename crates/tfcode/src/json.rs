//! Reads Terraform's JSON syntax into the same blocks as its native one.

use std::fmt;

use hcl_edit::Ident;
use hcl_edit::expr::{Array, Expression, Object, ObjectKey};
use hcl_edit::structure::{Attribute, Block, Body};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::file::{CodeError, File, Line};

/// Without a schema, any other nested block looks like an attribute, and is taken for one.
const NESTED_BLOCKS: [&str; 3] = ["lifecycle", "ignore_tags", "default_tags"];

/// An object's members in order. A name may repeat.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

fn not_json(file: &File, error: &serde_json::Error) -> CodeError {
    CodeError::At(Line { file: file.path.clone(), line: error.line().max(1) }, "it is not valid JSON".into())
}

pub fn value(file: &File) -> Result<Value, CodeError> {
    serde_json::from_str(&file.text).map_err(|error| not_json(file, &error))
}

/// The file's blocks, each with the offset at which it starts.
pub fn blocks(file: &File) -> Result<Vec<(Block, usize)>, CodeError> {
    // This one has a limit on nesting.
    value(file)?;
    let whole: &RawValue = serde_json::from_str(&file.text).map_err(|error| not_json(file, &error))?;
    let mut blocks = Vec::new();
    for (kind, raw) in members(file, whole)? {
        let labels = match kind.as_str() {
            "resource" | "data" | "ephemeral" => 2,
            "module" | "provider" | "variable" | "output" | "check" => 1,
            _ => 0,
        };
        let Ok(kind) = Ident::try_new(kind) else { continue };
        add_blocks(file, Block::new(kind), labels, raw, &mut blocks)?;
    }
    Ok(blocks)
}

fn offset(file: &File, raw: &RawValue) -> usize {
    raw.get().as_ptr().addr().saturating_sub(file.text.as_ptr().addr())
}

/// One object, or a list of them.
fn objects(raw: &RawValue) -> Vec<&RawValue> {
    serde_json::from_str::<Option<Vec<_>>>(raw.get()).map_or(vec![raw], Option::unwrap_or_default)
}

fn members<'a>(file: &File, raw: &'a RawValue) -> Result<Vec<(String, &'a RawValue)>, CodeError> {
    let no_object = |_| CodeError::At(file.line_at(offset(file, raw)), "an object must stand here".into());
    let Members(members) = serde_json::from_str(raw.get()).map_err(no_object)?;
    Ok(members.into_iter().filter(|(name, _)| name != "//").collect())
}

fn add_blocks(
    file: &File,
    header: Block,
    labels: usize,
    raw: &RawValue,
    into: &mut Vec<(Block, usize)>,
) -> Result<(), CodeError> {
    for object in objects(raw) {
        if labels == 0 {
            let mut block = header.clone();
            block.body = body(file, header.ident.as_str(), object)?;
            into.push((block, offset(file, object)));
            continue;
        }
        for (label, inner) in members(file, object)? {
            let mut header = header.clone();
            header.labels.push(label.as_str().into());
            add_blocks(file, header, labels - 1, inner, into)?;
        }
    }
    Ok(())
}

fn body(file: &File, parent: &str, object: &RawValue) -> Result<Body, CodeError> {
    let mut body = Body::new();
    for (name, raw) in members(file, object)? {
        let Ok(ident) = Ident::try_new(name.as_str()) else { continue };
        let is_block = match name.as_str() {
            "backend" => parent == "terraform",
            "content" => parent == "dynamic",
            name => name == "dynamic" || NESTED_BLOCKS.contains(&name),
        };
        if is_block {
            let mut nested = Vec::new();
            add_blocks(file, Block::new(ident), usize::from(name == "dynamic" || name == "backend"), raw, &mut nested)?;
            nested.into_iter().for_each(|(block, _)| body.push(block));
        } else {
            let too_deep = |_| CodeError::At(file.line_at(offset(file, raw)), "it is nested too deeply".into());
            let value = serde_json::from_str(raw.get()).map_err(too_deep)?;
            body.remove_attribute(&name);
            body.push(Attribute::new(ident, expression(&value)));
        }
    }
    Ok(body)
}

fn expression(value: &Value) -> Expression {
    match value {
        Value::Null => Expression::null(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.to_string().parse().unwrap_or_else(|_| number.to_string().into()),
        Value::String(text) if text.contains("${") || text.contains("%{") => template(text),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(expression).collect::<Array>().into(),
        Value::Object(entries) => {
            let entry = |(key, inner): (&String, &Value)| {
                (ObjectKey::Expression(expression(&key.as_str().into())), expression(inner))
            };
            entries.iter().map(entry).collect::<Object>().into()
        }
    }
}

fn template(text: &str) -> Expression {
    let alone = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')?.parse().ok());
    alone.or_else(|| format!("<<END_OF_TEXT\n{text}\nEND_OF_TEXT").parse().ok()).unwrap_or_else(|| text.into())
}
