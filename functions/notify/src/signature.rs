//! Signs a webhook as the Standard Webhooks specification says.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use sha2::Sha256;

/// It holds keys, so it has no `Debug`.
pub struct Signer(Vec<Hmac<Sha256>>);

impl Signer {
    /// While a secret is being changed, `secrets` holds the old and the new, with a space between. `None` unless each is valid.
    pub fn new(secrets: &str) -> Option<Self> {
        let key = |secret: &str| {
            let bytes = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok()?;
            Hmac::new_from_slice(&bytes).ok().filter(|_| bytes.len() >= 24)
        };
        let keys: Vec<_> = secrets.split_whitespace().map(key).collect::<Option<_>>()?;
        (!keys.is_empty()).then_some(Signer(keys))
    }

    pub fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        let signature = |key: &Hmac<Sha256>| {
            let digest = key.clone().chain_update(format!("{id}.{timestamp}.{body}")).finalize().into_bytes();
            format!("v1,{}", BASE64_STANDARD.encode(digest))
        };
        self.0.iter().map(signature).collect::<Vec<_>>().join(" ")
    }
}
