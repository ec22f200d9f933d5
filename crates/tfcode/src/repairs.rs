//! Rewrites what Terraform reads and the parser refuses. Every byte keeps its offset, so edits still fit the real text.

use std::collections::HashMap;
use std::ops::Range;

/// The parser's limits are 64 conditionals and 128 operators.
const LONGEST_CHAIN: usize = 50;
const MAX_NESTING: usize = 200;

/// What stands between a pair of brackets.
#[derive(Default)]
struct Level {
    is_object: bool,
    /// Where the item at hand starts, and where its value does.
    item: Option<usize>,
    value: Option<usize>,
    /// The end of its last word.
    end: usize,
    operators: Vec<Range<usize>>,
    /// The earlier items of an object, by their keys.
    items: HashMap<String, Range<usize>>,
}

struct Scanner<'t> {
    text: &'t str,
    repaired: Vec<u8>,
}

/// `None` if nothing in it needs repair.
pub fn repaired(text: &str) -> Option<String> {
    let mut scanner = Scanner { text, repaired: text.into() };
    scanner.level(0, false, true, 0)?;
    String::from_utf8(scanner.repaired).ok().filter(|repaired| repaired != text)
}

/// An argument may be called `for` too.
fn starts_a_loop(text: &str) -> bool {
    let is_a_name = |text: &str| text.starts_with(|c: char| c.is_alphabetic() || c == '_');
    after_space(text).strip_prefix("for").is_some_and(|rest| after_space(rest) != rest && is_a_name(after_space(rest)))
}

impl Scanner<'_> {
    fn blank(&mut self, range: Range<usize>) {
        self.repaired[range].fill(b' ');
    }

    /// Reads up to the closing bracket, and returns the offset after it.
    fn level(&mut self, mut at: usize, is_object: bool, ends_at_lines: bool, depth: usize) -> Option<usize> {
        let text = self.text;
        let mut level = Level { is_object, ..Level::default() };
        while let Some(first) = text[at..].chars().next().filter(|_| depth < MAX_NESTING) {
            let rest = &text[at..];
            let start = at;
            at += first.len_utf8();
            match first {
                '#' | '/' if first == '#' || rest.starts_with("//") => {
                    at = start + rest.find('\n').unwrap_or(rest.len());
                    self.blank(start..at);
                }
                '/' if rest.starts_with("/*") => {
                    at = start + rest.find("*/")? + 2;
                    self.blank(start..at);
                }
                ')' | ']' | '}' => break,
                ',' => self.end_item(&mut level, at),
                '\n' if ends_at_lines => self.end_item(&mut level, start),
                // Terraform allows a line break anywhere within brackets, and the parser only in some places.
                '\r' | '\n' if !ends_at_lines => self.blank(start..at),
                _ if first.is_whitespace() => {}
                '=' | ':' if ends_at_lines && level.value.is_none() && !rest.starts_with("==") => {
                    level.value = Some(at)
                }
                _ => {
                    at = self.word(start, first, &mut level, ends_at_lines, depth)?;
                    level.item.get_or_insert(start);
                    level.end = at;
                }
            }
        }
        self.end_item(&mut level, at.saturating_sub(1));
        (depth < MAX_NESTING).then_some(at)
    }

    fn word(
        &mut self,
        start: usize,
        first: char,
        level: &mut Level,
        ends_at_lines: bool,
        depth: usize,
    ) -> Option<usize> {
        let rest = &self.text[start..];
        let next = start + first.len_utf8();
        match first {
            '"' => self.quoted(next, depth),
            '<' if rest.starts_with("<<") => self.heredoc(start, depth),
            '{' if starts_a_loop(&rest[1..]) => self.level(next, false, false, depth + 1),
            '{' => self.level(next, !ends_at_lines || level.value.is_some(), true, depth + 1),
            '(' | '[' => self.level(next, false, false, depth + 1),
            _ => {
                let operator = ["||", "&&", "? ", ": ", "+ "].into_iter().find(|operator| rest.starts_with(operator));
                let Some(operator) = operator else { return Some(next) };
                level.operators.push(start..start + operator.len());
                Some(start + operator.len())
            }
        }
    }

    fn quoted(&mut self, mut at: usize, depth: usize) -> Option<usize> {
        loop {
            at += self.text[at..].find(['"', '\\', '$', '%'])?;
            let rest = &self.text[at..];
            at = match rest.as_bytes() {
                [b'"', ..] => return Some(at + 1),
                [b'\\', next, ..] if next.is_ascii() => at + 2,
                [a, b, b'{', ..] if a == b => at + 3,
                [_, b'{', ..] => self.level(at + 2, false, false, depth + 1)?,
                _ => at + 1,
            };
        }
    }

    /// The parser ends a heredoc at any line that starts with its delimiter, so such a one gets another delimiter.
    fn heredoc(&mut self, start: usize, depth: usize) -> Option<usize> {
        let (opening, body) = self.text[start..].split_once('\n')?;
        let delimiter = opening.trim_start_matches(['<', '-']).trim_end();
        let mut at = start + opening.len() + 1;
        let mut lines = Vec::new();
        for line in body.split_inclusive('\n') {
            if line.trim() != delimiter {
                lines.push(line.trim_start());
                at += line.len();
                continue;
            }
            let places = [start + opening.find(delimiter)?, at + line.find(delimiter)?];
            if lines.iter().any(|line| line.starts_with(delimiter)) && delimiter.is_ascii() {
                let mut others = (b'A'..=b'Z').map(|letter| char::from(letter).to_string().repeat(delimiter.len()));
                let other = others.find(|other| !lines.iter().any(|line| line.starts_with(other)))?;
                places.iter().for_each(|at| self.repaired[*at..at + other.len()].copy_from_slice(other.as_bytes()));
            }
            self.template(start + opening.len()..at, depth)?;
            return Some(places[1] + delimiter.len());
        }
        None
    }

    /// Reads the interpolations and directives in a heredoc's text.
    fn template(&mut self, Range { start: mut at, end }: Range<usize>, depth: usize) -> Option<()> {
        while let Some(offset) = self.text.get(at..end).and_then(|rest| rest.find(['$', '%'])) {
            at += offset;
            at = match &self.text.as_bytes()[at..] {
                [a, b, b'{', ..] if a == b => at + 3,
                [_, b'{', ..] => self.level(at + 2, false, false, depth + 1)?,
                _ => at + 1,
            };
        }
        Some(())
    }

    /// `end` takes in the item's comma, if it has one.
    fn end_item(&mut self, level: &mut Level, end: usize) {
        let operators = std::mem::take(&mut level.operators);
        let value = level.value.take();
        let Some(start) = level.item.take() else { return };
        if operators.len() > LONGEST_CHAIN {
            self.unchain(value.map_or(start, |value| value + 1)..level.end, &operators);
        }
        // Of two items with one key, the last wins.
        if let Some(value) = value.filter(|value| level.is_object && *value > start) {
            let key = self.text[start..value - 1].trim().to_string();
            let earlier = level.items.insert(key, start..end.max(level.end)).unwrap_or_default();
            self.repaired[earlier].iter_mut().filter(|byte| !b"\r\n".contains(byte)).for_each(|byte| *byte = b' ');
        }
    }

    /// The operands become the arguments of a function whose result is never known. They stay, so what they refer to is seen.
    fn unchain(&mut self, whole: Range<usize>, operators: &[Range<usize>]) {
        let mut call = b"uuid(".to_vec();
        let mut from = whole.start;
        for operator in operators.iter().filter(|operator| whole.contains(&operator.start)) {
            call.extend(self.repaired[from..operator.start].trim_ascii());
            call.push(b',');
            from = operator.end;
        }
        call.extend(&self.repaired[from.min(whole.end)..whole.end]);
        call.push(b')');
        if call.len() <= whole.len() {
            call.resize(whole.len(), b' ');
            self.repaired[whole].copy_from_slice(&call);
        }
    }
}

/// Within brackets, line breaks and comments may stand between any two words.
pub fn after_space(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.as_bytes() {
            [b'/', b'*', ..] => "*/",
            [b'/', b'/', ..] | [b'#', ..] => "\n",
            _ => return text,
        };
        text = text.split_once(end).map_or("", |(_, after)| after);
    }
}
