//! Ids and fingerprints.

use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};

/// An id for things that are no secret. Ids are stored, so this must never change.
pub fn short_hash(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    hex::encode(&digest(parts)[..8])
}

fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

/// Fingerprints values so that a password can't be guessed from what we store.
#[derive(Clone)]
pub struct KeyedHasher {
    mac: Hmac<Sha256>,
    /// The key is stored, so a hash means the same in a later run.
    pub lasting: bool,
}

impl KeyedHasher {
    pub fn new(key: &[u8; 32]) -> Self {
        let mut block = [0; 64];
        block[..32].copy_from_slice(key);
        KeyedHasher { mac: Hmac::new(&block.into()), lasting: true }
    }

    pub fn for_one_run(key: &[u8; 32]) -> Self {
        KeyedHasher { lasting: false, ..KeyedHasher::new(key) }
    }

    pub fn hash(&self, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
        hex::encode(&self.bytes(parts)[..12])
    }

    pub fn bytes(&self, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> [u8; 32] {
        self.mac.clone().chain_update(digest(parts)).finalize().into_bytes().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_do_not_run_together_and_keys_matter() {
        assert_ne!(short_hash(["ab", "c"]), short_hash(["a", "bc"]));
        assert_ne!(KeyedHasher::new(&[1; 32]).hash(["x"]), KeyedHasher::new(&[2; 32]).hash(["x"]));
    }
}
