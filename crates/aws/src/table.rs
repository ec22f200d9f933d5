//! Our own DynamoDB table.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError::TransactionCanceledException;
use aws_sdk_dynamodb::types::AttributeValue::{self, N, S};
use aws_sdk_dynamodb::types::{Delete, Put, ReturnValue, TransactWriteItem};
use jiff::Timestamp;
use warden::ports::{Expect, Item, Table, Write};
use warden::{Error, Result};

use crate::error::{failure, invalid};

/// DynamoDB cancels a transaction that meets another write to one of its items, and the SDK does not try it again.
const ATTEMPTS: u64 = 5;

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

pub(crate) struct DynamoTable {
    dynamodb: aws_sdk_dynamodb::Client,
    name: String,
}

impl DynamoTable {
    pub fn new(sdk: &SdkConfig, name: &str) -> Self {
        DynamoTable { dynamodb: aws_sdk_dynamodb::Client::new(sdk), name: name.into() }
    }

    fn doing(&self, verb: &str, partition: &str) -> String {
        format!("{verb} {partition} records in {}", self.name)
    }

    fn action(&self, write: Write) -> Result<TransactWriteItem> {
        let action = TransactWriteItem::builder();
        Ok(match write {
            Write::Put { partition, item, expect } => {
                let Condition { expression, names, values } = Condition::of(expect, Some(&item.revision));
                let put = (Put::builder().table_name(&self.name).set_item(key(partition, &item.key)))
                    .item("format", N(item.format.to_string()))
                    .item("revision", S(item.revision))
                    .item("json", S(item.json))
                    .set_condition_expression(expression)
                    .set_expression_attribute_names(names)
                    .set_expression_attribute_values(values);
                let put = item
                    .expires
                    .into_iter()
                    .fold(put, |put, time| put.item("expires", N(time.as_second().to_string())));
                action.put(put.build().map_err(invalid)?).build()
            }
            Write::Delete { partition, key: name, expect } => {
                let Condition { expression, names, values } = Condition::of(expect, None);
                let delete = (Delete::builder().table_name(&self.name).set_key(key(partition, &name)))
                    .set_condition_expression(expression)
                    .set_expression_attribute_names(names)
                    .set_expression_attribute_values(values);
                action.delete(delete.build().map_err(invalid)?).build()
            }
        })
    }

    /// A transaction costs twice as much, so a single write goes as a plain one.
    async fn write_once(&self, actions: &[TransactWriteItem], doing: &str) -> Result<Written> {
        match actions {
            [TransactWriteItem { put: Some(put), .. }] => {
                let request = (self.dynamodb.put_item().table_name(&self.name).set_item(Some(put.item.clone())))
                    .set_condition_expression(put.condition_expression.clone())
                    .set_expression_attribute_names(put.expression_attribute_names.clone())
                    .set_expression_attribute_values(put.expression_attribute_values.clone());
                Written::by(request.send().await, doing)
            }
            [TransactWriteItem { delete: Some(delete), .. }] => {
                let request = (self.dynamodb.delete_item().table_name(&self.name).set_key(Some(delete.key.clone())))
                    .set_condition_expression(delete.condition_expression.clone())
                    .set_expression_attribute_names(delete.expression_attribute_names.clone())
                    .set_expression_attribute_values(delete.expression_attribute_values.clone());
                Written::by(request.send().await, doing)
            }
            // The SDK gives the request a token, so repeating it after a lost reply changes nothing.
            _ => {
                let result = self.dynamodb.transact_write_items().set_transact_items(Some(actions.into())).send().await;
                let Err(Some(TransactionCanceledException(cancelled))) =
                    result.as_ref().map_err(SdkError::as_service_error)
                else {
                    return Written::by(result, doing);
                };
                let because = |code| cancelled.cancellation_reasons().iter().any(|reason| reason.code() == Some(code));
                match (because("ConditionalCheckFailed"), because("ValidationError")) {
                    (true, _) => Ok(Written::ConditionFailed),
                    (_, true) => Written::by(result, doing),
                    _ => Ok(Written::Contended),
                }
            }
        }
    }
}

enum Written {
    All,
    ConditionFailed,
    /// Another write, or throttling, got in the way.
    Contended,
}

impl Written {
    fn by<T, E: ProvideErrorMetadata + std::error::Error + 'static>(
        result: Result<T, SdkError<E>>,
        doing: &str,
    ) -> Result<Self> {
        match result {
            Ok(_) => Ok(Written::All),
            Err(error) if condition_failed(&error) => Ok(Written::ConditionFailed),
            Err(error)
                if matches!(error.code(), Some("TransactionConflictException" | "TransactionInProgressException")) =>
            {
                Ok(Written::Contended)
            }
            Err(error) => Err(failure(doing, &error)),
        }
    }
}

#[derive(Default)]
struct Condition {
    expression: Option<String>,
    names: Option<HashMap<String, String>>,
    values: Option<Row>,
}

impl Condition {
    /// A put also accepts its `own` revision, since the SDK repeats it after a lost reply.
    fn of(expect: Expect, own: Option<&str>) -> Self {
        let (mut tests, mut values) = match expect {
            Expect::Anything => return Condition::default(),
            Expect::Absent => (vec!["attribute_not_exists(#revision)"], Row::new()),
            Expect::Revision(seen) => (vec!["#revision = :seen"], [(":seen".into(), S(seen))].into()),
        };
        if let Some(own) = own {
            tests.push("#revision = :own");
            values.insert(":own".into(), S(own.into()));
        }
        Condition {
            expression: Some(tests.join(" OR ")),
            names: Some([("#revision".into(), "revision".into())].into()),
            values: Some(values).filter(|values| !values.is_empty()),
        }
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
impl Table for DynamoTable {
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

    async fn put_all(&self, writes: Vec<Write>) -> Result<bool> {
        let doing = match writes.first() {
            Some(Write::Put { partition, .. } | Write::Delete { partition, .. }) => self.doing("write", partition),
            None => return Ok(true),
        };
        let actions = writes.into_iter().map(|write| self.action(write)).collect::<Result<Vec<_>>>()?;
        for attempt in 1..=ATTEMPTS {
            match self.write_once(&actions, &doing).await? {
                Written::All => return Ok(true),
                Written::ConditionFailed => return Ok(false),
                Written::Contended => tokio::time::sleep(Duration::from_millis(fastrand::u64(..50 << attempt))).await,
            }
        }
        Err(Error::Unavailable(format!("could not {doing}: other writes or throttling kept getting in the way")))
    }

    async fn add(&self, partition: &str, name: &str, amount: u32, expires: Timestamp) -> Result<u32> {
        let update = (self.dynamodb.update_item().table_name(&self.name).set_key(key(partition, name)))
            .update_expression("SET #expires = :expires, #format = :format ADD #total :amount")
            .set_expression_attribute_names(Some(
                ["expires", "format", "total"].map(|name| (format!("#{name}"), name.into())).into(),
            ))
            .expression_attribute_values(":expires", N(expires.as_second().to_string()))
            .expression_attribute_values(":format", N(warden::store::FORMAT.to_string()))
            .expression_attribute_values(":amount", N(amount.to_string()))
            .return_values(ReturnValue::AllNew);
        let updated = update.send().await.map_err(|error| failure(&self.doing("count in", partition), &error))?;
        Ok(updated.attributes.and_then(|row| number(&row, "total")).unwrap_or(amount))
    }
}
