//! An estate in which a finding of every kind is open.

use rules::Span;
use serde_json::{Value, json};

use crate::world::{World, state};

pub const CONFIG: &str =
    "drift.unmanaged = true\nstates = [{match = 'prod/*', owner = 'sre', directory = 'live/{folder}'}]";

pub fn table(capacity: u32, team: &str) -> Value {
    json!({"id": "orders", "read_capacity": capacity, "tags": {"team": team}})
}

impl World {
    /// The states and the cloud, before anything goes wrong.
    pub fn build_estate(&self) {
        for key in ["corrupt", "emptied", "deleted", "regressed", "reused", "replaced", "removed", "restored"] {
            self.get().put(key, Some(&local(state("a", 5, 0..9))));
        }
        self.get()
            .put("downgraded", Some(&json!({"version": 4, "serial": 1, "terraform_version": "1.9.0"}).to_string()));
        let encrypted = json!({"serial": 1, "encryption_version": "v0", "encrypted_data": "AAAA"}).to_string();
        for key in ["decrypted", "encrypted"] {
            self.get().put(key, Some(&encrypted));
        }
        self.apply_all("prod/db", &[("aws_db_instance.main", json!({"id": "main", "publicly_accessible": false}))]);
        self.apply_all("prod/orders", &[("aws_dynamodb_table.orders", table(5, "web"))]);
        ["gone", "denied", "muted", "digest"].iter().for_each(|key| self.apply(key));
    }

    pub fn break_everything(&self) {
        let mut world = self.get();
        world.put("corrupt", Some("{"));
        world.put("emptied", Some(""));
        world.put("deleted", None);
        world.put("regressed", Some(&local(state("a", 4, 0..9))));
        world.put("reused", Some(&local(state("a", 5, 0..8))));
        world.put("replaced", Some(&local(state("b", 6, 0..9))));
        world.put("removed", Some(&local(state("a", 6, 0..1))));
        world.put("restored", None);
        world.put("downgraded", Some(&json!({"version": 4, "serial": 2, "terraform_version": "1.5.7"}).to_string()));
        world.put("decrypted", Some(&json!({"version": 4, "serial": 2}).to_string()));
        world.digests.insert("regressed".into(), "0".repeat(32));
        world.lock("stale", "dead", "OperationTypeApply");
        world.lock("unreadable", "?", "");
        world.locks.iter_mut().filter(|part| part.key == "unreadable").for_each(|part| part.record = None);
        world.read_errors.insert("denied".into(), "AccessDenied: sqs:GetQueueAttributes".into());
        world.queues.push(json!({"id": "by-hand", "name": "by-hand"}));
        drop(world);
        self.change("main", json!({"publicly_accessible": true}));
        self.change("orders", table(9, "data"));
        self.change("gone", Value::Null);
        self.resize("muted", 2);
    }

    /// Every schedule runs once, an hour later.
    pub async fn run_schedules(&self, config: &str) {
        self.wait(Span::hours(1));
        let deployed = self.deployed(config);
        deployed.sweep_states().await.unwrap();
        deployed.reap().await.unwrap();
        self.scheduled_scan(config).await;
        deployed.send_due_alerts().await.unwrap();
    }
}

/// The same state under a provider that has nothing to read.
pub fn local(state: String) -> String {
    state.replace("provider.aws", "provider.null")
}
