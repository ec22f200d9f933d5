//! Replacements of ranges of one file's text.

use std::ops::Range;

use super::print::indented;
use crate::eval::place::Within;

#[derive(Clone, PartialEq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

pub fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// Before the line's CR or LF.
fn line_end(text: &str, at: usize) -> usize {
    text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length)
}

pub fn next_line(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |length| at + length + 1)
}

fn indent_at(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn starts_its_line(text: &str, at: usize) -> bool {
    text[line_start(text, at)..at].trim().is_empty()
}

/// Whether only a comma and a comment follow.
fn ends_its_line(text: &str, at: usize) -> bool {
    let rest = text[at..line_end(text, at)].trim_start_matches([' ', '\t', ',']);
    rest.is_empty() || rest.starts_with('#') || rest.starts_with("//")
}

pub fn replace(text: &str, range: Range<usize>, new: &str) -> Splice {
    Splice { text: indented(new, indent_at(text, range.start)), range }
}

/// Takes out an attribute, a block or an item, with its comma, and with its lines if it has them to itself.
pub fn remove(text: &str, Range { mut start, mut end }: Range<usize>) -> Splice {
    if starts_its_line(text, start) && ends_its_line(text, end) {
        start = line_start(text, start);
        end = next_line(text, end);
        let above = line_start(text, start.saturating_sub(1));
        let below = text[end..line_end(text, end)].trim();
        if text[above..start].trim().is_empty() && ["", "}"].contains(&below) {
            start = above;
        }
    } else if let Some(rest) = text[end..].trim_start_matches(' ').strip_prefix(',') {
        end = text.len() - rest.trim_start_matches(' ').len();
    }
    Splice { range: start..end, text: String::new() }
}

/// Takes `gone` out of a list or an object, and puts `new` at its end. `all` are its items.
pub fn exchange(
    text: &str,
    outer: Range<usize>,
    within: Within,
    all: &[Range<usize>],
    gone: &[Range<usize>],
    new: &[String],
) -> Vec<Splice> {
    let mut splices: Vec<_> = gone.iter().map(|item| remove(text, item.clone())).collect();
    let last = all.iter().rposition(|item| !gone.contains(item));
    if let Some((kept, next)) = last.and_then(|at| Some((&all[at], all.get(at + 1)?)))
        && text[kept.end..next.start].trim_matches(' ') == ","
    {
        splices.push(Splice { range: kept.end..next.start, text: String::new() });
    }
    splices.extend(insert(text, outer, last.map(|at| all[at].clone()), within, new));
    splices
}

/// Puts `new` after `last`, or else at the end of `outer`, which ends with its closing bracket.
pub fn insert(
    text: &str,
    outer: Range<usize>,
    last: Option<Range<usize>>,
    within: Within,
    new: &[String],
) -> Vec<Splice> {
    let close = outer.end - 1;
    let margin = indent_at(text, outer.start);
    let at = |at: usize, text: String| Splice { range: at..at, text };
    let comma = if within == Within::List { "," } else { "" };
    let lines = |indent: &str| -> String {
        let all: String = new.iter().map(|one| format!("{one}{comma}\n")).collect();
        all.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("{indent}{line}\n") }).collect()
    };
    let inner = format!("{margin}  ");
    match last {
        _ if new.is_empty() => Vec::new(),
        Some(last) if starts_its_line(text, close) && ends_its_line(text, last.end) => {
            let lacks_comma = within == Within::List && !text[last.end..].trim_start().starts_with(',');
            let added = at(next_line(text, last.end), lines(indent_at(text, last.start)));
            lacks_comma.then(|| at(last.end, ",".into())).into_iter().chain([added]).collect()
        }
        Some(_) if within == Within::Block && starts_its_line(text, close) => {
            vec![at(line_start(text, close), lines(&inner))]
        }
        // A block on one line can hold one attribute only.
        Some(last) if within == Within::Block => {
            let open = text[..last.start].trim_end().len();
            let end = Splice { range: last.end..close, text: format!("\n{}{margin}", lines(&inner)) };
            vec![Splice { range: open..last.start, text: format!("\n{inner}") }, end]
        }
        Some(last) => vec![at(last.end, indented(&format!(", {}", new.join(", ")), indent_at(text, last.start)))],
        None if starts_its_line(text, close) => vec![at(line_start(text, close), lines(&inner))],
        None if within == Within::List => vec![at(close, indented(&new.join(", "), margin))],
        None => vec![at(close, format!("\n{}{margin}", lines(&inner)))],
    }
}

/// New text gets the file's own line ends. Removals may overlap.
pub fn applied(text: &str, splices: &[Splice]) -> String {
    let mut sorted: Vec<_> = splices.iter().collect();
    sorted.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut out = String::new();
    let mut done = 0;
    for Splice { range, text: new } in sorted {
        out += &text[done..range.start.max(done)];
        out += &new.replace('\n', line_end);
        done = done.max(range.end);
    }
    out + &text[done..]
}
