//! Why some bytes are not a state that can be read, and the limits on what is read.

/// Terraform itself is barely usable at a fifth of this.
pub const MAX_BYTES: u64 = 512 << 20;
/// The deepest real schemas (WAF rules) nest about 40 levels.
pub const MAX_DEPTH: usize = 256;

/// No variant quotes an attribute's value: the text may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("it is not valid JSON (line {line}, column {column})")]
    NotJson { line: usize, column: usize },
    #[error("its JSON is cut short")]
    Truncated,
    #[error("it is JSON, but has no state format version")]
    NoVersion,
    #[error("it holds the backend settings that `terraform init` saves, and no state")]
    BackendSettings,
    #[error("it is the output of `terraform show -json`; use `terraform state pull`")]
    ShowOutput,
    #[error("it has state format version {0}, and only 3 and 4 can be read")]
    UnsupportedVersion(u64),
    #[error("Terraform would refuse it: {0}")]
    Invalid(String),
    #[error("Terraform would refuse it: it is saved as {0} with a byte order mark, and not as plain UTF-8")]
    Encoding(&'static str),
    #[error("it is larger than the limit of {} MB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it nests deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

impl ParseError {
    /// Whether the bytes may be a sound state that only we can't read.
    pub fn is_our_limit(&self) -> bool {
        matches!(self, ParseError::TooLarge | ParseError::TooDeep | ParseError::UnsupportedVersion(1..))
    }

    /// Whether the bytes are plainly meant as a state, whatever their file is called.
    pub fn is_refused_state(&self) -> bool {
        matches!(self, ParseError::Invalid(_) | ParseError::Encoding(_))
    }
}
