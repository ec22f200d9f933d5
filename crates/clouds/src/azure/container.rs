//! One container. A version is a blob version or a snapshot, and a lock is a lease with its record in metadata.
//!
//! A lease is only ever released by its own ID. Breaking one would hit whoever holds it at that moment.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use bytes::Bytes;
use http::Method;
use object_store::azure::AzureAuthorizer;
use object_store::client::HttpRequestBody;
use rules::Location;
use rules::lock::{LockPart, Mechanism};
use secrecy::SecretString;
use tfstate::LockRecord;
use tokio::sync::Mutex;
use warden::ports::{Body, Locks, StateWriter, States, Survey, Version};
use warden::{Error, Result};

use super::account::Account;
use super::listing::{self, Blob, Page};
use crate::rest::{Answer, Http, encoded, query, send};
use crate::versions::{newest, versions_of};

const RECORD: &str = "terraformlockid";
const METADATA: &str = "x-ms-meta-";

pub struct Container {
    http: Http,
    root: Location,
    url: String,
    account: Account,
    /// The leases that we hold ourselves, which our writes must name.
    held: Mutex<HashMap<String, String>>,
}

type Pairs<'a> = &'a [(&'a str, &'a str)];

fn version_in(answer: &Answer) -> Version {
    let header = |name| answer.header(name).unwrap_or_default();
    listing::version(
        answer.header("x-ms-version-id"),
        header("etag"),
        header("last-modified"),
        header("content-length").parse().unwrap_or(0),
    )
}

/// The headers that a write has to repeat, or lose: the user's own metadata and the encryption scope.
fn kept(answer: &Answer) -> HashMap<String, String> {
    let keep =
        |name: &str| name == "x-ms-encryption-scope" || name.strip_prefix(METADATA).is_some_and(|key| key != RECORD);
    let headers = answer.headers.iter().filter(|(name, _)| keep(name.as_str()));
    headers.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into()))).collect()
}

fn lease(key: &str, status: Option<&str>, record: Option<&str>) -> Option<LockPart> {
    let decoded = record.and_then(|record| base64::engine::general_purpose::STANDARD.decode(record).ok());
    let record = decoded.and_then(|json| LockRecord::parse(&tfstate::text(&json)));
    let token = record.as_ref().map(|record| record.id.clone()).unwrap_or_default();
    (status == Some("locked")).then(|| LockPart::new(key, Mechanism::Lease, token, record))
}

impl Container {
    pub fn new(http: Http, root: Location, secret: Option<SecretString>) -> Result<Self> {
        let (name, account) = root
            .bucket
            .split_once('@')
            .map_or((root.bucket.as_str(), None), |(name, account)| (name, account.split('.').next()));
        let account = Account::find(name, account, secret)?;
        Ok(Container {
            http,
            url: format!("{}/{}", account.endpoint, encoded(name)),
            root,
            account,
            held: Mutex::default(),
        })
    }

    async fn call(
        &self,
        method: Method,
        key: &str,
        parameters: Pairs<'_>,
        headers: Pairs<'_>,
        body: Bytes,
    ) -> Result<Answer> {
        let doing = format!("use {}", self.root.with_key(key));
        let invalid = |error: &dyn std::fmt::Display| Error::Invalid(format!("could not {doing}: {error}"));
        let path: String =
            key.split('/').filter(|_| !key.is_empty()).map(|part| format!("/{}", encoded(part))).collect();
        let url = format!("{}{path}?{}", self.url, query(parameters));
        // The signer assumes a URL that parses.
        reqwest::Url::parse(&url).map_err(|error| invalid(&error))?;
        let length = (method == Method::PUT).then(|| body.len().to_string());
        let given = headers
            .iter()
            .copied()
            .chain(length.as_deref().map(|length| ("content-length", length)))
            .filter(|(_, value)| !value.is_empty());
        let request = given
            .fold(http::Request::builder().method(method).uri(url.trim_end_matches('?')), |request, (name, value)| {
                request.header(name, value)
            });
        let mut request = request.body(HttpRequestBody::empty()).map_err(|error| invalid(&error))?;
        let missing = |_| Error::Denied("no Azure credentials were found; run az login, or set ARM_ACCESS_KEY".into());
        let credential = self.account.credentials.get_credential().await.map_err(missing)?;
        AzureAuthorizer::new(&credential, &self.account.name)
            .try_authorize(&mut request)
            .map_err(|error| invalid(&error))?;
        let answer = send(&self.http, request.map(|_| body), &doing).await?;
        match answer.header("x-ms-error-code") {
            Some("ContainerNotFound") => {
                Err(Error::Invalid(format!("the container {} does not exist; check its name", self.root)))
            }
            Some(code) if code.contains("HierarchicalNamespace") => Err(Error::Invalid(format!(
                "could not {doing}: an account with a hierarchical namespace keeps no versions or snapshots, so it has \
                 no history to judge or restore"
            ))),
            // Any other conflict is about a lease, or a blob that already exists.
            Some(code) if answer.status == 409 && !code.contains("Lease") && code != "BlobAlreadyExists" => {
                Err(Error::Invalid(format!("could not {doing}: {code}")))
            }
            _ => Ok(answer),
        }
    }

    async fn put(&self, key: &str, operation: &str, headers: Pairs<'_>) -> Result<Option<Answer>> {
        Ok(self.call(Method::PUT, key, &[("comp", operation)], headers, Bytes::new()).await?.found())
    }

    async fn properties(&self, key: &str) -> Result<Option<Answer>> {
        Ok(self.call(Method::HEAD, key, &[], &[], Bytes::new()).await?.found())
    }

    async fn blobs(&self, prefix: &str, include: &str) -> Result<Vec<Blob>> {
        let mut found = Vec::new();
        let mut marker = Some(String::new());
        while let Some(from) = marker {
            let parameters = [
                ("restype", "container"),
                ("comp", "list"),
                ("prefix", prefix),
                ("include", include),
                ("marker", &from),
            ];
            let answer = self.call(Method::GET, "", &parameters, &[], Bytes::new()).await?;
            let refused = Error::Invalid(format!("could not list {}: HTTP {}", self.root, answer.status));
            let answer = answer.found().ok_or(refused)?;
            let page: Page = quick_xml::de::from_str(&tfstate::text(&answer.body))
                .map_err(|error| Error::Unavailable(format!("Azure gave an unreadable listing: {error}")))?;
            found.extend(page.blobs.all);
            marker = page.next_marker.filter(|marker| !marker.is_empty());
        }
        Ok(found)
    }

    async fn history(&self, prefix: &str) -> Result<Vec<Blob>> {
        self.blobs(prefix, "snapshots,versions").await
    }

    async fn fetch(&self, key: &str, id: Option<&str>, range: &str) -> Result<Option<Body>> {
        let blobs = if id.is_some() { self.history(key).await? } else { Vec::new() };
        let blob = blobs.iter().rfind(|blob| blob.name == key && Some(blob.version().id.as_str()) == id);
        if key.is_empty() || (id.is_some() && blob.is_none()) {
            return Ok(None);
        }
        let parameter =
            |get: fn(&Blob) -> &Option<String>| blob.and_then(|blob| get(blob).as_deref()).unwrap_or_default();
        let parameters =
            [("snapshot", parameter(|blob| &blob.snapshot)), ("versionid", parameter(|blob| &blob.version_id))];
        let Some(answer) =
            self.call(Method::GET, key, &parameters, &[("x-ms-range", range)], Bytes::new()).await?.found()
        else {
            return Ok(None);
        };
        let version = version_in(&answer);
        // Taking or freeing a lock changes the ETag, so the version asked for may have gone since the listing.
        if blob.is_some_and(|blob| blob.version().etag != version.etag) {
            return Err(Error::Unavailable(format!("{} changed while it was being read", self.root.with_key(key))));
        }
        Ok(Some(Body { version, encryption: kept(&answer), bytes: answer.body }))
    }
}

#[async_trait]
impl States for Container {
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        Ok(self.blobs(prefix, "").await?.iter().map(|blob| (blob.name.clone(), blob.version())).collect())
    }

    async fn list_newest(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        Ok(newest(self.history(prefix).await?.iter().map(Blob::listed).collect()))
    }

    async fn versions(&self, key: &str, until: &[String], limit: usize) -> Result<Vec<Version>> {
        Ok(versions_of(self.history(key).await?.iter().map(Blob::listed).collect(), key, until, limit))
    }

    async fn head(&self, key: &str) -> Result<Option<Version>> {
        Ok(self.properties(key).await?.as_ref().map(version_in))
    }

    async fn read(&self, key: &str, version: Option<&str>) -> Result<Option<Body>> {
        self.fetch(key, version, "").await
    }

    async fn peek(&self, key: &str, version: Option<&str>) -> Result<Bytes> {
        Ok(self.fetch(key, version, "bytes=0-4095").await?.unwrap_or_default().bytes)
    }

    /// Where there is no versioning, `write` takes a snapshot.
    async fn keeps_when_replaced(&self, _current: &Version) -> Result<bool> {
        Ok(true)
    }
}

#[async_trait]
impl Locks for Container {
    async fn survey(&self, prefix: &str) -> Result<Survey> {
        let blobs = self.blobs(prefix, "metadata").await?;
        let part = |blob: &Blob| {
            let record = blob.metadata.iter().find(|(name, _)| name.eq_ignore_ascii_case(RECORD));
            lease(&blob.name, blob.properties.lease.as_deref(), record.map(|(_, value)| value.as_str()))
        };
        let last_writes = blobs.iter().map(|blob| (blob.name.clone(), blob.version().modified)).collect();
        Ok(Survey { parts: blobs.iter().filter_map(part).collect(), last_writes })
    }

    async fn locks_on(&self, key: &str) -> Result<Vec<LockPart>> {
        let part =
            |blob: Answer| lease(key, blob.header("x-ms-lease-status"), blob.header(&format!("{METADATA}{RECORD}")));
        Ok(self.properties(key).await?.and_then(part).into_iter().collect())
    }

    /// The lease goes first. Stopping in between leaves a record with no lease, which blocks nobody.
    async fn release(&self, part: &LockPart) -> Result<bool> {
        self.held.lock().await.remove(&part.key);
        let Some(blob) = self.properties(&part.key).await? else { return Ok(false) };
        let released = self
            .put(&part.key, "lease", &[("x-ms-lease-action", "release"), ("x-ms-lease-id", &part.token)])
            .await?
            .is_some();
        if released && part.record.is_some() {
            let own = kept(&blob);
            let headers = own
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .chain(blob.header("etag").map(|etag| ("if-match", etag)));
            // It is refused if a new holder has come, whose record must stay.
            _ = self.put(&part.key, "metadata", &headers.collect::<Vec<_>>()).await;
        }
        Ok(released)
    }
}

#[async_trait]
impl StateWriter for Container {
    /// Writing a record would make a new version. Ours is a short lease instead, which frees itself if we are killed.
    async fn acquire(&self, key: &str, record: &LockRecord, _like: &Body) -> Result<Option<Vec<LockPart>>> {
        let headers =
            [("x-ms-lease-action", "acquire"), ("x-ms-lease-duration", "60"), ("x-ms-proposed-lease-id", &record.id)];
        let answer = self.call(Method::PUT, key, &[("comp", "lease")], &headers, Bytes::new()).await?;
        match answer.status {
            404 => return Ok(Some(Vec::new())),
            300.. => return Ok(None),
            _ => self.held.lock().await.insert(key.into(), record.id.clone()),
        };
        Ok(Some(vec![LockPart::new(key, Mechanism::Lease, record.id.clone(), None)]))
    }

    async fn write(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>> {
        let lease = self.held.lock().await.get(key).cloned().unwrap_or_default();
        let etag = expected.map(|version| format!("\"{}\"", version.etag));
        let conditions = [
            ("x-ms-lease-id", lease.as_str()),
            etag.as_deref().map_or(("if-none-match", "*"), |etag| ("if-match", etag)),
        ];
        // Without versioning, only a snapshot keeps what is about to be replaced.
        if expected.is_some_and(|version| version.id == version.etag)
            && self.put(key, "snapshot", &conditions).await?.is_none()
        {
            return Ok(None);
        }
        let own = body.encryption.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let headers: Vec<_> = own
            .chain(conditions)
            .chain([("x-ms-blob-type", "BlockBlob"), ("content-type", "application/json")])
            .collect();
        // A large upload can outlast the lease.
        let renewing = async {
            loop {
                tokio::time::sleep(Duration::from_secs(20)).await;
                _ = self.put(key, "lease", &[("x-ms-lease-action", "renew"), ("x-ms-lease-id", &lease)]).await;
            }
        };
        tokio::select! {
            written = self.call(Method::PUT, key, &[], &headers, body.bytes.clone()) => {
                Ok(written?.found().as_ref().map(version_in))
            }
            never = renewing => never,
        }
    }
}
