//! Resource addresses, spelt as Terraform prints them.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::traversal::{Part, parts, quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Managed,
    Data,
}

/// One `resource` or `data` block in one module instance.
#[derive(Debug, PartialEq, Eq, Hash)]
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
        let mut depth = 0u32;
        let mut quoted = false;
        let mut escaped = false;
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

/// One instance of a resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub resource: Arc<Resource>,
    pub key: Option<Key>,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.resource)?;
        self.key.iter().try_for_each(|key| write!(f, "{key}"))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not a resource's address")]
pub struct NotAnAddress;

impl FromStr for Address {
    type Err = NotAnAddress;

    fn from_str(text: &str) -> Result<Self, NotAnAddress> {
        let parts = parts(text).ok_or(NotAnAddress)?;
        let (module, rest) = split_module(&parts);
        let (mode, rest) = match rest {
            [Part::Name(word), rest @ ..] if word == "data" => (Mode::Data, rest),
            _ => (Mode::Managed, rest),
        };
        let [Part::Name(type_name), Part::Name(name), rest @ ..] = rest else { return Err(NotAnAddress) };
        let (key, []) = split_key(rest) else { return Err(NotAnAddress) };
        let resource = Resource { module, mode, type_name: type_name.clone(), name: name.clone() };
        Ok(Address { resource: Arc::new(resource), key })
    }
}

/// The leading module calls as Terraform prints them, and what follows.
pub(crate) fn split_module(mut parts: &[Part]) -> (String, &[Part]) {
    let mut calls = Vec::new();
    while let [Part::Name(word), Part::Name(name), rest @ ..] = parts
        && word == "module"
    {
        let (key, rest) = split_key(rest);
        calls.push(format!("module.{name}{}", key.map(|key| key.to_string()).unwrap_or_default()));
        parts = rest;
    }
    (calls.join("."), parts)
}

fn split_key(parts: &[Part]) -> (Option<Key>, &[Part]) {
    match parts {
        [Part::Index(index), rest @ ..] => (Some(Key::Index(*index)), rest),
        [Part::Quoted(name), rest @ ..] => (Some(Key::Name(name.clone())), rest),
        _ => (None, parts),
    }
}

/// The parts of an address, if HCL would accept each.
pub(crate) fn address_parts(text: &str) -> Option<Vec<Part>> {
    let is_valid = |part: &Part| match part {
        Part::Name(name) => name.starts_with(|c: char| c.is_alphabetic() || c == '_'),
        Part::Index(index) => *index >= 0,
        Part::Quoted(_) => true,
    };
    parts(text).filter(|parts| parts.iter().all(is_valid))
}

pub(crate) fn is_instance_address(text: &str) -> bool {
    address_parts(text).is_some() && text.parse::<Address>().is_ok()
}

/// A module instance's address as Terraform prints it, or `None` if `text` is none.
pub(crate) fn module_path(text: &str) -> Option<String> {
    if text.is_empty() {
        return Some(String::new());
    }
    let parts = address_parts(text)?;
    let (path, rest) = split_module(&parts);
    rest.is_empty().then_some(path)
}

/// Whether `text` is such as `module.a.output.name`, where `keyword` is `output`.
pub(crate) fn is_named_in_module(text: &str, keyword: &str) -> bool {
    let parts = address_parts(text).unwrap_or_default();
    matches!(split_module(&parts).1, [Part::Name(word), Part::Name(_)] if word == keyword)
}

/// Which tools accept an entry of `dependencies`.
#[derive(Clone, Copy)]
pub(crate) enum Dependency {
    Valid,
    OnlyTerraform,
    OnlyOpenTofu,
    Invalid,
}

/// Terraform takes none of these for a resource type.
const RESERVED: [&str; 10] =
    ["count", "each", "local", "module", "path", "self", "terraform", "var", "template", "lazy"];

pub(crate) fn dependency(text: &str) -> Dependency {
    let parts = address_parts(text).unwrap_or_default();
    let names =
        split_module(&parts).1.iter().map(|part| if let Part::Name(name) = part { Some(&**name) } else { None });
    match names.collect::<Option<Vec<_>>>().unwrap_or_default()[..] {
        ["data" | "ephemeral", _, _] => Dependency::Valid,
        ["resource" | "list", _, _] => Dependency::OnlyTerraform,
        ["data" | "ephemeral" | "module", _] => Dependency::Invalid,
        [type_name, _] if RESERVED.contains(&type_name) || ["resource", "list"].contains(&type_name) => {
            Dependency::OnlyOpenTofu
        }
        [_, _] => Dependency::Valid,
        _ => Dependency::Invalid,
    }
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
