//! Alerts as Slack messages, sent directly or through Amazon Q.
//!
//! Users' text goes only into `plain_text` objects and preformatted rich text, which Slack never parses for mentions
//! or links. Where markup is unavoidable it is escaped.

use std::collections::BTreeMap;

use rules::alert::Alert;
use rules::steps::NextStep;
use rules::{Finding, Severity, counted, shortened};
use serde_json::{Value, json};

use crate::email::email;
use crate::lead::{context, label, more, summary_lines, what_happened, what_to_do};
use crate::text::{clean, clean_lines, details_in_an_alert};

/// Each takes up to three of a message's 50 blocks.
const FINDINGS_SHOWN: usize = 8;

fn plain(text: &str, max: usize) -> Value {
    json!({"type": "plain_text", "text": escaped(text, max), "emoji": false})
}

/// At most `max` characters after escaping, and never cut inside an entity.
fn escaped(text: &str, max: usize) -> String {
    let mut out = String::new();
    for c in text.chars() {
        let piece = match c {
            '&' => "&amp;".into(),
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            _ => String::from(c),
        };
        if out.len() + piece.len() + '…'.len_utf8() > max {
            return out + "…";
        }
        out += &piece;
    }
    if out.trim().is_empty() { "-".into() } else { out }
}

fn mark(finding: &Finding) -> &'static str {
    match finding.severity {
        _ if finding.is_good_news() => "✅",
        Severity::Critical => "🔴",
        Severity::Warning => "🟠",
        Severity::Info => "🔵",
    }
}

fn rich(kind: &str, text: &str) -> Value {
    json!({"type": format!("rich_text_{kind}"), "elements": [{"type": "text", "text": text}]})
}

fn blocks(finding: &Finding) -> Vec<Value> {
    let heading = format!("{} {}", mark(finding), clean(finding.address.as_ref().unwrap_or(&finding.state)));
    let mut parts = Vec::new();
    let facts = shortened(&details_in_an_alert(finding).join("\n"), 1200);
    parts.extend((!facts.is_empty()).then(|| rich("preformatted", &facts)));
    let url = finding.code.as_ref().and_then(|code| code.url.as_ref()).filter(|url| url.starts_with("https://"));
    let link = |url: &String| json!({"type": "link", "url": url, "text": "Open the code"});
    parts.extend(url.map(|url| json!({"type": "rich_text_section", "elements": [link(url)]})));
    // A command that was cut short could do something else, so a long one is left out.
    for NextStep { purpose, command, .. } in
        finding.next_steps.iter().filter(|step| step.to_string().len() < 900).take(4)
    {
        parts.push(rich("section", &clean(purpose)));
        parts.extend(
            command
                .as_ref()
                .map(|command| rich("preformatted", &command.split('\n').map(clean).collect::<Vec<_>>().join("\n"))),
        );
    }
    let mut blocks =
        vec![json!({"type": "section", "text": plain(&format!("{heading}\n{}", clean(&finding.message)), 1500)})];
    blocks.extend((!parts.is_empty()).then(|| json!({"type": "rich_text", "elements": parts})));
    blocks.push(json!({"type": "context", "elements": [plain(&clean(&context(finding)), 1500)]}));
    blocks
}

/// The states of the findings that are not shown, the worst first, so that everyone can see whether theirs is among them.
fn other_states(rest: &[Finding]) -> Option<Value> {
    let mut counts = BTreeMap::<&str, usize>::new();
    rest.iter().for_each(|finding| *counts.entry(&finding.state).or_default() += 1);
    let line = |finding: &Finding| {
        let count = counts.remove(finding.state.as_str())?;
        Some(format!("{} {}: {}", mark(finding), clean(&finding.state), counted(count, "finding")))
    };
    let lines: Vec<_> = rest.iter().filter_map(line).collect();
    let list = rich("preformatted", &shortened(&lines.join("\n"), 2900));
    (!lines.is_empty()).then(|| json!({"type": "rich_text", "elements": [list]}))
}

pub fn slack(alert: &Alert) -> Value {
    let shown = alert.findings.len().min(FINDINGS_SHOWN);
    let header = format!("{} {}", alert.findings.first().map_or("", mark), clean(&what_happened(alert)));
    let mut all = vec![
        json!({"type": "header", "text": plain(&header, 150)}),
        json!({"type": "section", "text": plain(&clean(&what_to_do(alert)), 1500)}),
    ];
    let summary = shortened(&clean_lines(&summary_lines(alert)), 2900);
    all.extend((!summary.is_empty()).then(|| json!({"type": "rich_text", "elements": [rich("section", &summary)]})));
    all.extend(alert.findings[..shown].iter().flat_map(blocks));
    all.extend(more(alert, shown).map(|more| json!({"type": "section", "text": plain(&more, 3000)})));
    all.extend(other_states(&alert.findings[shown..]));
    json!({"text": inert(&clean(&alert.title), 300), "blocks": all, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
}

/// For when Slack refuses the blocks.
pub fn slack_plain(alert: &Alert) -> Value {
    json!({"text": inert(&email(alert), 4000), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
}

/// For text that Slack will parse. A zero-width space keeps a name from being a mention and an address from being a link.
fn inert(text: &str, max: usize) -> String {
    let broken =
        text.replace('@', "@\u{200b}").replace("://", "\u{200b}://").replace("www.", "www\u{200b}.").replace('`', "'");
    escaped(&broken, max)
}

/// A command that had to be altered could do something else, so it is left out.
fn q_step(step: &NextStep) -> Option<String> {
    let purpose = &clean(&step.purpose);
    let Some(command) = &step.command.as_deref().map(clean) else { return Some(inert(purpose, usize::MAX)) };
    let code = escaped(command, usize::MAX);
    let harmless = inert(command, usize::MAX).replace("s3\u{200b}://", "s3://") == code;
    harmless.then(|| format!("{}: `{code}`", inert(purpose, usize::MAX)))
}

/// The custom notification format of Amazon Q Developer in chat applications.
pub fn amazon_q(alert: &Alert) -> Value {
    let shown = alert.findings.len().min(FINDINGS_SHOWN);
    let paragraph = |finding: &Finding| {
        let subject = finding.address.as_ref().unwrap_or(&finding.state);
        let lines = [clean(&format!("{subject} ({})", label(finding))), clean(&finding.message)]
            .into_iter()
            .chain(details_in_an_alert(finding));
        format!("{}\n```{}```", mark(finding), inert(&lines.collect::<Vec<_>>().join("\n"), 900))
    };
    let lead = [what_happened(alert), what_to_do(alert)].map(|line| inert(&clean(&line), 250));
    let summary = alert.summary.as_ref().map(|_| format!("```{}```", inert(&clean_lines(&summary_lines(alert)), 600)));
    let description: Vec<_> = lead
        .into_iter()
        .chain(summary)
        .chain(alert.findings[..shown].iter().map(paragraph))
        .chain(more(alert, shown))
        .collect();
    let next = alert.findings[..shown].iter().flat_map(|finding| &finding.next_steps).filter_map(q_step);
    json!({
        "version": "1.0",
        "source": "custom",
        "id": alert.id,
        "content": {
            "textType": "client-markdown",
            "title": inert(&clean(&alert.title), 250),
            "description": description.join("\n"),
            "nextSteps": next.filter(|step| step.len() <= 350).take(5).collect::<Vec<_>>(),
        },
    })
}
