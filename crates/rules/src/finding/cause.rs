//! Why something could not be checked, and what to do about it.

use serde::{Deserialize, Serialize};

/// The names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
    /// The provider's service answered with a 5xx, or not at all.
    Unavailable,
    /// The state is past one of tfwarden's limits.
    Limit,
    NotAState,
    /// On `lock_stale`: more locks have expired than one run may release.
    ReleaseCap,
    /// It is not known what the code comes to.
    NotEvaluated,
    /// A later release wrote it.
    #[serde(other)]
    Unknown,
}

/// As the SDKs of AWS, Azure and Google put them.
const SERVER_ERRORS: [&str; 9] = [
    "statuscode: 5",
    "status code: 5",
    "unexpected status 5",
    "googleapi: error 5",
    "internalerror",
    "internalfailure",
    "internalservererror",
    "serviceunavailable",
    "service unavailable",
];
/// As Go puts them.
const NETWORK_ERRORS: [&str; 10] = [
    "request send failed",
    "connection reset",
    "connection refused",
    "broken pipe",
    "unexpected eof",
    "\": eof",
    "i/o timeout",
    "tls handshake timeout",
    "server closed idle connection",
    "context deadline exceeded",
];

impl Cause {
    pub fn advice(self) -> &'static str {
        match self {
            Cause::Denied => {
                "Allow the reader role that call (reader_also_allow), or add an ignore rule for this type."
            }
            Cause::Throttled => "Lower drift.concurrency or drift.reads_per_second.",
            Cause::TimedOut => "Scan again, or raise drift.read_timeout.",
            Cause::Unavailable => "Check the service's health and the network, then scan again.",
            Cause::ProviderCrashed => "Try another provider_version, or add an ignore rule for this address.",
            Cause::ProviderFailed => "Check that Terraform itself can refresh this.",
            Cause::ProviderNotAllowed => "Add the provider under [providers], or ignore its types.",
            Cause::NewerSchema => "Set a newer provider_version for this state.",
            Cause::UnknownType => "Set the provider_version that wrote this state.",
            Cause::NoId => "Import the resource again.",
            Cause::OtherAccount => {
                "Give this state a role in that account, with role or accounts in its [[states]] rule."
            }
            Cause::PlaceGuessed => "Set the region and role for this state, or for its provider alias.",
            Cause::GoneUnconfirmed => "Look for the resource in AWS, and check what the reader role is allowed.",
            Cause::RoleFailed => "Check the role's trust policy with tfwarden doctor.",
            Cause::Encrypted => "Run a scheduled plan for this state instead.",
            Cause::Unreadable => "Check the object with tfwarden inspect.",
            Cause::Unlisted => {
                "Check that the bucket and its lock table exist, and that they allow the functions' roles."
            }
            Cause::NeedsParent => "List it with terraform query.",
            Cause::Busy => "Scan again when the apply has ended.",
            Cause::Limit => "Split or upgrade the state, or exclude it in the configuration.",
            Cause::NotAState => {
                "Check the key. If the object is not meant to be a state, exclude it in the configuration."
            }
            Cause::ReleaseCap => "Check the lock limits and the clocks.",
            Cause::NotEvaluated => {
                "Run terraform init, give the apply's variables after --, or run tfwarden record after each apply."
            }
            Cause::Unknown => "Upgrade tfwarden.",
        }
    }

    /// Causes that often pass by themselves are not worth an alert until they repeat.
    pub fn is_transient(self) -> bool {
        matches!(self, Cause::Throttled | Cause::TimedOut | Cause::Unavailable)
    }

    /// Reads a provider's error text.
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
        } else if says(&SERVER_ERRORS) || says(&NETWORK_ERRORS) {
            Cause::Unavailable
        } else {
            Cause::ProviderFailed
        }
    }
}
