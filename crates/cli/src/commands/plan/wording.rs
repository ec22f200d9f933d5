//! Passes Terraform's output on, and dates its claim that the cloud matches the code.

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::output;

const CLAIM: &[u8] = b"Your infrastructure matches the configuration.";

/// `as_of` gives the words to put before the claim's full stop.
pub async fn pass_on(mut printed: impl AsyncRead + Unpin, as_of: impl Fn() -> String) {
    let mut pending = Vec::new();
    while printed.read_buf(&mut pending).await.is_ok_and(|length| length > 0) {
        if let Some(start) = pending.windows(CLAIM.len()).position(|words| words == CLAIM) {
            let stop = start + CLAIM.len() - 1;
            pending.splice(stop..stop, as_of().into_bytes());
        }
        // The claim may have been cut in two. A prompt has no line end, so nothing else is held back.
        let held = (1..CLAIM.len()).rev().find(|length| pending.ends_with(&CLAIM[..*length])).unwrap_or(0);
        _ = output::write(pending.drain(..pending.len() - held).as_slice());
        _ = std::io::Write::flush(&mut std::io::stdout());
        pending.reserve(1 << 16);
    }
    _ = output::write(&pending);
}
