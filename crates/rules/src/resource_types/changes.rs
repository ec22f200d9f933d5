//! The tables of how much a change matters, and of how to undo one.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::names::Names;
use super::tables::rows;
use crate::Severity;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangeRule {
    pub types: Names,
    /// Without list indexes.
    pub paths: Names,
    #[serde(default)]
    pub when: When,
    /// The live resource must have these values. `*` stands for any that is not empty.
    #[serde(default)]
    pub only: BTreeMap<String, String>,
    /// This attribute must be as the state has it.
    pub unchanged: Option<String>,
    /// `None` is silence.
    pub level: Option<Severity>,
    pub why: String,
}

/// What a row of the table of changes asks of a difference.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum When {
    /// Any change but a deletion.
    #[default]
    Changed,
    Deleted,
    DeletedWithData,
    Added,
    Removed,
    TurnedOn,
    TurnedOff,
    Increased,
    /// The new value holds a range that takes in much of the internet.
    Opened,
    /// The resource does, wherever the change was.
    ResourceOpen,
    Widened,
    /// The new value names everyone, or another account.
    Shared,
    MinorUpgrade,
    /// Only the number after the last colon changed.
    NewRevision,
    SameProtocol,
    /// An autoscaler is known to manage the resource.
    Autoscaled,
    /// A policy has gained only statements that AWS writes by itself.
    WrittenByAws,
    /// A new item or tag bears a controller's mark, and opens no more than a controller's would.
    ControllersItem,
    /// The same, of a rule that is open to the internet.
    ControllersOpenRule,
    /// A policy differs only in operators that mean the same.
    SamePolicy,
    SameInAnyCase,
    /// An id or a name became the ARN of the same thing.
    SameByItsArn,
    /// Each lifecycle rule applies to the objects that it did.
    SameFilters,
    /// A create that failed left no value, and the one that has come lets no outsider in.
    LeftUnknown,
    /// A policy shows an id where it named a role or user, and grants nothing else that is new.
    PrincipalDeleted,
    /// The new value holds one of these strings, and the old one does not.
    Became(Names),
    /// The old value holds one of these strings, and the new one does not.
    Lost(Names),
    /// There was no value, and the new one holds only these strings.
    AppearedAs(Names),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UndoCommands {
    pub types: Names,
    pub attribute: String,
    pub remove: Option<String>,
    pub put_back: Option<String>,
    /// The live resource must have these values.
    #[serde(default)]
    pub only: BTreeMap<String, String>,
}

pub static CHANGES: LazyLock<Vec<ChangeRule>> = LazyLock::new(|| rows(include_str!("changes.toml")));
pub static UNDO: LazyLock<Vec<UndoCommands>> = LazyLock::new(|| rows(include_str!("undo.toml")));
