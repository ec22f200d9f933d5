//! What an expression takes from outside itself: other blocks, files, and the machine.

use std::collections::BTreeSet;

use hcl_edit::expr::{Expression, FuncCall, Traversal, TraversalOperator};
use hcl_edit::structure::Attribute;
use hcl_edit::visit::{self, Visit};

use super::model::Use;

const IMPURE: [&str; 7] = ["timestamp", "plantimestamp", "uuid", "bcrypt", "fileset", "pathexpand", "templatestring"];
/// JSON gives the references in these as plain strings.
const TAKE_ADDRESSES: [&str; 4] = ["depends_on", "replace_triggered_by", "from", "to"];

#[derive(Default)]
pub struct Uses {
    /// Their addresses are within the same module. `module.a.*` is that module as a whole.
    pub references: BTreeSet<Use>,
    /// The name of each file that is read, and whether as a template.
    pub files: Vec<(Expression, bool)>,
    pub is_impure: bool,
    pub has_module_path: bool,
    pub has_absolute_path: bool,
}

/// Whether a template may itself read a file, or call an impure function.
pub fn reaches_further(template: &str) -> bool {
    let called = template
        .rsplit('(')
        .skip(1)
        .map(|before| before.trim_end().rsplit(|c: char| !c.is_ascii_alphanumeric()).next());
    called
        .flatten()
        .any(|name| IMPURE.contains(&name) || name.starts_with("file") || ["templatefile", "abspath"].contains(&name))
}

fn name_in(step: &TraversalOperator) -> Option<&str> {
    match step {
        TraversalOperator::GetAttr(name) => Some(name.as_str()),
        _ => None,
    }
}

impl Uses {
    fn note(&mut self, traversal: &Traversal) -> Option<()> {
        let steps = || traversal.operators.iter().map(|step| name_in(step.value()));
        let first = traversal.expr.as_variable()?.as_str();
        let names: Vec<_> = [first].into_iter().chain(steps().map_while(|name| name)).collect();
        let (address, length) = match names[..] {
            ["path", name, ..] => {
                self.has_module_path |= name == "module";
                self.has_absolute_path |= name == "cwd";
                return None;
            }
            ["module", call, output, ..] => (format!("module.{call}.output.{output}"), 3),
            ["module", call] => (format!("module.{call}.*"), 2),
            ["resource", kind, name, ..] => (format!("{kind}.{name}"), 3),
            ["data" | "ephemeral", _, _, ..] => (names[..3].join("."), 3),
            [_, _, ..] => (names[..2].join("."), 2),
            _ => return None,
        };
        let attribute = steps().skip(length - 1).flatten().next().map(String::from);
        self.references.insert(Use { address, attribute }).then_some(())
    }
}

impl Visit for Uses {
    fn visit_attr(&mut self, node: &Attribute) {
        let items = node.value.as_array().map_or(vec![&node.value], |items| items.iter().collect());
        for item in items.into_iter().filter(|_| TAKE_ADDRESSES.contains(&node.key.as_str())) {
            item.as_str().and_then(|text| text.parse().ok()).into_iter().for_each(|address| self.visit_expr(&address));
        }
        visit::visit_attr(self, node);
    }

    fn visit_traversal(&mut self, node: &Traversal) {
        self.note(node);
        visit::visit_traversal(self, node);
    }

    fn visit_func_call(&mut self, node: &FuncCall) {
        let name = node.name.name.as_str();
        self.is_impure |= IMPURE.contains(&name);
        self.has_absolute_path |= name == "abspath";
        if name.starts_with("file") || name == "templatefile" {
            self.files.extend(node.args.iter().next().map(|path| (path.clone(), name == "templatefile")));
        }
        visit::visit_func_call(self, node);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_template_that_reads_on_is_noticed() {
        let reaching =
            ["${upper(file (\"a\"))}", "${uuid()}", "profile(x) ${upper(file)}", "file"].map(super::reaches_further);
        assert_eq!(reaching, [true, true, false, false]);
    }
}
