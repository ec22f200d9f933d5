//! Objects are made, destroyed, let go, imported and moved between states, while the cloud, the bucket and the jobs fail.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rules::{Finding, Kind, Span, Status};
use serde_json::Value;
use warden::queue::ask_for_audit;
use warden::worker::work;

use super::Verdict;
use crate::deployment::Deployment;
use crate::estate::queue;
use crate::scanner::UNAVAILABLE;
use crate::world::{World, at, unavailable};

const KEYS: [&str; 3] = ["a", "b", "c"];
const WORLDS: u64 = 60;
const STEPS: usize = 15;

struct Simulation {
    dice: Rng,
    world: World,
    deployment: Deployment,
    /// The numbers of each state's queues.
    states: BTreeMap<&'static str, BTreeSet<usize>>,
    made: usize,
    orphans: BTreeSet<usize>,
    /// The orphans that have been imported or deleted.
    mended: BTreeSet<usize>,
    /// Those that another state really took over.
    moved: BTreeSet<usize>,
    /// The versions that destroyed all that a state had.
    wiped_out: Vec<String>,
}

fn number(address: &str) -> usize {
    address.trim_start_matches("aws_sqs_queue.q").parse().unwrap()
}

impl Simulation {
    fn new(seed: u64) -> Self {
        fastrand::seed(seed);
        let world = World::new(seed);
        world.start_clock();
        Simulation {
            dice: Rng::with_seed(seed),
            deployment: world.deployed(""),
            world,
            states: BTreeMap::new(),
            made: 0,
            orphans: BTreeSet::new(),
            mended: BTreeSet::new(),
            moved: BTreeSet::new(),
            wiped_out: Vec::new(),
        }
    }

    /// Its event may be lost, and the jobs that follow may fail.
    async fn write(&mut self, key: &'static str, numbers: BTreeSet<usize>) {
        let addresses: Vec<_> = numbers.iter().map(|n| format!("aws_sqs_queue.q{n}")).collect();
        let queues = addresses.iter().map(String::as_str).zip(numbers.iter().copied().map(queue));
        self.world.apply_all(key, &queues.collect::<Vec<_>>());
        self.states.insert(key, numbers);
        if self.dice.u8(..6) > 0 {
            let process = self.deployment.unreliable_process(&mut self.dice);
            _ = process.check_state(&at(key)).await;
            _ = ask_for_audit(&process.as_role("state-check").env, &process.world, false).await;
        }
        self.world.wait(Span::seconds(3));
        self.work().await;
    }

    /// Two workers at a time. A job that fails goes back on the queue.
    async fn work(&mut self) {
        let jobs = std::mem::take(&mut self.world.get().jobs);
        for pair in jobs.chunks(2) {
            let runs = pair.iter().map(|job| {
                let process = self.deployment.unreliable_process(&mut self.dice);
                async move {
                    if work(&process.worker(), job, None).await.is_err() {
                        process.world.get().jobs.push(job.clone());
                    }
                }
            });
            futures::future::join_all(runs.collect::<Vec<_>>()).await;
        }
    }

    fn destroy(&self, numbers: &BTreeSet<usize>) {
        numbers.iter().for_each(|n| self.world.change(&format!("q{n}"), Value::Null));
    }

    async fn step(&mut self) {
        let mut keys = KEYS;
        self.dice.shuffle(&mut keys);
        let [key, other, _] = keys;
        let has = self.states.get(key).cloned().unwrap_or_default();
        let other_has = self.states.get(other).cloned().unwrap_or_default();
        let some: BTreeSet<_> = has.iter().copied().take(self.dice.usize(1..7)).collect();
        let orphan = self.orphans.first().copied();
        match (self.dice.u8(..9), orphan) {
            _ if has.len() < 6 => {
                let new = (self.made..self.made + 6).collect();
                self.made += 6;
                self.write(key, &has | &new).await;
            }
            (0, _) => {
                self.destroy(&some);
                self.write(key, &has - &some).await;
            }
            (1 | 2, _) => {
                let let_go = &some - &self.mended;
                self.orphans.extend(&let_go);
                self.write(key, &has - &let_go).await;
            }
            (3, Some(orphan)) => {
                self.mended.extend(self.orphans.take(&orphan));
                self.moved.insert(orphan);
                self.write(key, &has | &[orphan].into()).await;
            }
            (4, Some(orphan)) => {
                self.mended.extend(self.orphans.take(&orphan));
                self.destroy(&[orphan].into());
            }
            (5, _) => {
                // Someone copies the state, and destroys it from either key. The other learns of that a little later.
                self.write("copy", has.clone()).await;
                self.destroy(&has);
                let [first, second] = if self.dice.bool() { ["copy", key] } else { [key, "copy"] };
                self.write(first, BTreeSet::new()).await;
                self.wiped_out.push(self.world.get().current(first).unwrap().version.id.clone());
                self.world.wait(Span::minutes(10));
                self.work().await;
                self.write(second, BTreeSet::new()).await;
            }
            _ => {
                self.moved.extend(&some);
                let mut writes = [(key, &has - &some), (other, &other_has | &some)];
                self.dice.shuffle(&mut writes);
                for (key, numbers) in writes {
                    self.write(key, numbers).await;
                }
            }
        }
    }

    /// For a while the cloud does not answer, or the bucket does not give one state's earlier versions.
    fn change_the_weather(&mut self) {
        self.world.mend();
        match self.dice.u8(..6) {
            0 => self.world.get().read_errors = (0..self.made).map(|n| (format!("q{n}"), UNAVAILABLE.into())).collect(),
            1 => self.world.break_at("read version", KEYS[self.dice.usize(..3)], unavailable()),
            _ => {}
        }
    }

    fn no_alert_has_lied(&self) -> Verdict {
        for finding in self.world.alerted() {
            match (finding.kind, finding.status, finding.address.as_deref().map(number)) {
                (Kind::Orphaned, Status::Resolved, Some(n))
                    if self.orphans.contains(&n) && !self.moved.contains(&n) =>
                {
                    return Err(format!("q{n} was resolved while it was an orphan"));
                }
                (Kind::ResourcesMoved, ..) => {
                    let mut numbers = finding.related.iter().map(|one| number(one.from.as_ref().unwrap()));
                    if let Some(n) = numbers.find(|n| !self.moved.contains(n)) {
                        return Err(format!("q{n} was said to have moved: {}", finding.message));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn settle(&self) -> Verdict {
        self.world.mend();
        for _ in 0..2 {
            self.world.work_off("").await;
            self.world.run_schedules("").await;
        }
        self.no_alert_has_lied()?;
        let alerted = self.world.alerted();
        let tells_of =
            |finding: &Finding, version| finding.kind == Kind::MassRemoval && finding.version.as_ref() == Some(version);
        if let Some(version) = self.wiped_out.iter().find(|version| !alerted.iter().any(|one| tells_of(one, version))) {
            return Err(format!("the destroy in {version} was never alerted"));
        }
        let open = self.deployment.open_findings().await;
        let mut orphans = BTreeSet::new();
        for finding in open.iter().map(|record| &record.finding) {
            match finding.kind {
                Kind::Orphaned if alerted.iter().all(|one| one.id != finding.id) => return Err("never alerted".into()),
                // A state that has lost everything has one finding for it all.
                Kind::Orphaned => {
                    orphans.extend(finding.address.iter().chain(&finding.addresses).map(|one| number(one)))
                }
                Kind::MassRemoval => {}
                _ => return Err(format!("still open: {}", finding.message)),
            }
        }
        match orphans == self.orphans {
            true => Ok(()),
            false => Err(format!("the open orphans are {orphans:?}, and not {:?}", self.orphans)),
        }
    }
}

async fn simulate(seed: u64) -> Verdict {
    let mut simulation = Simulation::new(seed);
    simulation.deployment.sweep_states().await.unwrap();
    for step in 0..STEPS {
        simulation.change_the_weather();
        simulation.step().await;
        simulation.world.wait(Span::minutes(simulation.dice.i64(2..20)));
        if step % 4 == 3 {
            simulation.world.get().jobs.push(warden::ports::Job::run(format!("run {step}"), None));
            simulation.work().await;
        }
        simulation.work().await;
        simulation.no_alert_has_lied()?;
    }
    simulation.settle().await
}

#[tokio::test(start_paused = true)]
async fn no_orphan_is_lost_and_no_destroy_is_called_a_move() {
    for seed in 0..WORLDS {
        assert_eq!(simulate(seed).await, Ok(()), "seed {seed}");
    }
}
