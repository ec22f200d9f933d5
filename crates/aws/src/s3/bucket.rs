//! One bucket, and reading and writing its objects.

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::primitives::DateTime;
use aws_sdk_s3::types::ServerSideEncryption;
use bytes::Bytes;
use jiff::Timestamp;
use rules::Location;
use tokio::sync::Mutex;
use warden::ports::{Blob, Blobs, Body, Version, write_timeout};
use warden::{Error, Result};

use super::lock_table::LockTable;
use crate::error::{failure, status};

pub(crate) fn client(sdk: &SdkConfig) -> aws_sdk_s3::Client {
    // Other servers that speak S3 rarely have a host name for each bucket.
    aws_sdk_s3::Client::from_conf(
        aws_sdk_s3::config::Builder::from(sdk).force_path_style(sdk.endpoint_url().is_some()).build(),
    )
}

pub(crate) struct Bucket {
    pub(super) s3: aws_sdk_s3::Client,
    pub(super) name: String,
    pub(super) table: Option<LockTable>,
    /// By a state's key, the other spellings of it that rows have been seen with.
    pub(super) spellings: Mutex<HashMap<String, BTreeSet<String>>>,
}

/// Without versioning every write is version `null`, so the ETag tells them apart.
const UNVERSIONED: &str = "null";

pub(super) fn version(id: Option<&str>, etag: Option<&str>, modified: Option<&DateTime>, size: Option<i64>) -> Version {
    let etag = etag.unwrap_or_default().trim_matches('"').to_string();
    Version {
        id: id.filter(|id| *id != UNVERSIONED).map_or_else(|| format!("{UNVERSIONED}-{etag}"), String::from),
        etag,
        modified: modified.and_then(|time| Timestamp::from_second(time.secs()).ok()).unwrap_or_default(),
        size: size.unwrap_or(0).unsigned_abs(),
        deleted: false,
    }
}

pub(super) fn is_unversioned(id: &str) -> bool {
    id.starts_with("null-")
}

fn version_parameter(id: Option<&str>) -> Option<String> {
    id.map(|id| if is_unversioned(id) { UNVERSIONED } else { id }.into())
}

impl Bucket {
    pub(crate) fn new(sdk: &SdkConfig, name: &str, table: Option<&str>) -> Self {
        Bucket {
            s3: client(sdk),
            name: name.into(),
            table: table.map(|table| LockTable::new(sdk, table, name)),
            spellings: Mutex::default(),
        }
    }

    pub(super) fn doing(&self, verb: &str, key: &str) -> String {
        format!("{verb} {}", Location::s3(&self.name, key))
    }

    pub(super) async fn fetch(
        &self,
        key: &str,
        id: Option<&str>,
        range: Option<&str>,
        limit: u64,
    ) -> Result<Option<Body>> {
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
        if id.is_some_and(|id| is_unversioned(id) && id != version.id) {
            return Ok(None);
        }
        let algorithm = object.server_side_encryption().map(|algorithm| ("algorithm".into(), algorithm.to_string()));
        let encryption = algorithm.into_iter().chain(object.ssekms_key_id.map(|key| ("key".into(), key))).collect();
        let mut bytes = Vec::with_capacity(usize::try_from(version.size).unwrap_or(0));
        let mut stream = object.body;
        let broken = |error| Error::Unavailable(format!("could not {}: {error}", self.doing("read", key)));
        while let Some(chunk) = stream.try_next().await.map_err(broken)? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(Some(Body { bytes: bytes.into(), version, encryption }))
    }

    /// Writes only over `expected`, or over nothing. `None` if something else is there.
    pub(super) async fn put_over(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>> {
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
        // The read time-out runs from the start of the upload.
        let timeouts = self.s3.config().timeout_config().map(|usual| usual.to_builder()).unwrap_or_default();
        let patient = aws_sdk_s3::Config::builder()
            .timeout_config(timeouts.read_timeout(write_timeout(body.bytes.len())).build());
        match request.customize().config_override(patient).send().await {
            Ok(written) => Ok(Some(version(written.version_id(), written.e_tag(), None, written.size))),
            // After a lost reply, the SDK's second attempt fails against the first.
            Err(error) if matches!(status(&error), Some(404 | 409 | 412)) => Ok(self
                .fetch(key, None, None, tfstate::MAX_BYTES)
                .await?
                .filter(|now| now.bytes == body.bytes)
                .map(|now| now.version)),
            Err(error) => Err(failure(&self.doing("write", key), &error)),
        }
    }
}

#[async_trait]
impl Blobs for Bucket {
    async fn get(&self, name: &str) -> Result<Option<Blob>> {
        let body = self.fetch(name, None, None, tfstate::MAX_BYTES).await?;
        Ok(body.map(|body| Blob { bytes: body.bytes, etag: body.version.etag }))
    }

    async fn replace(&self, name: &str, bytes: Bytes, etag: Option<&str>) -> Result<Option<String>> {
        let expected = etag.map(|etag| Version { etag: etag.into(), ..Version::default() });
        let written = self.put_over(name, &Body { bytes, ..Body::default() }, expected.as_ref()).await?;
        Ok(written.map(|version| version.etag))
    }

    async fn names(&self, prefix: &str) -> Result<Vec<String>> {
        Ok(self.list_objects(prefix).await?.into_iter().map(|(name, _)| name).collect())
    }

    async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        let content_type = name.ends_with(".html").then(|| "text/html; charset=utf-8".into());
        let written = self
            .s3
            .put_object()
            .bucket(&self.name)
            .key(name)
            .set_content_type(content_type)
            .body(bytes.into())
            .send()
            .await;
        written.map(drop).map_err(|error| failure(&self.doing("write", name), &error))
    }
}
