//! An alert as an email.

use rules::alert::Alert;
use rules::{Finding, counted};

use crate::lead::{label, level, summary_lines, what_happened, what_to_do};
use crate::text::{Style, clean, clean_lines};

/// Past this, each finding gets one line, which keeps the whole within what SNS takes.
const BYTES_IN_FULL: usize = 50_000;

/// SNS takes a subject of under 100 printable ASCII characters.
pub fn subject(alert: &Alert) -> String {
    let text = match alert.is_good_news() {
        true => format!("{} [tfwarden]", alert.title),
        false => format!("[tfwarden {}] {}", alert.severity, alert.title),
    };
    text.chars().map(|c| if c == ' ' || c.is_ascii_graphic() { c } else { '?' }).take(99).collect()
}

/// It names every finding of the alert.
pub fn email(alert: &Alert) -> String {
    let mut bytes = 0;
    let fits = |finding: &&Finding| {
        bytes += Style::default().findings([*finding]).len();
        bytes <= BYTES_IN_FULL
    };
    let (in_full, rest) = alert.findings.split_at(alert.findings.iter().take_while(fits).count());
    let summary = if alert.summary.is_some() { clean_lines(&summary_lines(alert)) + "\n\n" } else { String::new() };
    let mut text = format!(
        "{}\n{}\n\n{summary}{}",
        clean(&what_happened(alert)),
        clean(&what_to_do(alert)),
        Style::default().findings(in_full)
    );
    if !rest.is_empty() {
        text += &format!("And {}, which tfwarden status shows in full:\n", counted(rest.len(), "more finding"));
        for finding in rest {
            let level = level(finding).to_uppercase();
            let address = finding.address.as_deref().unwrap_or_default();
            text +=
                &(clean(&format!("  {level:8} {}  {}  {address}  [{}]", label(finding), finding.state, finding.id))
                    + "\n");
        }
    }
    let unknown = alert.findings.iter().filter(|finding| finding.has_an_unknown_author()).count();
    if unknown > 0 {
        text += &format!("The author of {} is unknown.\n", counted(unknown, "change"));
    }
    text + &format!("Alert {} at {:.0}\n", alert.id, alert.time)
}
