//! The parts of a deployment. Each job takes the ones that it uses.

use std::sync::Arc;

use crate::Env;
use crate::findings::Findings;
use crate::outbox::Outbox;
use crate::ports::{Blobs, Queue, Topic};
use crate::store::Store;

#[derive(Clone)]
pub struct Deployed {
    pub env: Env,
    pub store: Store,
    pub findings: Findings,
    pub blobs: Arc<dyn Blobs>,
    pub queue: Arc<dyn Queue>,
}

impl Deployed {
    pub fn new(env: Env, store: Store, topic: Arc<dyn Topic>, blobs: Arc<dyn Blobs>, queue: Arc<dyn Queue>) -> Self {
        let findings = Findings::new(env.clone(), store.clone(), Outbox::new(env.clone(), store.clone(), topic));
        Deployed { env, store, findings, blobs, queue }
    }
}
