//! What `accept` did, as the text of a pull request. Users' text stands only in code spans and blocks.

use rules::repair::Task;
use rules::{Location, counted, shortened};

use crate::markdown::{MAX_BYTES, fence, span};
use crate::text::{Style, clean};

const LINES_SHOWN: usize = 25;
const DIFF_LINES_SHOWN: usize = 200;

pub struct PullRequest<'a> {
    pub state: &'a Location,
    /// Those that were taken in, and those that were left.
    pub tasks: Vec<&'a Task>,
    pub diff: &'a str,
    /// Whole sentences of tfwarden's own.
    pub proof: &'a str,
    /// What the plan would still change.
    pub still_planned: &'a [&'a str],
}

pub fn what_an_apply_does(task: &Task) -> Option<&'static str> {
    let undoes = task.next_apply_undoes.filter(|_| task.reason.is_some())?;
    Some(if undoes { "The next apply would undo it." } else { "An apply leaves it as it is." })
}

fn block<'a>(kind: &str, lines: impl IntoIterator<Item = &'a str>, most: usize) -> String {
    let mut lines: Vec<_> = lines.into_iter().map(|line| shortened(&clean(line), 200)).collect();
    let rest = lines.len().saturating_sub(most);
    lines.truncate(most);
    lines.extend((rest > 0).then(|| format!("And {}.", counted(rest, "more line"))));
    let body = lines.join("\n");
    format!("{0}{kind}\n{body}\n{0}\n\n", fence(&body, 3))
}

fn section(task: &Task) -> String {
    let mut text = span(&task.address);
    if let Some(actor) = &task.actor {
        text.extend(actor.who.iter().map(|who| format!(", changed by {}", span(who))));
        text.extend(actor.call.iter().map(|call| format!(" with {}", span(call))));
        text.extend(actor.when.iter().map(|when| format!(" at {when}")));
    }
    let changes: Vec<_> = task.changes.iter().map(|change| Style::default().change(change)).collect();
    text += &format!("\n\n{}", block("diff", changes.iter().map(String::as_str), LINES_SHOWN));
    text.extend(task.reason.iter().map(|reason| block("text", reason.split_inclusive(". "), LINES_SHOWN)));
    text.extend(what_an_apply_does(task).map(|sentence| format!("**{sentence}**\n\n")));
    text
}

impl PullRequest<'_> {
    /// What an apply would undo comes first, so that it is never among what does not fit.
    pub fn markdown(&self) -> String {
        let mut text = format!("### Drift in {}\n\n#### Proof\n\n{}\n\n", span(&self.state.to_string()), self.proof);
        if !self.still_planned.is_empty() {
            text += &block("text", self.still_planned.iter().copied(), LINES_SHOWN);
        }
        let diff = if self.diff.is_empty() {
            String::new()
        } else {
            format!("#### The edits\n\n{}", block("diff", self.diff.lines(), DIFF_LINES_SHOWN))
        };
        let (mut left, taken): (Vec<&Task>, Vec<&Task>) = self.tasks.iter().partition(|task| task.reason.is_some());
        left.sort_by_key(|task| task.next_apply_undoes != Some(true));
        for (heading, tasks) in [("Left out of the code", left), ("Taken into the code", taken)] {
            text.extend(tasks.first().map(|_| format!("#### {heading}\n\n")));
            for (shown, section) in tasks.iter().map(|task| section(task)).enumerate() {
                if text.len() + section.len() + diff.len() > MAX_BYTES {
                    text += &format!("And {} more. Run `tfwarden accept` to see all.\n\n", tasks.len() - shown);
                    break;
                }
                text += &section;
            }
        }
        if self.tasks.iter().any(|task| task.actor.is_none()) {
            text += "Who made a change is known only to a deployment that reads CloudTrail.\n\n";
        }
        text + &diff
    }
}
