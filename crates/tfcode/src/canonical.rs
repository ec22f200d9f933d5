//! A block as a list of words that comments and layout don't change.

use std::mem::discriminant;

use hcl_edit::expr::{BinaryOperator, Expression, ForExpr, FuncArgs, TraversalOperator, UnaryOperator};
use hcl_edit::structure::{Block, Body, Structure};
use hcl_edit::template::Element;
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorated, Formatted, Ident, Number, Spanned};

pub fn words(block: &Block) -> Vec<String> {
    let mut words = Words(Vec::new());
    words.visit_block(block);
    words.0
}

pub fn words_of(expression: &Expression) -> Vec<String> {
    let mut words = Words(Vec::new());
    words.visit_expr(expression);
    words.0
}

struct Words(Vec<String>);

impl Words {
    fn within(&mut self, opening: String, visit: impl FnOnce(&mut Self)) {
        self.0.push(opening);
        visit(self);
        self.0.push("end".into());
    }
}

impl Visit for Words {
    /// The order of blocks can matter, and that of attributes can't.
    fn visit_body(&mut self, node: &Body) {
        let mut parts: Vec<_> = node.iter().collect();
        parts.sort_by_key(|part| part.as_attribute().map(|attribute| attribute.key.as_str()));
        parts.into_iter().for_each(|part| self.visit_structure(part));
    }

    fn visit_structure(&mut self, node: &Structure) {
        self.within(format!("block {}", node.is_block()), |words| visit::visit_structure(words, node));
    }

    fn visit_expr(&mut self, node: &Expression) {
        self.within(format!("{:?}", discriminant(node)), |words| visit::visit_expr(words, node));
    }

    fn visit_traversal_operator(&mut self, node: &TraversalOperator) {
        self.within(format!("{:?}", discriminant(node)), |words| visit::visit_traversal_operator(words, node));
    }

    fn visit_element(&mut self, node: &Element) {
        // A directive's markers strip the text around it, so there layout counts.
        let opening = match node {
            Element::Literal(_) => "text".into(),
            Element::Interpolation(one) => format!("{:?}", one.strip),
            Element::Directive(_) => hcl_edit::template::Template::from_iter([node.clone()]).to_string(),
        };
        self.within(opening, |words| visit::visit_element(words, node));
    }

    fn visit_func_args(&mut self, node: &FuncArgs) {
        self.within(format!("expands {}", node.expand_final()), |words| visit::visit_func_args(words, node));
    }

    fn visit_for_expr(&mut self, node: &ForExpr) {
        let opening = format!("groups {} has keys {}", node.grouping, node.key_expr.is_some());
        self.within(opening, |words| visit::visit_for_expr(words, node));
    }

    fn visit_ident(&mut self, node: &Decorated<Ident>) {
        self.0.push(format!("name {}", node.as_str()));
    }

    fn visit_string(&mut self, node: &Decorated<String>) {
        self.0.push(format!("string {}", node.as_str()));
    }

    fn visit_literal(&mut self, node: &Spanned<String>) {
        // A heredoc's line ends are part of its value.
        self.0.push(format!("string {}", node.as_str()));
    }

    fn visit_bool(&mut self, node: &Decorated<bool>) {
        self.0.push(node.value().to_string());
    }

    fn visit_u64(&mut self, node: &Decorated<u64>) {
        self.0.push(node.value().to_string());
    }

    fn visit_number(&mut self, node: &Formatted<Number>) {
        self.0.push(node.value().to_string());
    }

    fn visit_unary_operator(&mut self, node: &Spanned<UnaryOperator>) {
        self.0.push(node.as_str().into());
    }

    fn visit_binary_operator(&mut self, node: &Decorated<BinaryOperator>) {
        self.0.push(node.as_str().into());
    }
}
