//! The two parts of a lock, a `.tflock` object and a DynamoDB row, and the digest rows in the same table.

use std::collections::HashMap;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_sdk_dynamodb::types::AttributeValue;
use rules::lock::{LockPart, Mechanism};
use tfstate::LockRecord;
use warden::ports::{Backend, Body, Survey};
use warden::{Error, Result, join_limited};

use super::Bucket;
use crate::error::{failure, status};
use crate::records::{condition_failed, text};

const SUFFIX: &str = ".tflock";
const MAX_RECORD_BYTES: u64 = 64 << 10;

type Row = HashMap<String, AttributeValue>;

pub(super) fn lockfile_key(key: &str) -> String {
    format!("{key}{SUFFIX}")
}

pub(super) struct LockTable {
    dynamodb: aws_sdk_dynamodb::Client,
    pub name: String,
    /// With its slash, so that another bucket whose name starts the same is never matched.
    bucket_prefix: String,
}

impl LockTable {
    pub fn new(sdk: &SdkConfig, name: &str, bucket: &str) -> Self {
        LockTable {
            dynamodb: aws_sdk_dynamodb::Client::new(sdk),
            name: name.into(),
            bucket_prefix: format!("{bucket}/"),
        }
    }

    fn id(&self, key: &str) -> AttributeValue {
        AttributeValue::S(format!("{}{key}", self.bucket_prefix))
    }

    fn doing(&self, verb: &str) -> String {
        format!("{verb} the lock table {}", self.name)
    }

    async fn row(&self, key: &str) -> Result<Option<Row>> {
        let found = self
            .dynamodb
            .get_item()
            .table_name(&self.name)
            .key("LockID", self.id(key))
            .consistent_read(true)
            .send()
            .await;
        Ok(found.map_err(|error| failure(&self.doing("read"), &error))?.item)
    }

    /// `test` is `attribute_exists` or `attribute_not_exists`: only a digest row has a `Digest`.
    async fn rows(&self, prefix: &str, test: &str) -> Result<Vec<Row>> {
        let scan = (self.dynamodb.scan().table_name(&self.name).consistent_read(true))
            .filter_expression(format!("begins_with(LockID, :prefix) AND {test}(Digest)"))
            .expression_attribute_values(":prefix", self.id(prefix));
        scan.into_paginator().items().send().try_collect().await.map_err(|error| failure(&self.doing("scan"), &error))
    }

    fn part(&self, row: &Row) -> Option<LockPart> {
        let key = text(row, "LockID")?.strip_prefix(&self.bucket_prefix).filter(|_| !row.contains_key("Digest"))?;
        let info = text(row, "Info").unwrap_or_default();
        let record = LockRecord::parse(info).filter(|_| info.len() as u64 <= MAX_RECORD_BYTES);
        let token = if record.is_some() { info.into() } else { rules::short_hash([info]) };
        Some(LockPart { key: key.into(), mechanism: Mechanism::Dynamodb, token, record, written: None })
    }

    pub async fn lock(&self, key: &str) -> Result<Option<LockPart>> {
        Ok(self.row(key).await?.and_then(|row| self.part(&row)))
    }

    pub async fn digest(&self, key: &str) -> Result<Option<String>> {
        Ok(self.row(&format!("{key}-md5")).await?.and_then(|row| text(&row, "Digest").map(String::from)))
    }

    pub async fn digests(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let digest = |row: &Row| {
            let key = text(row, "LockID")?.strip_prefix(&self.bucket_prefix)?.strip_suffix("-md5")?;
            Some((key.into(), text(row, "Digest")?.into()))
        };
        Ok(self.rows(prefix, "attribute_exists").await?.iter().filter_map(digest).collect())
    }

    /// The same row would be the lock of a state whose key ends in `-md5`, and a lock is never overwritten.
    pub async fn set_digest(&self, key: &str, digest: Option<&str>) -> Result<()> {
        let (id, no_lock, doing) =
            (self.id(&format!("{key}-md5")), "attribute_not_exists(Info)", self.doing("write a digest to"));
        match digest {
            Some(digest) => {
                let put =
                    self.dynamodb.put_item().table_name(&self.name).item("LockID", id).condition_expression(no_lock);
                put.item("Digest", AttributeValue::S(digest.into()))
                    .send()
                    .await
                    .map(drop)
                    .map_err(|error| failure(&doing, &error))
            }
            None => {
                let delete =
                    self.dynamodb.delete_item().table_name(&self.name).key("LockID", id).condition_expression(no_lock);
                delete.send().await.map(drop).map_err(|error| failure(&doing, &error))
            }
        }
    }

    async fn take(&self, key: &str, info: &str) -> Result<Option<LockPart>> {
        let put = (self.dynamodb.put_item().table_name(&self.name).item("LockID", self.id(key)))
            .item("Info", AttributeValue::S(info.into()))
            .condition_expression("attribute_not_exists(LockID)");
        match put.send().await {
            Err(error) if !condition_failed(&error) => Err(failure(&self.doing("write to"), &error)),
            // Reading it back also covers a second attempt that failed against the first.
            _ => Ok(self.lock(key).await?.filter(|part| part.token == info)),
        }
    }

    async fn release(&self, part: &LockPart) -> Result<bool> {
        let delete = (self.dynamodb.delete_item().table_name(&self.name).key("LockID", self.id(&part.key)))
            .condition_expression("Info = :info")
            .expression_attribute_values(":info", AttributeValue::S(part.token.clone()));
        let once = aws_sdk_dynamodb::Config::builder().retry_config(RetryConfig::disabled());
        match delete.customize().config_override(once).send().await {
            Ok(_) => Ok(true),
            Err(error) if condition_failed(&error) => Ok(false),
            Err(error) => Err(failure(&self.doing("delete a lock from"), &error)),
        }
    }
}

impl Bucket {
    pub(super) async fn lockfile(&self, key: &str) -> Result<Option<LockPart>> {
        let body = self.fetch(&lockfile_key(key), None, None, MAX_RECORD_BYTES).await?;
        Ok(body.map(|body| LockPart {
            key: key.into(),
            mechanism: Mechanism::Lockfile,
            record: LockRecord::parse(&tfstate::text(&body.bytes)),
            token: body.version.etag,
            written: Some(body.version.modified),
        }))
    }

    /// One call for each page and each lock file, and none for each state.
    pub(super) async fn survey(&self, prefix: &str) -> Result<Survey> {
        let rows = async {
            let Some(table) = &self.table else { return Ok(Vec::new()) };
            Ok(table.rows(prefix, "attribute_not_exists").await?.iter().filter_map(|row| table.part(row)).collect())
        };
        let (objects, mut parts) = futures::try_join!(self.list_objects(prefix), rows)?;
        let files: Vec<_> =
            objects.iter().filter_map(|(key, version)| Some((key.strip_suffix(SUFFIX)?, version))).collect();
        let reads: Vec<_> = files.iter().map(|(key, _)| self.lockfile(key)).collect();
        for ((key, listed), read) in files.iter().zip(join_limited(32, reads).await) {
            let (token, written) = (listed.etag.clone(), Some(listed.modified));
            match read {
                Ok(part) => parts.extend(part),
                Err(error @ Error::Unavailable(_)) => return Err(error),
                Err(_) => parts.push(LockPart {
                    key: (*key).into(),
                    mechanism: Mechanism::Lockfile,
                    token,
                    record: None,
                    written,
                }),
            }
        }
        Ok(Survey { parts, last_writes: objects.into_iter().map(|(key, version)| (key, version.modified)).collect() })
    }

    /// In Terraform's order: the file, then the row.
    pub(super) async fn take_locks(
        &self,
        key: &str,
        record: &LockRecord,
        like: &Body,
    ) -> Result<Option<Vec<LockPart>>> {
        let info = record.to_json();
        let body = Body { bytes: info.clone().into(), encryption: like.encryption.clone(), ..Body::default() };
        let Some(written) = self.write(&lockfile_key(key), &body, None).await? else { return Ok(None) };
        let file = LockPart {
            key: key.into(),
            mechanism: Mechanism::Lockfile,
            token: written.etag,
            record: Some(record.clone()),
            written: None,
        };
        let Some(table) = &self.table else { return Ok(Some(vec![file])) };
        match table.take(key, &info).await {
            Ok(Some(row)) => Ok(Some(vec![file, row])),
            refused => self.release_part(&file).await.and(refused.map(|_| None)),
        }
    }

    pub(super) async fn release_part(&self, part: &LockPart) -> Result<bool> {
        if part.mechanism == Mechanism::Dynamodb {
            return if let Some(table) = &self.table { table.release(part).await } else { Ok(false) };
        }
        // With no version id: deleting a version would uncover whatever lock lies beneath it.
        let delete = self
            .s3
            .delete_object()
            .bucket(&self.name)
            .key(lockfile_key(&part.key))
            .if_match(format!("\"{}\"", part.token));
        let once = aws_sdk_s3::Config::builder().retry_config(RetryConfig::disabled());
        match delete.customize().config_override(once).send().await {
            Ok(_) => Ok(true),
            Err(error) if matches!(status(&error), Some(404 | 409 | 412)) => Ok(false),
            Err(error) => Err(failure(&self.doing("delete the lock file of", &part.key), &error)),
        }
    }
}
