//! What happened, in a few words.

use super::cause::Cause;
use super::model::{Finding, Kind, RevertOutcome, Severity, Status};

pub fn headline(finding: &Finding) -> &'static str {
    match (finding.kind, finding.status) {
        _ if finding.revert == Some(RevertOutcome::DryRun) => "Drift would be reverted",
        (Kind::DriftReverted, _) => "Drift reverted",
        _ if finding.revert.is_some() => "Drift not reverted",
        (Kind::PlanUndoesDrift, _) => "Undoes an outside change",
        (Kind::PlanAbsorbsDrift, _) => "Absorbs an outside change",
        (Kind::CodeUnapplied, _) => "Code not applied",
        (Kind::PlanCreatesExisting, _) => "Creates what already exists",
        (Kind::PlanDestroysData, _) => "Destroys data",
        (Kind::PlanBreaksReader, _) => "Changes an output that others read",
        (Kind::DriftChanged | Kind::DriftDeleted | Kind::DriftAbsorbed, Status::Resolved) => "Resolved: drift",
        (_, Status::Resolved) => "Resolved",
        _ if finding.restored_version.is_some() => "Resolved: state restored",
        (Kind::DriftDeleted, Status::Absorbed) if finding.data_lost && finding.alerted_as.is_some() => {
            "Made again without its data"
        }
        (_, Status::Absorbed) | (Kind::DriftAbsorbed, _) => "Drift absorbed into the state",
        (Kind::DriftUndone, _) => "Acknowledged change undone",
        (Kind::DriftChanged, _) => "Drift",
        (Kind::DriftDeleted, _) => "Resource deleted",
        (Kind::Unchecked, _) => "Could not check",
        (Kind::Unmanaged, _) => "Unmanaged resource",
        (Kind::OwnedTwice, _) => "Managed twice",
        (Kind::StaleReference, _) => "Stale remote output",
        (Kind::SecretInState, _) => "Secrets in plain text",
        (Kind::Orphaned, _) => "Orphaned resource",
        (Kind::ResourcesMoved, _) => "Resources moved",
        (Kind::Misconfigured, _) => "Set-up problem",
        (Kind::TestAlert, _) => "Test alert",
        (Kind::LockStale, _) if finding.cause == Some(Cause::ReleaseCap) => "Too many expired locks",
        (Kind::LockStale, _) => "Stale lock",
        (Kind::LockReaped, _) => "Lock released",
        (Kind::LockUnreadable, _) => "Unreadable lock",
        _ if finding.severity == Severity::Info => "Expected state change",
        (Kind::StateUnsaved, _) => "State not saved",
        (Kind::StateCorrupt, _) => "State corrupt",
        (Kind::StateEmptied, _) => "State emptied",
        (Kind::StateDeleted, _) => "State deleted",
        (Kind::SerialRegressed, _) => "State rolled back",
        (Kind::SerialReused, _) => "State overwritten",
        (Kind::LineageChanged, _) => "State replaced",
        (Kind::MassRemoval, _) => "Mass removal",
        (Kind::VersionDowngraded, _) => "Older Terraform",
        (Kind::EncryptionRemoved, _) => "Encryption removed",
        (Kind::DigestMismatch, _) => "Digest mismatch",
    }
}
