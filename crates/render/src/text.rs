//! Findings for a terminal or an email.

use std::collections::BTreeMap;

use rules::finding::{CodePlace, Related, SecretPlace};
use rules::steps::NextStep;
use rules::{Actor, Change, Finding, Kind, Severity, Status, Summary, counted, shortened, steps};
use serde_json::Value;

use crate::lead::{label, level};

const LISTED: usize = 10;

/// Drops whatever could move the cursor, recolour the terminal or reorder the line.
pub fn clean(text: &str) -> String {
    text.chars().map(|c| if c == '\n' || c == '\t' { ' ' } else { c }).filter(|c| !steps::is_control(*c)).collect()
}

pub(crate) fn clean_lines(lines: &[String]) -> String {
    lines.iter().map(|line| clean(line)).collect::<Vec<_>>().join("\n")
}

pub(crate) fn value(value: &Value) -> String {
    match value {
        Value::Null => "(none)".into(),
        Value::String(text) if text == "(sensitive)" => text.clone(),
        other => shortened(&other.to_string(), 600),
    }
}

pub(crate) fn change(change: &Change) -> String {
    let (sign, values) = match (&change.before, &change.after) {
        (Value::Null, after) => ('+', value(after)),
        (before, Value::Null) => ('-', value(before)),
        (before, after) => ('~', format!("{} -> {}", value(before), value(after))),
    };
    format!("{sign} {}: {}", change.path, change.summary.as_ref().map_or(values, |summary| shortened(summary, 600)))
}

pub(crate) fn actor(actor: &Actor) -> String {
    let parts = [
        actor.source_identity.as_ref().map(|person| format!("by {person}")),
        actor.who.as_ref().map(|who| format!("{} {who}", if actor.source_identity.is_some() { "as" } else { "by" })),
        actor.call.as_ref().map(|call| format!("with {call}")),
        actor.source_ip.as_ref().map(|address| format!("from {address}")),
        actor.when.map(|time| format!("at {time:.0}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn listed(label: &str, items: &[String]) -> Option<String> {
    let more = if items.len() > LISTED { ", and more" } else { "" };
    (!items.is_empty()).then(|| format!("{label}: {}{more}", items[..items.len().min(LISTED)].join(", ")))
}

/// A deployment looks for the author of each change, so its alerts say when it has found none.
pub(crate) fn details_in_an_alert(finding: &Finding) -> Vec<String> {
    let mut lines = details(finding);
    lines.extend(finding.has_an_unknown_author().then(|| "its author is unknown".into()));
    lines
}

/// What a finding says beyond its message, one fact to a line.
pub(crate) fn details(finding: &Finding) -> Vec<String> {
    let versions = finding.version.as_ref().zip(finding.previous_version.as_ref());
    let secret = |one: &SecretPlace| format!("{}: {}", one.address, one.path);
    let moved = |one: &Related| match finding.data_lost {
        true => Some(format!("{} in {} depends on it", one.address.as_ref()?, one.state)),
        false => Some(format!("{} is now {} in {}", one.from.as_ref()?, one.address.as_ref()?, one.state)),
    };
    let mut places: Vec<_> =
        finding.secrets.iter().map(secret).chain(finding.related.iter().filter_map(moved)).collect();
    let facts = [
        finding.actor.as_ref().map(|who| format!("changed {}", actor(who))),
        finding.code.as_ref().map(|CodePlace { file, line, url, outdated, .. }| {
            let doubt = if *outdated { " (outdated: the state has been written since)" } else { "" };
            format!("code {file}:{line}{doubt}{}", url.iter().map(|url| format!(" {url}")).collect::<String>())
        }),
        versions.map(|(version, previous)| format!("version {version}, after {previous}")),
        listed("removed", &finding.removed),
        listed("added", &finding.added),
        match finding.data_lost {
            true => listed("gone with it", &finding.addresses),
            false => listed("resources", &finding.addresses).filter(|_| places.is_empty()),
        },
    ];
    let more = (places.len() > LISTED).then(|| "and more".into());
    places.truncate(LISTED);
    let past = if finding.status == Status::Resolved { "was " } else { "" };
    finding
        .changes
        .iter()
        .map(|one| format!("{past}{}", change(one)))
        .chain(places)
        .chain(more)
        .chain(facts.into_iter().flatten())
        .map(|line| clean(&line))
        .collect()
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub colour: bool,
}

impl Style {
    fn paint(self, code: &str, text: &str) -> String {
        if self.colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }

    pub fn change(self, one: &Change) -> String {
        clean(&change(one))
    }

    /// The command has lines of its own, so that it can be copied.
    pub fn step(self, NextStep { purpose, command, .. }: &NextStep, indent: &str) -> Vec<String> {
        let words = format!("{indent}{}{}", clean(purpose), if command.is_some() { ":" } else { "" });
        let command = command.iter().flat_map(|command| command.split('\n'));
        [words].into_iter().chain(command.map(|line| format!("{indent}  {}", self.paint("36", &clean(line))))).collect()
    }

    fn finding(self, finding: &Finding) -> String {
        let colour = match finding.severity {
            _ if finding.is_good_news() => "32",
            Severity::Critical => "1;31",
            Severity::Warning => "1;33",
            Severity::Info => "36",
        };
        let severity = self.paint(colour, &format!("{:8}", level(finding).to_uppercase()));
        let address = finding
            .address
            .as_ref()
            .map(|address| format!("  {}", self.paint("1", &clean(address))))
            .unwrap_or_default();
        let mut lines = vec![format!(
            "  {severity} {}{address}  {}",
            label(finding),
            self.paint("2", &format!("[{}]", finding.id))
        )];
        lines.push(format!("    {}", clean(&finding.message)));
        lines.extend(details(finding).iter().map(|line| format!("      {line}")));
        lines.extend(finding.next_steps.iter().flat_map(|step| self.step(step, "    ")));
        lines.join("\n") + "\n"
    }

    /// By state, the worst first. Resources that are unchecked for one cause are shown as one.
    pub fn findings<'a>(self, findings: impl IntoIterator<Item = &'a Finding>) -> String {
        let mut states = BTreeMap::<&str, Vec<Finding>>::new();
        for finding in findings {
            let shown = states.entry(&finding.state).or_default();
            let is_unread = |other: &Finding| other.kind == Kind::Unchecked && other.address.is_some();
            match is_unread(finding)
                .then(|| shown.iter_mut().find(|other| is_unread(other) && other.cause == finding.cause))
                .flatten()
            {
                Some(first) => first.addresses.extend(finding.address.clone()),
                None => shown.push(finding.clone()),
            }
        }
        let state = |(state, mut findings): (&str, Vec<Finding>)| {
            findings.sort_by_key(|finding| (finding.kind == Kind::Unchecked, std::cmp::Reverse(finding.severity)));
            for folded in findings.iter_mut().filter(|finding| {
                finding.kind == Kind::Unchecked && finding.address.is_some() && !finding.addresses.is_empty()
            }) {
                folded.message += &format!(" The same goes for {}.", counted(folded.addresses.len(), "other resource"));
            }
            let body: Vec<_> = findings.iter().map(|finding| self.finding(finding)).collect();
            format!("{}\n{}\n", self.paint("1;4", &clean(state)), body.join("\n"))
        };
        states.into_iter().map(state).collect()
    }

    pub fn summary(self, summary: Summary, findings: &[Finding]) -> String {
        let open = findings.iter().filter(|finding| finding.is_counted()).count();
        let found = match (open, summary.checked, summary.unchecked) {
            (0, 0, 1..) => "Nothing was checked".into(),
            (0, ..) => "Nothing found".into(),
            _ => counted(open, "finding"),
        };
        let Summary { checked, unchecked, skipped, ignored } = summary;
        let counts = [(unchecked, "could not be checked"), (skipped, "skipped"), (ignored, "hidden by ignore rules")];
        let rest: String =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect();
        format!("{}. {checked} checked{rest}.\n", self.paint("1", &found))
    }
}
