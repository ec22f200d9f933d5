//! The `-md5` row that Terraform keeps beside a state. While it is wrong, Terraform refuses to run.

use md5::{Digest, Md5};
use tfstate::Document;

use crate::steps::NextStep;
use crate::{Finding, Location};

/// Terraform writes the state and then the digest, and itself waits 10 s for the two to agree.
pub const GAP: std::time::Duration = std::time::Duration::from_secs(11);

pub fn md5(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}

/// What stands where a digest says that a state is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StateObject {
    Missing,
    Empty,
    Corrupt(String),
    Sound(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repair {
    Set(String),
    Remove,
}

fn is_corrupt(bytes: &[u8]) -> bool {
    match tfstate::parse_each(bytes, drop) {
        Ok(Document::State(state)) => state.refusal.is_some(),
        parsed => parsed.is_err_and(|error| !error.is_our_limit()),
    }
}

impl StateObject {
    pub fn of(body: Option<&[u8]>) -> Self {
        match body {
            None => StateObject::Missing,
            Some([]) => StateObject::Empty,
            Some(bytes) if is_corrupt(bytes) => StateObject::Corrupt(md5(bytes)),
            Some(bytes) => StateObject::Sound(md5(bytes)),
        }
    }

    /// Terraform ignores a digest that is not 32 hexadecimal digits.
    pub fn contradicts(&self, digest: &str) -> bool {
        let well_formed = digest.len() == 32 && hex::decode(digest).is_ok();
        well_formed
            && !matches!(self, StateObject::Sound(md5) | StateObject::Corrupt(md5) if md5.eq_ignore_ascii_case(digest))
    }

    /// The digest of a lost state is what stops a run from starting on nothing, so it goes only if its key was named.
    pub fn repair(&self, key_named: bool) -> Option<Repair> {
        match self {
            StateObject::Sound(md5) => Some(Repair::Set(md5.clone())),
            _ => key_named.then_some(Repair::Remove),
        }
    }
}

pub fn finding(state: &Location, table: &str, digest: &str, found: &StateObject) -> Finding {
    let url = state.to_string();
    let repair = ["doctor", &url, "--lock-table", table, "--apply"];
    let what = match found {
        StateObject::Sound(md5) => format!("the state's is {md5}"),
        StateObject::Missing => "the state is missing".into(),
        StateObject::Empty => "the state is empty".into(),
        StateObject::Corrupt(_) => "the state is corrupt".into(),
    };
    let next_steps = match found {
        StateObject::Sound(_) => vec![NextStep::tfwarden("If the current state is right, repair the digest", &repair)],
        _ => vec![
            NextStep::tfwarden("Find a version to restore", &["history", &url]),
            NextStep::tfwarden("If the state is meant to be gone, remove the digest", &repair),
        ],
    };
    let message = format!(
        "Terraform will refuse to run. The row {}/{}-md5 in {table} has the digest {digest}, but {what}.",
        state.bucket, state.key
    );
    Finding::digest(state, digest, message).with_steps(next_steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_of_a_lost_state_is_repaired_only_by_name() {
        for lost in [None, Some(&b""[..]), Some(b"{oops")] {
            let found = StateObject::of(lost);
            assert!(found.contradicts(&md5(b"x")));
            assert_eq!((found.repair(false), found.repair(true)), (None, Some(Repair::Remove)));
        }
        let body = br#"{"version": 4}"#;
        let sound = StateObject::of(Some(body));
        assert!(!sound.contradicts(&md5(body)) && !sound.contradicts("not a digest"));
        assert_eq!(sound.repair(false), Some(Repair::Set(md5(body))));
    }
}
