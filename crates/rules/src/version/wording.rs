//! Turns a judgement into findings that say what happened and how to undo it.

use tfstate::ParseError;

use super::moved::moved_out;
use super::{Content, Fault, Judgement, Known, Loss, Movement};
use crate::config::Config;
use crate::finding::Related;
use crate::steps::NextStep;
use crate::text::some_of;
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
                removed: judgement.movement.lost(),
                ..self.finding(
                    fault.kind(),
                    severity,
                    before,
                    format!("{cause}{}", describe(fault, before, &judgement.movement)),
                )
            }
            .with_steps(if teardown { Vec::new() } else { self.next_steps(before) })
        };
        judgement.faults.iter().map(finding).chain(self.moved(before, judgement)).collect()
    }

    /// A state that was pushed over another has moved nothing.
    fn moved(&self, before: &Known, Judgement { faults, movement }: &Judgement) -> Option<Finding> {
        if movement.moved.is_empty() || faults.iter().any(|fault| !matches!(fault, Fault::MassRemoval(_))) {
            return None;
        }
        let related = |(from, to): &(String, String)| Related {
            state: self.state.to_string(),
            address: Some(to.clone()),
            from: Some(from.clone()),
        };
        let finding = moved_out(self.state, self.version, movement.moved.iter().map(related).collect());
        Some(Finding { version: Some(self.version.into()), previous_version: Some(before.version.clone()), ..finding })
    }

    pub(super) fn restored(&self, kind: Kind, good: &Known, before: &Known) -> Finding {
        let message = format!("The state was restored to version {} (serial {}).", good.version, good.facts.serial);
        Finding { restored_version: Some(good.version.clone()), ..self.finding(kind, Severity::Info, before, message) }
    }

    /// For a broken state with no readable version before it.
    pub fn corrupt_from_the_start(&self, content: &Content) -> Option<Finding> {
        let Content::Unreadable(error) = content else { return None };
        let is_cut_short = *error == ParseError::Truncated && self.named_as_state();
        (error.is_refused_state() || is_cut_short).then(|| {
            let message = format!("The state can't be read: {error}. No earlier version can be read either.");
            let finding =
                Finding::version(Kind::StateCorrupt, Severity::Critical, self.state, [self.version, ""], message);
            Finding { previous_version: None, ..finding }
                .with_steps([NextStep::by_hand("Mend the file and write it again, or put back a copy from elsewhere.")])
        })
    }

    /// For a version that is fine in itself. `why` says what is wrong with the one before.
    pub fn not_compared(&self, cause: Cause, why: &str) -> Finding {
        let message = format!("This version could not be compared with the one before: {why}.");
        Finding::version_unchecked(self.state, self.version, cause, message)
    }

    pub fn no_state(&self) -> Finding {
        let message = "Nothing was checked, because there is no state here: it is empty or has been deleted.";
        Finding::version_unchecked(self.state, self.version, Cause::NotAState, message.into())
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

fn describe(fault: &Fault, before: &Known, movement: &Movement) -> String {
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
        Fault::MassRemoval(loss) => describe_loss(loss, movement),
        Fault::VersionDowngraded { from, to } => {
            format!("Version {to} wrote the state after {from}, and drops whatever it does not understand.")
        }
        Fault::EncryptionRemoved => "The state was encrypted, and is now stored in clear text.".into(),
    }
}

fn describe_loss(loss: &Loss, movement: &Movement) -> String {
    let with_data = some_of(movement.with_data.iter().map(|(address, data)| format!("the {data} {address}")));
    let among_them = if with_data.is_empty() { String::new() } else { format!(" Among them: {with_data}.") };
    match loss {
        Loss::Most { removed, replaced: 0, of } => {
            format!("{removed} of {of} managed resources left the state in one write.{among_them}")
        }
        Loss::Most { removed, replaced, of } => format!(
            "{} of {of} managed objects left the state in one write. {replaced} kept their address and have another id, \
             as when another workspace's state is pushed over this one.{among_them}",
            removed + replaced
        ),
        Loss::Data => format!("One write removed or replaced {with_data}."),
        Loss::WithoutProvider(addresses) => format!(
            "The provider address of {} is not valid. Terraform forgets such resources without a word, and OpenTofu \
             refuses the state.",
            some_of(addresses.iter().cloned())
        ),
        Loss::AllEncrypted => "The encrypted state is now too short to hold any resource.".into(),
    }
}
