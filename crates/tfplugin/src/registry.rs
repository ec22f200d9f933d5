//! Downloads a provider from a registry or a network mirror, and verifies it before anything is unpacked.

use std::collections::HashMap;
use std::io::Cursor;

use base64::Engine;
use bytes::Bytes;
use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use reqwest::{Client, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use warden::{Error, Result};

const MAX_DOCUMENT: usize = 4 << 20;
const MAX_ZIP: usize = 600 << 20;

pub struct Package<'a> {
    pub host: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub version: &'a str,
    pub os: &'a str,
    pub arch: &'a str,
}

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "providers.v1")]
    providers: Option<String>,
}

/// What a registry says of one build.
#[derive(Deserialize)]
struct Release {
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    shasums_signature_url: String,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<SigningKey>>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

/// What a mirror says of one version.
#[derive(Deserialize)]
struct MirrorVersion {
    /// By platform.
    archives: HashMap<String, Archive>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Option<Vec<String>>,
}

impl Package<'_> {
    fn refused(&self, why: &str) -> Error {
        Error::Invalid(format!(
            "the provider {}/{} {} was not installed: {why}",
            self.namespace, self.name, self.version
        ))
    }
}

fn base(address: &str) -> Result<Url> {
    let scheme = if address.contains("://") { "" } else { "https://" };
    Url::parse(&format!("{scheme}{}/", address.trim().trim_end_matches('/')))
        .map_err(|error| Error::Invalid(format!("{address}: {error}")))
}

fn join(base: &Url, reference: &str) -> Result<Url> {
    base.join(reference).map_err(|error| Error::Invalid(format!("{base} gave a bad link: {error}")))
}

async fn get(http: &Client, url: &Url, limit: usize) -> Result<Bytes> {
    // A link can be signed, so its query is not repeated.
    let shown = format!("{}{}", url.host_str().unwrap_or_default(), url.path());
    if url.scheme() != "https" && !matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
        return Err(Error::Invalid(format!("{shown} is not HTTPS")));
    }
    let failed = |error: reqwest::Error| {
        let permanent = error.status().is_some_and(|s| s.is_client_error() && s != 429);
        let text = format!("could not fetch {shown}: {}", error.without_url());
        if permanent {
            Error::Invalid(format!("{text}; check the provider's version"))
        } else {
            Error::Unavailable(text)
        }
    };
    let mut response =
        http.get(url.clone()).send().await.and_then(|response| response.error_for_status()).map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Err(Error::Invalid(format!("{shown} is larger than the limit of {} MB", limit >> 20)));
        }
    }
    Ok(body.into())
}

async fn document<T: DeserializeOwned>(http: &Client, url: &Url) -> Result<T> {
    serde_json::from_slice(&get(http, url, MAX_DOCUMENT).await?)
        .map_err(|error| Error::Invalid(format!("{url} is not what a registry or mirror answers: {error}")))
}

pub async fn from_registry(http: &Client, registry: &str, package: &Package<'_>) -> Result<Bytes> {
    let Package { namespace, name, version, os, arch, .. } = package;
    let discovery = join(&base(registry)?, "/.well-known/terraform.json")?;
    let services: Services = document(http, &discovery).await?;
    let providers = services.providers.ok_or_else(|| package.refused("that host is no provider registry"))?;
    let url = join(
        &discovery,
        &format!("{}/{namespace}/{name}/{version}/download/{os}/{arch}", providers.trim_end_matches('/')),
    )?;
    let release: Release = document(http, &url).await?;
    let sums = get(http, &join(&url, &release.shasums_url)?, MAX_DOCUMENT).await?;
    let signature = get(http, &join(&url, &release.shasums_signature_url)?, MAX_DOCUMENT).await?;
    let keys = release.signing_keys.and_then(|keys| keys.gpg_public_keys).unwrap_or_default();
    if !keys.iter().any(|key| is_signed_by(&key.ascii_armor, &signature, &sums)) {
        return Err(package.refused("its checksums are not signed by any key that the registry lists"));
    }
    let zip = get(http, &join(&url, &release.download_url)?, MAX_ZIP).await?;
    let actual = hex::encode(Sha256::digest(&zip));
    let filename = release.filename.as_str();
    let listed =
        String::from_utf8_lossy(&sums).lines().any(|line| line.split_whitespace().eq([actual.as_str(), filename]));
    if listed && release.shasum == actual {
        Ok(zip)
    } else {
        Err(package.refused("the zip does not match its signed checksum"))
    }
}

/// As in Terraform, a key that has expired still counts: old releases are not signed again.
fn is_signed_by(armored_key: &str, signature: &[u8], content: &[u8]) -> bool {
    let (Ok((key, _)), Ok(signature)) =
        (SignedPublicKey::from_string(armored_key), DetachedSignature::from_bytes(signature))
    else {
        return false;
    };
    signature.verify(&key, content).is_ok()
        || key.public_subkeys.iter().any(|subkey| signature.verify(subkey, content).is_ok())
}

/// A mirror has no signatures, so its hashes are required.
pub async fn from_mirror(http: &Client, mirror: &str, package: &Package<'_>) -> Result<Bytes> {
    let Package { host, namespace, name, version, os, arch } = package;
    let url = join(&base(mirror)?, &format!("./{host}/{namespace}/{name}/{version}.json"))?;
    let MirrorVersion { archives } = document(http, &url).await?;
    let archive = archives
        .get(&format!("{os}_{arch}"))
        .ok_or_else(|| package.refused("the mirror has no build for this platform"))?;
    let zip = get(http, &join(&url, &archive.url)?, MAX_ZIP).await?;
    let matches = |hash: &str| match hash.split_once(':') {
        Some(("zh", expected)) => hex::encode(Sha256::digest(&zip)) == expected,
        Some(("h1", expected)) => hash_of_contents(&zip).is_some_and(|actual| actual == expected),
        _ => false,
    };
    let verified = archive.hashes.iter().flatten().map(String::as_str).any(matches);
    if verified { Ok(zip) } else { Err(package.refused("the zip matches no checksum that the mirror lists")) }
}

/// Go's module hash: of a sorted list of each file's own hash and name.
fn hash_of_contents(zip: &[u8]) -> Option<String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(zip)).ok()?;
    let mut names: Vec<_> = archive.file_names().map(String::from).collect();
    names.sort();
    let mut list = Sha256::new();
    for name in names {
        let mut file = Sha256::new();
        std::io::copy(&mut archive.by_name(&name).ok()?, &mut file).ok()?;
        list.update(format!("{}  {name}\n", hex::encode(file.finalize())));
    }
    Some(base64::engine::general_purpose::STANDARD.encode(list.finalize()))
}
