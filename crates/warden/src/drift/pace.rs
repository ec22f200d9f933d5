//! Keeps a scan from throttling anyone's deploy.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rules::Cause;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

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
    failures: HashMap<String, (usize, Instant, Cause)>,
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

    pub fn failed(&self, service: &str, cause: Cause) {
        let mut state = self.state();
        let failures = state.failures.entry(service.into()).or_insert((0, Instant::now(), cause));
        *failures = (failures.0 + 1, Instant::now(), cause);
    }

    /// Why a service is not being read for now.
    pub fn given_up(&self, service: &str) -> Option<Cause> {
        let (count, last, cause) = *self.state().failures.get(service)?;
        (count >= GIVE_UP_AFTER && last.elapsed() < GIVE_UP_FOR).then_some(cause)
    }
}
