//! Asks the provider whether some of a state's objects exist.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use rules::estate::orphans::Existence;
use rules::{Cause, Location};
use tfstate::State;
use tokio::time::Instant;

use super::scan::{Outcome, Scan};
use super::scanner::Scanner;
use crate::concurrent::before;
use crate::join_limited;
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
    let import_id = async |index: &usize| {
        let target = scanner.reader.target(&scan, *index)?;
        let live = Some(&scan.read(*index)?.reading.live).filter(|live| !live.is_null())?;
        let (id, _) =
            before(deadline, scanner.reader.import_id(&target, scan.object(*index).type_name(), live)).await??;
        // An import looks in its provider's region, unless the id says otherwise.
        let mut regions = scan.regions.iter().filter_map(|place| place.region.as_ref());
        let is_surely_there =
            target.region == scanner.reader.accounts.default_region() && regions.all(|one| *one == target.region);
        let takes_a_region = scan.read(*index)?.schema.root.field("region").is_some_and(|field| !field.read_only);
        Some((*index, if takes_a_region && !is_surely_there { format!("{id}@{}", target.region) } else { id }))
    };
    let import_ids: HashMap<_, _> =
        join_limited(16, scan.chosen.iter().map(&import_id)).await.into_iter().flatten().collect();
    let secrets = LazyCell::new(|| scan.secrets());
    let existence = |index: usize| match &scan.outcomes[index] {
        _ if scan.chosen.binary_search(&index).is_err() => Existence::NotRead,
        Outcome::Read(read) if read.reading.live.is_null() => Existence::Gone,
        Outcome::Read(_) => Existence::Exists(import_ids.get(&index).map(|id| secrets.hide_in_text(id))),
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
