//! A cap on reads for each account and service, which all deployed scanners share through a counter in our table.

use std::collections::HashMap;
use std::time::Duration;

use rules::Span;
use rules::drift::stagger::WINDOW_SECONDS;
use rules::resource_types::reads_per_second;

use crate::Env;
use crate::store::{Counter, Store};

pub struct Quota {
    store: Store,
    /// For each account and service: the window, and how many reads of it this process has reserved and not used.
    reserved: tokio::sync::Mutex<HashMap<String, (i64, u32)>>,
}

const WINDOW: i64 = WINDOW_SECONDS as i64;

impl Quota {
    pub fn new(store: Store) -> Self {
        Quota { store, reserved: Default::default() }
    }

    pub async fn wait(&self, env: &Env, account: &str, service: &str) -> crate::Result<()> {
        let cap = reads_per_second(service, &env.config.drift.reads_per_second).saturating_mul(WINDOW_SECONDS);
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
                let used = self
                    .store
                    .add(Counter::Reads, &format!("{name}#{window}"), block, Span::minutes(5).after(now))
                    .await?;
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
