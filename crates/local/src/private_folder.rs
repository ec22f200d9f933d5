//! A folder that only its owner can read, for what a deployment would keep in its bucket.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use async_trait::async_trait;
use bytes::Bytes;
use rules::digest::md5;
use warden::ports::{Blob, Blobs};
use warden::{Error, Result};

/// `None` for a user who has no such folder.
pub struct PrivateFolder(pub Option<PathBuf>);

fn write_whole(path: &std::path::Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::NotFound)?;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // A temporary file is for its owner alone.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

#[async_trait]
impl Blobs for PrivateFolder {
    async fn get(&self, name: &str) -> Result<Option<Blob>> {
        let Some(path) = self.0.as_ref().map(|folder| folder.join(name)) else { return Ok(None) };
        match fs::read(&path) {
            Ok(bytes) => Ok(Some(Blob { etag: md5(&bytes), bytes: bytes.into() })),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(Error::Invalid(format!("could not read {}: {error}", path.display()))),
        }
    }

    async fn names(&self, _: &str) -> Result<Vec<String>> {
        Err(Error::Invalid("what is saved on this machine is found by its name alone".into()))
    }

    async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        let nowhere = || Error::Invalid("there is no folder to save in; set HOME or XDG_STATE_HOME".into());
        let path = self.0.as_ref().ok_or_else(nowhere)?.join(name);
        write_whole(&path, &bytes)
            .map_err(|error| Error::Invalid(format!("could not write {}: {error}", path.display())))
    }

    async fn replace(&self, name: &str, bytes: Bytes, etag: Option<&str>) -> Result<Option<String>> {
        if self.get(name).await?.map(|blob| blob.etag).as_deref() != etag {
            return Ok(None);
        }
        let written = md5(&bytes);
        self.put(name, bytes).await.map(|()| Some(written))
    }
}
