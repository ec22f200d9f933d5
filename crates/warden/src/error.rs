//! The four kinds of failure that callers tell apart.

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

    /// The same kind of failure, with more said at the end.
    pub fn with(mut self, more: &str) -> Self {
        let (Error::NotFound(text) | Error::Denied(text) | Error::Invalid(text) | Error::Unavailable(text)) = &mut self;
        text.push_str(more);
        self
    }
}
