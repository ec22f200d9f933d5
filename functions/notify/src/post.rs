//! One POST, tried again while that may help. The URL is a secret, so no error may repeat it.

use std::time::Duration;

use reqwest::{RequestBuilder, StatusCode};
use rules::config::Destination;
use tokio::time::{Instant, sleep, timeout_at};
use warden::Error;
use warden::ports::Undelivered;

/// `request` makes each attempt anew, since a signature covers the time.
pub async fn post(
    to: Destination<'_>,
    give_up: Instant,
    request: impl Fn() -> RequestBuilder,
) -> Result<(), Undelivered> {
    let mut backoff = Duration::from_secs(1);
    loop {
        let (problem, wait) = match timeout_at(give_up, request().send()).await {
            Err(_) => ("no answer in time".into(), backoff),
            Ok(Err(error)) if error.is_builder() => {
                return Err(Undelivered::Failed(Error::Invalid(format!("{to} has no valid URL"))));
            }
            Ok(Err(error)) => (root_cause(&error.without_url()), backoff),
            Ok(Ok(response)) if response.status().is_success() => return Ok(()),
            Ok(Ok(response)) if may_pass(response.status()) => {
                let asked = response
                    .headers()
                    .get("retry-after")
                    .and_then(|value| value.to_str().ok()?.trim().parse::<u32>().ok());
                (
                    response.status().to_string(),
                    asked.map_or(backoff, |seconds| Duration::from_secs(seconds.max(1).into())),
                )
            }
            Ok(Ok(response)) => {
                let status = response.status();
                let body = timeout_at(give_up, response.text()).await.ok().and_then(Result::ok).unwrap_or_default();
                return Err(refusal(to, status, &body));
            }
        };
        if Instant::now() + wait >= give_up {
            return Err(Undelivered::Failed(Error::Unavailable(format!("could not post to {to}: {problem}"))));
        }
        sleep(wait).await;
        backoff *= 2;
    }
}

fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status.as_u16(), 408 | 429)
}

fn refusal(to: Destination, status: StatusCode, body: &str) -> Undelivered {
    let error =
        Error::Invalid(format!("{to} did not take the message: {status}; check that its URL or key is current"));
    // PagerDuty answers a bad key with 400 too, and those pages must wait until the key is mended.
    let blames_the_key = body.to_lowercase().replace('_', " ").contains("routing key");
    if matches!(status.as_u16(), 400 | 413 | 422) && !blames_the_key {
        Undelivered::Refused(error)
    } else {
        Undelivered::Failed(error)
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
