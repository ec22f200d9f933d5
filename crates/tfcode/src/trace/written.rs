//! Turns a change into an edit of what is written: a literal, a list, an object, a block or a file.

use serde_json::Value;
use tfstate::Type;

use super::candidate::{Candidate, FileEdit, Obstacle, Rank};
use super::change::{Action, Change};
use super::push::{Candidates, Tracer, is_written_out, roundabout};
use crate::eval::place::{Container, Entry, Within};
use crate::eval::{Data, Origin, Site, Step, Val};
use crate::writing::print::{self, Printer};
use crate::writing::splice::{Splice, exchange, insert, remove, replace};

impl Tracer<'_> {
    pub(super) fn edit<'t>(&self, site: &Site, splices: Vec<Splice>) -> Candidates<'t> {
        if let Some(call) = &site.home.fetched_for {
            return self.dead_end(Obstacle::Fetched(call.clone()));
        } else if site.file.path.ends_with(".tf.json") || site.file.path.ends_with(".tofu.json") {
            return self.dead_end(Obstacle::Json(site.line()));
        }
        let at = site.file.line_at(
            splices
                .first()
                .map_or(0, |splice| splice.range.start)
                .min(site.range.end.saturating_sub(1))
                .max(site.range.start),
        );
        let edits = vec![FileEdit { file: site.file.clone(), splices }];
        let rank = Rank { depth: site.home.depth, ..Rank::default() };
        vec![Candidate { edits, probed: Vec::new(), rank, chain: self.chain(), at }]
    }

    fn printed<T>(&self, site: &Site, print: impl FnOnce(&Printer) -> T) -> T {
        let reference = |id: &str| (self.reference)(&site.home.module, id);
        print(&Printer { is_constant: site.home.is_constant, reference: &reference })
    }

    fn replaced<'t>(&self, site: &Site, new: &Value, ty: &Type) -> Candidates<'t> {
        let range = site.range.start..site.range.start + site.text().trim_end().len();
        let code = self.printed(site, |printer| printer.expression(new, ty));
        self.edit(site, vec![replace(&site.file.text, range, &code)])
    }

    pub(super) fn literal<'t>(&self, value: &Val, site: &Site, change: &Change<'t>) -> Candidates<'t> {
        let Some(new) = change.applied(value.json().unwrap_or_default()) else { return Vec::new() };
        // It stays a number, a flag or a text, as it was written.
        let as_before = match (value.data(), &new) {
            (Data::Number(_) | Data::Bool(_), Value::String(text)) => {
                serde_json::from_str(text).ok().filter(|plain: &Value| {
                    (plain.is_number() || plain.is_boolean()) && plain.to_string().as_str() == text
                })
            }
            (Data::Text(_), Value::Number(_) | Value::Bool(_)) => Some(new.to_string().into()),
            _ => None,
        };
        self.replaced(site, &as_before.unwrap_or(new), if change.path.is_empty() { change.ty } else { &Type::Dynamic })
    }

    pub(super) fn written<'t>(&self, value: &Val, container: &Container, change: &Change<'t>) -> Candidates<'t> {
        let site = &container.site;
        let is_expression = matches!(container.within, Within::List | Within::Object);
        let Some(key) = change.path.first() else {
            return match &change.action {
                Action::Append(item) if container.within == Within::List => {
                    self.appended(value, container, item, change.ty)
                }
                Action::Set(new) if is_expression && is_written_out(value) => self.replaced(site, new, change.ty),
                Action::Remove if !is_expression => self.edit(site, vec![remove(&site.file.text, site.range.clone())]),
                _ => Vec::new(),
            };
        };
        let inner = change.inner();
        match (value.child(key), container.entries.iter().rfind(|entry| entry.key == *key)) {
            (Some(child), Some(entry)) if inner.removes_it() => {
                let further =
                    if is_expression || is_written_out(child) { Vec::new() } else { self.push(child, &inner) };
                let own = self.removed(container, entry);
                [further, if is_expression || is_written_out(child) { own } else { roundabout(own) }].concat()
            }
            (Some(child), Some(entry)) => {
                [self.push(child, &inner), roundabout(self.rewritten(container, entry, child, &inner))].concat()
            }
            (Some(blocks), None) => self.push(blocks, &inner),
            (None, _) => {
                if let Step::Name(name) = key {
                    self.added(value, container, name, &inner)
                } else {
                    Vec::new()
                }
            }
        }
    }

    fn removed<'t>(&self, container: &Container, entry: &Entry) -> Candidates<'t> {
        let text = &entry.site.file.text;
        let gone = entry.site.range.clone();
        let splices = match container.within {
            Within::File | Within::Block => vec![remove(text, gone)],
            within => exchange(text, container.site.range.clone(), within, &ranges(container), &[gone], &[]),
        };
        self.edit(&entry.site, splices)
    }

    fn appended<'t>(&self, list: &Val, container: &Container, item: &Value, ty: &Type) -> Candidates<'t> {
        let site = &container.site;
        let code = self.printed(site, |printer| like_its_neighbour(printer, list, container, item, ty));
        self.edit(site, exchange(&site.file.text, site.range.clone(), Within::List, &ranges(container), &[], &[code]))
    }

    fn added<'t>(&self, value: &Val, container: &Container, name: &str, change: &Change<'t>) -> Candidates<'t> {
        let site = &container.site;
        let text = &site.file.text;
        let Some(new) = change.applied(Value::Null) else { return Vec::new() };
        if let (Action::Append(item), true, Within::Block) =
            (&change.action, change.is_block && change.path.is_empty(), container.within)
            && !site.text().starts_with("module")
        {
            let block = self.printed(site, |printer| printer.block(name, item, change.ty));
            let gap = if container.last.is_some() { "\n" } else { "" };
            return self.edit(
                site,
                insert(text, site.range.clone(), container.last.clone(), Within::Block, &[format!("{gap}{block}")]),
            );
        }
        let ty = if change.new_whole().is_some() { change.ty } else { &Type::Dynamic };
        let code = self.printed(site, |printer| like_its_neighbour(printer, value, container, &new, ty));
        let line = format!("{} = {code}", print::key(name));
        let splices = match container.within {
            Within::File => {
                let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
                vec![Splice { range: text.len()..text.len(), text: format!("{gap}{line}\n") }]
            }
            Within::Block => {
                let own = container.entries.iter().filter(|entry| entry.site.file.path == site.file.path);
                let last = own.map(|entry| entry.site.range.clone()).max_by_key(|range| range.end);
                let is_a_call = site.text().starts_with("module");
                insert(
                    text,
                    site.range.clone(),
                    last.filter(|_| !is_a_call).or(container.last.clone()),
                    Within::Block,
                    &[line],
                )
            }
            within => exchange(text, site.range.clone(), within, &ranges(container), &[], &[line]),
        };
        self.edit(site, splices)
    }

    /// Keeps a reference that others share, and adds to its value here. In a list, it gives way to the new item.
    fn rewritten<'t>(&self, container: &Container, entry: &Entry, child: &Val, change: &Change<'t>) -> Candidates<'t> {
        let site = Site { range: entry.value.clone(), ..entry.site.clone() };
        let old = site.text();
        let print = |new: &Value| self.printed(&site, |printer| printer.expression(new, &Type::Dynamic));
        let code = match (&change.action, &change.path[..], child.data()) {
            _ if site.home.is_constant || matches!(*child.origin, Origin::Written(_)) || is_written_out(child) => {
                return Vec::new();
            }
            (Action::Set(new), [], _) if container.within == Within::List && !new.is_object() => print(new),
            (Action::Set(new), [Step::Name(key)], Data::Map(_)) if !new.is_null() => {
                let open = old.strip_suffix(')').filter(|_| {
                    matches!(*child.origin, Origin::Merged { .. }) && !old.contains('\n') && !old.ends_with("...)")
                });
                format!(
                    "{}, {{ {} = {} }})",
                    open.map_or(format!("merge({old}"), String::from),
                    print::key(key),
                    print(new)
                )
            }
            (Action::Append(item), [], Data::List(_)) => format!("concat({old}, [{}])", print(item)),
            (Action::Append(item), [], Data::Set(_)) => format!("setunion({old}, [{}])", print(item)),
            _ => return Vec::new(),
        };
        self.edit(&site, vec![Splice { range: site.range.clone(), text: code.replace("\r\n", "\n") }])
    }
}

fn ranges(container: &Container) -> Vec<std::ops::Range<usize>> {
    container.entries.iter().map(|entry| entry.site.range.clone()).collect()
}

/// An object takes the order of the keys from the last one beside it, and stays on one line if that does.
fn like_its_neighbour(printer: &Printer, value: &Val, container: &Container, new: &Value, ty: &Type) -> String {
    let is_expression = matches!(container.within, Within::List | Within::Object);
    let neighbour = container.entries.last().filter(|_| is_expression).and_then(|entry| value.child(&entry.key));
    let (Some(Origin::Written(shape)), Some(fields)) = (neighbour.map(|one| &*one.origin), new.as_object()) else {
        return printer.expression(new, ty);
    };
    let mut keys: Vec<_> = fields.keys().collect();
    keys.sort_by_key(|key| {
        shape.entries.iter().position(|entry| entry.key == Step::Name(key.to_string())).unwrap_or(usize::MAX)
    });
    let entries: Vec<_> =
        keys.into_iter().map(|key| (print::key(key), printer.expression(&fields[key], ty.member(key)))).collect();
    if shape.site.text().contains('\n') || entries.iter().any(|(_, code)| code.contains('\n')) {
        return print::braced(&print::aligned(&entries));
    }
    format!("{{ {} }}", entries.iter().map(|(key, code)| format!("{key} = {code}")).collect::<Vec<_>>().join(", "))
}
