//! One HTTP call, with the retries, limits and errors that both stores share.

use std::time::Duration;

use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use warden::ports::write_timeout;
use warden::{Error, Result};

const SMALL: usize = 1 << 20;

/// Makes a client with that time-out for a reply.
pub type NewClient = fn(Duration) -> Result<reqwest::Client>;

pub struct Http {
    usual: reqwest::Client,
    new_client: NewClient,
}

impl Http {
    pub fn new(new_client: NewClient) -> Result<Self> {
        Ok(Http { usual: new_client(write_timeout(0))?, new_client })
    }

    fn for_body_of(&self, bytes: usize) -> Result<reqwest::Client> {
        if bytes > SMALL { (self.new_client)(write_timeout(bytes)) } else { Ok(self.usual.clone()) }
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `None` if the object is missing, or a condition on it did not hold.
    pub fn found(self) -> Option<Self> {
        Some(self).filter(|answer| answer.status < 300)
    }
}

/// The first of these environment variables that is set.
pub fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

pub fn encoded(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn query(parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| format!("{name}={}", encoded(value))).collect::<Vec<_>>().join("&")
}

/// Only reads are tried again: the caller of a write has to know that a reply was lost. `doing` completes "could not …".
pub async fn send(client: &Http, request: http::Request<Bytes>, doing: &str) -> Result<Answer> {
    let mut waits = [200, 800, 2000].iter().filter(|_| request.method().is_safe());
    loop {
        match (attempt(client, request.clone(), doing).await, waits.next()) {
            (Err(Error::Unavailable(_)), Some(wait)) => tokio::time::sleep(Duration::from_millis(*wait)).await,
            (result, _) => return result,
        }
    }
}

async fn attempt(client: &Http, request: http::Request<Bytes>, doing: &str) -> Result<Answer> {
    // A URL can hold a signature.
    let broken = |error: reqwest::Error| Error::Unavailable(format!("could not {doing}: {}", error.without_url()));
    let client = client.for_body_of(request.body().len())?;
    let mut response = client.execute(request.try_into().map_err(broken)?).await.map_err(broken)?;
    let status = response.status();
    let headers = response.headers().clone();
    let mut body = Vec::new();
    if response.content_length() > Some(tfstate::MAX_BYTES) {
        return Err(Error::Invalid(format!("could not {doing}: {}", tfstate::ParseError::TooLarge)));
    }
    while let Some(chunk) = response.chunk().await.map_err(broken)?.filter(|_| body.len() as u64 <= tfstate::MAX_BYTES)
    {
        body.extend_from_slice(&chunk);
    }
    let refused = format!("could not {doing}: {status}");
    match status.as_u16() {
        status @ (200..300 | 404 | 409 | 412) => Ok(Answer { status, headers, body: body.into() }),
        401 | 403 => Err(Error::Denied(format!("{refused}; check the credentials and their permissions"))),
        408 | 429 | 500.. => Err(Error::Unavailable(refused)),
        _ => Err(Error::Invalid(refused)),
    }
}
