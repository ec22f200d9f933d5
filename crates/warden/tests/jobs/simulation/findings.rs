//! Ten thousand runs of the real jobs in worlds that keep changing. Events, jobs and replies come late, twice, out of
//! order or never, and any call may fail, lose its reply or kill its process.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use futures::future::{LocalBoxFuture, join_all};
use rules::finding::FindingRecord;
use rules::{Finding, Kind, Span, Status};
use serde_json::json;
use warden::ports::Job;
use warden::store::OutboxItem;
use warden::worker::work;

use super::Verdict;
use crate::deployment::Deployment;
use crate::scale::long_tags;
use crate::world::{OldFault, World, at, state};

const RUNS_IN_A_WORLD: usize = 40;
const WORLDS: u64 = 250;
const QUEUES: [&str; 2] = ["a", "b"];
/// Together, their findings are more than SNS takes.
const TABLES: usize = 14;

struct Simulation {
    dice: Rng,
    world: World,
    deployment: Deployment,
    sizes: BTreeMap<&'static str, u32>,
    denied: bool,
    serial: u64,
    versions: usize,
    rollbacks: usize,
    tables: usize,
    runs: usize,
}

impl Simulation {
    fn new(seed: u64, put_back: Option<OldFault>) -> Self {
        fastrand::seed(seed);
        let world = World::new(seed);
        world.start_clock();
        world.get().put_back = put_back;
        world.get().stalls = true;
        let queue = |id| json!({"id": id, "size": 1});
        world.apply_all("k", &[("aws_sqs_queue.a", queue("a")), ("aws_sqs_queue.b", queue("b"))]);
        let deployment = world.deployed(if seed.is_multiple_of(3) { "drift.shard_size = 1" } else { "" });
        let sizes = QUEUES.map(|id| (id, 1)).into();
        Simulation {
            dice: Rng::with_seed(seed),
            world,
            deployment,
            sizes,
            denied: false,
            serial: 1000,
            versions: 0,
            rollbacks: 0,
            tables: 0,
            runs: 0,
        }
    }

    fn process(&mut self) -> Deployment {
        self.deployment.unreliable_process(&mut self.dice)
    }

    fn soon(&mut self) -> tokio::time::Sleep {
        tokio::time::sleep(Duration::from_millis(self.dice.u64(..3000)))
    }

    /// A job from the queue. It goes back there if it fails, and sometimes if it does not.
    fn deliver(&mut self, job: Job) -> LocalBoxFuture<'static, ()> {
        let (process, wait, again) = (self.process(), self.soon(), self.dice.u8(..8) == 0);
        Box::pin(async move {
            wait.await;
            if work(&process.worker(), &job, None).await.is_err() || again {
                process.world.get().jobs.push(job);
            }
        })
    }

    /// One queue changes while jobs are under way, and the reply to a read of it may be held up meanwhile.
    fn change_a_queue(&mut self) -> LocalBoxFuture<'static, ()> {
        let (id, size) = (QUEUES[self.dice.usize(..2)], [1, 1, 2, 3][self.dice.usize(..4)]);
        self.sizes.insert(id, size);
        if self.dice.bool() {
            self.world.get().held_reads.insert(id.into(), Duration::from_millis(self.dice.u64(..9000)));
        }
        let (process, wait, announced) = (self.process(), self.soon(), self.dice.u8(..3) > 0);
        Box::pin(async move {
            wait.await;
            process.world.resize(id, size);
            process.world.get().log.as_mut().unwrap().push(("cloud", id.into()));
            if announced {
                _ = process.world.announce(&process.worker(), "sqs", id).await;
            }
        })
    }

    /// A state write, a lock, a permission or a schedule.
    fn something_else(&mut self) -> LocalBoxFuture<'static, ()> {
        let (process, wait, choice) = (self.process(), self.soon(), self.dice.u8(..12));
        match choice {
            0 => {
                let back = self.versions > 0 && self.dice.bool();
                (self.serial, self.versions) =
                    (if back { self.serial - 1 } else { self.serial + 1 }, self.versions + 1);
                self.rollbacks += usize::from(back);
                let text = state("l", self.serial, []).replace(
                    "\"resources\"",
                    &format!("\"outputs\":{{\"n\":{{\"value\":{},\"type\":\"number\"}}}},\"resources\"", self.versions),
                );
                self.world.get().put("versions", Some(&text));
            }
            1 if self.world.get().locks.is_empty() => {
                self.world.get().lock("locked", &self.runs.to_string(), "OperationTypeApply")
            }
            1 => self.world.get().locks.clear(),
            2 => {
                self.denied = !self.denied;
                self.world.get().read_errors =
                    self.denied.then(|| ("b".into(), "AccessDenied".into())).into_iter().collect();
            }
            _ => {}
        }
        Box::pin(async move {
            wait.await;
            _ = match choice {
                0 | 3 => process.check_state(&at("versions")).await,
                4 | 5 => process.reap().await.map(drop),
                6 => process.send_due_alerts().await,
                _ => Ok(()),
            };
        })
    }

    async fn run(&mut self) -> Verdict {
        self.runs += 1;
        let before = self.sizes.clone();
        self.world.get().log = Some(Vec::new());
        let mut queued = std::mem::take(&mut self.world.get().jobs);
        self.dice.shuffle(&mut queued);
        // Three are delivered, two wait for a later run, and any more are lost.
        self.world.get().jobs = queued.split_off(queued.len().min(3)).into_iter().take(2).collect();
        queued.extend((self.dice.u8(..3) == 0).then(|| Job::run(format!("run {}", self.runs), Some(at("k")))));
        let mut tasks: Vec<_> = queued.into_iter().map(|job| self.deliver(job)).collect();
        tasks.extend([self.change_a_queue(), self.something_else()]);
        join_all(tasks).await;
        self.world.wait(Span::minutes(self.dice.i64(0..20)));
        let log = self.world.get().log.take().unwrap();
        QUEUES.into_iter().try_for_each(|id| never_resolved_while_it_stood(id, before[id], self.sizes[id], &log))
    }

    /// Many large findings come at once.
    fn flood(&mut self) {
        self.tables = TABLES;
        let names: Vec<_> = (0..TABLES).map(|n| format!("aws_dynamodb_table.t{n}")).collect();
        let tables: Vec<_> = names.iter().map(|name| (name.as_str(), json!({"id": name, "tags": {}}))).collect();
        self.world.apply_all("tables", &tables);
        names.iter().for_each(|id| self.world.change(id, json!({"tags": long_tags("x")})));
        self.world.get().jobs.insert(0, Job::run("flood".into(), Some(at("tables"))));
    }

    /// The faults stop, and each schedule runs.
    async fn settle(&mut self) -> Verdict {
        let (deployment, worker) = (&self.deployment, self.deployment.worker());
        // While a resource can't be read, its finding rightly stays as it was.
        let denial = std::mem::take(&mut self.world.get().read_errors);
        for (id, errors) in [("readable", BTreeMap::new()), ("last", denial)] {
            self.world.get().read_errors = errors;
            self.world.get().jobs = vec![Job::run(id.into(), None)];
            while !self.world.work_once(&worker).await.is_empty() {}
            deployment.sweep_states().await.unwrap();
            deployment.reap().await.unwrap();
            self.world.wait(Span::minutes(65));
            deployment.send_due_alerts().await.unwrap();
        }
        let open: Vec<_> = deployment.open_findings().await.into_iter().map(|record| record.finding).collect();
        self.open_findings_are_the_truth(&open)?;
        self.alerts_tell_the_truth(&open)?;
        self.each_alert_has_its_record(&deployment.store().values("").await.unwrap())
    }

    /// A finding is announced once each time that it opens, and once each time that it ends.
    fn each_alert_has_its_record(&self, records: &[FindingRecord]) -> Verdict {
        let alerted = self.world.alerted();
        for record in records.iter().filter(|record| record.finding.is_drift()) {
            let sent =
                |status| alerted.iter().filter(|one| one.id == record.finding.id && one.status == status).count();
            let opened = record.episode as usize + 1;
            if sent(Status::New) > opened || sent(Status::Resolved) > opened - usize::from(record.is_open()) {
                return Err(format!("an alert went out that no record accounts for: {:?}", record.finding.address));
            }
        }
        Ok(())
    }

    fn open_findings_are_the_truth(&self, open: &[Finding]) -> Verdict {
        let describe = |finding: &Finding| match finding.state.as_str() {
            "s3://b/k" if finding.is_drift() => {
                format!("{} {}", finding.address.as_ref().unwrap(), finding.changes[0].after)
            }
            _ => finding.kind.to_string(),
        };
        let drifted =
            self.sizes.iter().filter(|(_, size)| **size != 1).map(|(id, size)| format!("aws_sqs_queue.{id} {size}"));
        let counts = [
            (Kind::SerialRegressed, self.rollbacks),
            (Kind::LockStale, usize::from(!self.world.get().locks.is_empty())),
            (Kind::Unchecked, usize::from(self.denied)),
            (Kind::DriftChanged, self.tables),
        ];
        let mut truth: Vec<_> =
            drifted.chain(counts.into_iter().flat_map(|(kind, count)| vec![kind.to_string(); count])).collect();
        let mut actual: Vec<_> = open.iter().map(describe).collect();
        truth.sort();
        actual.sort();
        if actual == truth {
            Ok(())
        } else {
            Err(format!("open findings differ from the truth: {actual:?}, not {truth:?}"))
        }
    }

    fn alerts_tell_the_truth(&self, open: &[Finding]) -> Verdict {
        let alerted = self.world.alerted();
        let ids: BTreeSet<_> =
            alerted.iter().filter(|finding| finding.status == Status::New).map(|finding| &finding.id).collect();
        if let Some(silent) = open.iter().find(|finding| !ids.contains(&finding.id)) {
            return Err(format!("never alerted: {} {:?}", silent.kind, silent.address));
        }
        for (id, size) in &self.sizes {
            let last = alerted.iter().rfind(|finding| finding.address == Some(format!("aws_sqs_queue.{id}")));
            if last.is_some_and(|last| (last.status == Status::Resolved) != (*size == 1)) {
                return Err(format!("the last word on {id} is wrong"));
            }
        }
        Ok(())
    }
}

/// A queue changes at most once in a run, and no read outlasts its run. If it was clean at first, a read from then may
/// still resolve an old finding, but not once any job has recorded that it has drifted again.
fn never_resolved_while_it_stood(id: &str, before: u32, after: u32, log: &[(&str, String)]) -> Verdict {
    let (address, mut size, mut recorded) = (Some(format!("aws_sqs_queue.{id}")), before, false);
    for (partition, json) in log {
        match *partition {
            "cloud" if json == id => size = after,
            "finding" => {
                let record: FindingRecord = serde_json::from_str(json).unwrap();
                recorded |= record.is_open() && record.finding.address == address;
            }
            "outbox" if json.contains("\"alert\":null") => {
                let finding = serde_json::from_str::<OutboxItem>(json).unwrap().finding.unwrap();
                let stands = size != 1 && (before != 1 || recorded);
                if stands && finding.status == Status::Resolved && finding.address == address {
                    return Err(format!("resolved while it stood: {id}"));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

async fn simulate(seed: u64, put_back: Option<OldFault>) -> Verdict {
    let mut simulation = Simulation::new(seed, put_back);
    simulation.deployment.sweep_states().await.unwrap();
    for run in 0..RUNS_IN_A_WORLD {
        if run == RUNS_IN_A_WORLD - 3 && seed.is_multiple_of(50) {
            simulation.flood();
        }
        simulation.run().await?;
    }
    simulation.settle().await
}

async fn holds_for(seeds: impl Iterator<Item = u64>) {
    for seed in seeds {
        assert_eq!(simulate(seed, None).await, Ok(()), "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_findings_end_as_the_truth_in_the_first_five_thousand_runs() {
    holds_for(0..WORLDS / 2).await;
}

#[tokio::test(start_paused = true)]
async fn the_findings_end_as_the_truth_in_the_second_five_thousand_runs() {
    holds_for(WORLDS / 2..WORLDS).await;
}

#[tokio::test(start_paused = true)]
async fn it_catches_each_old_fault_when_that_is_put_back() {
    for (fault, symptom) in [
        (OldFault::ReadTimesAreIgnored, "resolved while it stood"),
        (OldFault::LostWritesCount, "an alert went out that no record accounts for"),
        (OldFault::AlertsAreCut, "never alerted"),
    ] {
        let mut seeds = 0..WORLDS;
        while !simulate(seeds.next().unwrap_or_else(|| panic!("{fault:?} went unnoticed")), Some(fault))
            .await
            .is_err_and(|wrong| wrong.starts_with(symptom))
        {}
    }
}
