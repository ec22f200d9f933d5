//! The first two lines of an alert, for someone who has just been woken: what happened, to what and how bad, and then
//! what to do.

use rules::alert::{Alert, count_of};
use rules::finding::RevertOutcome;
use rules::{Cause, Finding, Kind, Severity, Status, counted};

/// How bad it is, in one word.
pub(crate) fn level(finding: &Finding) -> String {
    if finding.is_good_news() { "resolved".into() } else { finding.severity.to_string() }
}

pub(crate) fn label(finding: &Finding) -> String {
    let status = if matches!(finding.status, Status::New | Status::Known | Status::Resolved) {
        String::new()
    } else {
        format!(" ({})", finding.status)
    };
    format!("{}{status}", finding.kind)
}

pub(crate) fn what_happened(alert: &Alert) -> String {
    let level = if alert.is_good_news() || alert.findings.is_empty() {
        String::new()
    } else {
        format!("{}: ", alert.severity.to_string().to_uppercase())
    };
    let resource = match &alert.findings[..] {
        [Finding { address: Some(address), .. }] => format!(": {address}"),
        all if count_of(all) > alert.states.len() && !alert.title.contains(&counted(count_of(all), "finding")) => {
            format!(" ({})", counted(count_of(all), "finding"))
        }
        _ => String::new(),
    };
    format!("{level}{}{resource}", alert.title)
}

pub(crate) fn what_to_do(alert: &Alert) -> String {
    let Some((worst, rest)) = alert.findings.split_first() else {
        return match &alert.summary {
            Some(summary) if summary.open_findings > 0 || !summary.not_checked.is_empty() => {
                "tfwarden status has the details.".into()
            }
            _ => "There is nothing to do.".into(),
        };
    };
    match rest.iter().all(|other| advice(other) == advice(worst)) {
        true => advice(worst).into(),
        false => format!("Start with {}. {}", worst.address.as_ref().unwrap_or(&worst.state), advice(worst)),
    }
}

fn advice(finding: &Finding) -> &str {
    const NOTHING: &str = "There is nothing to do.";
    let is_info = finding.severity == Severity::Info;
    match finding.kind {
        _ if finding.restored_version.is_some() => "Run a plan before the next apply.",
        _ if finding.is_good_news() => NOTHING,
        Kind::DriftReverted => "Find out who made the change, and why.",
        _ if finding.revert == Some(RevertOutcome::DryRun) => {
            "The change still stands. Revert it, or accept it in the code."
        }
        _ if finding.revert.is_some() => "The change still stands. Find out who is making it, and revert it yourself.",
        _ if finding.code.as_ref().is_some_and(|code| code.ignored) => {
            "Check that this was meant. No apply will undo it."
        }
        _ if finding.data_lost && finding.alerted_as.is_some() => {
            "Its data has not come back. Restore it from a backup, if there is one."
        }
        _ if finding.data_lost => {
            "Stop applies to the state, since one would make it again, empty. Get its data back first."
        }
        Kind::StateUnsaved => "Stop applies to the state. Keep errored.tfstate, and push it.",
        Kind::Orphaned if finding.address.is_none() && finding.previous_version.is_some() => {
            "Restore the state. Do not delete these objects."
        }
        Kind::TestAlert | Kind::ResourcesMoved => NOTHING,
        Kind::Misconfigured => {
            "Alerts may be late or missing until this is fixed. The runbook has the steps for each alarm."
        }
        Kind::Unchecked => finding.next_steps.first().map_or("Find the cause below.", |step| &step.purpose),
        _ if finding.is_about_a_version() && is_info => NOTHING,
        Kind::VersionDowngraded => "Upgrade whatever wrote it, and compare the two versions for what was dropped.",
        Kind::EncryptionRemoved => "Put the encryption block back, and change the secrets that the state holds.",
        Kind::StateCorrupt
        | Kind::StateEmptied
        | Kind::StateDeleted
        | Kind::SerialRegressed
        | Kind::SerialReused
        | Kind::LineageChanged
        | Kind::MassRemoval => "Stop applies to the state. Unless this was intended, restore the version before.",
        Kind::DigestMismatch => "If the state is right, repair the digest. If not, restore the state.",
        Kind::LockReaped if finding.next_steps.is_empty() => NOTHING,
        Kind::LockReaped => "Run a plan before the next apply.",
        Kind::LockUnreadable if finding.cause == Some(Cause::Encrypted) => {
            "If nothing is running, have someone who holds the key unlock the state."
        }
        Kind::LockUnreadable => "If nothing is running, delete the lock by hand.",
        Kind::LockStale if finding.cause == Some(Cause::ReleaseCap) => {
            "Check the lock limits and the clocks, and mute the bucket to stop the releases."
        }
        Kind::LockStale => "Find out whether that run is still alive. If it is dead, unlock the state.",
        Kind::Unmanaged | Kind::Orphaned => "Import it into a state, or delete it.",
        Kind::OwnedTwice => "Decide which state keeps it, before either is applied or destroyed.",
        Kind::StaleReference if is_info => "The next apply takes the new value.",
        Kind::StaleReference => "Plan and apply the state that reads it.",
        Kind::SecretInState => "Limit who can read the state, and take the secrets out of it.",
        Kind::DriftUndone => "Find out whether the change is still needed.",
        _ if finding.absorbed_serial.is_some() && finding.alerted_as.is_none() => {
            "No plan will show this. Undo it in the cloud, or acknowledge it."
        }
        _ if finding.status == Status::Absorbed && finding.alerted_as.is_some() => "Check that the code asks for this.",
        _ if is_info => "A controller usually makes this change. Add it to ignore_changes if that is so.",
        _ => "Revert the change, or accept it in the code.",
    }
}

/// Whether it is still open, and so can be acknowledged.
fn is_open(finding: &Finding) -> bool {
    let notice = matches!(finding.kind, Kind::LockReaped | Kind::TestAlert | Kind::DriftUndone | Kind::ResourcesMoved)
        || (finding.is_about_a_version() && finding.severity == Severity::Info);
    !(finding.id.is_empty() || notice || finding.is_good_news() || finding.alerted_as.is_some())
}

/// The last line about a finding. Its id ties a message to the earlier ones about it. An alarm has none.
pub(crate) fn context(finding: &Finding) -> String {
    let reference = match finding.id.as_str() {
        "" => None,
        id if is_open(finding) => Some(format!("tfwarden ack {id}")),
        id => Some(format!("id {id}")),
    };
    let parts = [
        Some(level(finding)),
        Some(label(finding)),
        Some(finding.state.clone()).filter(|state| !state.is_empty()),
        finding.owner.as_ref().map(|owner| format!("owner {owner}")),
        reference,
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub(crate) fn more(alert: &Alert, shown: usize) -> Option<String> {
    let rest = count_of(alert.findings.get(shown..).unwrap_or_default());
    let hint = if alert.is_good_news() { "" } else { " Run tfwarden status to see all." };
    (rest > 0).then(|| format!("And {}.{hint}", counted(rest, "more finding")))
}

/// What is watched, what was checked, and what was not, with the cure.
pub(crate) fn summary_lines(alert: &Alert) -> Vec<String> {
    let Some(summary) = &alert.summary else { return Vec::new() };
    let others = summary.bucket_count.saturating_sub(summary.buckets.len());
    let others = if others > 0 { format!(" and {}", counted(others, "more bucket")) } else { String::new() };
    let resources = summary.resources;
    let mut lines = vec![
        format!("Watching {} in {}{others}.", counted(summary.states, "state"), summary.buckets.join(", ")),
        format!("Checked {}; {} could not be checked.", counted(resources.checked, "resource"), resources.unchecked),
    ];
    for one in &summary.not_checked {
        let states = counted(one.states, "state");
        lines.push(format!("Not checked in {states} ({}). {} For example, {}", one.cause, one.cure, one.example));
    }
    lines.extend(summary.trends.iter().flat_map(|trends| trends.in_words()));
    lines
}
