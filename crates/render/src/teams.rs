//! An alert as an Adaptive Card for Microsoft Teams. Users' text goes only into text runs, which are never Markdown.

use rules::alert::Alert;
use rules::steps::NextStep;
use rules::{Finding, Severity, shortened};
use serde_json::{Value, json};

use crate::lead::{context, more, summary_lines, what_happened, what_to_do};
use crate::text::{clean, details_in_an_alert};

const FINDINGS_SHOWN: usize = 8;
/// Teams takes about 28 KB, and fails only after it has answered that all is well.
const MAX_BYTES: usize = 26_000;

fn line(text: &str, max: usize, mut style: Value) -> Value {
    (style["type"], style["text"]) = ("TextRun".into(), shortened(&clean(text), max).into());
    json!({"type": "RichTextBlock", "spacing": "Small", "inlines": [style]})
}

fn colour(finding: &Finding) -> &'static str {
    match finding.severity {
        _ if finding.is_good_news() => "Good",
        Severity::Critical => "Attention",
        Severity::Warning => "Warning",
        Severity::Info => "Accent",
    }
}

fn container(finding: &Finding) -> Value {
    let code = |text: &str| line(text, 900, json!({"fontType": "Monospace"}));
    let subject = finding.address.as_ref().unwrap_or(&finding.state);
    let mut items = vec![
        line(subject, 300, json!({"weight": "Bolder", "color": colour(finding)})),
        line(&finding.message, 1000, json!({})),
    ];
    items.extend(details_in_an_alert(finding).iter().take(6).map(|fact| code(&shortened(fact, 300))));
    // A command that was cut short could do something else, so a long one is left out.
    for NextStep { purpose, command, .. } in
        finding.next_steps.iter().filter(|step| step.to_string().len() < 900).take(3)
    {
        items.push(line(purpose, 900, json!({})));
        items.extend(command.iter().flat_map(|command| command.split('\n')).map(code));
    }
    items.push(line(&context(finding), 600, json!({"size": "Small", "isSubtle": true})));
    json!({"type": "Container", "separator": true, "items": items})
}

pub fn teams(alert: &Alert) -> Value {
    let heading =
        json!({"size": "Large", "weight": "Bolder", "color": alert.findings.first().map_or("Default", colour)});
    let mut body = vec![line(&what_happened(alert), 300, heading), line(&what_to_do(alert), 600, json!({}))];
    let mut room = MAX_BYTES.saturating_sub(json!(body).to_string().len());
    let mut fits =
        |element: &Value| room.checked_sub(element.to_string().len() + 1).inspect(|left| room = *left).is_some();
    body.extend(summary_lines(alert).iter().map(|text| line(text, 900, json!({}))).take_while(&mut fits));
    let shown: Vec<_> = alert.findings.iter().take(FINDINGS_SHOWN).map(container).take_while(fits).collect();
    let rest = more(alert, shown.len()).map(|text| line(&text, 200, json!({})));
    body.extend(shown.into_iter().chain(rest));
    json!({"type": "message", "attachments": [{
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": null,
        "content": {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "msteams": {"width": "Full"},
            "body": body,
        },
    }]})
}
