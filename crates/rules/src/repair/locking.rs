//! Works out which DynamoDB table locks a state, from the tables that exist.

use crate::{Location, keys};

/// One table that Terraform could use, or that could not be looked at.
pub struct LockTableRows {
    pub table: String,
    /// The keys in the state's bucket that it has a lock or a digest for. The error says why it was not read.
    pub keys: Result<Vec<String>, String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LockingUnknown {
    #[error("{0}")]
    Unread(String),
    #[error("several tables may lock it ({})", .0.join(", "))]
    Several(Vec<String>),
}

/// `None` if no table does. Every write under a table leaves a digest in it.
pub fn lock_table_of(state: &Location, tables: &[LockTableRows]) -> Result<Option<String>, LockingUnknown> {
    let having = |is_it: &dyn Fn(&String) -> bool| -> Vec<String> {
        let tables = tables.iter().filter(|one| one.keys.iter().flatten().any(is_it));
        tables.map(|one| one.table.clone()).collect()
    };
    let mut likely = having(&|key| keys::cleaned(key) == keys::cleaned(&state.key));
    if likely.is_empty() {
        if let Some(why) = tables.iter().find_map(|one| one.keys.as_ref().err()) {
            return Err(LockingUnknown::Unread(why.clone()));
        }
        // The backend may have been given a table since this state was last written.
        likely = having(&|_| true);
    }
    match likely.len() {
        0 | 1 => Ok(likely.pop()),
        _ => Err(LockingUnknown::Several(likely)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table_among(tables: &[(&str, Option<&[&str]>)]) -> Result<Option<String>, LockingUnknown> {
        let rows = |(table, keys): &(&str, Option<&[&str]>)| LockTableRows {
            table: table.to_string(),
            keys: keys.map(|keys| keys.iter().map(|key| key.to_string()).collect()).ok_or("denied".into()),
        };
        lock_table_of(&Location::s3("b", "a/k"), &tables.iter().map(rows).collect::<Vec<_>>())
    }

    #[test]
    fn the_table_with_the_states_own_row_wins_and_doubt_is_never_taken_for_no_table() {
        assert_eq!(table_among(&[("x", Some(&["other"])), ("y", Some(&["./a/k"])), ("z", None)]), Ok(Some("y".into())));
        assert_eq!(table_among(&[("x", Some(&["other"])), ("y", Some(&[]))]), Ok(Some("x".into())));
        assert_eq!(table_among(&[("x", Some(&[]))]), Ok(None));
        assert_eq!(table_among(&[("x", Some(&["other"])), ("z", None)]), Err(LockingUnknown::Unread("denied".into())));
        assert!(matches!(
            table_among(&[("x", Some(&["a/k"])), ("y", Some(&["a/k"]))]),
            Err(LockingUnknown::Several(_))
        ));
    }
}
