//! The two parts of a lock: a `.tflock` object, and a row in the lock table.

use aws_config::retry::RetryConfig;
use rules::lock::{LockPart, Mechanism};
use tfstate::LockRecord;
use warden::ports::{Body, Survey};
use warden::{Error, Result, join_limited};

use super::bucket::Bucket;
use super::lock_table::MAX_RECORD_BYTES;
use crate::error::{failure, status};

const SUFFIX: &str = ".tflock";

pub(super) fn lockfile_key(key: &str) -> String {
    format!("{key}{SUFFIX}")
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
    pub(super) async fn survey_locks(&self, prefix: &str) -> Result<Survey> {
        let rows = async { if let Some(table) = &self.table { table.locks(prefix).await } else { Ok(Vec::new()) } };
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
        let Some(written) = self.put_over(&lockfile_key(key), &body, None).await? else { return Ok(None) };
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
