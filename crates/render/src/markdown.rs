//! A plan's review as a comment or a job summary. Users' text stands only in code spans and blocks.

use rules::finding::headline;
use rules::{Finding, Report, counted, shortened};

use crate::lead::level;
use crate::text::{Style, clean, details};

/// A comment on GitHub takes 65,536 characters. Job summaries, and GitLab, take more.
pub(crate) const MAX_BYTES: usize = 60_000;
const LINES_SHOWN: usize = 25;
/// By which a workflow finds its earlier comment.
const MARKER: &str = "<!-- tfwarden review -->";

/// One backtick more than the longest run of them in the text.
pub(crate) fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

pub(crate) fn span(text: &str) -> String {
    let text = shortened(&clean(text), 300);
    format!("{0} {text} {0}", fence(&text, 1))
}

fn section(finding: &Finding) -> String {
    let subject = span(finding.address.as_ref().unwrap_or(&finding.state));
    let mut lines = details(finding);
    let rest = lines.len().saturating_sub(LINES_SHOWN);
    lines.truncate(LINES_SHOWN);
    lines.extend((rest > 0).then(|| format!("And {}.", counted(rest, "more line"))));
    lines.extend(finding.next_steps.iter().map(ToString::to_string));
    let all = [&finding.message].into_iter().chain(&lines);
    let body = all.map(|line| shortened(&clean(line), 700)).collect::<Vec<_>>().join("\n");
    let fence = fence(&body, 3);
    format!("**{}** ({}) {subject}\n\n{fence}diff\n{body}\n{fence}\n\n", headline(finding), level(finding))
}

/// The worst come first, and those that don't fit are counted.
pub fn markdown(report: &Report) -> String {
    let mut findings: Vec<_> = report.findings.iter().collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let summary = Style::default().summary(report.summary, &report.findings);
    let mut text = format!("{MARKER}\n### tfwarden review\n\n{summary}\n");
    for (shown, section) in findings.iter().map(|finding| section(finding)).enumerate() {
        if text.len() + section.len() > MAX_BYTES {
            let rest = counted(findings.len() - shown, "more finding");
            return text + &format!("And {rest}. Run `tfwarden review` to see all.\n");
        }
        text += &section;
    }
    text
}
