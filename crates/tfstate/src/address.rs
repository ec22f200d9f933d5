//! Resource addresses, spelt as Terraform prints them.

use std::fmt::{self, Write};

use unicode_general_category::{GeneralCategory, get_general_category};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Managed,
    Data,
}

/// One `resource` or `data` block in one module instance.
#[derive(Debug, PartialEq, Eq)]
pub struct Resource {
    /// Such as `module.a["x"].module.b`. Empty for the root module.
    pub module: String,
    pub mode: Mode,
    pub type_name: String,
    pub name: String,
}

impl Resource {
    /// The address with no module keys, which is how `dependencies` names a resource.
    pub fn config_address(&self) -> String {
        let (mut depth, mut quoted, mut escaped) = (0u32, false, false);
        let outside_keys = |c: &char| {
            let was_outside = depth == 0;
            match c {
                _ if escaped => escaped = false,
                '\\' if quoted => escaped = true,
                '"' => quoted = !quoted,
                '[' if !quoted => depth += 1,
                ']' if !quoted => depth = depth.saturating_sub(1),
                _ => {}
            }
            was_outside && depth == 0
        };
        self.to_string().chars().filter(outside_keys).collect()
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.module.is_empty() {
            write!(f, "{}.", self.module)?;
        }
        if self.mode == Mode::Data {
            f.write_str("data.")?;
        }
        write!(f, "{}.{}", self.type_name, self.name)
    }
}

/// The `count` index or `for_each` key of an instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    Index(i64),
    Name(String),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Key::Index(index) => write!(f, "[{index}]"),
            Key::Name(name) => write!(f, "[{}]", quote(name)),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_quoted_as_hcl() {
        assert_eq!(quote("a\"b\\c\n${x}%{y}$z é\u{1b}\u{202e}"), r#""a\"b\\c\n$${x}%%{y}$z é\u001b\u202e""#);
    }

    #[test]
    fn a_config_address_has_no_module_keys() {
        let module = r#"module.a["x]\"["].module.b[0]"#.into();
        let resource = Resource { module, mode: Mode::Managed, type_name: "t".into(), name: "n".into() };
        assert_eq!(resource.config_address(), "module.a.module.b.t.n");
    }
}
