//! Turns a judgement into findings that say what happened and how to undo it.

use super::{Content, Fault, Judgement, Known};
use crate::config::Config;
use crate::steps::NextStep;
use crate::{Cause, Finding, Kind, Location, Severity, counted};

/// The version being judged, and what is needed to word a finding about it.
pub struct VersionContext<'a> {
    pub config: &'a Config,
    pub state: &'a Location,
    pub version: &'a str,
    /// Whether the version before can still be fetched from the same backend.
    pub can_restore: bool,
    /// Nothing was written: the newer version was destroyed, which brought this one back.
    pub uncovered: bool,
}

impl VersionContext<'_> {
    pub fn findings(&self, before: &Known, judgement: &Judgement) -> Vec<Finding> {
        let short_lived = self.config.settings(self.state).short_lived;
        let teardown = short_lived && judgement.faults.iter().all(Fault::is_teardown);
        let cause = if self.uncovered { "The newest version was permanently deleted. " } else { "" };
        let finding = |fault: &Fault| {
            let severity = if teardown { Severity::Info } else { fault.severity() };
            Finding {
                added: judgement.movement.added.clone(),
                removed: judgement.movement.removed.clone(),
                ..self.finding(fault.kind(), severity, before, format!("{cause}{}", describe(fault, before)))
            }
            .with_steps(if teardown { Vec::new() } else { self.next_steps(before) })
        };
        judgement.faults.iter().map(finding).collect()
    }

    pub(super) fn restored(&self, kind: Kind, good: &Known, before: &Known) -> Finding {
        let message = format!("The state was restored to version {} (serial {}).", good.version, good.facts.serial);
        Finding { restored_version: Some(good.version.clone()), ..self.finding(kind, Severity::Info, before, message) }
    }

    /// For a version that can't be judged, because we can't read it or nothing readable came before.
    pub fn unreadable(&self, content: &Content) -> Option<Finding> {
        let Content::Unreadable(error) = content else { return None };
        let cause = if error.is_our_limit() { Cause::Limit } else { Cause::NotAState };
        let message = format!("This was not checked, because {error}.");
        Some(Finding::version_unchecked(self.state, self.version, cause, message))
    }

    /// A shared bucket holds other things too. Only those named like a state are worth a word when they are none.
    pub(super) fn named_as_state(&self) -> bool {
        self.state.key.ends_with(".tfstate")
    }

    fn finding(&self, kind: Kind, severity: Severity, before: &Known, message: String) -> Finding {
        Finding::version(kind, severity, self.state, [self.version, &before.version], message)
    }

    fn next_steps(&self, before: &Known) -> Vec<NextStep> {
        let url = self.state.to_string();
        if !self.can_restore {
            return vec![NextStep::by_hand(
                "If this was not intended, put the earlier version back before anyone applies.",
            )];
        }
        let mut restore = vec!["restore", &url, "--version", &before.version];
        match self.config.backend(self.state).and_then(|backend| backend.lock_table.as_deref()) {
            Some("") => restore.push("--no-lock-table"),
            Some(table) => restore.extend(["--lock-table", table]),
            None if self.state.scheme != crate::Scheme::S3 => {}
            None => return vec![NextStep::tfwarden("If this was not intended, preview the restore", &restore)],
        }
        restore.extend(["--expect", self.version, "--apply"]);
        vec![
            NextStep::tfwarden("See what happened", &["history", &url]),
            NextStep::tfwarden("If this was not intended, undo it", &restore),
        ]
    }
}

fn describe(fault: &Fault, before: &Known) -> String {
    let held = before.facts.managed.map_or("resources".into(), |count| counted(count, "managed resource"));
    match fault {
        Fault::Corrupt(error) => format!("The state can't be read: {error}. The last good version had {held}."),
        Fault::Emptied => format!("The state is now zero bytes. It had {held}, which Terraform would create again."),
        Fault::Deleted => format!("The state was deleted. It had {held}."),
        Fault::SerialRegressed { from, to } => {
            format!("The serial went back from {from} to {to}: an older state has replaced a newer one.")
        }
        Fault::SerialReused(serial) => format!(
            "Serial {serial} was written again with other content: a forced push, a direct edit, or two writers at once."
        ),
        Fault::LineageChanged { from, to } => {
            format!("The lineage changed from {from} to {to}: an unrelated state has replaced this one.")
        }
        Fault::MassRemoval { lost, of } => format!("{lost} of {of} managed resources left the state in one write."),
        Fault::VersionDowngraded { from, to } => {
            format!("Version {to} wrote the state after {from}, and drops whatever it does not understand.")
        }
        Fault::EncryptionRemoved => "The state was encrypted, and is now stored in clear text.".into(),
    }
}
