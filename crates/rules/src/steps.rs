//! Suggested commands. Every word is quoted, so text from a state can't become part of the command.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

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

/// `id` must be one by which the provider has found the object.
pub fn import_block(address: impl fmt::Display, id: &str) -> String {
    format!("import {{\n  to = {address}\n  id = {}\n}}", tfstate::quote(id))
}

/// Something that a person can do about a finding. In JSON it is one string: a sentence, or a few words, a colon and a
/// command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NextStep {
    /// It holds no colon before a space.
    pub purpose: String,
    pub command: Option<String>,
    pub tool: Tool,
}

/// What a step is taken with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    ByHand,
    /// Text to add to the code.
    Code,
    Terraform,
    AwsCli,
    Tfwarden,
    TfwardenRevert,
    TfwardenAccept,
}

impl Tool {
    fn of_tfwarden(subcommand: Option<&str>) -> Self {
        match subcommand {
            Some("revert") => Tool::TfwardenRevert,
            Some("accept") => Tool::TfwardenAccept,
            _ => Tool::Tfwarden,
        }
    }
}

impl NextStep {
    /// `purpose` is a whole sentence.
    pub fn by_hand(purpose: impl Into<String>) -> Self {
        NextStep { purpose: purpose.into(), command: None, tool: Tool::ByHand }
    }

    pub fn run(purpose: &str, tool: Tool, command: String) -> Self {
        NextStep { purpose: purpose.into(), command: Some(command), tool }
    }

    pub fn code(purpose: &str, block: String) -> Self {
        NextStep::run(purpose, Tool::Code, block)
    }

    pub fn tfwarden(purpose: &str, arguments: &[&str]) -> Self {
        NextStep::run(
            purpose,
            Tool::of_tfwarden(arguments.first().copied()),
            format!("tfwarden {}", command(arguments)),
        )
    }

    /// Reads the string that stands for a step in JSON.
    pub fn parse(text: &str) -> Self {
        let Some((purpose, command)) = text.split_once(": ") else { return NextStep::by_hand(text) };
        let mut words = command.split(' ');
        let tool = match (words.next(), words.next()) {
            (Some("aws"), _) => Tool::AwsCli,
            (Some("tfwarden"), subcommand) => Tool::of_tfwarden(subcommand),
            (Some("import" | "moved"), _) => Tool::Code,
            _ => Tool::Terraform,
        };
        NextStep::run(purpose, tool, command.into())
    }
}

impl From<&str> for NextStep {
    fn from(sentence: &str) -> Self {
        NextStep::by_hand(sentence)
    }
}

impl fmt::Display for NextStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.command {
            Some(command) => write!(f, "{}: {command}", self.purpose),
            None => f.write_str(&self.purpose),
        }
    }
}

impl Serialize for NextStep {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for NextStep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| NextStep::parse(&text))
    }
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
