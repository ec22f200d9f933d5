//! Suggested commands. Every word is quoted, so text from a state can't become part of the command.

use crate::config::StateSettings;

/// Whether printing `c` could move the cursor or reorder the text around it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

pub fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@%+,".contains(c);
    if word.contains(is_control) {
        // Printed text loses its control characters, which would make this name something else.
        let escaped = word.chars().map(|c| match c {
            _ if is_control(c) || c == '\'' || c == '\\' => {
                c.to_string().bytes().map(|b| format!("\\x{b:02x}")).collect()
            }
            _ => c.to_string(),
        });
        format!("$'{}'", escaped.collect::<String>())
    } else if !word.is_empty() && word.chars().all(plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub fn command(words: &[&str]) -> String {
    words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

/// A step that runs the state's own tool, in its directory and workspace.
pub fn terraform(purpose: &str, settings: &StateSettings, arguments: &[&str]) -> String {
    let enter = settings.directory.as_ref().map(|directory| format!("cd {} && ", quoted(directory)));
    let workspace = settings.workspace.as_ref().map(|name| format!("TF_WORKSPACE={} ", quoted(name)));
    let tool = settings.command.as_deref().unwrap_or("terraform");
    format!("{purpose}: {}{}{tool} {}", enter.unwrap_or_default(), workspace.unwrap_or_default(), command(arguments))
}

pub fn tfwarden(purpose: &str, arguments: &[&str]) -> String {
    format!("{purpose}: tfwarden {}", command(arguments))
}

/// A step's words and its command, if it has one. Steps without a command hold no colon.
pub fn split(step: &str) -> (&str, Option<&str>) {
    step.split_once(": ").map_or((step, None), |(purpose, command)| (purpose, Some(command)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_words_stay_single_words() {
        let words = ["a b", "it's", "$(id)", "`id`", "x[\"k\"]", "", "a;b", "!!", "*", "~"];
        assert_eq!(shlex::split(&command(&words)).unwrap(), words);
        assert_eq!(quoted("a\n'b"), r"$'a\x0a\x27b'");
    }
}
