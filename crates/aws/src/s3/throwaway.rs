//! Writes and removes a drill's objects.

use aws_sdk_s3::types::ServerSideEncryption;
use warden::{Error, Result};

use super::bucket::{Bucket, is_unversioned, version};
use crate::error::failure;

impl Bucket {
    /// Many state buckets refuse a write that does not ask for encryption, as `encrypt = true` does.
    pub(crate) async fn put_throwaway(&self, key: &str, text: String, kms_key: Option<&str>) -> Result<String> {
        let put = async |encryption: Option<ServerSideEncryption>| {
            let request = self.s3.put_object().bucket(&self.name).key(key).body(text.clone().into_bytes().into());
            let request = request.set_server_side_encryption(encryption).set_ssekms_key_id(kms_key.map(String::from));
            let written = request.send().await.map_err(|error| failure(&self.doing("write", key), &error))?;
            Ok(version(written.version_id(), written.e_tag(), None, None).id)
        };
        match put(kms_key.map(|_| ServerSideEncryption::AwsKms)).await {
            Err(Error::Denied(_)) if kms_key.is_none() => put(Some(ServerSideEncryption::Aes256)).await,
            written => written,
        }
    }

    pub(crate) async fn remove_throwaway(&self, key: &str) -> Result<()> {
        let delete = || self.s3.delete_object().bucket(&self.name).key(key);
        if self.list_objects(key).await?.iter().any(|(listed, _)| listed == key) {
            delete().send().await.map_err(|error| failure(&self.doing("delete", key), &error))?;
        }
        // Oldest first, so that none is uncovered. Where a bucket keeps every version, its lifecycle rule sees to them.
        for old in self.list_versions(key, &[], 100).await.unwrap_or_default().into_iter().rev() {
            let id = if is_unversioned(&old.id) { "null" } else { &old.id };
            if delete().version_id(id).send().await.is_err() {
                break;
            }
        }
        Ok(())
    }
}
