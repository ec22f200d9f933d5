//! Spreads a run's jobs over the time that the cap on reads will take. Waiting in a queue is free, and in a function it is not.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use crate::resource_types::{has_hard_limit, reads_per_second};

const WINDOW_SECONDS: u32 = 5;
/// A queue delays a message by 15 minutes at most.
const LONGEST_DELAY: Duration = Duration::from_secs(14 * 60);

/// The cap is counted over this many seconds, whose reads may all go at once. A small hard limit has no room for that.
pub fn window_seconds(service: &str) -> u32 {
    if has_hard_limit(service) { 1 } else { WINDOW_SECONDS }
}

/// For each account and service, the seconds that the jobs so far will take.
#[derive(Default)]
pub struct Stagger(HashMap<(String, String), f64>);

impl Stagger {
    /// When the cap has room for the next job, which makes one share in `shards` of these reads.
    pub fn next(
        &mut self,
        account: &str,
        reads: &BTreeMap<String, u32>,
        shards: u32,
        caps: &BTreeMap<String, u32>,
    ) -> Duration {
        let mut start = 0f64;
        for (service, count) in reads.iter().filter(|(_, count)| **count > 0) {
            let taken = self.0.entry((account.into(), service.clone())).or_default();
            start = start.max(*taken);
            *taken += f64::from(*count) / f64::from(shards) / f64::from(reads_per_second(service, caps));
        }
        let window = f64::from(WINDOW_SECONDS);
        Duration::try_from_secs_f64((start / window).floor() * window).unwrap_or_default().min(LONGEST_DELAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_waits_only_for_the_reads_before_it_in_its_own_account_and_services() {
        let mut stagger = Stagger::default();
        let caps = BTreeMap::from([("default".into(), 10)]);
        let jobs = [
            ("a", "iam", 40),
            ("a", "iam", 70),
            ("b", "iam", 1),
            ("a", "sqs", 1),
            ("a", "iam", 99_999),
            ("a", "iam", 1),
        ];
        let delays = jobs.map(|(account, service, count)| {
            stagger.next(account, &[(service.into(), count)].into(), 1, &caps).as_secs()
        });
        assert_eq!(delays, [0, 0, 0, 0, 10, 840]);
    }
}
