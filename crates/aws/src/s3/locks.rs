//! The two parts of a lock: a `.tflock` object, and a row in the lock table.

use aws_config::retry::RetryConfig;
use aws_sdk_s3::error::ProvideErrorMetadata;
use jiff::Timestamp;
use rules::lock::{LockPart, Mechanism};
use tfstate::LockRecord;
use warden::ports::{Body, Survey};
use warden::{Error, Result, join_limited};

use super::bucket::Bucket;
use super::lock_table::MAX_RECORD_BYTES;
use crate::error::{failure, needs_customer_key, status};

const SUFFIX: &str = ".tflock";

/// How many versions of a lock file are searched for one that is not ours.
const LOOK_BACK: usize = 20;

fn lockfile_key(key: &str) -> String {
    format!("{key}{SUFFIX}")
}

impl Bucket {
    pub(super) async fn lockfile(&self, key: &str, version: Option<&str>) -> Result<Option<LockPart>> {
        let body = self.fetch(&lockfile_key(key), version, None, MAX_RECORD_BYTES).await?;
        Ok(body.map(|Body { bytes, version, .. }| LockPart {
            written: Some(version.modified),
            ..LockPart::new(key, Mechanism::Lockfile, version.etag, LockRecord::parse(&tfstate::text(&bytes)))
        }))
    }

    async fn lockfile_needs_customer_key(&self, key: &str) -> bool {
        let read = self.s3.get_object().bucket(&self.name).key(lockfile_key(key)).send().await;
        read.is_err_and(|error| needs_customer_key(error.message()))
    }

    pub(super) async fn last_lockfile_of_terraform(&self, key: &str) -> Result<Option<Timestamp>> {
        let mut let_go = Timestamp::MAX;
        for version in self.list_versions(&lockfile_key(key), &[], LOOK_BACK).await? {
            if version.deleted {
                let_go = version.modified;
                continue;
            }
            match self.lockfile(key, Some(&version.id)).await {
                Err(error) if error.is_transient() => return Err(error),
                Ok(Some(part)) if part.is_tfwardens() => let_go = version.modified,
                _ => return Ok(Some(let_go)),
            }
        }
        Ok(None)
    }

    /// One call for each page and each lock file, and none for each state.
    pub(super) async fn survey_locks(&self, prefix: &str) -> Result<Survey> {
        let (objects, mut parts) = futures::try_join!(self.list_objects(prefix), self.lock_rows(prefix))?;
        let files: Vec<_> =
            objects.iter().filter_map(|(key, version)| Some((key.strip_suffix(SUFFIX)?, version))).collect();
        let reads: Vec<_> = files.iter().map(|(key, _)| self.lockfile(key, None)).collect();
        for ((key, listed), read) in files.iter().zip(join_limited(32, reads).await) {
            match read {
                Ok(part) => parts.extend(part),
                Err(error @ Error::Unavailable(_)) => return Err(error),
                Err(_) => parts.push(LockPart {
                    written: Some(listed.modified),
                    needs_customer_key: self.lockfile_needs_customer_key(key).await,
                    ..LockPart::new(key, Mechanism::Lockfile, listed.etag.clone(), None)
                }),
            }
        }
        Ok(Survey { parts, last_writes: objects.into_iter().map(|(key, version)| (key, version.modified)).collect() })
    }

    /// In Terraform's order: the file, then the rows. After an error, the caller looks for what was taken.
    pub(super) async fn take_locks(
        &self,
        key: &str,
        record: &LockRecord,
        like: &Body,
    ) -> Result<Option<Vec<LockPart>>> {
        self.find_spellings(key).await?;
        let info = record.to_json();
        let body = Body { bytes: info.clone().into(), encryption: like.encryption.clone(), ..Body::default() };
        let Some(written) = self.put_over(&lockfile_key(key), &body, None).await? else { return Ok(None) };
        let mut taken = vec![LockPart::new(key, Mechanism::Lockfile, written.etag, Some(record.clone()))];
        let Some(table) = &self.table else { return Ok(Some(taken)) };
        for spelling in self.known_spellings(key).await {
            let Some(row) = table.take(&spelling, &info).await? else {
                for part in &taken {
                    self.release_part(part).await?;
                }
                return Ok(None);
            };
            taken.push(LockPart { key: key.into(), row_key: Some(spelling), ..row });
        }
        Ok(Some(taken))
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
