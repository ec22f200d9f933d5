//! Finds the lock table's rows for a state. Up to Terraform 1.5, a backend whose key is `./a//b` stores the object
//! `a/b`, and names its rows by the key as it was written.

use async_trait::async_trait;
use rules::keys::{cleaned, is_cleaned_by};
use rules::lock::LockPart;
use warden::ports::Digests;
use warden::{Error, Result, first_error, join_limited};

use super::bucket::Bucket;

impl Bucket {
    /// The key of the object that a row's key stands for. A later Terraform stores it under the key as written.
    async fn object_of(&self, row_key: &str, terraform_version: &str) -> Result<String> {
        let clean = cleaned(row_key);
        let is_literal = clean == row_key
            || (!is_cleaned_by(terraform_version)
                && self.list_objects(row_key).await?.iter().any(|(key, _)| key == row_key));
        if is_literal {
            return Ok(row_key.into());
        }
        self.spellings.lock().await.entry(clean.clone()).or_default().insert(row_key.into());
        Ok(clean)
    }

    async fn placed(&self, part: LockPart) -> Result<LockPart> {
        let version = part.record.as_ref().filter(|_| !part.is_tfwardens()).map_or("", |record| &record.version);
        let key = self.object_of(&part.key, version).await?;
        Ok(LockPart { row_key: Some(part.key.clone()).filter(|written| *written != key), key, ..part })
    }

    /// `key`, and its other spellings that have been seen so far.
    pub(super) async fn known_spellings(&self, key: &str) -> Vec<String> {
        let others = self.spellings.lock().await.get(key).cloned().unwrap_or_default();
        std::iter::once(key.into()).chain(others).collect()
    }

    /// The usual other spelling can be tried without a scan.
    async fn likely_spellings(&self, key: &str) -> Vec<String> {
        let mut spellings = self.known_spellings(key).await;
        let usual = format!("./{key}");
        spellings.extend((!spellings.contains(&usual)).then_some(usual));
        spellings
    }

    /// Learns every spelling that the table has of `key`, as far as the caller is allowed to look.
    pub(super) async fn find_spellings(&self, key: &str) -> Result<()> {
        match futures::try_join!(self.lock_rows(key), self.all(key)) {
            Err(Error::Denied(_)) => futures::try_join!(self.lock_rows_of(key), self.get(key)).map(drop),
            scanned => scanned.map(drop),
        }
    }

    pub(super) async fn lock_rows(&self, prefix: &str) -> Result<Vec<LockPart>> {
        let Some(table) = &self.table else { return Ok(Vec::new()) };
        let rows = table.locks().await?.into_iter().filter(|part| may_be_under(&part.key, prefix));
        let placed: Vec<_> = rows.map(|part| self.placed(part)).collect();
        first_error(join_limited(16, placed).await)
    }

    pub(super) async fn lock_rows_of(&self, key: &str) -> Result<Vec<LockPart>> {
        let Some(table) = &self.table else { return Ok(Vec::new()) };
        let mut parts = Vec::new();
        for spelling in self.likely_spellings(key).await {
            if let Some(part) = table.lock(&spelling).await? {
                parts.extend(Some(self.placed(part).await?).filter(|part| part.key == key));
            }
        }
        Ok(parts)
    }

    pub(super) async fn set_digests_of(&self, key: &str, digest: Option<&str>) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        let spellings = self.known_spellings(key).await;
        // A row that no Terraform keeps up to date would soon be wrong.
        let plain_is_unused = spellings.len() > 1 && table.digest(key).await?.is_none();
        for spelling in &spellings[usize::from(plain_is_unused)..] {
            table.set_digest(spelling, digest).await?;
        }
        Ok(())
    }
}

fn may_be_under(row_key: &str, prefix: &str) -> bool {
    row_key.starts_with(prefix) || cleaned(row_key).starts_with(prefix)
}

#[async_trait]
impl Digests for Bucket {
    fn table(&self) -> &str {
        self.table.as_ref().map_or("", |table| &table.name)
    }

    async fn problem(&self) -> Result<Option<String>> {
        if let Some(table) = &self.table { table.problem().await } else { Ok(None) }
    }

    async fn all(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let Some(table) = &self.table else { return Ok(Vec::new()) };
        let mut digests = Vec::new();
        for (row_key, digest) in table.digests().await?.into_iter().filter(|(key, _)| may_be_under(key, prefix)) {
            digests.push((self.object_of(&row_key, "").await?, digest));
        }
        Ok(digests)
    }

    async fn get(&self, key: &str) -> Result<Option<String>> {
        let Some(table) = &self.table else { return Ok(None) };
        for spelling in self.likely_spellings(key).await {
            if let Some(digest) = table.digest(&spelling).await?
                && self.object_of(&spelling, "").await? == key
            {
                return Ok(Some(digest));
            }
        }
        Ok(None)
    }
}
