//! Users' patterns. `*` crosses `/`, and brackets are literal because addresses are full of them.

use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::Location;

/// Each pair of braces multiplies the spellings of a pattern.
const MAX_SPELLINGS: usize = 10_000;

/// One pattern or a list of them, any of which may match.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Globs(Vec<WildMatch>);

/// The same pattern with only `*` and `?`, once for each choice in `{a,b}`, and with and without each `**/`.
fn spellings(pattern: &str) -> Result<Vec<String>, &'static str> {
    let mut done = Vec::new();
    let mut open = vec![pattern.to_string()];
    while let Some(one) = open.pop() {
        if let Some((start, after)) = one.split_once('}') {
            let (before, choices) = start.rsplit_once('{').ok_or("a } has no {")?;
            open.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
        } else if one.contains('{') {
            return Err("a { has no }");
        } else if let Some((before, after)) = format!("/{one}").split_once("/**/") {
            open.extend(["/", "/*/"].map(|folders| format!("{before}{folders}{after}")[1..].to_string()));
        } else {
            done.push(one);
        }
        if done.len() + open.len() > MAX_SPELLINGS {
            return Err("it has more than 10,000 alternatives");
        }
    }
    Ok(done)
}

impl Globs {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let mut all = Vec::new();
        for pattern in patterns {
            // A folder stands for everything in it.
            let whole = if pattern.ends_with('/') { format!("{pattern}*") } else { pattern.into() };
            let spellings = spellings(&whole).map_err(|why| format!("{pattern:?} is no valid pattern: {why}"))?;
            all.extend(spellings.iter().map(|spelling| WildMatch::new(spelling)));
        }
        Ok(Globs(all))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(text))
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
        assert!(matches("a/**/b", "a/b") && matches("a/**/b", "a/x/y/b") && !matches("a/**/b", "a/xb"));
        assert!(matches("{dev,qa{1,2}}/?", "qa2/x") && !matches("{dev,qa}/*", "prod/x"));
    }

    #[test]
    fn a_pattern_with_an_open_brace_or_too_many_choices_is_refused() {
        for pattern in ["{a,b", "a}", &"{a,b}".repeat(40)] {
            assert!(Globs::new([pattern]).unwrap_err().contains("no valid pattern"), "{pattern}");
        }
    }
}
