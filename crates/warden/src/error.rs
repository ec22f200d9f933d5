//! The four kinds of failure that callers tell apart.

use rules::{Cause, Gap, Location, Missing};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each holds one line that names the cause and, where there is one, the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Denied(String),
    /// Trying again will not help.
    #[error("{0}")]
    Invalid(String),
    /// It may pass. The call may or may not have taken effect.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    pub fn is_transient(&self) -> bool {
        matches!(self, Error::Unavailable(_))
    }

    pub fn gap(&self, about: &Location, missing: Missing) -> Gap {
        let cause = match self {
            Error::Unavailable(_) => Cause::Unavailable,
            // The id of a state's finding holds its cause, which has always been this one.
            Error::Denied(_) if missing != Missing::State => Cause::Denied,
            _ => Cause::Unreadable,
        };
        Gap::new(about, missing, cause, self)
    }

    /// The same kind of failure, with more said at the end.
    pub fn with(mut self, more: &str) -> Self {
        let (Error::NotFound(text) | Error::Denied(text) | Error::Invalid(text) | Error::Unavailable(text)) = &mut self;
        text.push_str(more);
        self
    }
}

impl From<Gap> for Error {
    fn from(gap: Gap) -> Self {
        let text = format!("{}: {}", gap.about, gap.detail.trim_end_matches('.'));
        match gap.cause {
            _ if gap.may_pass() => Error::Unavailable(text),
            Cause::Denied => Error::Denied(text),
            _ => Error::Invalid(text),
        }
    }
}
