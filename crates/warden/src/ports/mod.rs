//! What the jobs need from the outside world.

mod backend;
mod deployment;
mod drill;
mod providers;
mod sender;

pub use backend::{
    Backend, Backends, Body, Digests, Locks, Safeguard, StateWriter, States, Survey, Version, write_timeout,
};
pub use deployment::{Blobs, Expect, Item, Queue, Table, Topic, Write};
pub use drill::{DrillCalls, Subscriber};
pub use providers::{Accounts, Plugin, ProviderWriter, Providers, ReadFailure, Schemas, SecretSource, Target};
pub use sender::{Message, Sender, Undelivered};
