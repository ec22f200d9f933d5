//! Reads the bucket settings that protect states.

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::types::BucketVersioningStatus;
use warden::Result;
use warden::ports::Safeguard;

use super::bucket::Bucket;
use crate::error::{failure, status};

/// S3 answers 404 for a setting that was never made.
fn safeguard<E>(name: &'static str, without: &str, read: Result<bool, SdkError<E>>) -> Result<Safeguard>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    let (on, detail) = match read {
        Ok(true) => (Some(true), "on".into()),
        Err(error) if status(&error) != Some(404) => match failure("read the setting", &error) {
            error if error.is_transient() => return Err(error),
            error => (None, error.to_string()),
        },
        _ => (Some(false), format!("off, so {without}.")),
    };
    Ok(Safeguard { name, on, detail })
}

impl Bucket {
    /// False too if the setting can't be read.
    pub(super) async fn has_versioning(&self) -> bool {
        let setting = self.s3.get_bucket_versioning().bucket(&self.name).send().await;
        setting.is_ok_and(|found| found.status == Some(BucketVersioningStatus::Enabled))
    }

    pub(super) async fn read_safeguards(&self) -> Result<Vec<Safeguard>> {
        let (versioning, encryption, access, policy) = futures::join!(
            self.s3.get_bucket_versioning().bucket(&self.name).send(),
            self.s3.get_bucket_encryption().bucket(&self.name).send(),
            self.s3.get_public_access_block().bucket(&self.name).send(),
            self.s3.get_bucket_policy().bucket(&self.name).send(),
        );
        let versioning = versioning.map(|found| found.status == Some(BucketVersioningStatus::Enabled));
        let encryption = encryption
            .map(|found| found.server_side_encryption_configuration.is_some_and(|rules| !rules.rules.is_empty()));
        let access = access.map(|found| {
            found.public_access_block_configuration.is_some_and(|block| {
                [
                    block.block_public_acls,
                    block.block_public_policy,
                    block.ignore_public_acls,
                    block.restrict_public_buckets,
                ] == [Some(true); 4]
            })
        });
        let tls = policy.map(|found| rules::compare::denies_plain_http(found.policy().unwrap_or_default()));
        Ok(vec![
            safeguard("Versioning", "an overwritten state can't be restored", versioning)?,
            safeguard("Default encryption", "secrets in states may be stored in clear", encryption)?,
            safeguard(
                "Public access block",
                "one policy or ACL could publish the states, unless the account blocks that",
                access,
            )?,
            safeguard("TLS only", "states can be read and written over plain HTTP", tls)?,
        ])
    }
}
