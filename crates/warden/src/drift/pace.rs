//! Keeps a scan from throttling anyone's deploy.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rules::Span;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::Env;
use crate::records::Store;

const FEWEST: usize = 4;
/// After this many failures in a row, a service's other reads fail at once for a while.
const GIVE_UP_AFTER: usize = 24;
const GIVE_UP_FOR: Duration = Duration::from_secs(60);

/// Limits the reads in flight. The limit halves on throttling, and creeps back with each success.
pub struct Pace {
    turns: Semaphore,
    most: usize,
    state: Mutex<State>,
}

struct State {
    limit: usize,
    /// Turns to take out of circulation as they come back.
    owed: usize,
    slowed: Option<Instant>,
    failures: HashMap<String, (usize, Instant)>,
}

impl Pace {
    pub fn new(most: usize) -> Self {
        let most = most.min(Semaphore::MAX_PERMITS);
        let state = State { limit: most, owed: 0, slowed: None, failures: HashMap::new() };
        Pace { turns: Semaphore::new(most), most, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        loop {
            let turn = self.turns.acquire().await.ok()?;
            let mut state = self.state();
            if state.owed == 0 {
                return Some(turn);
            }
            state.owed -= 1;
            turn.forget();
        }
    }

    pub fn answered(&self, service: &str) {
        let mut state = self.state();
        state.failures.remove(service);
        if state.limit < self.most && fastrand::usize(..4) == 0 {
            state.limit += 1;
            self.turns.add_permits(1);
        }
    }

    pub fn throttled(&self) {
        let mut state = self.state();
        // Reads that were already in flight fail together, and count as one sign.
        if state.slowed.is_none_or(|at| at.elapsed() > Duration::from_secs(2)) {
            let limit = (state.limit / 2).max(FEWEST).min(state.limit);
            state.owed += state.limit - limit;
            (state.limit, state.slowed) = (limit, Some(Instant::now()));
        }
    }

    pub fn failed(&self, service: &str) {
        let mut state = self.state();
        let failures = state.failures.entry(service.into()).or_insert((0, Instant::now()));
        *failures = (failures.0 + 1, Instant::now());
    }

    pub fn has_given_up(&self, service: &str) -> bool {
        self.state()
            .failures
            .get(service)
            .is_some_and(|(count, last)| *count >= GIVE_UP_AFTER && last.elapsed() < GIVE_UP_FOR)
    }
}

/// A cap on reads for each account and service, which all deployed scanners share through a counter in our table.
pub struct Quota {
    book: Store,
    /// For each account and service: the window, and how many reads of it this process has reserved and not used.
    reserved: tokio::sync::Mutex<HashMap<String, (i64, u32)>>,
}

const WINDOW: i64 = 5;

impl Quota {
    pub fn new(book: Store) -> Self {
        Quota { book, reserved: Default::default() }
    }

    pub async fn wait(&self, env: &Env, account: &str, service: &str) -> crate::Result<()> {
        let cap =
            rules::drift::reads_per_second(service, &env.config.drift.reads_per_second).saturating_mul(WINDOW as u32);
        // Reserving several reads at a time keeps the counter's cost low.
        let block = (cap / 4).max(1);
        let name = format!("{account}#{service}");
        loop {
            let mut reserved = self.reserved.lock().await;
            let now = env.now();
            let window = now.as_second() / WINDOW;
            let entry = reserved.entry(name.clone()).or_insert((window - 1, 0));
            let exhausted = *entry == (window, u32::MAX);
            if !exhausted && (entry.0 != window || entry.1 == 0) {
                let used =
                    self.book.0.add("quota", &format!("{name}#{window}"), block, Span::minutes(5).after(now)).await?;
                *entry = (
                    window,
                    Some(cap.saturating_sub(used.saturating_sub(block)).min(block))
                        .filter(|left| *left > 0)
                        .unwrap_or(u32::MAX),
                );
            }
            if entry.1 != u32::MAX {
                entry.1 -= 1;
                return Ok(());
            }
            drop(reserved);
            let left = (window + 1) * WINDOW * 1000 - now.as_millisecond();
            tokio::time::sleep(Duration::from_millis(left.unsigned_abs() + fastrand::u64(..200))).await;
        }
    }
}
