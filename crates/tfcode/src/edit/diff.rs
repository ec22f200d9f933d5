//! Shows an edit. Any line of code may hold a secret, so it shows no more than what changed.

use std::collections::HashSet;

use similar::{ChangeTag, TextDiff};

use super::editor::Edited;
use crate::file::is_hcl;

const LEFT_OUT: &str = "…";

/// A line's quoted texts, words, and the single characters between them. A comment is dropped.
fn tokens(mut line: &str) -> Vec<&str> {
    let mut all = Vec::new();
    while let Some(first) = line.chars().next() {
        let is_word = |c: char| !c.is_whitespace() && !"\"'{}[](),=:#".contains(c);
        let mut is_escaped = false;
        let closes = |c: char| {
            let closes = c == first && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            closes
        };
        let length = match first {
            _ if ["#", "//", "/*"].iter().any(|start| line.starts_with(start)) => break,
            '"' | '\'' => line[1..].find(closes).map_or(line.len(), |end| end + 2),
            _ if is_word(first) => line.find(|c| !is_word(c)).unwrap_or(line.len()),
            _ => first.len_utf8(),
        };
        all.push(&line[..length]);
        line = &line[length..];
    }
    all
}

fn without_spaces(line: &str) -> String {
    line.split_whitespace().collect()
}

/// `hide` takes the name before a value, and the value, and gives what may be shown of it.
pub fn diff(edited: &Edited, hide: &dyn Fn(&str, &str) -> String) -> Vec<String> {
    let before: Vec<_> = edited.before.as_deref().unwrap_or_default().lines().collect();
    let after: Vec<_> = edited.after.lines().collect();
    // Lines in which only the equals sign has moved are no change.
    let bare = [&before, &after].map(|lines| lines.iter().map(|line| without_spaces(line)).collect::<Vec<_>>());
    let [old, new] = bare.each_ref().map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
    let lines = TextDiff::from_slices(&old, &new);
    let is_code = is_hcl(&edited.path);
    let mut shown = Vec::new();
    for hunk in lines.unified_diff().context_radius(0).iter_hunks() {
        let side = |tag: ChangeTag| -> Vec<&str> {
            let own = hunk.iter_changes().filter(|change| change.tag() == tag);
            own.filter_map(|change| change.old_index().map(|at| before[at]).or(change.new_index().map(|at| after[at])))
                .collect()
        };
        let removed = side(ChangeTag::Delete);
        let added = side(ChangeTag::Insert);
        let [in_removed, in_added] =
            [&removed, &added].map(|lines| lines.iter().flat_map(|line| tokens(line)).collect::<HashSet<_>>());
        let unchanged = &in_removed & &in_added;
        shown.push(hunk.header().to_string());
        for (mark, lines) in [('-', removed), ('+', added)] {
            shown.extend(
                lines.iter().map(|line| format!("{mark}{}", masked(line, &unchanged, is_code, hide).trim_end())),
            );
        }
    }
    shown
}

/// Outside a plain line of code, as in YAML or a heredoc, a word with no quotes may be a value too.
fn masked(line: &str, unchanged: &HashSet<&str>, is_code: bool, hide: &dyn Fn(&str, &str) -> String) -> String {
    let all = tokens(line);
    let is_plain_code = is_code && (line.contains(" = ") || line.trim_end().ends_with('{'));
    let mut name = "";
    let mut shown = String::new();
    for (at, token) in all.iter().enumerate() {
        let next = all[at + 1..].iter().find(|next| !next.trim().is_empty());
        let inner = token.trim_matches(['"', '\'']);
        let quote = if inner.len() < token.len() { &token[..1] } else { "" };
        let is_value = !quote.is_empty() || (!is_plain_code && token.contains(char::is_alphanumeric));
        if matches!(next, Some(&("=" | ":")))
            && token.contains(char::is_alphanumeric)
            && (is_plain_code || !quote.is_empty() || name.is_empty())
        {
            name = inner;
            shown += token;
        } else if is_value {
            shown += &format!(
                "{quote}{}{quote}",
                if unchanged.contains(token) { LEFT_OUT.into() } else { hide(name, inner) }
            );
        } else {
            shown += token;
        }
    }
    shown
}
