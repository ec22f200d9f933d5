//! YAML, and with it JSON, as a tree that knows where each part is written.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use saphyr_parser::{Event, Parser, ScalarStyle, Span};

use super::place::Step;
use super::value::{Data, Val, number};

const MAX_NESTING: usize = 100;

pub struct Node {
    pub value: Val,
    pub range: Range<usize>,
    /// Written between brackets, as JSON is.
    pub is_flow: bool,
    pub children: Vec<Child>,
}

pub struct Child {
    pub key: Step,
    /// Of its key, if it has one.
    pub start: usize,
    pub node: Rc<Node>,
}

struct Reader<'t> {
    text: &'t str,
    /// The parser counts characters.
    offsets: Vec<usize>,
    events: std::vec::IntoIter<(Event<'t>, Span)>,
    anchors: HashMap<usize, Val>,
}

/// `None` unless it is one valid document.
pub fn parse(text: &str) -> Option<Node> {
    let events: Vec<_> = Parser::new_from_str(text).collect::<Result<_, _>>().ok()?;
    if events.iter().filter(|(event, _)| matches!(event, Event::DocumentEnd)).count() != 1 {
        return None;
    }
    let offsets = text.char_indices().map(|(at, _)| at).collect();
    let mut reader = Reader { text, offsets, events: events.into_iter(), anchors: HashMap::new() };
    let first = reader.events.nth(2)?;
    reader.node(first, 0)
}

impl<'t> Reader<'t> {
    fn range(&self, span: Span) -> Range<usize> {
        let [start, end] =
            [span.start, span.end].map(|at| self.offsets.get(at.index()).copied().unwrap_or(self.text.len()));
        start..start + self.text[start..end.max(start)].trim_end().len()
    }

    fn node(&mut self, (event, span): (Event<'t>, Span), depth: usize) -> Option<Node> {
        let range = self.range(span);
        let leaf = |value: Val, range| Node { value, range, is_flow: false, children: Vec::new() };
        let (anchor, is_tagged, mut node) = match event {
            _ if depth > MAX_NESTING => return None,
            Event::Alias(anchor) => return Some(leaf(self.anchors.get(&anchor)?.clone(), range)),
            Event::Scalar(text, ScalarStyle::Plain, anchor, tag) => (anchor, tag.is_some(), leaf(plain(&text), range)),
            Event::Scalar(text, _, anchor, tag) => {
                (anchor, tag.is_some(), leaf(Val::text(text), self.up_to_the_quote(range)))
            }
            Event::SequenceStart(anchor, tag) => (anchor, tag.is_some(), self.collection(range.start, false, depth)?),
            Event::MappingStart(anchor, tag) => (anchor, tag.is_some(), self.collection(range.start, true, depth)?),
            _ => return None,
        };
        if is_tagged {
            node.value = Val::unknown("tagged", [&node.value]);
        }
        self.anchors.insert(anchor, node.value.clone());
        Some(node)
    }

    /// The parser's span of a quoted text may take in a comment.
    fn up_to_the_quote(&self, range: Range<usize>) -> Range<usize> {
        let written = &self.text.as_bytes()[range.clone()];
        let Some(quote) = written.first().filter(|first| b"\"'".contains(first)) else { return range };
        let mut at = 1;
        while let Some(byte) = written.get(at) {
            match (quote, byte, written.get(at + 1)) {
                (b'"', b'\\', _) | (b'\'', b'\'', Some(b'\'')) => at += 2,
                _ if byte == quote => return range.start..range.start + at + 1,
                _ => at += 1,
            }
        }
        range
    }

    fn collection(&mut self, start: usize, is_map: bool, depth: usize) -> Option<Node> {
        let mut children = Vec::<Child>::new();
        let closing = loop {
            let next = self.events.next()?;
            if matches!(next.0, Event::SequenceEnd | Event::MappingEnd) {
                break self.range(next.1);
            }
            let first = self.node(next, depth + 1)?;
            let start = first.range.start;
            children.push(if is_map {
                let next = self.events.next()?;
                Child { key: Step::Name(first.value.as_text()?), start, node: Rc::new(self.node(next, depth + 1)?) }
            } else {
                Child { key: Step::Index(children.len()), start, node: Rc::new(first) }
            });
        };
        let is_flow = self.text[start..].starts_with(['[', '{']) && self.text[closing.start..].starts_with([']', '}']);
        let end = if is_flow { closing.start + 1 } else { children.last()?.node.range.end };
        let data = if is_map {
            Data::Map(entries(&children))
        } else {
            Data::List(children.iter().map(|one| one.node.value.clone()).collect())
        };
        Some(Node { value: Val::computed(data), range: start..end, is_flow, children })
    }
}

/// The key `<<` brings in the entries of another map.
fn entries(children: &[Child]) -> BTreeMap<String, Val> {
    let mut entries = BTreeMap::new();
    for Child { key, node, .. } in children {
        match (key, node.value.as_map()) {
            (Step::Name(name), Some(other)) if name == "<<" => entries.extend(other.clone()),
            (Step::Name(name), _) => _ = entries.insert(name.clone(), node.value.clone()),
            _ => {}
        }
    }
    entries
}

/// A text with no quotes, as Terraform reads it. Dates and unusual numbers are left unknown.
pub fn plain(text: &str) -> Val {
    let digits = text.trim_start_matches(['-', '+']);
    let is_decimal = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_date = text.len() >= 8 && text.get(..4).is_some_and(is_decimal) && text[4..].starts_with('-');
    let is_odd_number =
        digits.replace('_', "").parse::<f64>().is_ok() && digits.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Val::computed(Data::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Val::bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Val::bool(false),
        _ if serde_json::from_str::<serde_json::Number>(text).is_ok() => {
            Val::computed(number(text).map_or(Data::Error, Data::Number))
        }
        _ if is_date
            || is_odd_number
            || ["0x", "0o", "0b", ".inf", ".nan"].iter().any(|start| digits.to_lowercase().starts_with(start)) =>
        {
            Val::unknown(text, [])
        }
        _ => Val::text(text),
    }
}
