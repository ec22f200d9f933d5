//! Why something could not be checked, and what to do about it.

/// The names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Denied,
    Throttled,
    TimedOut,
    ProviderCrashed,
    ProviderFailed,
    ProviderNotAllowed,
    NewerSchema,
    UnknownType,
    NoId,
    OtherAccount,
    PlaceGuessed,
    GoneUnconfirmed,
    RoleFailed,
    Encrypted,
    Unreadable,
    /// A watched bucket, or its lock table.
    Unlisted,
    Busy,
    /// A type that can be listed only within a parent, such as a zone's records.
    NeedsParent,
}

impl Cause {
    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn advice(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Cause::Denied => ("denied", "Allow the reader that call, or add an ignore rule for this type."),
            Cause::Throttled => ("throttled", "Lower drift.concurrency or drift.reads_per_second."),
            Cause::TimedOut => ("timed_out", "Scan again, or raise drift.read_timeout."),
            Cause::ProviderCrashed => {
                ("provider_crashed", "Try another provider_version, or add an ignore rule for this address.")
            }
            Cause::ProviderFailed => ("provider_failed", "Check that Terraform itself can refresh this."),
            Cause::ProviderNotAllowed => {
                ("provider_not_allowed", "Add the provider under [providers], or ignore its types.")
            }
            Cause::NewerSchema => ("newer_schema", "Set a newer provider_version for this state."),
            Cause::UnknownType => ("unknown_type", "Set the provider_version that wrote this state."),
            Cause::NoId => ("no_id", "Import the resource again."),
            Cause::OtherAccount => ("other_account", "Give this state, or its provider alias, a role in that account."),
            Cause::PlaceGuessed => {
                ("place_guessed", "Set the region and role for this state, or for its provider alias.")
            }
            Cause::GoneUnconfirmed => {
                ("gone_unconfirmed", "Look for the resource in AWS, and check what the reader is allowed.")
            }
            Cause::RoleFailed => ("role_failed", "Check the role's trust policy with tfwarden doctor."),
            Cause::Encrypted => ("encrypted", "Run a scheduled plan for this state instead."),
            Cause::Unreadable => ("unreadable", "Check the object with tfwarden inspect."),
            Cause::Unlisted => (
                "unlisted",
                "Check that the bucket and its lock table exist, and that they allow the functions' roles.",
            ),
            Cause::NeedsParent => ("needs_parent", "List it with terraform query."),
            Cause::Busy => ("busy", "Scan again when the apply has ended."),
        }
    }

    /// Causes that often pass by themselves are not worth an alert until they repeat.
    pub fn is_transient(name: &str) -> bool {
        [Cause::Throttled, Cause::TimedOut].iter().any(|cause| cause.name() == name)
    }

    pub fn of_error(text: &str) -> Self {
        let text = text.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
        if says(&[
            "throttl",
            "rate exceeded",
            "requestlimitexceeded",
            "toomanyrequests",
            "slowdown",
            "statuscode: 429",
            "retry quota",
        ]) {
            Cause::Throttled
        } else if says(&[
            "accessdenied",
            "unauthorized",
            "not authorized",
            "authorizationerror",
            "forbidden",
            "statuscode: 403",
        ]) {
            Cause::Denied
        } else {
            Cause::ProviderFailed
        }
    }
}
