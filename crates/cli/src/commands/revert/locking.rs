//! Finds out whether a DynamoDB table locks the state.

use anyhow::{Result, bail};
use rules::repair::{LockingUnknown, lock_table_of};
use rules::{Location, Scheme};

use crate::app::App;
use crate::args::Revert;
use crate::project::Project;

const SAY_WHICH_TABLE: &str = "name it with --lock-table TABLE, or say that none does with --no-lock-table";

/// Gives the table to `app`. If that can't be told, an apply stops here, and a preview gets a sentence that says so.
pub async fn settle(
    app: &mut App,
    state: &Location,
    given: &Revert,
    project: Option<Project>,
) -> Result<Option<String>> {
    match lock_table(app, state, given, project).await {
        Ok(table) => {
            app.with_table(state, table);
            Ok(None)
        }
        Err(why) if given.apply => bail!("a DynamoDB table may lock {state}, so {SAY_WHICH_TABLE} ({why})"),
        Err(why) => Ok(Some(format!("A DynamoDB table may lock this state, so {SAY_WHICH_TABLE} ({why})."))),
    }
}

/// `None` leaves it to the configuration, and an empty name means that there is none.
async fn lock_table(
    app: &App,
    state: &Location,
    given: &Revert,
    project: Option<Project>,
) -> Result<Option<String>, LockingUnknown> {
    let named = given.table.lock_table.clone().or(given.no_lock_table.then(String::new));
    let is_configured = app.config.backend(state).is_some_and(|one| one.managed || one.lock_table.is_some());
    match project {
        _ if named.is_some() || state.scheme != Scheme::S3 => Ok(named),
        Some(project) => Ok(project.lock_table),
        None if is_configured => Ok(None),
        None => {
            let tables = aws::lock_tables(app.aws().await, &state.bucket).await;
            lock_table_of(state, &tables.map_err(|error| LockingUnknown::Unread(error.to_string()))?)
        }
    }
}
