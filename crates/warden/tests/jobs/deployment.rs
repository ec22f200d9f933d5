//! The jobs as the functions and the CLI call them, each under its own role.

use std::sync::Arc;

use jiff::Timestamp;
use rules::alert::Alert;
use rules::config::Config;
use rules::finding::{FindingRecord, Silence};
use rules::overview::Overview;
use rules::{KeyedHasher, Location, Span};
use warden::ports::Sender;
use warden::store::Store;
use warden::worker::Worker;
use warden::{Deployed, Env, Result};

use crate::scanner::Provider;
use crate::world::{Fault, World};

#[derive(Clone)]
pub struct Deployment {
    pub world: World,
    pub config: Arc<Config>,
}

impl World {
    pub fn deployed(&self, config: &str) -> Deployment {
        let text = format!(
            "drift.reads_per_second.default = 100000\n{config}\n[[backends]]\nurl = 's3://b'\nlock_table = 't'\n[locks]\nrelease_after = '12h'"
        );
        Deployment { world: self.clone(), config: Config::parse(text.as_bytes()).unwrap().into() }
    }
}

pub fn silence(subject: &str, until: Option<Timestamp>) -> Silence {
    Silence { subject: subject.into(), reason: "an incident".into(), by: "ci@runner".into(), until, deferred: false }
}

impl Deployment {
    pub fn as_role(&self, role: &'static str) -> Deployed {
        let (world, clock) = (Arc::new(self.world.as_role(role)), self.world.clone());
        let env = Env {
            config: self.config.clone(),
            backends: world.clone(),
            clock: Arc::new(move || clock.get().now()),
            hasher: KeyedHasher::new(&[7; 32]),
        };
        Deployed::new(env, Store::new(world.clone()), world.clone(), world.clone(), world)
    }

    /// A process of its own, which one time in three meets a fault.
    pub fn unreliable_process(&self, dice: &mut fastrand::Rng) -> Deployment {
        let fault = (dice.usize(1..25), [Fault::Refuse, Fault::LoseReply, Fault::Die][dice.usize(..3)]);
        let world = self.world.another_process((dice.u8(..3) == 0).then_some(fault));
        Deployment { world, ..self.clone() }
    }

    pub fn now(&self) -> Timestamp {
        self.world.get().now()
    }

    pub fn worker(&self) -> Worker {
        Worker::new(self.as_role("drift-scan"), Arc::new(Provider(self.world.clone())), Arc::new(self.world.clone()))
    }

    pub async fn check_state(&self, state: &Location) -> Result<()> {
        warden::versions::check_state(&self.as_role("state-check"), state, &[]).await
    }

    pub async fn sweep_states(&self) -> Result<()> {
        warden::versions::sweep_states(&self.as_role("state-check")).await
    }

    pub async fn reap(&self) -> Result<usize> {
        let Deployed { env, store, findings, queue, .. } = self.as_role("lock-reaper");
        warden::locks::reap(&env, &store, &findings, &*queue).await
    }

    pub async fn send_due_alerts(&self) -> Result<()> {
        let Deployed { env, store, findings, .. } = self.as_role("lock-reaper");
        warden::findings::schedule::send_due_alerts(&env, &store, &findings, "lock-reaper").await
    }

    pub async fn notify(&self, sender: &dyn Sender, alert: &Alert) -> Result<usize> {
        let Deployed { env, store, .. } = self.as_role("notify");
        warden::notify::notify(&env, &store, sender, alert).await
    }

    pub async fn catch_up(&self, sender: &dyn Sender) -> Result<usize> {
        let Deployed { env, store, .. } = self.as_role("notify");
        warden::notify::catch_up(&env, &store, sender).await
    }

    pub fn store(&self) -> Store {
        self.as_role("operator").store
    }

    pub async fn overview(&self) -> Result<Overview> {
        warden::status::overview(&self.as_role("operator").env, &self.store()).await
    }

    pub async fn open_findings(&self) -> Vec<FindingRecord> {
        self.as_role("operator").findings.open(None).await.unwrap()
    }

    pub async fn mute(&self, glob: &str, length: Span) {
        warden::findings::silences::mute(&self.store(), silence(glob, Some(length.after(self.now()))), self.now())
            .await
            .unwrap();
    }

    /// Every open finding.
    pub async fn acknowledge(&self, length: Option<Span>) {
        for open in self.open_findings().await {
            let silence = silence(&open.finding.id, length.map(|length| length.after(self.now())));
            warden::findings::silences::acknowledge(&self.store(), &open, silence, self.now()).await.unwrap();
        }
    }
}
