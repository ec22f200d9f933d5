//! A provider in our bucket, in the form that starts soonest: its binary in parts that are fetched and unpacked side by
//! side, and its schema. A zip can only be unpacked from start to end.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use rules::resource_types::tables_hash;
use warden::ports::Blobs;
use warden::{Error, Result};

const PART_BYTES: u64 = 32 << 20;
const PARTS_AT_ONCE: usize = 4;
const COMPRESSION_LEVEL: i32 = 3;

#[derive(Clone)]
pub struct QuickCopy {
    pub blobs: Arc<dyn Blobs>,
    /// What the names of its objects start with.
    pub prefix: String,
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(io::Error::other(error)));
    done.map_err(|error| Error::Unavailable(format!("could not copy the provider: {error}")))
}

impl QuickCopy {
    fn part(&self, number: u64) -> String {
        format!("{}/part-{number}.zst", self.prefix)
    }

    /// It is written last, so a copy that has it is whole.
    fn length(&self) -> String {
        format!("{}/length", self.prefix)
    }

    fn schema_name(&self) -> String {
        format!("{}/schema-{}", self.prefix, tables_hash())
    }

    /// Writes the binary to `path`. False if the bucket does not have all of it.
    pub async fn fetch(&self, path: &Path) -> Result<bool> {
        let stored = self.blobs.get(&self.length()).await?;
        let Some(length) = stored.and_then(|blob| serde_json::from_slice::<u64>(&blob.bytes).ok()) else {
            return Ok(false);
        };
        let path = path.to_path_buf();
        let file = Arc::new(blocking(move || File::create(path)).await?);
        let fetch_part = |number: u64| {
            let file = file.clone();
            async move {
                let Some(blob) = self.blobs.get(&self.part(number)).await? else { return Ok(0) };
                blocking(move || {
                    // A part that fails its checksum counts as missing.
                    let part = zstd::bulk::decompress(&blob.bytes, PART_BYTES as usize).unwrap_or_default();
                    file.write_all_at(&part, number * PART_BYTES).map(|()| part.len() as u64)
                })
                .await
            }
        };
        let parts = futures::stream::iter(0..length.div_ceil(PART_BYTES)).map(fetch_part);
        let written: Vec<u64> = parts.buffer_unordered(PARTS_AT_ONCE).try_collect().await?;
        Ok(written.iter().sum::<u64>() == length)
    }

    pub async fn store(&self, binary: &Path) -> Result<()> {
        let binary = binary.to_path_buf();
        let file = Arc::new(blocking(move || File::open(binary)).await?);
        let measured = file.clone();
        let length = blocking(move || measured.metadata()).await?.len();
        let store_part = |number: u64| {
            let file = file.clone();
            async move {
                let compressed = blocking(move || {
                    let start = number * PART_BYTES;
                    let mut part = vec![0; PART_BYTES.min(length - start) as usize];
                    file.read_exact_at(&mut part, start)?;
                    let mut compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?;
                    compressor.include_checksum(true)?;
                    compressor.compress(&part)
                });
                self.blobs.put(&self.part(number), compressed.await?.into()).await
            }
        };
        let parts = futures::stream::iter(0..length.div_ceil(PART_BYTES)).map(store_part);
        parts.buffer_unordered(PARTS_AT_ONCE).try_collect::<()>().await?;
        self.blobs.put(&self.length(), length.to_string().into()).await
    }

    pub async fn schema(&self) -> Option<Bytes> {
        Some(self.blobs.get(&self.schema_name()).await.ok()??.bytes)
    }

    pub async fn store_schema(&self, schema: Bytes) -> Result<()> {
        self.blobs.put(&self.schema_name(), schema).await
    }
}
