//! Terraform's DynamoDB table: a row for each lock, and one for each state's digest.

use std::collections::HashMap;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_sdk_dynamodb::error::ProvideErrorMetadata;
use aws_sdk_dynamodb::types::AttributeValue;
use rules::lock::{LockPart, Mechanism};
use tfstate::LockRecord;
use warden::Result;

use crate::error::failure;
use crate::table::{condition_failed, text};

pub(super) const MAX_RECORD_BYTES: u64 = 64 << 10;

type Row = HashMap<String, AttributeValue>;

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
    async fn rows(&self, test: &str) -> Result<Vec<Row>> {
        let scan = (self.dynamodb.scan().table_name(&self.name).consistent_read(true))
            .filter_expression(format!("begins_with(LockID, :prefix) AND {test}(Digest)"))
            .expression_attribute_values(":prefix", self.id(""));
        scan.into_paginator().items().send().try_collect().await.map_err(|error| failure(&self.doing("scan"), &error))
    }

    fn part(&self, row: &Row) -> Option<LockPart> {
        let key = text(row, "LockID")?.strip_prefix(&self.bucket_prefix).filter(|_| !row.contains_key("Digest"))?;
        let info = text(row, "Info").unwrap_or_default();
        let record = LockRecord::parse(info).filter(|_| info.len() as u64 <= MAX_RECORD_BYTES);
        let token = if record.is_some() { info.into() } else { rules::short_hash([info]) };
        Some(LockPart::new(key, Mechanism::Dynamodb, token, record))
    }

    pub async fn lock(&self, key: &str) -> Result<Option<LockPart>> {
        Ok(self.row(key).await?.and_then(|row| self.part(&row)))
    }

    pub async fn locks(&self) -> Result<Vec<LockPart>> {
        Ok(self.rows("attribute_not_exists").await?.iter().filter_map(|row| self.part(row)).collect())
    }

    /// The same row would be the lock of a state whose key ends in `-md5`, and a lock is never overwritten.
    pub async fn set_digest(&self, key: &str, digest: Option<&str>) -> Result<()> {
        let id = self.id(&format!("{key}-md5"));
        let no_lock = "attribute_not_exists(Info)";
        let doing = self.doing("write a digest to");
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

    pub async fn take(&self, key: &str, info: &str) -> Result<Option<LockPart>> {
        let put = (self.dynamodb.put_item().table_name(&self.name).item("LockID", self.id(key)))
            .item("Info", AttributeValue::S(info.into()))
            .condition_expression("attribute_not_exists(LockID)");
        match put.send().await {
            Err(error) if !condition_failed(&error) => Err(failure(&self.doing("write to"), &error)),
            // Reading it back also covers a second attempt that failed against the first.
            _ => Ok(self.lock(key).await?.filter(|part| part.token == info)),
        }
    }

    pub async fn release(&self, part: &LockPart) -> Result<bool> {
        let id = self.id(part.row_key.as_ref().unwrap_or(&part.key));
        let delete = (self.dynamodb.delete_item().table_name(&self.name).key("LockID", id))
            .condition_expression("Info = :info")
            .expression_attribute_values(":info", AttributeValue::S(part.token.clone()));
        let once = aws_sdk_dynamodb::Config::builder().retry_config(RetryConfig::disabled());
        match delete.customize().config_override(once).send().await {
            Ok(_) => Ok(true),
            Err(error) if condition_failed(&error) => Ok(false),
            Err(error) => Err(failure(&self.doing("delete a lock from"), &error)),
        }
    }

    /// It reads a row as Terraform would, which needs no permission that Terraform lacks.
    pub async fn problem(&self) -> Result<Option<String>> {
        let read = self.dynamodb.get_item().table_name(&self.name).key("LockID", self.id("")).send().await;
        let Err(error) = read else { return Ok(None) };
        match error.code() {
            Some("ValidationException") => {
                Ok(Some("it needs a partition key named LockID, of type String, and no sort key".into()))
            }
            Some("ResourceNotFoundException") => Ok(Some("it does not exist in the bucket's region".into())),
            _ => Err(failure(&self.doing("read"), &error)),
        }
    }

    pub async fn digest(&self, key: &str) -> Result<Option<String>> {
        Ok(self.row(&format!("{key}-md5")).await?.and_then(|row| text(&row, "Digest").map(String::from)))
    }

    pub async fn digests(&self) -> Result<Vec<(String, String)>> {
        let digest = |row: &Row| {
            let key = text(row, "LockID")?.strip_prefix(&self.bucket_prefix)?.strip_suffix("-md5")?;
            Some((key.into(), text(row, "Digest")?.into()))
        };
        Ok(self.rows("attribute_exists").await?.iter().filter_map(digest).collect())
    }
}
