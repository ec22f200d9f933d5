//! Users' patterns. `*` crosses `/`, and brackets are literal because addresses are full of them.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::Deserialize;
use serde_json::Value;

use crate::Location;

/// One pattern or a list of them, any of which may match.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Globs(GlobSet);

impl Globs {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let literal_brackets: String =
                pattern.chars().map(|c| if matches!(c, '[' | ']') { format!("[{c}]") } else { c.into() }).collect();
            // A folder stands for everything in it.
            let whole = if pattern.ends_with('/') { literal_brackets + "*" } else { literal_brackets };
            let glob = GlobBuilder::new(&whole).backslash_escape(false).build();
            set.add(glob.map_err(|error| format!("{pattern:?} is no valid pattern: {}", error.kind()))?);
        }
        set.build().map(Globs).map_err(|error| error.to_string())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// A state can be named by its key, by `bucket/key` or by its URL.
    pub fn matches_state(&self, state: &Location) -> bool {
        self.matches(&state.key)
            || self.matches(&state.to_string())
            || self.matches(&format!("{}/{}", state.bucket, state.key))
    }
}

impl TryFrom<Value> for Globs {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let patterns: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
        Globs::new(patterns.ok_or("expected a pattern or a list of patterns")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_people_expect() {
        let matches = |pattern, text| Globs::new([pattern]).unwrap().matches(text);
        assert!(matches("prod/*", "prod/a/b.tfstate") && matches("prod/", "prod/a") && matches("**/a", "a"));
        assert!(matches("aws_x.y[0]", "aws_x.y[0]") && matches("aws_x.y[*]", "aws_x.y[\"k\"]"));
        assert!(!matches("aws_x.y[0]", "aws_x.y0") && !matches("prod/*", "production/a"));
    }
}
