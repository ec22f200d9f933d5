//! The functions of strings. Terraform counts in graphemes, so those that count take only ASCII.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

use crate::eval::templates::joined;
use crate::eval::{Data, Origin, Val};

const ENCODED_IN_A_QUERY: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub fn call(name: &str, arguments: &[Val]) -> Option<Val> {
    match (name, arguments) {
        ("format", [pattern, values @ ..]) => format(&pattern.as_text()?, values),
        ("formatlist", [pattern, values @ ..]) => format_list(&pattern.as_text()?, values),
        ("join", [separator, list]) => {
            let separator = separator.as_text()?;
            let text = list.as_slice()?.iter().map(Val::as_text).collect::<Option<Vec<_>>>()?.join(&separator);
            Some(Val::text(text).from(Origin::Delimited { list: list.clone(), separator }))
        }
        ("split", [separator, text]) => {
            let separator = separator.as_text().filter(|separator| !separator.is_empty())?;
            let parts =
                text.as_text().map(|text| Val::computed(Data::List(text.split(&separator).map(Val::text).collect())));
            Some(
                parts
                    .unwrap_or_else(|| Val::unknown(name, arguments))
                    .from(Origin::Split { text: text.clone(), separator }),
            )
        }
        (_, [first, ..]) => {
            let texts = arguments.iter().map(Val::as_text).collect::<Option<Vec<_>>>()?;
            let texts: Vec<_> = texts.iter().map(String::as_str).collect();
            changed(name, &texts)
                .map(|text| Val::text(text).from(Origin::follows(first)))
                .or_else(|| measured(name, &texts))
        }
        _ => None,
    }
}

fn changed(name: &str, texts: &[&str]) -> Option<String> {
    Some(match (name, texts) {
        ("lower", [text]) if text.is_ascii() => text.to_lowercase(),
        ("upper", [text]) if text.is_ascii() => text.to_uppercase(),
        ("title", [text]) if text.is_ascii() => {
            let words = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
            words.map(|word| word[..1].to_uppercase() + &word[1..]).collect()
        }
        ("trimspace", [text]) => text.trim().into(),
        ("chomp", [text]) => text.trim_end_matches(['\r', '\n']).into(),
        ("indent", [spaces, text]) => {
            text.replace('\n', &format!("\n{}", " ".repeat(spaces.parse::<u8>().ok()?.into())))
        }
        ("urlencode", [text]) => {
            let encoded = percent_encoding::utf8_percent_encode(text, ENCODED_IN_A_QUERY);
            encoded.to_string().replace(' ', "+")
        }
        ("trim", [text, characters]) => text.trim_matches(|c| characters.contains(c)).into(),
        ("trimprefix", [text, prefix]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimsuffix", [text, suffix]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        // Between slashes it is a regular expression.
        ("replace", [text, old, new]) if !(old.len() > 1 && old.starts_with('/') && old.ends_with('/')) => {
            text.replace(old, new)
        }
        ("substr", [text, offset, length]) if text.is_ascii() => {
            let offset: isize = offset.parse().ok()?;
            let start = if offset < 0 { text.len().checked_add_signed(offset)? } else { offset.unsigned_abs() };
            let length = usize::try_from(length.parse::<isize>().ok()?).unwrap_or(usize::MAX);
            text.chars().skip(start).take(length).collect()
        }
        _ => return None,
    })
}

fn measured(name: &str, texts: &[&str]) -> Option<Val> {
    Some(match (name, texts) {
        ("length", [text]) if text.is_ascii() && !text.contains("\r\n") => Val::integer(text.len().try_into().ok()?),
        ("startswith", [text, prefix]) => Val::bool(text.starts_with(prefix)),
        ("endswith", [text, suffix]) => Val::bool(text.ends_with(suffix)),
        ("strcontains", [text, part]) => Val::bool(text.contains(part)),
        _ => return None,
    })
}

/// It knows `%s`, `%v`, `%d` and `%0Nd`.
fn format(mut pattern: &str, values: &[Val]) -> Option<Val> {
    let mut parts = Vec::new();
    let mut values = values.iter();
    while let Some((before, rest)) = pattern.split_once('%') {
        parts.push(Val::text(before));
        let (width, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (verb, rest) = rest.split_at_checked(1)?;
        pattern = rest;
        parts.push(match (width, verb) {
            ("", "%") => Val::text("%"),
            ("", "s" | "v") => values.next().filter(|value| value.as_text().is_some())?.clone(),
            ("", "d") => values.next().filter(|value| value.as_integer().is_some())?.clone(),
            (_, "d") if width.starts_with('0') && width.len() <= 3 => {
                Val::text(format!("{:0width$}", values.next()?.as_integer()?, width = width.parse().ok()?))
            }
            _ => return None,
        });
    }
    parts.push(Val::text(pattern));
    values.next().is_none().then(|| joined(parts))
}

fn format_list(pattern: &str, values: &[Val]) -> Option<Val> {
    let lists: Vec<_> = values.iter().map(Val::items).collect();
    let length = lists.iter().flatten().map(Vec::len).max().unwrap_or(1);
    let row = |at: usize| {
        let each = values
            .iter()
            .zip(&lists)
            .map(|(value, list)| list.as_ref().map_or(Some(value), |list| list.get(at)).cloned());
        format(pattern, &each.collect::<Option<Vec<_>>>()?)
    };
    Some(Val::new(Data::List((0..length).map(row).collect::<Option<_>>()?), Origin::gathered(&[])))
}
