//! Tells a state from the other things that a bucket holds, where it can't be parsed.

use crate::{ParseError, parse_each, text};

const BYTES_LOOKED_AT: usize = 4096;

pub fn starts_like_a_state(bytes: &[u8]) -> bool {
    let start = text(&bytes[..bytes.len().min(BYTES_LOOKED_AT)]);
    let compact: String = start.chars().filter(|c| !c.is_whitespace()).collect();
    let has_a_field = ["\"lineage\"", "\"serial\"", "\"terraform_version\""].iter().any(|name| compact.contains(name));
    // It may have been cut short before the first of those.
    let is_a_beginning = |whole: &str| compact.len() >= "{\"version\"".len() && whole.starts_with(&compact);
    (compact.starts_with('{') && has_a_field)
        || ["{\"version\":3,\"terraform_version\"", "{\"version\":4,\"terraform_version\""]
            .into_iter()
            .any(is_a_beginning)
}

/// Whether it was meant as a state, and is no longer valid JSON.
pub fn is_a_broken_state(bytes: &[u8]) -> bool {
    starts_like_a_state(bytes)
        && matches!(parse_each(bytes, drop), Err(ParseError::Truncated | ParseError::NotJson { .. }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_is_known_wherever_it_is_cut_and_other_files_are_not() {
        let state =
            "{\n  \"version\": 4,\n  \"terraform_version\": \"1.9.0\",\n  \"serial\": 1,\n  \"resources\": []\n}";
        assert!((13..state.len()).all(|end| is_a_broken_state(&state.as_bytes()[..end])));
        for other in [state, "{", "{\"version\": \"1.0\", ", "serial", "{\"terraform_version\": \"1.9.0\"}"] {
            assert!(!is_a_broken_state(other.as_bytes()), "{other}");
        }
    }
}
