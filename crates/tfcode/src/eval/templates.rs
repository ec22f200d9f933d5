//! Quoted strings, heredocs and template files.

use hcl_edit::template::{Directive, Element, HeredocTemplate, StringTemplate, Strip, Template};

use super::evaluator::Scope;
use super::place::Site;
use super::value::{Data, Origin, Val};

#[derive(Clone, Copy)]
struct Style {
    is_quoted: bool,
    indent: usize,
}

/// Whether a `~` takes the white space off the start and the end of some elements.
#[derive(Clone, Copy, Default)]
struct Trim {
    start: bool,
    end: bool,
}

impl Trim {
    fn between(opening: Strip, closing: Strip) -> Self {
        Trim { start: opening.strip_end(), end: closing.strip_start() }
    }
}

/// Whether the element trims what stands before it and after it.
fn trims_around(element: &Element) -> Trim {
    let (first, last) = match element {
        Element::Literal(_) => (Strip::None, Strip::None),
        Element::Interpolation(one) => (one.strip, one.strip),
        Element::Directive(directive) => match &**directive {
            Directive::If(choice) => (choice.if_expr.strip, choice.endif_expr.strip),
            Directive::For(each) => (each.for_expr.strip, each.endfor_expr.strip),
        },
    };
    Trim { start: first.strip_start(), end: last.strip_end() }
}

/// Outside quotes, a `~` reaches no further than one line.
fn trimmed(mut text: &str, trim: Trim, style: Style) -> &str {
    if trim.start {
        let line = if style.is_quoted { text } else { text.split_inclusive('\n').next().unwrap_or_default() };
        text = &text[line.len() - line.trim_start().len()..];
    }
    if trim.end {
        let line = if style.is_quoted { text } else { text.split_inclusive('\n').next_back().unwrap_or_default() };
        text = &text[..text.len() - (line.len() - line.trim_end().len())];
    }
    text
}

pub(crate) fn joined(parts: Vec<Val>) -> Val {
    let whole = match parts.iter().map(Val::as_text).collect::<Option<String>>() {
        Some(text) => Val::text(text),
        None if parts.iter().all(|part| part.is_unknown() || part.as_text().is_some()) => Val::unknown("text", &parts),
        None => return Val::error(),
    };
    whole.from(Origin::Joined(parts))
}

impl Scope<'_> {
    pub(super) fn quoted(&self, template: &StringTemplate) -> Val {
        self.whole_template(template.iter().collect(), Style { is_quoted: true, indent: 0 })
    }

    pub(crate) fn template_file(&self, template: &Template) -> Val {
        self.whole_template(template.iter().collect(), Style { is_quoted: false, indent: 0 })
    }

    fn whole_template(&self, elements: Vec<&Element>, style: Style) -> Val {
        match elements[..] {
            [Element::Interpolation(only)] => self.value(&only.expr),
            _ => self.elements(&elements, Trim::default(), style),
        }
    }

    pub(super) fn heredoc(&self, heredoc: &HeredocTemplate, site: Site) -> Val {
        let style = Style { is_quoted: false, indent: heredoc.indent().unwrap_or(0) };
        let text = self.nested(&heredoc.template, Trim::default(), style);
        let is_plain = |element: &Element| {
            let trim = trims_around(element);
            !matches!(element, Element::Directive(_)) && !trim.start && !trim.end
        };
        if site.text().starts_with("<<-") && !heredoc.template.iter().all(is_plain) {
            // The parser takes the indent off such lines in another way than Terraform does.
            Val::unknown("heredoc", [&text])
        } else if heredoc.template.iter().all(|element| matches!(element, Element::Literal(_))) {
            text.from(Origin::Either(vec![text.clone(), text.from(Origin::Literal(site))]))
        } else {
            text
        }
    }

    fn nested(&self, template: &Template, trim: Trim, style: Style) -> Val {
        self.elements(&template.iter().collect::<Vec<_>>(), trim, style)
    }

    fn elements(&self, elements: &[&Element], outer: Trim, style: Style) -> Val {
        let part = |(at, element): (usize, &&Element)| match element {
            Element::Literal(text) => {
                let start = at.checked_sub(1).map_or(outer.start, |before| trims_around(elements[before]).end);
                let end = elements.get(at + 1).map_or(outer.end, |after| trims_around(after).start);
                let origin =
                    Origin::Fragment { site: self.site(text), is_quoted: style.is_quoted, indent: style.indent };
                Val::new(Data::Text(trimmed(text, Trim { start, end }, style).into()), origin)
            }
            Element::Interpolation(one) => self.value(&one.expr),
            Element::Directive(directive) => self.directive(directive, style),
        };
        joined(elements.iter().enumerate().map(part).collect())
    }

    fn directive(&self, directive: &Directive, style: Style) -> Val {
        match directive {
            Directive::If(choice) => {
                let condition = self.value(&choice.if_expr.cond_expr);
                let end = choice.endif_expr.strip;
                let middle = choice.else_expr.as_ref().map_or(end, |otherwise| otherwise.strip);
                let if_true = self.nested(&choice.if_expr.template, Trim::between(choice.if_expr.strip, middle), style);
                let if_false = choice.else_expr.as_ref().map_or_else(
                    || Val::text(""),
                    |otherwise| self.nested(&otherwise.template, Trim::between(middle, end), style),
                );
                match condition.as_bool() {
                    Some(flag) => {
                        if flag {
                            if_true
                        } else {
                            if_false
                        }
                    }
                    None if condition.is_unknown() => Val::unknown("if", [&condition, &if_true, &if_false]),
                    None => Val::error(),
                }
            }
            Directive::For(each) => {
                let intro = &each.for_expr;
                let collection = self.value(&intro.collection_expr);
                let turn = |(key, value): (Val, Val)| {
                    let mut scope = self.with(intro.value_var.as_str(), value);
                    if let Some(name) = &intro.key_var {
                        scope = scope.with(name.as_str(), key);
                    }
                    scope.nested(&intro.template, Trim::between(intro.strip, each.endfor_expr.strip), style)
                };
                match collection.pairs() {
                    Some(pairs) => joined(pairs.into_iter().map(turn).collect()),
                    None if collection.is_unknown() => {
                        let probe = self.evaluator.probe(&collection);
                        Val::unknown("for", [&collection, &turn((probe.key, probe.value))])
                    }
                    None => Val::error(),
                }
            }
        }
    }
}
