//! Finds a bucket's region, key, lock table and notifications. It only reads.

use std::cmp::Reverse;

use aws_config::SdkConfig;
use aws_sdk_s3::types::TopicConfiguration;
use rules::adoption::{Surroundings, TopicNotification};
use warden::{Error, Result};

use super::backend::region_of;
use super::bucket::client;
use super::lock_tables::{Looked, look_at_tables};
use crate::Aws;
use crate::error::{failure, status};

pub async fn surroundings(aws: &Aws, bucket: &str, look_for_table: bool) -> Result<Surroundings> {
    let mut found = Surroundings { region: region_of(aws, bucket).await?, ..Surroundings::default() };
    let sdk = aws.in_region(&found.region);
    let s3 = client(&sdk);
    let (encryption, notifications, tables) = futures::join!(
        s3.get_bucket_encryption().bucket(bucket).send(),
        s3.get_bucket_notification_configuration().bucket(bucket).send(),
        async { if look_for_table { lock_tables(&sdk, bucket).await } else { Ok(Vec::new()) } },
    );
    let mut failures = Vec::new();
    match encryption {
        Ok(read) => {
            let rules = read.server_side_encryption_configuration.into_iter().flat_map(|settings| settings.rules);
            found.default_key =
                rules.filter_map(|rule| rule.apply_server_side_encryption_by_default?.kms_master_key_id).next();
        }
        Err(error) if status(&error) == Some(404) => {}
        Err(error) => failures.push(failure("read the bucket's default encryption", &error)),
    }
    match notifications {
        Ok(read) => {
            found.to_eventbridge = read.event_bridge_configuration.is_some();
            found.topics = read.topic_configurations().iter().map(topic).collect();
        }
        Err(error) => failures.push(failure("read the bucket's notifications", &error)),
    }
    match tables {
        Ok(tables) => found.lock_tables = tables,
        Err(error) => failures.push(error.with(". Name the lock table with --lock-table")),
    }
    if let Some(table) = found.lock_tables.first() {
        match aws_sdk_dynamodb::Client::new(&sdk).describe_table().table_name(table).send().await {
            Ok(read) => found.lock_table_key = read.table.and_then(|table| table.sse_description?.kms_master_key_arn),
            Err(error) => failures.push(failure("read the lock table's encryption", &error)),
        }
    }
    match failures.iter().find(|error| error.is_transient()) {
        Some(error) => Err(error.clone()),
        None => Ok(Surroundings { unknown: failures.iter().map(Error::to_string).collect(), ..found }),
    }
}

fn topic(notification: &TopicConfiguration) -> TopicNotification {
    let rules = notification.filter().and_then(|filter| filter.key()).map_or(&[][..], |key| key.filter_rules());
    let filter = |name: &str| {
        let rule = rules.iter().find(|rule| rule.name().is_some_and(|given| given.as_str().eq_ignore_ascii_case(name)));
        rule.and_then(|rule| rule.value()).unwrap_or_default().into()
    };
    let events = notification.events().iter().map(ToString::to_string).collect();
    TopicNotification {
        topic_arn: notification.topic_arn.clone(),
        events,
        prefix: filter("prefix"),
        suffix: filter("suffix"),
    }
}

/// The one with the most rows about the bucket comes first.
async fn lock_tables(sdk: &SdkConfig, bucket: &str) -> Result<Vec<String>> {
    let tables = look_at_tables(sdk, bucket).await?;
    let rows = |one: &Looked| one.keys.as_ref().map_or(0, Vec::len);
    let mut used: Vec<_> = tables.iter().filter(|one| rows(one) > 0).collect();
    used.sort_by_key(|one| Reverse(rows(one)));
    match tables.iter().find_map(|one| one.keys.as_ref().err()) {
        Some(error) if used.is_empty() || error.is_transient() => Err(error.clone()),
        _ => Ok(used.into_iter().map(|one| one.table.clone()).collect()),
    }
}
