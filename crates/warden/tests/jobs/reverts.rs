//! `drift-revert` under crashes and races. `tests/test_closing_the_loop.py` runs it with the real provider.

use std::sync::Arc;

use rules::{Kind, Span};
use serde_json::{Value, json};
use warden::drift::{Reader, Scanner};
use warden::ports::{Job, RevertJob};
use warden::repair::{AutoReverter, Reverter};

use crate::scanner::{ACCOUNT, Provider};
use crate::world::{Fault, World};

pub const RULE: &str = "[[revert]]\nstate = '*'";

pub fn database(public: bool, team: &str) -> Value {
    json!({"id": "db", "arn": format!("arn:aws:rds:us-east-1:{ACCOUNT}:db:db"), "publicly_accessible": public, "tags": {"team": team}})
}

impl World {
    pub async fn revert(&self, job: &RevertJob) -> warden::Result<()> {
        self.revert_under(RULE, job).await
    }

    pub async fn revert_under(&self, config: &str, job: &RevertJob) -> warden::Result<()> {
        let (deployed, provider) = (self.deployed(config).as_role("drift-revert"), Arc::new(Provider(self.clone())));
        let reader = Reader::new(deployed.env.clone(), provider.clone(), Arc::new(self.clone()));
        let scanner = Scanner { env: deployed.env.clone(), reader, progress: None };
        AutoReverter { deployed, reverter: Reverter { scanner, writer: provider } }.work(job).await
    }

    pub fn queued_revert(&self) -> RevertJob {
        let revert = |job: &Job| if let Job::Revert(job) = job { Some(job.clone()) } else { None };
        self.get().jobs.iter().find_map(revert).unwrap()
    }
}

/// A scan has found a database that was made public, and given another tag.
async fn exposed(seed: u64) -> (World, RevertJob) {
    let world = World::new(seed);
    world.apply_all("k", &[("aws_db_instance.a", database(false, "a"))]);
    world.scheduled_scan(RULE).await;
    world.change("db", database(true, "b"));
    world.wait(Span::hours(6));
    world.scheduled_scan(RULE).await;
    let job = world.queued_revert();
    (world, job)
}

fn assert_reverted_once(world: &World) {
    let told = world.alerted().iter().filter(|finding| finding.kind == Kind::DriftReverted).count();
    let (cloud, updates) = {
        let world = world.get();
        (world.cloud["db"].clone(), world.acted.len())
    };
    assert_eq!((cloud, updates, told), (database(false, "b"), 1, 1));
}

#[tokio::test(start_paused = true)]
async fn after_a_failure_at_any_call_the_critical_part_is_reverted_once_and_that_is_told_once() {
    let (world, job) = exposed(0).await;
    world.fail_at(None);
    world.revert(&job).await.unwrap();
    assert_reverted_once(&world);
    for call in 1..=world.calls() {
        for fault in [Fault::Refuse, Fault::LoseReply, Fault::Die] {
            let (world, job) = exposed(0).await;
            _ = world.another_process(Some((call, fault))).revert(&job).await;
            world.wait(Span::minutes(20));
            world.revert(&job).await.unwrap();
            world.deployed(RULE).send_due_alerts().await.unwrap();
            assert_reverted_once(&world);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn of_two_workers_one_reverts() {
    for seed in 0..40 {
        let (world, job) = exposed(seed).await;
        futures::try_join!(world.revert(&job), world.revert(&job)).unwrap();
        assert_reverted_once(&world);
    }
}
