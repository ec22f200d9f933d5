//! The parts of a deployment. Each job takes the ones that it uses.

use std::sync::Arc;

use rules::Location;

use crate::findings::Findings;
use crate::findings::outbox::Outbox;
use crate::ports::{Blobs, Queue, Topic};
use crate::store::Store;
use crate::{Env, Error};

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

/// For a command that needs no deployment, and knows more with one.
#[derive(Clone)]
pub enum MaybeDeployed {
    /// The configuration names none.
    None,
    /// Its `env` has the deployment's key.
    Reached(Box<Deployed>),
    OutOfReach(Error),
}

impl MaybeDeployed {
    pub fn reached(&self) -> Option<&Deployed> {
        if let MaybeDeployed::Reached(deployed) = self { Some(deployed) } else { None }
    }

    /// The deployment, if it should know of this state. The error says why it could not be asked.
    pub fn watching(&self, env: &Env, state: &Location) -> Result<Option<&Deployed>, Error> {
        match self {
            _ if !env.config.watches(state) => Ok(None),
            MaybeDeployed::OutOfReach(error) => Err(error.clone()),
            reached => Ok(reached.reached()),
        }
    }
}
