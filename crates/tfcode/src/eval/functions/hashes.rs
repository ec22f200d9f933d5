//! Hashes and base64, of text and of files.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::Digest;

use crate::eval::Val;

pub fn call(name: &str, arguments: &[Val]) -> Option<Val> {
    let [only] = arguments else { return None };
    match name {
        "base64encode" => Some(Val::text(STANDARD.encode(only.as_text()?))),
        "base64decode" => Some(Val::text(String::from_utf8(STANDARD.decode(only.as_text()?).ok()?).ok()?)),
        _ if name.starts_with("base64sha") || name.starts_with("sha") || name == "md5" => {
            of_bytes(name, only.as_text()?.as_bytes())
        }
        _ => None,
    }
}

/// `name` is such as `md5`, `base64sha256` or `base64`.
pub fn of_bytes(name: &str, bytes: &[u8]) -> Option<Val> {
    let digest = match name.trim_start_matches("base64") {
        "" => bytes.to_vec(),
        "md5" => md5::Md5::digest(bytes).to_vec(),
        "sha1" => sha1::Sha1::digest(bytes).to_vec(),
        "sha256" => sha2::Sha256::digest(bytes).to_vec(),
        "sha512" => sha2::Sha512::digest(bytes).to_vec(),
        _ => return None,
    };
    Some(Val::text(if name.starts_with("base64") { STANDARD.encode(digest) } else { hex::encode(digest) }))
}
