//! Edits the text of a JSON or YAML document, and leaves its layout and comments as they are.

use std::ops::Range;

use serde_json::Value;

use super::change::{Action, Change};
use crate::eval::Step;
use crate::eval::documents::{Node, parse, plain};
use crate::writing::splice::{Splice, applied, line_start, next_line};

impl Change<'_> {
    /// `None` if the document can't be read, or has no place for the change.
    pub fn made_in(&self, text: &str) -> Option<String> {
        let document = Document { text, is_json: serde_json::from_str::<Value>(text).is_ok() };
        Some(applied(text, &[document.splice(&parse(text)?, self)?]))
    }
}

struct Document<'t> {
    text: &'t str,
    is_json: bool,
}

impl Document<'_> {
    fn splice(&self, node: &Node, change: &Change) -> Option<Splice> {
        let inner = change.inner();
        let position = node.children.iter().rposition(|child| Some(&child.key) == change.path.first());
        match (position, change.path.first(), &change.action) {
            (Some(at), ..) if inner.removes_it() => Some(self.without(node, at)),
            (Some(at), ..) => self.splice(&node.children[at].node, &inner),
            (None, None, Action::Append(item)) if node.value.as_slice().is_some() => self.with(node, None, item),
            (None, Some(Step::Name(name)), _) if node.value.as_map().is_some() => {
                let old = node.value.get(name).json().unwrap_or_default();
                self.with(node, Some(name), &inner.applied(old)?)
            }
            _ => {
                let new = change.applied(node.value.json()?)?;
                let was_quoted = self.text[node.range.clone()].starts_with(['"', '\'']);
                Some(Splice {
                    range: node.range.clone(),
                    text: if was_quoted { new.to_string() } else { self.inline(&new) },
                })
            }
        }
    }

    fn inline(&self, value: &Value) -> String {
        let is_plain = |text: &str| {
            text.starts_with(char::is_alphanumeric)
                && text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
                && plain(text).json().is_some_and(|read| read == text)
        };
        match value {
            Value::String(text) if !self.is_json && is_plain(text) => text.clone(),
            Value::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.inline(item)).collect::<Vec<_>>().join(", "))
            }
            Value::Object(entries) => {
                let each: Vec<_> = entries.iter().map(|(key, inner)| self.entry(Some(key), inner)).collect();
                format!("{{{}}}", each.join(", "))
            }
            other => other.to_string(),
        }
    }

    fn entry(&self, key: Option<&str>, value: &Value) -> String {
        key.map(|key| self.inline(&key.into()) + ": ").unwrap_or_default() + &self.inline(value)
    }

    fn with(&self, node: &Node, key: Option<&str>, value: &Value) -> Option<Splice> {
        let at = |at: usize, text: String| Some(Splice { range: at..at, text });
        let Some(last) = node.children.last() else { return at(node.range.start + 1, self.entry(key, value)) };
        let margin = &self.text[line_start(self.text, last.start)..last.start];
        if node.is_flow {
            let gap = if margin.trim().is_empty() { format!("\n{margin}") } else { " ".into() };
            return at(last.node.range.end, format!(",{gap}{}", self.entry(key, value)));
        }
        let blank = " ".repeat(margin.chars().count());
        let lines = |fields: &serde_json::Map<String, Value>, margin: &str| {
            fields
                .iter()
                .map(|(key, inner)| self.entry(Some(key), inner))
                .collect::<Vec<_>>()
                .join(&format!("\n{margin}"))
        };
        let text = match (key, value.as_object().filter(|fields| !fields.is_empty())) {
            (None, Some(fields)) => format!("{margin}{}", lines(fields, &blank)),
            (None, None) => format!("{margin}{}", self.inline(value)),
            (Some(key), Some(fields)) => {
                format!("{blank}{}:\n{blank}  {}", self.inline(&key.into()), lines(fields, &format!("{blank}  ")))
            }
            (Some(_), None) => format!("{blank}{}", self.entry(key, value)),
        };
        let end = next_line(self.text, node.range.end);
        at(end, if self.text[..end].ends_with('\n') { text + "\n" } else { format!("\n{text}") })
    }

    fn without(&self, node: &Node, at: usize) -> Splice {
        let cut = |range: Range<usize>| Splice { range, text: String::new() };
        let child = &node.children[at];
        let previous = at.checked_sub(1).and_then(|before| node.children.get(before));
        match (previous, node.children.get(at + 1)) {
            (None, None) => {
                let start = if node.is_flow {
                    node.range.start
                } else {
                    self.text[..line_start(self.text, child.start)].trim_end().len()
                };
                let empty = if node.value.as_map().is_some() { "{}" } else { "[]" };
                Splice { range: start..node.range.end, text: format!("{}{empty}", if node.is_flow { "" } else { " " }) }
            }
            (None, Some(next)) => cut(child.start..next.start),
            (Some(previous), _) if node.is_flow => cut(previous.node.range.end..child.node.range.end),
            _ => cut(line_start(self.text, child.start)..next_line(self.text, child.node.range.end)),
        }
    }
}
