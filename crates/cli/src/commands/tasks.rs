//! How `revert` and `accept` show what they do.

use render::clean;
use rules::repair::{Task, TaskOutcome};
use rules::{Report, counted};

use crate::output::style;

/// `[planned, done]` are the command's words for those.
pub fn listed(tasks: &[Task], [planned, done]: [&str; 2]) -> String {
    let task = |Task { address, outcome, changes, reason, next_steps }: &Task| {
        let heading = match outcome {
            TaskOutcome::Planned => planned,
            TaskOutcome::Done => done,
            TaskOutcome::Refused => "Refused",
            TaskOutcome::Failed => "Failed",
        };
        let mut lines = vec![format!("{heading}: {}", clean(address))];
        lines.extend(changes.iter().map(|change| format!("    {}", style().change(change))));
        lines.extend(reason.iter().map(|reason| format!("  {}", clean(reason))));
        lines.extend(next_steps.iter().filter(|_| reason.is_some()).flat_map(|step| style().step(step, "  ")));
        lines.join("\n") + "\n\n"
    };
    tasks.iter().map(task).collect()
}

/// What could not be read, and a line that sums up.
pub fn ending(tasks: &[Task], report: &Report, [planned, done]: [&str; 2]) -> String {
    let count =
        |wanted: TaskOutcome| tasks.iter().filter(|task| task.outcome == wanted).map(|task| task.changes.len()).sum();
    let counts: [(usize, _); 4] = [
        (count(TaskOutcome::Planned), planned),
        (count(TaskOutcome::Done), done),
        (count(TaskOutcome::Refused), "refused"),
        (count(TaskOutcome::Failed), "failed"),
    ];
    let parts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", counted(*count, "change")));
    let parts = Some(parts.collect::<Vec<_>>().join(", ")).filter(|parts| !parts.is_empty());
    let unchecked = report.findings.iter().filter(|finding| finding.kind == rules::Kind::Unchecked);
    let checked = counted(report.summary.checked, "resource");
    format!("{}{}; {checked} checked.\n", style().findings(unchecked), parts.unwrap_or("No drift to act on".into()))
}
