//! Our own DynamoDB table.

use std::collections::HashMap;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::AttributeValue::{self, N, S};
use aws_sdk_dynamodb::types::ReturnValue;
use jiff::Timestamp;
use warden::Result;
use warden::ports::{Expect, Item, Records};

use crate::error::failure;

type Row = HashMap<String, AttributeValue>;

pub(crate) fn text<'a>(row: &'a Row, name: &str) -> Option<&'a str> {
    row.get(name)?.as_s().ok().map(String::as_str)
}

fn number<T: std::str::FromStr>(row: &Row, name: &str) -> Option<T> {
    row.get(name)?.as_n().ok()?.parse().ok()
}

pub(crate) fn condition_failed<E: ProvideErrorMetadata>(error: &SdkError<E>) -> bool {
    error.code() == Some("ConditionalCheckFailedException")
}

pub(crate) struct Table {
    dynamodb: aws_sdk_dynamodb::Client,
    name: String,
}

impl Table {
    pub fn new(sdk: &SdkConfig, name: &str) -> Self {
        Table { dynamodb: aws_sdk_dynamodb::Client::new(sdk), name: name.into() }
    }

    fn doing(&self, verb: &str, partition: &str) -> String {
        format!("{verb} {partition} records in {}", self.name)
    }
}

fn key(partition: &str, key: &str) -> Option<Row> {
    Some([("pk".into(), S(partition.into())), ("sk".into(), S(key.into()))].into())
}

fn item(row: &Row) -> Option<Item> {
    Some(Item {
        key: text(row, "sk")?.into(),
        format: number(row, "format")?,
        revision: text(row, "revision")?.into(),
        json: text(row, "json")?.into(),
        expires: number(row, "expires").and_then(|seconds| Timestamp::from_second(seconds).ok()),
    })
}

#[async_trait]
impl Records for Table {
    async fn get(&self, partition: &str, name: &str) -> Result<Option<Item>> {
        let found = self
            .dynamodb
            .get_item()
            .table_name(&self.name)
            .set_key(key(partition, name))
            .consistent_read(true)
            .send()
            .await;
        Ok(found.map_err(|error| failure(&self.doing("read", partition), &error))?.item.as_ref().and_then(item))
    }

    async fn query(&self, partition: &str, prefix: &str) -> Result<Vec<Item>> {
        let query = self
            .dynamodb
            .query()
            .table_name(&self.name)
            .consistent_read(true)
            .expression_attribute_values(":pk", S(partition.into()));
        let query = match prefix {
            "" => query.key_condition_expression("pk = :pk"),
            _ => query
                .key_condition_expression("pk = :pk AND begins_with(sk, :sk)")
                .expression_attribute_values(":sk", S(prefix.into())),
        };
        let rows = query.into_paginator().items().send().try_collect().await;
        Ok(rows.map_err(|error| failure(&self.doing("list", partition), &error))?.iter().filter_map(item).collect())
    }

    async fn put(&self, partition: &str, item: Item, expect: Expect<'_>) -> Result<bool> {
        let put = (self.dynamodb.put_item().table_name(&self.name).set_item(key(partition, &item.key)))
            .item("format", N(item.format.to_string()))
            .item("revision", S(item.revision.clone()))
            .item("json", S(item.json));
        let put = item.expires.into_iter().fold(put, |put, time| put.item("expires", N(time.as_second().to_string())));
        // Each condition also accepts this very write, which the SDK repeats after a lost reply.
        let put = match expect {
            Expect::Anything => put,
            Expect::Absent => put.condition_expression("attribute_not_exists(pk) OR #revision = :own"),
            Expect::Revision(seen) => put
                .condition_expression("#revision = :seen OR #revision = :own")
                .expression_attribute_values(":seen", S(seen.into())),
        };
        let put = match expect {
            Expect::Anything => put,
            _ => put
                .expression_attribute_names("#revision", "revision")
                .expression_attribute_values(":own", S(item.revision)),
        };
        match put.send().await {
            Ok(_) => Ok(true),
            Err(error) if condition_failed(&error) => Ok(false),
            Err(error) => Err(failure(&self.doing("write", partition), &error)),
        }
    }

    async fn delete(&self, partition: &str, name: &str, revision: &str) -> Result<()> {
        let delete = (self.dynamodb.delete_item().table_name(&self.name).set_key(key(partition, name)))
            .condition_expression("#revision = :seen")
            .expression_attribute_names("#revision", "revision")
            .expression_attribute_values(":seen", S(revision.into()));
        match delete.send().await {
            Err(error) if !condition_failed(&error) => Err(failure(&self.doing("delete", partition), &error)),
            _ => Ok(()),
        }
    }

    async fn add(&self, partition: &str, name: &str, amount: u32, expires: Timestamp) -> Result<u32> {
        let update = (self.dynamodb.update_item().table_name(&self.name).set_key(key(partition, name)))
            .update_expression("SET #expires = :expires, #format = :format ADD #total :amount")
            .set_expression_attribute_names(Some(
                ["expires", "format", "total"].map(|name| (format!("#{name}"), name.into())).into(),
            ))
            .expression_attribute_values(":expires", N(expires.as_second().to_string()))
            .expression_attribute_values(":format", N(warden::records::FORMAT.to_string()))
            .expression_attribute_values(":amount", N(amount.to_string()))
            .return_values(ReturnValue::AllNew);
        let updated = update.send().await.map_err(|error| failure(&self.doing("count in", partition), &error))?;
        Ok(updated.attributes.and_then(|row| number(&row, "total")).unwrap_or(amount))
    }
}
