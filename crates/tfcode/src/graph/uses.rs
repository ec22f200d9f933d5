//! What code takes from outside itself: other blocks, files, and the machine.
//!
//! References are found among the words of the text, and not by walking its syntax, so that no kind of expression can
//! hide one. A word in a string may pass for a reference, which only adds a target.

use std::collections::BTreeSet;

use hcl_edit::expr::{Expression, FuncCall};
use hcl_edit::structure::{Attribute, Block};
use hcl_edit::template::ForTemplateExpr;
use hcl_edit::visit::{self, Visit};

use super::model::Use;
use crate::repairs::after_space;

const IMPURE: [&str; 7] = ["timestamp", "plantimestamp", "uuid", "bcrypt", "fileset", "pathexpand", "templatestring"];
const READ_A_FILE: &str = "file fileexists filebase64 filemd5 filesha1 filesha256 filesha512 filebase64sha256 \
    filebase64sha512 templatefile";

#[derive(Clone, Default)]
pub struct Uses {
    /// Their addresses are within the same module. `module.a.*` is that module as a whole.
    pub references: BTreeSet<Use>,
    /// The name of each file that is read, and whether as a template.
    pub files: Vec<(Expression, bool)>,
    pub is_impure: bool,
    pub has_module_path: bool,
    pub has_absolute_path: bool,
}

fn reads_a_file(function: &str) -> bool {
    READ_A_FILE.split(' ').any(|name| name == function)
}

/// Whether a template may itself read a file, or call an impure function.
pub fn reaches_further(template: &str) -> bool {
    let is_such = |name: &str| IMPURE.contains(&name) || reads_a_file(name) || name == "abspath";
    words(template).any(|(word, rest)| is_such(word) && after_space(rest).starts_with('('))
}

fn is_in_a_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// Each word, with the text after it.
fn words(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let word;
        (word, text) = first_word(&text[text.find(|c: char| c.is_alphabetic() || c == '_')?..]);
        Some((word, text))
    })
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_in_a_word(c)).unwrap_or(text.len()))
}

/// The names that follow with dots, and the text after the last.
fn dotted(mut text: &str) -> (Vec<&str>, &str) {
    let mut names = Vec::new();
    while let Some((name, rest)) = after_space(text).strip_prefix('.').map(|rest| first_word(after_space(rest)))
        && name.starts_with(|c: char| c.is_alphabetic() || c == '_')
    {
        names.push(name);
        text = rest;
    }
    (names, text)
}

/// The name after a plain instance key, such as `[0]`, `[*]` or `[each.key]`.
fn after_a_key(text: &str) -> Option<&str> {
    let (key, rest) = text.strip_prefix('[')?.split_once(']')?;
    let is_plain = key.chars().all(|c| is_in_a_word(c) || ".*".contains(c)) || key.matches('"').count() == 2;
    dotted(rest).0.first().copied().filter(|_| is_plain && !key.contains('['))
}

impl Uses {
    pub fn add_block(&mut self, block: &Block) {
        let known = self.files.len();
        self.visit_block(block);
        self.add_text(&block.body.to_string(), self.files.len() - known);
    }

    pub fn add_attribute(&mut self, attribute: &Attribute) {
        let known = self.files.len();
        self.visit_attr(attribute);
        self.add_text(&attribute.value.to_string(), self.files.len() - known);
    }

    /// `named_files` is how many calls in it are known by the file that they read.
    fn add_text(&mut self, text: &str, named_files: usize) {
        let mut file_calls = 0;
        for (word, rest) in words(text) {
            if rest.starts_with('(') {
                self.note_call(word);
                file_calls += usize::from(reads_a_file(word));
            }
            self.note_reference(word, rest);
            // As in `1e3-var.x`, a hyphen may be a minus.
            word.rsplit_once('-').into_iter().for_each(|(_, last)| self.note_reference(last, rest));
        }
        self.is_impure |= file_calls > named_files;
    }

    fn note_call(&mut self, name: &str) {
        self.is_impure |= IMPURE.contains(&name);
        self.has_absolute_path |= name == "abspath";
    }

    fn note_reference(&mut self, first: &str, rest: &str) {
        let (others, after) = dotted(rest);
        let names = [vec![first], others].concat();
        let (address, length) = match names[..] {
            ["path", name, ..] => {
                self.has_module_path |= name == "module";
                self.has_absolute_path |= name == "cwd";
                return;
            }
            ["module", call, output, ..] => (format!("module.{call}.output.{output}"), 3),
            ["module", call] => (format!("module.{call}.*"), 2),
            ["data" | "ephemeral", _, _, ..] => (names[..3].join("."), 3),
            [_, _, ..] => (names[..2].join("."), 2),
            _ => return,
        };
        let attribute = names.get(length).copied().or_else(|| after_a_key(after)).map(String::from);
        self.references.insert(Use { address, attribute });
    }
}

impl Visit for Uses {
    fn visit_for_template_expr(&mut self, node: &ForTemplateExpr) {
        // The library's own walk leaves it out.
        self.visit_expr(&node.collection_expr);
        visit::visit_for_template_expr(self, node);
    }

    fn visit_func_call(&mut self, node: &FuncCall) {
        let name = node.name.name.as_str();
        self.note_call(name);
        if reads_a_file(name) {
            self.files.extend(node.args.iter().next().map(|path| (path.clone(), name == "templatefile")));
        }
        visit::visit_func_call(self, node);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_that_reads_on_is_noticed() {
        let reaching =
            ["${upper(file (\"a\"))}", "${uuid()}", "profile(x) ${upper(file)}", "file"].map(reaches_further);
        assert_eq!(reaching, [true, true, false, false]);
    }

    #[test]
    fn a_reference_is_found_wherever_it_stands() {
        for expression in [
            "\"%{ for x in var.it }${x}%{ endfor }\"",
            "<<-E\n  %{~ if a }%{ for x in concat(var.it) ~}x%{ endfor }%{ endif }\n  E",
            "(var # why\n  . /* so */ it)",
            "{ (var.it) = 1 }",
            "a.b[var.it].c",
            "[for x in [] : x if !var.it]",
            "1-var.it",
            "provider::aws::arn_parse(var.it...)",
        ] {
            let body: hcl_edit::structure::Body = format!("a = {expression}\n").parse().unwrap();
            let mut uses = Uses::default();
            uses.add_attribute(body.get_attribute("a").unwrap());
            assert!(uses.references.iter().any(|used| used.address == "var.it"), "{expression}");
        }
    }
}
