//! What the scanner's jobs share.

use std::sync::Arc;
use std::time::Duration;

use rules::finding::Found;
use rules::repair::is_for_a_rule;
use rules::{Location, Missing};
use tokio::time::Instant;

use crate::drift::{Examined, Purpose, Quota, Reader, Scan, Scanner, Sources, examine};
use crate::index::Index;
use crate::ports::{Accounts, Job, Providers, RevertJob};
use crate::{Deployed, MaybeDeployed, Result};

/// A difference is alerted after this many tries, even if a state that might explain it still does not answer.
const TRIES_FOR_OTHER_STATES: u32 = 2;

pub struct Worker {
    pub deployed: Deployed,
    pub(crate) scanner: Scanner,
    pub(crate) index: Index,
}

pub(super) enum Looked {
    Done,
    /// With the reason.
    Busy(String),
    /// Something that may explain a difference did not answer, and soon may.
    TooEarly,
}

impl Worker {
    pub fn new(deployed: Deployed, providers: Arc<dyn Providers>, accounts: Arc<dyn Accounts>) -> Self {
        let env = deployed.env.clone();
        let reader = Reader::new(env.clone(), providers, accounts).with_quota(Quota::shared(deployed.store.clone()));
        Worker { index: Index::kept_by(deployed.clone()), scanner: Scanner { env, reader, progress: None }, deployed }
    }

    /// A job that fails comes again, so whatever is wrong with the deployment's own parts is an error here.
    pub(super) async fn examine(&self, scan: &mut Scan, postponed: u32, deadline: Option<Instant>) -> Result<Looked> {
        if let Some(reason) = self.scanner.why_busy(scan.loaded()).await? {
            return Ok(Looked::Busy(reason));
        }
        let deployment = &MaybeDeployed::Reached(self.deployed.clone().into());
        let sources = Sources { deployment, code: None, index: &self.index };
        let examined = examine(&self.scanner, scan, sources, Purpose::Report, deadline).await?;
        if let Some(error) = scan.setup_error().filter(|error| error.is_transient()) {
            return Err(error.clone());
        }
        for gap in scan.gaps() {
            if gap.missing == Missing::Deployment || (gap.missing == Missing::RecordedCode && gap.may_pass()) {
                return Err(gap.clone().into());
            }
        }
        let may_know_more_soon = scan.gaps().iter().any(|gap| gap.may_pass());
        Ok(match examined {
            Examined::Busy(reason) => Looked::Busy(reason),
            Examined::Read if may_know_more_soon && postponed < TRIES_FOR_OTHER_STATES => Looked::TooEarly,
            Examined::Read => Looked::Done,
        })
    }

    /// Calls on `drift-revert` if a rule may cover some of what was found. That function decides.
    pub(super) async fn offer_to_revert(&self, state: &Location, found: &[Found], run: &str) -> Result<()> {
        let Deployed { env, queue, .. } = &self.deployed;
        if !found.iter().any(|one| is_for_a_rule(&one.finding))
            || !env.config.revert.iter().any(|rule| rule.state.matches_state(state))
        {
            return Ok(());
        }
        let job = RevertJob { state: state.clone(), run: run.into(), postponed: 0 };
        queue.send(&[Job::Revert(job)], Duration::ZERO).await
    }
}
