//! What `revert` and `revert --undo` share: whose credentials act, the lock, and how a signal stops them.

use std::sync::Arc;
use std::time::Duration;

use rules::Location;
use rules::arn::account_of_arn;
use tokio::sync::{Mutex, watch};

use crate::drift::{Scan, Scanner};
use crate::locks::OwnLock;
use crate::ports::{Blobs, StateWriter};
use crate::{Env, Error, Result, states};

/// Once it is made, no further change is begun.
#[derive(Clone, Default)]
pub struct StopRequest(Arc<watch::Sender<bool>>);

impl StopRequest {
    pub fn make(&self) {
        self.0.send_replace(true);
    }

    pub fn is_made(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn made(&self) {
        _ = self.0.subscribe().wait_for(|is_made| *is_made).await;
    }

    /// For work that changes nothing, and so may be dropped at any point.
    pub async fn cuts_short<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.made() => {
                Err(Error::Invalid("a signal stopped it before it changed anything".into()))
            }
            result = work => result,
        }
    }
}

/// Lets changes begin one after another, so that a stop finds one in hand. Only one that is slow lets the next begin
/// beside it: a provider may wait minutes for a change to take effect.
pub(super) struct Turns<'a> {
    stop: &'a StopRequest,
    turn: Mutex<()>,
}

impl<'a> Turns<'a> {
    /// As in Terraform.
    pub const MOST_AT_A_TIME: usize = 10;
    const SLOW: Duration = Duration::from_secs(1);

    pub fn new(stop: &'a StopRequest) -> Self {
        Turns { stop, turn: Mutex::new(()) }
    }

    /// `None` if a stop came first.
    pub async fn take<T>(&self, change: impl Future<Output = T>) -> Option<T> {
        let turn = self.turn.lock().await;
        if self.stop.is_made() {
            return None;
        }
        let mut change = std::pin::pin!(change);
        let early = tokio::time::timeout(Self::SLOW, &mut change).await;
        drop(turn);
        match early {
            Ok(result) => Some(result),
            Err(_) => Some(change.await),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Applying<'a> {
    /// It takes the lock.
    pub writer: &'a dyn StateWriter,
    /// The lock's holder.
    pub who: &'a str,
    /// Where a revert is saved if no deployment watches the state.
    pub private_folder: &'a dyn Blobs,
}

#[derive(Clone, Copy)]
pub struct Acting<'a> {
    /// To act as, in place of the caller.
    pub role: Option<&'a str>,
    /// The account that a person says the state is in.
    pub account: Option<&'a str>,
    /// The fingerprint of an earlier preview.
    pub expect: Option<&'a str>,
    /// With none, it is a preview.
    pub apply: Option<Applying<'a>>,
    pub stop: &'a StopRequest,
}

pub(super) fn changed_since_the_preview() -> Error {
    Error::Invalid("the cloud has changed since the preview, so nothing was changed; preview again".into())
}

impl Acting<'_> {
    pub(super) async fn choose_credentials(&self, scanner: &Scanner, scan: &mut Scan) -> Result<()> {
        let own = scanner.reader.accounts.account(self.role).await?;
        // A role in the configuration is for reading. It serves only where the caller's own credentials can't.
        let configured = scan.context(&scanner.env).settings.role.as_deref().and_then(account_of_arn);
        if self.role.is_some() || configured == Some(&own) {
            scan.act_as(self.role);
        }
        match self.account {
            Some(account) if account != own => {
                Err(Error::Invalid(format!("--account says {account}, and these credentials are for {own}")))
            }
            Some(account) => {
                scan.assume_account(account);
                Ok(())
            }
            None => Ok(()),
        }
    }

    pub(super) fn insist_on(&self, fingerprint: &str) -> Result<()> {
        match self.expect.is_none_or(|expected| expected.trim().eq_ignore_ascii_case(fingerprint)) {
            true => Ok(()),
            false => Err(changed_since_the_preview()),
        }
    }
}

impl Applying<'_> {
    /// Does `work` under Terraform's lock, if the state is still the version with this ETag.
    pub(super) async fn locked<T>(
        &self,
        env: &Env,
        state: &Location,
        etag: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let body = states::read(env, state).await?;
        let unless_written = async {
            let head = env.backend(state).await?.states.head(&state.key).await?;
            if head.is_none_or(|head| head.etag != etag) {
                return Err(Error::Invalid(format!("{state} was written since the preview, so nothing was changed")));
            }
            work.await
        };
        OwnLock { state, operation: "revert", who: self.who, like: &body }
            .around(env, self.writer, unless_written)
            .await
    }
}
