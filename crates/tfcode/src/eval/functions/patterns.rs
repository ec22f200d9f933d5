//! Regular expressions. Only ASCII is taken, in which Terraform's and this library's agree.

use regex_lite::{Captures, Regex};

use crate::eval::{Data, Origin, Val};

fn matched(pattern: &Regex, found: &Captures) -> Val {
    let group = |at: usize| found.get(at).map_or_else(|| Val::computed(Data::Null), |one| Val::text(one.as_str()));
    let named: Vec<_> =
        pattern.capture_names().enumerate().filter_map(|(at, name)| Some((name?.to_string(), group(at)))).collect();
    match found.len() {
        1 => group(0),
        groups if named.is_empty() => Val::computed(Data::List((1..groups).map(group).collect())),
        _ => Val::computed(Data::Map(named.into_iter().collect())),
    }
}

pub fn call(name: &str, arguments: &[Val]) -> Option<Val> {
    let ascii = |value: &Val| value.as_text().filter(|text| text.is_ascii());
    match (name, arguments) {
        ("regex", [pattern, text]) => {
            let pattern = Regex::new(&ascii(pattern)?).ok()?;
            Some(pattern.captures(&ascii(text)?).map_or_else(Val::error, |found| matched(&pattern, &found)))
        }
        ("regexall", [pattern, text]) => {
            let pattern = Regex::new(&ascii(pattern)?).ok()?;
            Some(Val::computed(Data::List(
                pattern.captures_iter(&ascii(text)?).map(|found| matched(&pattern, &found)).collect(),
            )))
        }
        ("replace", [text, old, new]) => {
            let pattern = Regex::new(ascii(old)?.strip_prefix('/')?.strip_suffix('/')?).ok()?;
            Some(Val::text(pattern.replace_all(&ascii(text)?, ascii(new)?.as_str())).from(Origin::follows(text)))
        }
        _ => None,
    }
}
