//! Asks the provider whether what has left a state still exists.

use rules::estate::Departure;
use rules::estate::orphans::import_id;
use rules::{Cause, Location};
use tokio::time::Instant;

use super::history::earlier_state;
use crate::Result;
use crate::drift::{Outcome, Scan, Scanner};
use crate::states::Loaded;

pub(super) enum Existence {
    /// With what it is imported by.
    Exists(String),
    /// Or a rule ignores it, or no provider may read it.
    Gone,
    /// The version that had it has expired.
    Unknowable,
    Unchecked(Cause, String),
}

/// `departures` were all last in `version`. The answers are in their order.
pub(super) async fn read(
    scanner: &Scanner,
    state: &Location,
    version: &str,
    departures: &[&Departure],
    deadline: Option<Instant>,
) -> Result<Vec<Existence>> {
    let env = &scanner.env;
    let earlier = match earlier_state(env, state, version).await {
        Ok(Some(earlier)) => earlier,
        Ok(None) => return Ok(departures.iter().map(|_| Existence::Unknowable).collect()),
        Err(error) => {
            return Ok(departures.iter().map(|_| Existence::Unchecked(Cause::Unreadable, error.to_string())).collect());
        }
    };
    let mut scan = Scan::new(env, Loaded { location: state.clone(), version: None, state: earlier }, |_| false);
    let by_address: std::collections::HashMap<_, _> =
        scan.managed().map(|(index, object)| (object.address.to_string(), index)).collect();
    let index_of = |one: &Departure| by_address.get(&one.resource.address).copied().filter(|_| !one.resource.deposed);
    scan.chosen = departures
        .iter()
        .filter_map(|one| index_of(one))
        .filter(|index| !scan.context(env).ignores(scan.object(*index)))
        .collect();
    scan.chosen.sort_unstable();
    scanner.first_pass(&mut scan, deadline).await;
    let secrets = std::cell::LazyCell::new(|| scan.secrets());
    let existence = |index: usize| match &scan.outcomes[index] {
        Outcome::Read(read) if !read.reading.live.is_null() => {
            Existence::Exists(secrets.hide_in_text(&import_id(scan.object(index).type_name(), &read.reading.live)))
        }
        Outcome::OutOfTime => Existence::Unchecked(Cause::TimedOut, "The audit ran out of time.".into()),
        // Here a read that finds nothing is what is expected.
        Outcome::Failed(failure)
            if ![Cause::GoneUnconfirmed, Cause::PlaceGuessed, Cause::NoId, Cause::ProviderNotAllowed]
                .contains(&failure.cause) =>
        {
            Existence::Unchecked(failure.cause, secrets.hide_in_error(&failure.text))
        }
        _ => Existence::Gone,
    };
    Ok(departures.iter().map(|one| index_of(one).map_or(Existence::Gone, existence)).collect())
}
