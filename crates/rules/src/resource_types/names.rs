//! The lists of names that the tables hold.

use serde::Deserialize;
use wildmatch::WildMatch;

/// Names separated by spaces, each of which may hold `*`.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct Names {
    pub exact: Vec<String>,
    wild: Vec<WildMatch>,
}

impl From<String> for Names {
    fn from(text: String) -> Self {
        let (wild, exact): (Vec<_>, Vec<_>) = text.split_whitespace().partition(|name| name.contains('*'));
        Names {
            exact: exact.into_iter().map(String::from).collect(),
            wild: wild.into_iter().map(WildMatch::new).collect(),
        }
    }
}

impl Names {
    pub fn has(&self, name: &str) -> bool {
        self.exact.iter().any(|exact| exact == name) || self.wild.iter().any(|wild| wild.matches(name))
    }

    /// Whether `path` or anything above it is named.
    pub fn covers(&self, path: &str) -> bool {
        ancestors(path).any(|path| self.has(path))
    }
}

/// `a.b[0]`, `a.b` and `a`, for the first of those.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once(path).chain(path.rmatch_indices(['.', '[']).map(|(at, _)| &path[..at]))
}
