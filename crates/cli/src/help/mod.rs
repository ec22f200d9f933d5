//! `--help` and `help`: the commands in groups, their examples, and the runbook's entries.

use anyhow::{Result, bail};
use clap::CommandFactory;

use crate::args::Cli;

const EXAMPLES: &str = include_str!("examples.txt");
const RUNBOOK: &str = include_str!("../../../../docs/runbook.md");

const GROUPS: [(&str, &[&str]); 7] = [
    ("Most people need these", &["drift", "status", "revert", "accept", "review"]),
    ("Working the backlog", &["ack", "defer", "mute", "scan", "report", "adopt"]),
    ("In a pipeline", &["plan", "record", "roots", "targets"]),
    ("States and locks", &["history", "restore", "check", "diff", "inspect", "locks", "reap"]),
    ("Across states", &["audit", "owner", "blame", "inventory"]),
    ("Setting up", &["init", "drill", "doctor", "completions"]),
    ("Learning more", &["help"]),
];

const NOTES: &str = "A STATE is a file, - for standard input, or a URL: s3://BUCKET/KEY, gs://BUCKET/KEY or az://CONTAINER/KEY.\n\
    Exit codes: 0 nothing found, 1 error, 2 findings, 3 nothing found but something could not be checked.";

pub fn command() -> clap::Command {
    let command = Cli::command();
    let mut listing = String::new();
    for (heading, names) in GROUPS {
        listing += &format!("{heading}:\n");
        for one in names.iter().filter_map(|name| command.find_subcommand(name)) {
            listing += &format!("  {:12} {}\n", one.get_name(), one.get_about().cloned().unwrap_or_default());
        }
        listing += "\n";
    }
    let template = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}Options:\n{{options}}\n\n{NOTES}\n");
    command.help_template(template).mut_subcommands(|one| {
        let examples = examples(one.get_name());
        one.after_help(format!("Examples:\n{examples}"))
    })
}

/// An example is a paragraph: a comment, and a command.
fn examples(name: &str) -> String {
    let is_its = |example: &&str| example.lines().last().and_then(|line| line.split(' ').nth(1)) == Some(name);
    let lines = EXAMPLES.split("\n\n").filter(is_its).flat_map(str::lines);
    lines.map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

pub fn about(topic: Option<&str>) -> Result<String> {
    let mut command = command();
    command.build();
    let Some(topic) = topic.map(|topic| topic.trim().to_lowercase()) else {
        return Ok(command.render_help().to_string());
    };
    if let Some(one) = command.find_subcommand_mut(&topic) {
        return Ok(one.render_help().to_string());
    }
    let kind = topic.replace('-', "_");
    let entries = || RUNBOOK.split("\n### `").skip(1).filter_map(|entry| entry.split_once("`\n"));
    match entries().find(|(name, _)| *name == kind) {
        Some((_, text)) => Ok(format!("{kind}\n{}", text.split("\n## ").next().unwrap_or(text))),
        None => bail!(
            "{} is no command, and no kind of finding. The kinds are {}",
            render::clean(&topic),
            entries().map(|(name, _)| name).collect::<Vec<_>>().join(", ")
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group_and_has_an_example_and_describes_its_arguments() {
        for one in command().get_subcommands() {
            let name = one.get_name();
            assert_eq!(GROUPS.iter().filter(|(_, names)| names.contains(&name)).count(), 1, "{name}");
            assert!(!examples(name).is_empty(), "{name}");
            for argument in one.get_arguments() {
                assert!(argument.get_help().is_some(), "{name} {}", argument.get_id());
            }
        }
    }
}
