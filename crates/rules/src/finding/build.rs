//! How each check makes its findings, and what goes into their ids. Ids are stored, so that must never change.

use super::cause::Cause;
use super::model::{Finding, Kind, Severity, Status};
use crate::Location;
use crate::steps::Tool;

impl Finding {
    /// `versions` are the one that was judged, and the one before it.
    pub fn version(kind: Kind, severity: Severity, state: &Location, versions: [&str; 2], message: String) -> Self {
        let [version, previous_version] = versions.map(|id| Some(id.into()));
        Finding { version, previous_version, ..Finding::new(kind, severity, state.to_string(), &versions, message) }
    }

    /// Versions that go unchecked for one cause share an id, so that they are one alert and not one for each write.
    pub fn version_unchecked(state: &Location, version: &str, cause: Cause, message: String) -> Self {
        let finding = Finding::unchecked(state, "version", cause, message).with_steps([cause.advice()]);
        Finding { version: Some(version.into()), ..finding }
    }

    pub fn digest(state: &Location, digest: &str, message: String) -> Self {
        Finding::new(Kind::DigestMismatch, Severity::Warning, state.to_string(), &[digest], message)
    }

    pub fn lock(kind: Kind, severity: Severity, state: &Location, lock_id: &str, message: String) -> Self {
        Finding::new(kind, severity, state.to_string(), &[lock_id], message)
    }

    pub fn listing(bucket: &Location, message: String) -> Self {
        Finding::unchecked(bucket, "", Cause::Unlisted, message)
    }

    pub fn drift(
        kind: Kind,
        severity: Severity,
        state: &Location,
        address: &str,
        differences: &[String],
        message: String,
    ) -> Self {
        let occurrence: Vec<_> = std::iter::once(address).chain(differences.iter().map(String::as_str)).collect();
        Finding {
            address: Some(address.into()),
            ..Finding::new(kind, severity, state.to_string(), &occurrence, message)
        }
    }

    /// The same drift, once a state has taken it in. Its id stays.
    pub fn absorbed_in(mut self, serial: u64) -> Self {
        self.message += &format!(" An apply took it into the state at serial {serial}, and it is still in the cloud.");
        let accept = self.next_steps.iter().find(|step| step.tool == Tool::TfwardenAccept).cloned();
        // What was said of Terraform's own commands no longer holds.
        self.next_steps.retain(|step| matches!(step.tool, Tool::AwsCli | Tool::Tfwarden | Tool::TfwardenRevert));
        if self.next_steps.is_empty() {
            self.next_steps
                .push("To revert it, undo it in the cloud, or put the right value in the code and apply.".into());
        }
        self.next_steps.extend(accept);
        self.next_steps.push("If the code asks for it, acknowledge this finding.".into());
        Finding { status: Status::Absorbed, absorbed_serial: Some(serial), ..self }
    }

    /// `subject` is what could not be checked, or empty for the whole state.
    pub fn unchecked(state: &Location, subject: &str, cause: Cause, message: String) -> Self {
        let occurrence = [subject, &cause.to_string()];
        let finding = Finding::new(Kind::Unchecked, Severity::Warning, state.to_string(), &occurrence, message);
        Finding { cause: Some(cause), ..finding }
    }

    /// The address is only a suggestion for the import, so the id comes from `identity`.
    pub fn unmanaged(scope: &Location, address: &str, identity: &[&str], message: String) -> Self {
        let finding = Finding::new(Kind::Unmanaged, Severity::Warning, scope.to_string(), identity, message);
        Finding { address: Some(address.into()), ..finding }
    }

    /// About what lies between states.
    pub fn estate(kind: Kind, severity: Severity, state: &Location, occurrence: &[&str], message: String) -> Self {
        Finding::new(kind, severity, state.to_string(), occurrence, message)
    }

    pub fn test_alert(about: &Location, id: &str, from: &str) -> Self {
        let message = format!("{from} asked for this alert ({id}), to see that alerts arrive. Nothing is wrong.");
        Finding::setup(Kind::TestAlert, &about.to_string(), id, message)
    }

    /// `about` is a bucket's URL or a role's ARN.
    pub fn setup(kind: Kind, about: &str, subject: &str, message: String) -> Self {
        Finding::new(kind, Severity::Warning, about.into(), &[subject], message)
    }
}
