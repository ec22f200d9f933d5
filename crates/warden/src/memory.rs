//! Keeps the states that are in memory at once within what `state-check` has.

use tokio::sync::{Semaphore, SemaphorePermit};

/// Two states at the size limit take half of the function's memory.
static DOWNLOADS: Semaphore = Semaphore::const_new(2);

/// Hold the result for as long as a state's bytes.
pub async fn room_for_a_state() -> Option<SemaphorePermit<'static>> {
    DOWNLOADS.acquire().await.ok()
}
