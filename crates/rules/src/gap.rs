//! Something that could not be read. A command that reports shows it as `unchecked`, and one that acts refuses on it.

use serde::{Deserialize, Serialize};

use crate::{Cause, Finding, Location};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// A state or, for a listing, a bucket or prefix.
    pub about: Location,
    pub missing: Missing,
    pub cause: Cause,
    /// Whole sentences, with no secret in them.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    /// The current version of a state.
    State,
    /// Which states there are.
    Listing,
    EarlierVersions,
    /// Whether what has left a state still exists.
    LostObjects,
    Locks,
    Digest,
    /// What `record` stored.
    RecordedCode,
    /// The deployment's findings and acknowledgements.
    Deployment,
}

impl Missing {
    /// It goes into the finding's id, so it must never change.
    pub(crate) fn subject(self) -> &'static str {
        match self {
            Missing::State | Missing::Listing => "",
            Missing::EarlierVersions => "earlier versions",
            Missing::LostObjects => "orphaned",
            Missing::Locks => "locks",
            Missing::Digest => "digest",
            Missing::RecordedCode => "recorded code",
            Missing::Deployment => "deployment",
        }
    }

    fn sentence(self) -> &'static str {
        match self {
            Missing::State => "This state could not be read",
            Missing::Listing => "The states here could not be listed",
            Missing::EarlierVersions => "Its earlier versions could not be read",
            Missing::LostObjects => "What left this state could not be looked for in the cloud",
            Missing::Locks => "Its locks could not be read",
            Missing::Digest => "Its digest could not be checked",
            Missing::RecordedCode => "Its recorded code could not be read",
            Missing::Deployment => "The deployment's findings and acknowledgements could not be read",
        }
    }

    pub(crate) fn advice(self, cause: Cause) -> &'static str {
        match (self, cause) {
            (Missing::LostObjects, _) => cause.advice(),
            (_, Cause::Unavailable) => "Check the service's health and the network, and try again.",
            (Missing::Listing, _) => "Check that the bucket exists, and that these credentials may list it.",
            (Missing::EarlierVersions, Cause::Denied) => "Allow s3:ListBucketVersions and s3:GetObjectVersion.",
            (Missing::RecordedCode | Missing::Deployment, Cause::Denied) => "Use the module's cli_reader policy.",
            (Missing::RecordedCode, _) => "Run tfwarden record again.",
            (Missing::Deployment, _) => "Check the configuration, and that this tfwarden is as new as the module.",
            (_, Cause::Denied) => "Allow these credentials to read it, or exclude it in the configuration.",
            _ => cause.advice(),
        }
    }
}

impl Gap {
    /// `why` is a clause, such as an error's text.
    pub fn new(about: &Location, missing: Missing, cause: Cause, why: impl std::fmt::Display) -> Self {
        Gap { about: about.clone(), missing, cause, detail: format!("{}: {why}.", missing.sentence()) }
    }

    /// Whether trying again soon may help.
    pub fn may_pass(&self) -> bool {
        self.cause.is_transient()
    }

    /// It has the id that the deployment gives to the same gap.
    pub fn finding(&self) -> Finding {
        let finding = match self.missing {
            Missing::Listing => Finding::listing(&self.about, self.detail.clone()),
            missing => Finding::unchecked(&self.about, missing.subject(), self.cause, self.detail.clone()),
        };
        finding.with_steps([self.missing.advice(self.cause)])
    }
}
