//! How `revert`, `accept` and `adopt` show what they do.

use render::{clean, what_an_apply_does};
use rules::mask::Secrets;
use rules::repair::{Task, TaskOutcome};
use rules::{Change, Report, counted};
use tfcode::edit::Edited;

use crate::output::style;

/// A command's own headings.
#[derive(Clone, Copy)]
pub struct Words {
    pub planned: &'static str,
    pub done: &'static str,
}

impl Words {
    fn heading(self, outcome: TaskOutcome) -> &'static str {
        match outcome {
            TaskOutcome::Planned => self.planned,
            TaskOutcome::Done => self.done,
            TaskOutcome::Refused => "Refused",
            TaskOutcome::Failed => "Failed",
        }
    }
}

/// `accept` moves the code the way that the cloud went, so its tasks have only the drift.
fn shown_changes(task: &Task) -> &[Change] {
    if task.makes.is_empty() { &task.changes } else { &task.makes }
}

pub fn listed<'a>(tasks: impl IntoIterator<Item = &'a Task>, words: Words) -> String {
    tasks.into_iter().map(|task| entry(words.heading(task.outcome), task)).collect()
}

/// The changes that count as no drift.
pub fn left(tasks: &[Task]) -> String {
    tasks.iter().map(|task| entry("Left", task)).collect()
}

fn entry(heading: &str, task: &Task) -> String {
    let mut lines = vec![format!("{heading}: {}", clean(&task.address))];
    lines.extend(shown_changes(task).iter().map(|change| format!("    {}", style().change(change))));
    if let Some(reason) = &task.reason {
        lines.push(format!("  {}", clean(reason)));
        lines.extend(what_an_apply_does(task).map(|sentence| format!("  {sentence}")));
        lines.extend(task.next_steps.iter().flat_map(|step| style().step(step, "  ")));
    }
    lines.join("\n") + "\n\n"
}

/// What could not be read, and a line that sums up.
pub fn ending(tasks: &[Task], report: &Report, words: Words) -> String {
    let part = |outcome: TaskOutcome| {
        let such = tasks.iter().filter(|task| task.outcome == outcome);
        let count: usize = such.map(|task| shown_changes(task).len().max(1)).sum();
        (count > 0).then(|| format!("{} {}", counted(count, "change"), words.heading(outcome).to_lowercase()))
    };
    let all = [TaskOutcome::Planned, TaskOutcome::Done, TaskOutcome::Refused, TaskOutcome::Failed];
    let parts: Vec<_> = all.into_iter().filter_map(part).collect();
    let parts = if parts.is_empty() { "No drift to act on".into() } else { parts.join(", ") };
    let unchecked = report.findings.iter().filter(|finding| finding.kind == rules::Kind::Unchecked);
    format!("{}{parts}; {} checked.\n", style().findings(unchecked), counted(report.summary.checked, "resource"))
}

pub fn diff(path: &str, edited: &Edited, secrets: &Secrets) -> String {
    let lines = tfcode::edit::diff(edited, &|name, text| secrets.hide_in_code(name, text));
    let body: String = lines.iter().map(|line| clean(line) + "\n").collect();
    format!("--- {0}\n+++ {0}\n{body}\n", clean(path))
}
