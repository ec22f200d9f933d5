//! Opens buckets, and offers each as the ports that the jobs need.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use rules::Location;
use rules::config::Config;
use rules::lock::LockPart;
use tfstate::LockRecord;
use tokio::sync::Mutex;
use warden::ports::{Backend, Backends, Body, Digests, Locks, Safeguard, StateWriter, States, Survey, Version};
use warden::{Error, Result};

use super::bucket::{Bucket, client, is_unversioned, version};
use crate::Aws;
use crate::error::{bucket_region, failure, status};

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
    async fn open(&self, location: &Location) -> Result<Backend> {
        let bucket = self.bucket(location).await?;
        let digests = bucket.table.as_ref().map(|_| bucket.clone() as Arc<dyn Digests>);
        Ok(Backend { digests, ..Backend::without_digests(bucket) })
    }
}

impl S3Backends {
    pub async fn writer(&self, location: &Location) -> Result<Arc<dyn StateWriter>> {
        Ok(self.bucket(location).await?)
    }

    pub(crate) async fn bucket(&self, location: &Location) -> Result<Arc<Bucket>> {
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

pub(super) async fn region_of(aws: &Aws, bucket: &str) -> Result<String> {
    match client(&aws.0).head_bucket().bucket(bucket).send().await {
        Ok(found) => Ok(found.bucket_region.unwrap_or_else(|| aws.region())),
        Err(error) => match (bucket_region(&error), status(&error)) {
            (_, Some(404)) => Err(Error::Invalid(format!("the bucket {bucket} does not exist; check its name"))),
            (Some(region), _) => Ok(region.into()),
            (None, Some(400 | 403)) => Ok(aws.region()),
            _ => Err(failure(&format!("reach the bucket {bucket}"), &error)),
        },
    }
}

#[async_trait]
impl States for Bucket {
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        self.list_objects(prefix).await
    }

    async fn list_newest(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        self.list_newest_versions(prefix).await
    }

    async fn list_histories(&self, prefix: &str, limit: usize) -> Result<Option<Vec<(String, Vec<Version>)>>> {
        self.list_recent_versions(prefix, limit).await.map(Some)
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

    /// Unless versioning is on, a write takes the place of the version `null`.
    async fn keeps_when_replaced(&self, current: &Version) -> Result<bool> {
        Ok(!is_unversioned(&current.id) || self.has_versioning().await)
    }

    async fn safeguards(&self) -> Result<Vec<Safeguard>> {
        self.read_safeguards().await
    }
}

#[async_trait]
impl Locks for Bucket {
    async fn survey(&self, prefix: &str) -> Result<Survey> {
        self.survey_locks(prefix).await
    }

    async fn locks_on(&self, key: &str) -> Result<Vec<LockPart>> {
        let (file, rows) = futures::try_join!(self.lockfile(key, None), self.lock_rows_of(key))?;
        Ok(file.into_iter().chain(rows).collect())
    }

    async fn lockfile_seen(&self, key: &str) -> Result<Option<Timestamp>> {
        self.last_lockfile_of_terraform(key).await
    }

    async fn release(&self, part: &LockPart) -> Result<bool> {
        self.release_part(part).await
    }
}

#[async_trait]
impl StateWriter for Bucket {
    async fn acquire(&self, key: &str, record: &LockRecord, like: &Body) -> Result<Option<Vec<LockPart>>> {
        self.take_locks(key, record, like).await
    }

    async fn write(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>> {
        self.put_over(key, body, expected).await
    }

    async fn set_digest(&self, key: &str, digest: Option<&str>) -> Result<()> {
        self.set_digests_of(key, digest).await
    }
}
