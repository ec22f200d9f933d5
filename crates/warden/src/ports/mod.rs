//! What the jobs need from the outside world.

mod backend;
mod deployment;
mod drill;
mod job;
mod providers;
mod sender;

pub use backend::{
    Backend, Backends, Body, Digests, Locks, Safeguard, StateWriter, States, Survey, Version, write_timeout,
};
pub use deployment::{Blob, Blobs, Expect, Item, Queue, Table, Topic, Write};
pub use drill::{DrillCalls, Subscriber};
pub use job::{ApiCall, AuditJob, Begun, Job, MAX_POSTPONED, RevertJob, ShardJob};
pub use providers::{
    Accounts, Imported, Plugin, Prior, ProviderWriter, Providers, ReadFailure, Schemas, SecretSource, Target,
};
pub use sender::{Message, Sender, Undelivered};
