//! The `gcs` backend. A version is a generation, and a lock is `<workspace>.tflock`, whose generation is its ID.

use async_trait::async_trait;
use bytes::Bytes;
use http::Method;
use jiff::Timestamp;
use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder};
use rules::Location;
use rules::lock::{LockPart, Mechanism};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tfstate::LockRecord;
use warden::ports::{Body, Locks, StateWriter, States, Survey, Version};
use warden::{Error, Result, join_limited};

use crate::rest::{Answer, Http, encoded, query, send, variable};
use crate::versions::{Listed, newest, versions_of};

pub struct Bucket {
    http: Http,
    root: Location,
    endpoint: String,
    /// An emulator takes none.
    credentials: Option<GcpCredentialProvider>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Object {
    name: String,
    generation: String,
    size: String,
    time_created: Timestamp,
    time_deleted: Option<Timestamp>,
    kms_key_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    #[serde(default)]
    items: Vec<Object>,
    next_page_token: Option<String>,
}

impl Object {
    fn version(&self) -> Version {
        let id = self.generation.clone();
        let size = self.size.parse().unwrap_or(0);
        Version { etag: id.clone(), id, modified: self.time_created, size, deleted: false }
    }
}

fn lock_key(state: &str) -> String {
    format!("{}.tflock", state.strip_suffix(".tfstate").unwrap_or(state))
}

fn parsed<T: serde::de::DeserializeOwned>(answer: Answer) -> Result<Option<T>> {
    let parse = |answer: Answer| serde_json::from_slice(&answer.body);
    answer
        .found()
        .map(parse)
        .transpose()
        .map_err(|error| Error::Unavailable(format!("GCS gave an unreadable answer: {error}")))
}

impl Bucket {
    /// `secret` is a service account's key. Without one, the variables that Terraform reads come before Google's defaults.
    pub fn new(http: Http, root: Location, secret: Option<SecretString>) -> Result<Self> {
        let mut builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(&root.bucket);
        if let Some(key) =
            secret.or_else(|| variable(&["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"]).map(Into::into))
        {
            let key = key.expose_secret();
            builder = if key.trim_start().starts_with('{') {
                builder.with_service_account_key(key)
            } else {
                builder.with_application_credentials(key)
            };
        } else if let Some(token) = variable(&["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
            builder = builder.with_bearer_token(token);
        }
        // The library's own message could quote the key.
        let unusable =
            |_| Error::Denied("the Google credentials can't be used; run gcloud auth application-default login".into());
        let (endpoint, credentials) = match variable(&["STORAGE_EMULATOR_HOST"]) {
            Some(host) => {
                (format!("{}{}", if host.contains("://") { "" } else { "http://" }, host.trim_end_matches('/')), None)
            }
            None => (
                "https://storage.googleapis.com".into(),
                Some(builder.build().map_err(unusable)?.credentials().clone()),
            ),
        };
        Ok(Bucket { http, root, endpoint, credentials })
    }

    async fn call(
        &self,
        method: Method,
        key: Option<&str>,
        parameters: &[(&str, &str)],
        range: Option<&str>,
        body: Bytes,
    ) -> Result<Answer> {
        let service = if method == Method::POST { "upload/storage" } else { "storage" };
        let object = key.map(|key| format!("/{}", encoded(key)));
        let url = format!(
            "{}/{service}/v1/b/{}/o{}?{}",
            self.endpoint,
            encoded(&self.root.bucket),
            object.unwrap_or_default(),
            query(parameters)
        );
        self.send_to(method, url, range, body, &format!("use {}", self.root.with_key(key.unwrap_or_default()))).await
    }

    async fn send_to(
        &self,
        method: Method,
        url: String,
        range: Option<&str>,
        body: Bytes,
        doing: &str,
    ) -> Result<Answer> {
        let mut request = http::Request::builder().method(method).uri(url).header("content-type", "application/json");
        if let Some(credentials) = &self.credentials {
            let missing =
                |_| Error::Denied("no Google credentials were found; run gcloud auth application-default login".into());
            request = request.header(
                "authorization",
                format!("Bearer {}", credentials.get_credential().await.map_err(missing)?.bearer),
            );
        }
        let request = range.into_iter().fold(request, |request, range| request.header("range", range)).body(body);
        send(&self.http, request.map_err(|error| Error::Invalid(format!("could not {doing}: {error}")))?, doing).await
    }

    async fn listing(&self, prefix: &str, versions: bool) -> Result<Vec<Listed>> {
        let mut found = Vec::new();
        let mut token = Some(String::new());
        while let Some(page) = token {
            let parameters =
                [("prefix", prefix), ("versions", if versions { "true" } else { "" }), ("pageToken", &page)];
            let page: Option<Page> = parsed(self.call(Method::GET, None, &parameters, None, Bytes::new()).await?)?;
            let page =
                page.ok_or_else(|| Error::Invalid(format!("the bucket {} does not exist; check its name", self.root)))?;
            found.extend(page.items.into_iter().map(|o| Listed {
                version: o.version(),
                live: o.time_deleted.is_none(),
                key: o.name,
            }));
            token = page.next_page_token.filter(|token| !token.is_empty());
        }
        Ok(found)
    }

    async fn object(&self, key: &str, generation: Option<&str>) -> Result<Option<Object>> {
        if key.is_empty() || generation.is_some_and(|id| id.parse::<u64>().is_err()) {
            return Ok(None);
        }
        parsed(
            self.call(Method::GET, Some(key), &[("generation", generation.unwrap_or_default())], None, Bytes::new())
                .await?,
        )
    }

    async fn fetch(&self, key: &str, generation: Option<&str>, range: Option<&str>) -> Result<Option<Body>> {
        let Some(object) = self.object(key, generation).await? else { return Ok(None) };
        let media = self
            .call(Method::GET, Some(key), &[("alt", "media"), ("generation", &object.generation)], range, Bytes::new())
            .await?;
        // The name that is reported ends in a version of the key, which a write may not name.
        let key_name = object.kms_key_name.iter().filter_map(|name| name.split("/cryptoKeyVersions/").next());
        let encryption = key_name.map(|name| ("key".into(), name.into())).collect();
        Ok(media.found().map(|media| Body { bytes: media.body, version: object.version(), encryption }))
    }
}

#[async_trait]
impl States for Bucket {
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        Ok(newest(self.listing(prefix, false).await?))
    }

    async fn list_newest(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        Ok(newest(self.listing(prefix, true).await?))
    }

    async fn versions(&self, key: &str, until: &[String], limit: usize) -> Result<Vec<Version>> {
        Ok(versions_of(self.listing(key, true).await?, key, until, limit))
    }

    async fn head(&self, key: &str) -> Result<Option<Version>> {
        Ok(self.object(key, None).await?.map(|object| object.version()))
    }

    async fn read(&self, key: &str, version: Option<&str>) -> Result<Option<Body>> {
        self.fetch(key, version, None).await
    }

    async fn peek(&self, key: &str, version: Option<&str>) -> Result<Bytes> {
        Ok(self.fetch(key, version, Some("bytes=0-4095")).await?.unwrap_or_default().bytes)
    }

    async fn keeps_when_replaced(&self, _current: &Version) -> Result<bool> {
        let url = format!("{}/storage/v1/b/{}?fields=versioning", self.endpoint, encoded(&self.root.bucket));
        let settings = self.send_to(Method::GET, url, None, Bytes::new(), "read the bucket's settings").await;
        Ok(
            matches!(settings.and_then(parsed::<serde_json::Value>), Ok(Some(found)) if found["versioning"]["enabled"] == true),
        )
    }
}

#[async_trait]
impl Locks for Bucket {
    async fn survey(&self, prefix: &str) -> Result<Survey> {
        let objects = self.list(prefix.strip_suffix(".tfstate").unwrap_or(prefix)).await?;
        let locked: Vec<_> =
            objects.iter().filter_map(|(key, _)| Some(format!("{}.tfstate", key.strip_suffix(".tflock")?))).collect();
        let reads: Vec<_> = locked.iter().map(|key| self.locks_on(key)).collect();
        let parts = join_limited(32, reads).await.into_iter().collect::<Result<Vec<_>>>()?.concat();
        Ok(Survey { parts, last_writes: objects.into_iter().map(|(key, version)| (key, version.modified)).collect() })
    }

    async fn locks_on(&self, key: &str) -> Result<Vec<LockPart>> {
        let part = |Body { bytes, version, .. }| {
            // Terraform leaves the ID in the body unused, and force-unlock takes the generation.
            let record =
                LockRecord::parse(&tfstate::text(&bytes)).map(|record| LockRecord { id: version.id.clone(), ..record });
            LockPart { written: Some(version.modified), ..LockPart::new(key, Mechanism::Lockfile, version.id, record) }
        };
        Ok(self.read(&lock_key(key), None).await?.map(part).into_iter().collect())
    }

    async fn release(&self, part: &LockPart) -> Result<bool> {
        let deleted = self
            .call(Method::DELETE, Some(&lock_key(&part.key)), &[("ifGenerationMatch", &part.token)], None, Bytes::new())
            .await?;
        Ok(deleted.found().is_some())
    }
}

#[async_trait]
impl StateWriter for Bucket {
    async fn acquire(&self, key: &str, record: &LockRecord, _like: &Body) -> Result<Option<Vec<LockPart>>> {
        let written =
            self.write(&lock_key(key), &Body { bytes: record.to_json().into(), ..Body::default() }, None).await?;
        Ok(written.map(|version| vec![LockPart::new(key, Mechanism::Lockfile, version.id, None)]))
    }

    async fn write(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>> {
        let over = expected.map_or("0", |version| &version.id);
        let kms_key = body.encryption.get("key").map_or("", String::as_str);
        let parameters = [("uploadType", "media"), ("name", key), ("ifGenerationMatch", over), ("kmsKeyName", kms_key)];
        Ok(parsed::<Object>(self.call(Method::POST, None, &parameters, None, body.bytes.clone()).await?)?
            .map(|object| object.version()))
    }
}
