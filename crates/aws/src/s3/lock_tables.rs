//! Looks for the DynamoDB tables that lock a bucket's states. It only reads.

use aws_config::SdkConfig;
use rules::repair::LockTableRows;
use warden::{Result, join_limited};

use super::backend::region_of;
use super::lock_table::LockTable;
use crate::Aws;
use crate::error::failure;

pub(super) struct Looked {
    pub table: String,
    /// One for each lock and each digest.
    pub keys: Result<Vec<String>>,
}

/// Every table in the bucket's region, which is where Terraform looks.
pub async fn lock_tables(aws: &Aws, bucket: &str) -> Result<Vec<LockTableRows>> {
    let sdk = aws.in_region(&region_of(aws, bucket).await?);
    let rows = |Looked { table, keys }| LockTableRows { table, keys: keys.map_err(|error| error.to_string()) };
    Ok(look_at_tables(&sdk, bucket).await?.into_iter().map(rows).collect())
}

/// Only a table whose key is Terraform's is scanned.
pub(super) async fn look_at_tables(sdk: &SdkConfig, bucket: &str) -> Result<Vec<Looked>> {
    let names = aws_sdk_dynamodb::Client::new(sdk).list_tables().into_paginator().items().send().try_collect().await;
    let names: Vec<String> = names.map_err(|error| failure("list the DynamoDB tables", &error))?;
    let look = async |table: String| Looked { keys: keys_in(LockTable::new(sdk, &table, bucket)).await, table };
    Ok(join_limited(16, names.into_iter().map(&look)).await)
}

async fn keys_in(table: LockTable) -> Result<Vec<String>> {
    if table.problem().await?.is_some() {
        return Ok(Vec::new());
    }
    let (digests, locks) = futures::try_join!(table.digests(), table.locks())?;
    Ok(digests.into_iter().map(|(key, _)| key).chain(locks.into_iter().map(|lock| lock.key)).collect())
}
