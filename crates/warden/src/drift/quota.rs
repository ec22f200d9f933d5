//! A cap on reads for each account and service. Deployed scanners share it through a counter in our table, and the CLI
//! counts its own.

use std::collections::HashMap;
use std::time::Duration;

use rules::Span;
use rules::drift::stagger::window_seconds;
use rules::resource_types::{reads_per_second, reads_per_second_in_the_cli};

use crate::store::{Counter, Store};
use crate::{Env, Result};

#[derive(Default)]
pub struct Quota {
    shared: Option<Store>,
    /// By account and service.
    reserved: tokio::sync::Mutex<HashMap<String, Reserved>>,
}

#[derive(Default)]
struct Reserved {
    window: i64,
    /// Reads that this process may still make without asking.
    left: u32,
    /// The window has no more to give.
    spent: bool,
}

impl Quota {
    pub fn shared(store: Store) -> Self {
        Quota { shared: Some(store), ..Quota::default() }
    }

    pub async fn wait(&self, env: &Env, account: &str, service: &str) -> Result<()> {
        let configured = &env.config.drift.reads_per_second;
        let cap = match self.shared {
            Some(_) => Some(reads_per_second(service, configured)),
            None => reads_per_second_in_the_cli(service, configured),
        };
        let seconds = window_seconds(service);
        let Some(cap) = cap.map(|cap| cap.saturating_mul(seconds)) else { return Ok(()) };
        let name = format!("{account}#{service}");
        loop {
            let mut all = self.reserved.lock().await;
            let now = env.now();
            let window = now.as_second() / i64::from(seconds);
            let reserved = all.entry(name.clone()).or_default();
            if reserved.window != window {
                *reserved = Reserved { window, ..Reserved::default() };
            }
            if reserved.left == 0 && !reserved.spent {
                *reserved = self.reserve(env, &name, window, cap).await?;
            }
            if reserved.left > 0 {
                reserved.left -= 1;
                return Ok(());
            }
            drop(all);
            let left = (window + 1) * i64::from(seconds) * 1000 - now.as_millisecond();
            tokio::time::sleep(Duration::from_millis(left.unsigned_abs() + fastrand::u64(..200))).await;
        }
    }

    async fn reserve(&self, env: &Env, name: &str, window: i64, cap: u32) -> Result<Reserved> {
        let Some(store) = &self.shared else { return Ok(Reserved { window, left: cap, spent: true }) };
        // Reserving several reads at a time keeps the counter's cost low.
        let block = (cap / 4).max(1);
        let expires = Span::minutes(5).after(env.now());
        let used = store.add(Counter::Reads, &format!("{name}#{window}"), block, expires).await?;
        let left = cap.saturating_sub(used.saturating_sub(block)).min(block);
        Ok(Reserved { window, left, spent: left == 0 })
    }
}
