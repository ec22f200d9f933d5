//! Doing several things at once.

use tokio::time::Instant;

use crate::Result;

/// Calls to a store that one job has in flight.
pub const PARALLEL_CALLS: usize = 32;

/// Runs the futures a few at a time. The results keep their order.
pub async fn join_limited<F: Future>(width: usize, futures: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let turns = tokio::sync::Semaphore::new(width);
    let mut waiting = Vec::new();
    for future in futures {
        waiting.push(async {
            let _turn = turns.acquire().await;
            future.await
        });
    }
    futures::future::join_all(waiting).await
}

/// `None` if the deadline comes first. Nothing is started after it.
pub async fn before<F: Future>(deadline: Option<Instant>, future: F) -> Option<F::Output> {
    match deadline {
        Some(deadline) if deadline <= Instant::now() => None,
        Some(deadline) => tokio::time::timeout_at(deadline, future).await.ok(),
        None => Some(future.await),
    }
}

/// Returns the first error, and logs each different one after it.
pub fn first_error<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let results: Vec<_> = results.into_iter().collect();
    let mut said = std::collections::HashSet::new();
    let distinct =
        results.iter().filter_map(|result| result.as_ref().err()).filter(|error| said.insert(error.to_string()));
    distinct.skip(1).for_each(|error| tracing::error!("{error}"));
    results.into_iter().collect()
}
