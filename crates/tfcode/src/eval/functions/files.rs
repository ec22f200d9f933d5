//! The functions that read files.

use std::sync::Arc;

use hcl_edit::template::Template;
use regex_lite::Regex;

use super::hashes;
use crate::eval::{Data, Origin, Scope, Site, Val};
use crate::file::{File, joined};

impl Scope<'_> {
    pub(in crate::eval) fn text_of(&self, file: &Arc<File>) -> Val {
        let site = Site { file: file.clone(), range: 0..file.text.len(), home: self.home.clone() };
        Val::new(Data::Text(file.text.clone()), Origin::FileText(site))
    }

    pub(super) fn file_function(&self, name: &str, arguments: &[Val]) -> Option<Val> {
        let world = &self.evaluator.world;
        let path = arguments.first()?.as_text().filter(|path| !path.starts_with('~'));
        match (name, path.as_deref().and_then(|path| path.trim_end_matches('/').rsplit_once('/'))) {
            ("basename", Some((_, last))) => return Some(Val::text(last)),
            ("dirname", Some((folder, _))) if !folder.is_empty() && !path.as_ref()?.ends_with('/') => {
                return Some(Val::text(joined("", folder)));
            }
            _ if !name.starts_with("file") && name != "templatefile" => return None,
            _ => {}
        }
        let files = world.files?;
        let Some(path) = path else {
            files.note_an_unknown_read();
            return None;
        };
        if name == "fileset" {
            let under = world.directories.iter().flat_map(|directory| files.under(&joined(directory, &path)));
            let all: Vec<_> = under.collect();
            let pattern = as_regex(&arguments.get(1)?.as_text()?)?;
            let matching = all.into_iter().filter(|path| pattern.is_match(path));
            return Some(Val::set(matching.map(Val::text).collect(), Origin::Computed(None)));
        }
        let file = world.directories.iter().find_map(|directory| files.file(&joined(directory, &path)));
        match (name, file, arguments) {
            ("fileexists", file, _) => Some(Val::bool(file.is_some())),
            (_, None, _) => Some(Val::error()),
            (_, Some(file), [_])
                if let Some(function) = name.strip_prefix("file").filter(|function| !function.is_empty())
                    && let Some(value) =
                        files.bytes(&file.path).and_then(|bytes| hashes::of_bytes(function, &bytes)) =>
            {
                Some(value)
            }
            ("file", Some(file), _) => Some(self.text_of(&file)),
            ("templatefile", Some(file), [_, names])
                if let Some((template, all)) = file.text.parse::<Template>().ok().zip(names.as_map()) =>
            {
                let scope = all.keys().fold(self.in_file(&file), |scope, name| scope.with(name, names.get(name)));
                Some(scope.template_file(&template))
            }
            (_, Some(file), _) => Some(Val::unknown((name, &file.text), arguments)),
        }
    }
}

/// `None` for a pattern that leaves its directory, or has a class or an escape.
fn as_regex(pattern: &str) -> Option<Regex> {
    let pattern =
        Some(pattern.trim_start_matches("./")).filter(|text| !text.contains(['[', '\\']) && !text.contains(".."))?;
    let mut rest = pattern;
    let mut regex = String::new();
    let wildcards = [("**/", "(.*/)?"), ("**", ".*"), ("*", "[^/]*"), ("?", "[^/]"), ("{", "("), ("}", ")")];
    while let Some(next) = rest.chars().next() {
        let is_in_braces = regex.matches('(').count() > regex.matches(')').count();
        let comma = is_in_braces.then_some((",", "|"));
        let found = wildcards.into_iter().chain(comma).find(|(wildcard, _)| rest.starts_with(wildcard));
        regex += &found.map_or_else(|| regex_lite::escape(&next.to_string()), |(_, meaning)| meaning.into());
        rest = &rest[found.map_or(next.len_utf8(), |(wildcard, _)| wildcard.len())..];
    }
    Regex::new(&format!("^(?:{regex})$")).ok()
}
