//! Asks the provider whether some of a state's objects exist.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use rules::estate::orphans::{Existence, import_id};
use rules::{Cause, Location};
use tfstate::State;
use tokio::time::Instant;

use super::scan::{Outcome, Scan};
use super::scanner::Scanner;
use crate::states::Loaded;

/// `state` may be any version. An address that it does not have gets no answer.
pub(crate) async fn existence_of(
    scanner: &Scanner,
    location: &Location,
    state: State,
    addresses: &HashSet<&str>,
    deadline: Option<Instant>,
) -> HashMap<String, Existence> {
    let env = &scanner.env;
    let loaded = Loaded { location: location.clone(), version: None, state };
    let mut scan = Scan::new(env, loaded, |object| {
        object.is_current_managed() && addresses.contains(object.address.to_string().as_str())
    });
    let asked = scan.chosen.clone();
    scan.choose(|scan, index| !scan.context(env).ignores(scan.object(index)));
    scanner.first_pass(&mut scan, deadline).await;
    let secrets = LazyCell::new(|| scan.secrets());
    let existence = |index: usize| match &scan.outcomes[index] {
        _ if scan.chosen.binary_search(&index).is_err() => Existence::NotRead,
        Outcome::Read(read) if read.reading.live.is_null() => Existence::Gone,
        Outcome::Read(read) => {
            Existence::Exists(secrets.hide_in_text(&import_id(scan.object(index).type_name(), &read.reading.live)))
        }
        Outcome::Skipped | Outcome::Unread => Existence::NotRead,
        Outcome::OutOfTime => Existence::Unchecked(Cause::TimedOut, "The time ran out.".into()),
        Outcome::Failed(failure) if failure.cause == Cause::ProviderNotAllowed => {
            Existence::Unchecked(failure.cause, format!("The provider {} is not allowed.", failure.text))
        }
        Outcome::Failed(failure) => {
            let is_passing = failure.transient && !failure.cause.is_transient();
            let cause = if is_passing { Cause::Unavailable } else { failure.cause };
            Existence::Unchecked(cause, secrets.hide_in_error(&failure.text))
        }
    };
    asked.into_iter().map(|index| (scan.object(index).address.to_string(), existence(index))).collect()
}
