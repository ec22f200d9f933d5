//! HCL's spelling of `a.b[0]["c"]`, which addresses and attribute paths share.

use std::fmt::Write;

use unicode_general_category::{GeneralCategory, get_general_category};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Name(String),
    Index(i64),
    Quoted(String),
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// `None` unless the whole text is a name, followed by any number of `.name`, `[0]` and `["key"]`. Spaces may stand
/// between these.
pub(crate) fn parts(text: &str) -> Option<Vec<Part>> {
    let (first, mut rest) = name(text)?;
    let mut parts = vec![first];
    while let next = rest.trim_ascii_start()
        && !next.is_empty()
    {
        let (part, after) = match next.strip_prefix('.') {
            Some(after_dot) => name(after_dot)?,
            None => bracketed(next.strip_prefix('[')?)?,
        };
        parts.push(part);
        rest = after;
    }
    Some(parts)
}

fn name(text: &str) -> Option<(Part, &str)> {
    let text = text.trim_ascii_start();
    let (name, rest) = text.split_at(text.find(|c| !is_name_character(c)).unwrap_or(text.len()));
    (!name.is_empty()).then(|| (Part::Name(name.into()), rest))
}

fn bracketed(text: &str) -> Option<(Part, &str)> {
    match text.trim_ascii_start().strip_prefix('"') {
        Some(literal) => {
            let (key, rest) = unquote(literal)?;
            Some((Part::Quoted(key), rest.trim_ascii_start().strip_prefix(']')?))
        }
        None => {
            let (number, rest) = text.split_once(']').filter(|(number, _)| !number.contains('+'))?;
            Some((Part::Index(number.trim_ascii().parse().ok()?), rest))
        }
    }
}

/// Reads a string literal from after its opening quote. Returns its value, and what follows its closing quote.
fn unquote(mut text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        let c = text.chars().next()?;
        text = &text[c.len_utf8()..];
        match c {
            '"' => return Some((value, text)),
            '\n' => return None,
            '\\' => {
                let (escaped, rest) = escape(text)?;
                value.push(escaped);
                text = rest;
            }
            // A key can't hold a template.
            '$' | '%' if text.starts_with('{') => return None,
            '$' | '%' if text.starts_with(c) && text[1..].starts_with('{') => {
                value.extend([c, '{']);
                text = &text[2..];
            }
            _ => value.push(c),
        }
    }
}

fn escape(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = text.split_at_checked(1)?;
    let code_point = |digits| {
        let (hex, rest) = rest.split_at_checked(digits).filter(|(hex, _)| !hex.starts_with('+'))?;
        Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, rest))
    };
    match letter {
        "n" => Some(('\n', rest)),
        "r" => Some(('\r', rest)),
        "t" => Some(('\t', rest)),
        "\"" => Some(('"', rest)),
        "\\" => Some(('\\', rest)),
        "u" => code_point(4),
        "U" => code_point(8),
        _ => None,
    }
}

/// Writes `text` as an HCL string literal.
pub fn quote(text: &str) -> String {
    let mut out = String::from('"');
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '"' | '\\' => out.extend(['\\', c]),
            '$' | '%' if chars.peek() == Some(&'{') => out.extend([c, c]),
            _ if is_printable(c) => out.push(c),
            '\0'..='\u{ffff}' => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => _ = write!(out, "\\U{:08x}", u32::from(c)),
        }
    }
    out.push('"');
    out
}

/// Go's `unicode.IsPrint`, which decides what Terraform escapes.
fn is_printable(c: char) -> bool {
    use GeneralCategory::*;
    c == ' '
        || !matches!(
            get_general_category(c),
            Control
                | Format
                | Surrogate
                | PrivateUse
                | Unassigned
                | SpaceSeparator
                | LineSeparator
                | ParagraphSeparator
        )
}
