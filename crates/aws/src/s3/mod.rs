//! Terraform's S3 backend: objects, their versions, lock files, and the lock table beside them.

mod listing;
mod locks;
mod safeguards;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::primitives::DateTime;
use aws_sdk_s3::types::ServerSideEncryption;
use bytes::Bytes;
use jiff::Timestamp;
use rules::Location;
use rules::config::Config;
use rules::lock::LockPart;
use tfstate::LockRecord;
use tokio::sync::Mutex;
use warden::ports::{Backend, Backends, Blobs, Body, Safeguard, Survey, Version};
use warden::{Error, Result};

use crate::Aws;
use crate::error::{failure, status};

type BucketAndTable = (String, Option<String>);

pub struct S3Backends {
    aws: Aws,
    config: Arc<Config>,
    opened: Mutex<HashMap<BucketAndTable, Arc<Bucket>>>,
}

impl S3Backends {
    pub fn new(aws: Aws, config: Arc<Config>) -> Self {
        S3Backends { aws, config, opened: Mutex::default() }
    }
}

#[async_trait]
impl Backends for S3Backends {
    async fn open(&self, location: &Location) -> Result<Arc<dyn Backend>> {
        let configured = self.config.backend(location);
        let table = configured.and_then(|backend| backend.lock_table.clone()).filter(|table| !table.is_empty());
        let mut opened = self.opened.lock().await;
        let name = (location.bucket.clone(), table);
        if let Some(bucket) = opened.get(&name) {
            return Ok(bucket.clone());
        }
        let region = match configured.and_then(|backend| backend.region.clone()) {
            Some(region) => region,
            None => region_of(&self.aws, &location.bucket).await?,
        };
        let bucket = Arc::new(Bucket::new(&self.aws.in_region(&region), &location.bucket, name.1.as_deref()));
        opened.insert(name, bucket.clone());
        Ok(bucket)
    }
}

/// S3 names a bucket's region even when it redirects or refuses.
async fn region_of(aws: &Aws, bucket: &str) -> Result<String> {
    match client(&aws.0).head_bucket().bucket(bucket).send().await {
        Ok(found) => Ok(found.bucket_region.unwrap_or_else(|| aws.region())),
        Err(error) => match (
            error.raw_response().and_then(|response| response.headers().get("x-amz-bucket-region")),
            status(&error),
        ) {
            (_, Some(404)) => Err(Error::Invalid(format!("the bucket {bucket} does not exist; check its name"))),
            (Some(region), _) => Ok(region.into()),
            (None, Some(400 | 403)) => Ok(aws.region()),
            _ => Err(failure(&format!("reach the bucket {bucket}"), &error)),
        },
    }
}

pub(crate) fn client(sdk: &SdkConfig) -> aws_sdk_s3::Client {
    // Other servers that speak S3 rarely have a host name for each bucket.
    aws_sdk_s3::Client::from_conf(
        aws_sdk_s3::config::Builder::from(sdk).force_path_style(sdk.endpoint_url().is_some()).build(),
    )
}

pub(crate) struct Bucket {
    s3: aws_sdk_s3::Client,
    name: String,
    table: Option<locks::LockTable>,
}

/// Without versioning every write is version `null`, so the ETag tells them apart.
const UNVERSIONED: &str = "null";

fn version(id: Option<&str>, etag: Option<&str>, modified: Option<&DateTime>, size: Option<i64>) -> Version {
    let etag = etag.unwrap_or_default().trim_matches('"').to_string();
    Version {
        id: id.filter(|id| *id != UNVERSIONED).map_or_else(|| format!("{UNVERSIONED}-{etag}"), String::from),
        etag,
        modified: modified.and_then(|time| Timestamp::from_second(time.secs()).ok()).unwrap_or_default(),
        size: size.unwrap_or(0).unsigned_abs(),
        deleted: false,
    }
}

fn version_parameter(id: Option<&str>) -> Option<String> {
    id.map(|id| if id.starts_with("null-") { UNVERSIONED } else { id }.into())
}

impl Bucket {
    pub(crate) fn new(sdk: &SdkConfig, name: &str, table: Option<&str>) -> Self {
        Bucket { s3: client(sdk), name: name.into(), table: table.map(|table| locks::LockTable::new(sdk, table, name)) }
    }

    fn doing(&self, verb: &str, key: &str) -> String {
        format!("{verb} {}", Location::s3(&self.name, key))
    }

    async fn fetch(&self, key: &str, id: Option<&str>, range: Option<&str>, limit: u64) -> Result<Option<Body>> {
        let request = self.s3.get_object().bucket(&self.name).key(key).set_version_id(version_parameter(id));
        let object = match request.set_range(range.map(String::from)).send().await {
            Ok(object) => object,
            // A delete marker gives 405, and a version id that never existed gives InvalidArgument.
            Err(error) if matches!(status(&error), Some(404 | 405)) && error.code() != Some("NoSuchBucket") => {
                return Ok(None);
            }
            Err(error) if id.is_some() && error.code() == Some("InvalidArgument") => return Ok(None),
            Err(error) => return Err(failure(&self.doing("read", key), &error)),
        };
        let version = version(object.version_id(), object.e_tag(), object.last_modified(), object.content_length);
        if version.size > limit {
            return Err(Error::Invalid(format!(
                "could not {}: it is over the limit of {limit} bytes",
                self.doing("read", key)
            )));
        }
        if id.is_some_and(|id| id.starts_with("null-") && id != version.id) {
            return Ok(None);
        }
        let algorithm = object.server_side_encryption().map(|algorithm| ("algorithm".into(), algorithm.to_string()));
        let encryption = algorithm.into_iter().chain(object.ssekms_key_id.map(|key| ("key".into(), key))).collect();
        let (mut bytes, mut stream) = (Vec::with_capacity(usize::try_from(version.size).unwrap_or(0)), object.body);
        let broken = |error| Error::Unavailable(format!("could not {}: {error}", self.doing("read", key)));
        while let Some(chunk) = stream.try_next().await.map_err(broken)? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(Some(Body { bytes: bytes.into(), version, encryption }))
    }
}

#[async_trait]
impl Backend for Bucket {
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        self.list_objects(prefix).await
    }

    async fn list_newest(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        self.list_newest_versions(prefix).await
    }

    async fn versions(&self, key: &str, until: &[String], limit: usize) -> Result<Vec<Version>> {
        self.list_versions(key, until, limit).await
    }

    async fn head(&self, key: &str) -> Result<Option<Version>> {
        match self.s3.head_object().bucket(&self.name).key(key).send().await {
            Ok(found) => {
                Ok(Some(version(found.version_id(), found.e_tag(), found.last_modified(), found.content_length)))
            }
            Err(error) if status(&error) == Some(404) => Ok(None),
            Err(error) => Err(failure(&self.doing("look at", key), &error)),
        }
    }

    async fn read(&self, key: &str, version: Option<&str>) -> Result<Option<Body>> {
        if key.is_empty() {
            return Err(Error::NotFound(format!("s3://{} is a bucket; add the state's key", self.name)));
        }
        self.fetch(key, version, None, tfstate::MAX_BYTES).await
    }

    async fn peek(&self, key: &str, version: Option<&str>) -> Result<Bytes> {
        Ok(self.fetch(key, version, Some("bytes=0-4095"), tfstate::MAX_BYTES).await?.unwrap_or_default().bytes)
    }

    async fn write(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>> {
        let request = (self.s3.put_object().bucket(&self.name).key(key).content_type("application/json"))
            .body(body.bytes.clone().into())
            .set_server_side_encryption(
                body.encryption.get("algorithm").map(|name| ServerSideEncryption::from(name.as_str())),
            )
            .set_ssekms_key_id(body.encryption.get("key").cloned());
        let request = match expected {
            Some(expected) => request.if_match(format!("\"{}\"", expected.etag)),
            None => request.if_none_match("*"),
        };
        match request.send().await {
            Ok(written) => Ok(Some(version(written.version_id(), written.e_tag(), None, written.size))),
            // After a lost reply, the SDK's second attempt fails against the first.
            Err(error) if matches!(status(&error), Some(404 | 409 | 412)) => {
                Ok(self.read(key, None).await?.filter(|now| now.bytes == body.bytes).map(|now| now.version))
            }
            Err(error) => Err(failure(&self.doing("write", key), &error)),
        }
    }

    async fn survey_locks(&self, prefix: &str) -> Result<Survey> {
        self.survey(prefix).await
    }

    async fn locks_on(&self, key: &str) -> Result<Vec<LockPart>> {
        let row = async { if let Some(table) = &self.table { table.lock(key).await } else { Ok(None) } };
        let (file, row) = futures::try_join!(self.lockfile(key), row)?;
        Ok(file.into_iter().chain(row).collect())
    }

    async fn lockfile_seen(&self, key: &str) -> Result<Option<Timestamp>> {
        let newest = self.list_versions(&locks::lockfile_key(key), &[], 1).await?.pop();
        Ok(newest.map(|version| if version.deleted { version.modified } else { Timestamp::MAX }))
    }

    async fn acquire(&self, key: &str, record: &LockRecord, like: &Body) -> Result<Option<Vec<LockPart>>> {
        self.take_locks(key, record, like).await
    }

    async fn release(&self, part: &LockPart) -> Result<bool> {
        self.release_part(part).await
    }

    fn lock_table(&self) -> Option<&str> {
        self.table.as_ref().map(|table| table.name.as_str())
    }

    async fn digests(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        if let Some(table) = &self.table { table.digests(prefix).await } else { Ok(Vec::new()) }
    }

    async fn digest(&self, key: &str) -> Result<Option<String>> {
        if let Some(table) = &self.table { table.digest(key).await } else { Ok(None) }
    }

    async fn set_digest(&self, key: &str, digest: Option<&str>) -> Result<()> {
        if let Some(table) = &self.table { table.set_digest(key, digest).await } else { Ok(()) }
    }

    async fn safeguards(&self) -> Result<Vec<Safeguard>> {
        self.read_safeguards().await
    }
}

#[async_trait]
impl Blobs for Bucket {
    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        Ok(self.read(name, None).await?.map(|body| body.bytes))
    }

    async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        let written = self.s3.put_object().bucket(&self.name).key(name).body(bytes.into()).send().await;
        written.map(drop).map_err(|error| failure(&self.doing("write", name), &error))
    }
}
