//! Reads a state's objects once, and those that look drifted a second time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use rules::compare::{has_inline_lists, stored_sibling_items};
use rules::shortened;
use tokio::time::Instant;

use super::reader::Reader;
use super::scan::{Outcome, Scan};
use crate::concurrent::before;
use crate::states::Loaded;
use crate::{Env, Result};

/// AWS is eventually consistent, so the second read waits a moment.
const SECOND_LOOK: Duration = Duration::from_millis(500);

pub trait Progress: Send + Sync {
    fn expect(&self, reads: usize);
    fn advance(&self);
}

pub struct Scanner {
    pub env: Env,
    pub reader: Reader,
    pub progress: Option<Arc<dyn Progress>>,
}

impl Scanner {
    /// Finds the schemas and the account, and reads every chosen object once.
    pub(crate) async fn first_pass(&self, scan: &mut Scan, deadline: Option<Instant>) {
        let unread = scan.chosen_with(|outcome| matches!(outcome, Outcome::Unread));
        let targets: BTreeMap<_, _> =
            unread.iter().filter_map(|i| self.reader.target(scan, *i)).map(|t| (t.plugin.clone(), t)).collect();
        for (plugin, target) in targets {
            let is_aws = !target.region.is_empty();
            let account = async {
                if is_aws {
                    self.reader.accounts.account(scan.settings.role.as_deref()).await.map(Some)
                } else {
                    Ok(None)
                }
            };
            let (schemas, account, ()) =
                tokio::join!(self.reader.providers.schemas(&plugin), account, self.reader.providers.warm(&target));
            match schemas {
                Ok(schemas) => drop(scan.schemas.insert(plugin.source, schemas)),
                Err(error) => scan.setup_error = Some(error),
            }
            match account {
                Ok(account) => scan.account = account.unwrap_or(std::mem::take(&mut scan.account)),
                Err(error) if scan.settings.role.is_none() => scan.setup_error = Some(error),
                Err(_) => {}
            }
        }
        scan.own_items = stored_sibling_items(&scan.loaded.state, &self.env.hasher);
        self.read_all(scan, unread, deadline).await;
    }

    /// Reads whatever still looks drifted a second time, with the siblings that might explain it. Returns what remains.
    pub(super) async fn confirm(&self, scan: &mut Scan, suspects: Vec<usize>, deadline: Option<Instant>) -> Vec<usize> {
        let suspects = scan.suspects(&self.env, &suspects);
        if suspects.is_empty() {
            return suspects;
        }
        tokio::time::sleep(SECOND_LOOK).await;
        let parents: Vec<_> =
            suspects.iter().copied().filter(|index| has_inline_lists(scan.object(*index).type_name())).collect();
        let unread =
            scan.siblings_of(&parents).into_iter().filter(|index| matches!(scan.outcomes[*index], Outcome::Unread));
        let again: BTreeSet<_> = unread.chain(suspects.iter().copied()).collect();
        self.read_all(scan, again.into_iter().collect(), deadline).await;
        scan.suspects(&self.env, &suspects)
    }

    /// Says so if the state is being applied, or has been written since it was loaded.
    pub(crate) async fn why_busy(&self, loaded: &Loaded) -> Result<Option<String>> {
        let Some(version) = &loaded.version else { return Ok(None) };
        let location = &loaded.location;
        let backend = self.env.backend(location).await?;
        // In this order, an apply that ends in between is seen by one or the other.
        let mut records = backend.locks.locks_on(&location.key).await?.into_iter().filter_map(|part| part.record);
        if let Some(lock) = records.find(|record| !record.is_plan()) {
            let who = if lock.who.is_empty() { "an unnamed run" } else { &lock.who };
            return Ok(Some(format!("is locked by {} ({})", shortened(who, 200), shortened(lock.command(), 200))));
        }
        let written = backend.states.head(&location.key).await?.is_none_or(|now| now.etag != version.etag);
        Ok(written.then(|| "was written while it was being scanned".into()))
    }

    pub(crate) async fn read_all(&self, scan: &mut Scan, indexes: Vec<usize>, deadline: Option<Instant>) {
        self.progress.iter().for_each(|progress| progress.expect(indexes.len()));
        let shared = &*scan;
        let read = |index| async move {
            let outcome = match before(deadline, self.reader.read(shared, index)).await {
                Some(Ok(read)) => Outcome::Read(Box::new(read)),
                Some(Err(failure)) => Outcome::Failed(failure),
                None => Outcome::OutOfTime,
            };
            self.progress.iter().for_each(|progress| progress.advance());
            (index, outcome)
        };
        // More are started than may read at once, so that those waiting for one service's quota hold up no other.
        let width = self.env.config.drift.concurrency.saturating_mul(4);
        let outcomes: Vec<_> =
            futures::stream::iter(interleaved(shared, indexes)).map(read).buffer_unordered(width).collect().await;
        outcomes.into_iter().for_each(|(index, outcome)| scan.record(&self.env, index, outcome));
    }
}

/// A state is sorted by type. Taking services in turn spreads the load over their separate rate limits.
fn interleaved(scan: &Scan, mut indexes: Vec<usize>) -> Vec<usize> {
    let mut seen = BTreeMap::<&str, usize>::new();
    indexes.sort_by_cached_key(|index| {
        let count = seen.entry(scan.object(*index).type_name()).or_default();
        *count += 1;
        *count
    });
    indexes
}
