//! Suggested commands. Every word is quoted, so text from a state can't become part of the command.

use crate::config::StateSettings;
use crate::{Location, Span};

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

/// Something that a person can do about a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NextStep {
    pub purpose: String,
    pub command: Option<String>,
}

impl NextStep {
    /// `purpose` is a whole sentence, with no colon.
    pub fn by_hand(purpose: &'static str) -> Self {
        NextStep { purpose: purpose.into(), command: None }
    }

    pub fn run(purpose: &str, command: String) -> Self {
        NextStep { purpose: purpose.into(), command: Some(command) }
    }

    /// Runs the state's own tool, in its directory and workspace.
    pub fn terraform(purpose: &str, settings: &StateSettings, arguments: &[&str]) -> Self {
        let enter = settings.directory.iter().map(|directory| format!("cd {} && ", quoted(directory)));
        let workspace = settings.workspace.iter().map(|name| format!("TF_WORKSPACE={} ", quoted(name)));
        let prefix: String = enter.chain(workspace).collect();
        let tool = settings.command.as_deref().unwrap_or("terraform");
        let doubt = if settings.may_be_workspace { " (in its workspace, if it has one)" } else { "" };
        let reads_variables = matches!(arguments.first(), Some(&("plan" | "apply")));
        let var_files = settings.var_files.iter().filter(|_| reads_variables);
        let var_files: String = var_files.map(|file| format!(" {}", quoted(&format!("-var-file={file}")))).collect();
        let variables = settings.code.iter().flat_map(|code| &code.checkout.variables).filter(|_| reads_variables);
        let variables = variables.map(|name| name.replace(':', "")).collect::<Vec<_>>().join(", ");
        let missing =
            if variables.is_empty() { variables } else { format!(" (add -var for {variables}, as in the last apply)") };
        NextStep::run(
            &format!("{purpose}{doubt}{missing}"),
            format!("{prefix}{tool} {}{var_files}", command(arguments)),
        )
    }

    pub fn revert(state: &Location, settings: &StateSettings, address: &str) -> Self {
        let (url, table) = (state.to_string(), settings.lock_table.iter().flat_map(|table| ["--lock-table", table]));
        let arguments = ["revert", &url, "--address", address].into_iter().chain(table).chain(["--apply"]);
        NextStep::tfwarden("To revert it with no checkout", &arguments.collect::<Vec<_>>())
    }

    /// Releases a state's lock, whatever the workspace, if it has been idle for so long.
    pub fn reap(purpose: &'static str, state: &Location, settings: &StateSettings, idle: Span) -> Self {
        let (url, idle) = (state.to_string(), idle.to_string().replace(' ', ""));
        let table = settings.lock_table.iter().flat_map(|table| ["--lock-table", table]);
        let arguments = ["reap", &url].into_iter().chain(table).chain(["--older-than", &idle, "--apply"]);
        NextStep::tfwarden(purpose, &arguments.collect::<Vec<_>>())
    }

    pub fn tfwarden(purpose: &'static str, arguments: &[&str]) -> Self {
        NextStep::run(purpose, format!("tfwarden {}", command(arguments)))
    }
}

impl From<NextStep> for String {
    fn from(NextStep { purpose, command }: NextStep) -> String {
        command.map_or(purpose.clone(), |command| format!("{purpose}: {command}"))
    }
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
