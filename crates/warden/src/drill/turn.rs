//! One drill runs at a time, since all use the same keys. The claim is short, so one that was killed soon holds up no other.

use jiff::Timestamp;
use rules::Span;

use crate::store::DrillTurn;
use crate::{Deployed, Result};

const KEY: &str = "turn";
const CLAIM: Span = Span::seconds(40);
const RENEW: Span = Span::seconds(10);

/// `None`, with nothing done, if another drill is running.
pub(super) async fn alone<T>(
    Deployed { env, store, .. }: &Deployed,
    work: impl Future<Output = T>,
) -> Result<Option<T>> {
    let claim = || DrillTurn { until: CLAIM.after(env.now()) };
    let if_free = |known: Option<&DrillTurn>| known.is_none_or(|known| known.until <= env.now()).then(claim);
    if store.update(KEY, if_free).await?.is_none() {
        return Ok(None);
    }
    let renew = async {
        loop {
            tokio::time::sleep(RENEW.as_std()).await;
            _ = store.set(KEY, claim()).await;
        }
    };
    let done = tokio::select! {
        done = work => done,
        never = renew => never,
    };
    _ = store.set(KEY, DrillTurn { until: Timestamp::UNIX_EPOCH }).await;
    Ok(Some(done))
}
