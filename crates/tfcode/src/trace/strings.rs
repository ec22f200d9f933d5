//! Carries a new text back into the one part of a template, or of a file, that changed.

use serde_json::Value;
use tfstate::quote;

use super::change::Change;
use super::push::{Candidates, Tracer};
use crate::eval::{Origin, Site, Val};
use crate::same::as_text;
use crate::same::items;
use crate::writing::splice::Splice;

impl Tracer<'_> {
    pub(super) fn new_text<'t>(&self, value: &Val, new: &Value) -> Candidates<'t> {
        match (&*value.origin, as_text(new)) {
            (Origin::Joined(parts), Some(new)) => one_part(self, parts, &new),
            (Origin::Fragment { site, is_quoted: true, .. }, Some(new)) => {
                let quoted = quote(&new);
                rewritten(self, site, &quoted[1..quoted.len() - 1])
            }
            (Origin::Fragment { site, indent, .. }, Some(new)) => {
                rewritten(self, site, &as_lines_of_a_template(site, *indent, &new))
            }
            (Origin::FileText(site), Some(new)) => rewritten(self, site, &new),
            (Origin::Split { text, separator }, _) => {
                let parts: Vec<_> = items(new).iter().filter_map(as_text).filter(|part| !part.is_empty()).collect();
                self.push(text, &Change::set(parts.join(separator)))
            }
            (Origin::Delimited { list, separator }, Some(new)) => {
                self.push(list, &Change::set(new.split(separator).filter(|part| !part.is_empty()).collect::<Vec<_>>()))
            }
            _ => Vec::new(),
        }
    }
}

/// Placeholders come before the plain text between them.
fn one_part<'t>(tracer: &Tracer, parts: &[Val], new: &str) -> Candidates<'t> {
    let Some(texts) = parts.iter().map(Val::as_text).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let mut order: Vec<_> = (0..parts.len()).collect();
    order.sort_by_key(|at| matches!(*parts[*at].origin, Origin::Fragment { .. }));
    let middle = |at: usize| new.strip_prefix(&texts[..at].concat())?.strip_suffix(&texts[at + 1..].concat());
    order.into_iter().filter_map(|at| Some(tracer.push(&parts[at], &Change::set(middle(at)?)))).flatten().collect()
}

fn as_lines_of_a_template(site: &Site, indent: usize, text: &str) -> String {
    let old = site.text();
    let before = &site.file.text[..site.range.start];
    let margin = " ".repeat(indent);
    let escaped = text.replace("${", "$${").replace("%{", "%%{");
    let line = |(at, line): (usize, &str)| {
        let is_indented = (at > 0 || before.ends_with('\n')) && !line.trim_matches(['\r', '\n']).is_empty();
        format!("{}{line}", if is_indented { &margin } else { "" })
    };
    // A placeholder may start the next line.
    let last = if text.ends_with('\n') && !old.ends_with('\n') { &margin } else { "" };
    escaped.split_inclusive('\n').enumerate().map(line).collect::<String>() + last
}

/// It touches only the middle, where the two texts differ.
fn rewritten<'t>(tracer: &Tracer, site: &Site, new: &str) -> Candidates<'t> {
    let old = site.text();
    let shared = |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(same, _)| same.len_utf8()).sum()
    };
    let start = old[..shared(&mut old.chars(), &mut new.chars())].trim_end_matches('\r').len();
    let mut end = shared(&mut old[start..].chars().rev(), &mut new[start..].chars().rev());
    if old[old.len() - end..].starts_with('\n') {
        end -= 1;
    }
    let range = site.range.start + start..site.range.end - end;
    tracer.edit(site, vec![Splice { range, text: new[start..new.len() - end].replace("\r\n", "\n") }])
}
