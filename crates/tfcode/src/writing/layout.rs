//! Lines up equals signs again after an edit, where they were lined up before it.

use std::collections::HashSet;

/// A line that holds one whole `name = value`.
struct Assignment<'a> {
    indent: &'a str,
    name: &'a str,
    /// From the equals sign on.
    rest: &'a str,
    column: usize,
}

fn assignment(line: &str) -> Option<Assignment<'_>> {
    let text = line.trim_start();
    let quoted = text.strip_prefix('"').and_then(|rest| rest.find('"')).map(|end| end + 2);
    let end = quoted.or_else(|| text.find(|c: char| !(c.is_alphanumeric() || "_-".contains(c))))?;
    let name = &text[..end];
    let rest = text[end..].trim_start();
    let is_whole = rest.matches(['(', '[', '{']).count() == rest.matches([')', ']', '}']).count();
    let indent = &line[..line.len() - text.len()];
    let column = line[..line.len() - rest.len()].chars().count();
    (!name.is_empty() && rest.starts_with("= ") && is_whole).then_some(Assignment { indent, name, rest, column })
}

pub fn realigned(before: &str, after: &str) -> String {
    let old: Vec<_> = before.split_inclusive('\n').collect();
    let new: Vec<_> = after.split_inclusive('\n').collect();
    let old_runs: HashSet<_> = runs(&old).collect();
    let old_lines: HashSet<_> = old.iter().collect();
    let run = |lines: &[&str]| -> String {
        let Some(all) = lines.iter().map(|line| assignment(line)).collect::<Option<Vec<_>>>() else {
            return lines.concat();
        };
        let kept = lines.iter().zip(&all).filter(|(line, _)| old_lines.contains(line));
        if old_runs.contains(lines) || kept.map(|(_, one)| one.column).collect::<HashSet<_>>().len() > 1 {
            return lines.concat();
        }
        let width = all.iter().map(|one| one.name.chars().count()).max().unwrap_or(0);
        all.iter().map(|Assignment { indent, name, rest, .. }| format!("{indent}{name:width$} {rest}")).collect()
    };
    runs(&new).map(run).collect()
}

fn runs<'a, 'b>(lines: &'a [&'b str]) -> impl Iterator<Item = &'a [&'b str]> {
    lines.chunk_by(|a, b| assignment(a).zip(assignment(b)).is_some_and(|(a, b)| a.indent == b.indent))
}
