//! Listings of objects and versions. A page can be short or empty, so only the marker says when to stop.

use std::collections::BTreeMap;

use aws_sdk_s3::operation::list_object_versions::ListObjectVersionsOutput;
use aws_sdk_s3::types::EncodingType;
use warden::Result;
use warden::ports::Version;

use super::bucket::{Bucket, version};
use crate::error::failure;

/// Ties in time between a version and a delete marker are settled exactly within this many of the newest.
const EXACT_DEPTH: usize = 50;

/// As S3 encodes a key in listings and events: a space is `+`, and the rest is percent-encoded.
pub fn form_decoded(key: &str) -> String {
    percent_encoding::percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into()
}

/// Keys are asked for encoded, because XML can't carry every character that a key can hold.
fn decoded(key: Option<&str>, encoding: Option<&EncodingType>) -> String {
    let key = key.unwrap_or_default();
    if encoding.is_some() { form_decoded(key) } else { key.into() }
}

struct Listed {
    key: String,
    version: Version,
    latest: bool,
}

/// Newest first within each key, as far as times can tell.
fn entries(page: &ListObjectVersionsOutput) -> Vec<Listed> {
    let key = |key| decoded(key, page.encoding_type());
    let written = page.versions().iter().map(|v| Listed {
        key: key(v.key()),
        version: version(v.version_id(), v.e_tag(), v.last_modified(), v.size),
        latest: v.is_latest == Some(true),
    });
    let markers = page.delete_markers().iter().map(|marker| Listed {
        key: key(marker.key()),
        version: Version { deleted: true, ..version(marker.version_id(), None, marker.last_modified(), None) },
        latest: marker.is_latest == Some(true),
    });
    let mut written = written.peekable();
    let mut markers = markers.peekable();
    let rank = |entry: &Listed| (std::cmp::Reverse(entry.key.clone()), entry.latest, entry.version.modified);
    let next = || match (written.peek(), markers.peek()) {
        (Some(version), Some(marker)) if rank(marker) > rank(version) => markers.next(),
        _ => written.next().or_else(|| markers.next()),
    };
    std::iter::from_fn(next).collect()
}

type Marker = (Option<String>, Option<String>);

impl Bucket {
    pub(super) async fn list_objects(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        let request = self.s3.list_objects_v2().bucket(&self.name).prefix(prefix).encoding_type(EncodingType::Url);
        let mut pages = request.into_paginator().send();
        let mut found = Vec::new();
        while let Some(page) = pages.try_next().await.map_err(|error| failure(&self.doing("list", prefix), &error))? {
            found.extend(page.contents().iter().map(|object| {
                let version =
                    Version { id: String::new(), ..version(None, object.e_tag(), object.last_modified(), object.size) };
                (decoded(object.key(), page.encoding_type()), version)
            }));
        }
        Ok(found)
    }

    async fn version_page(&self, prefix: &str, (key, id): Marker, size: i32) -> Result<(Vec<Listed>, Option<Marker>)> {
        let request = self.s3.list_object_versions().bucket(&self.name).prefix(prefix).encoding_type(EncodingType::Url);
        let page = request.max_keys(size).set_key_marker(key).set_version_id_marker(id).send().await;
        let page = page.map_err(|error| failure(&self.doing("list the versions of", prefix), &error))?;
        let next = page.next_key_marker().filter(|_| page.is_truncated == Some(true));
        Ok((
            entries(&page),
            next.map(|key| (Some(decoded(Some(key), page.encoding_type())), page.next_version_id_marker.clone())),
        ))
    }

    pub(super) async fn list_newest_versions(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        let mut found = Vec::<(String, Version)>::new();
        let mut marker = Some((None, None));
        while let Some(from) = marker {
            let (page, next) = self.version_page(prefix, from, 1000).await?;
            found.extend(page.into_iter().filter(|entry| entry.latest).map(|entry| (entry.key, entry.version)));
            // A lock file can have thousands of old versions. A key marker alone skips the rest of them.
            let seen = |key: &Option<String>| found.last().is_some_and(|(last, _)| Some(last) == key.as_ref());
            marker = next.map(|(key, id)| if seen(&key) { (key, None) } else { (key, id) });
        }
        Ok(found)
    }

    pub(super) async fn list_recent_versions(&self, prefix: &str, limit: usize) -> Result<Vec<(String, Vec<Version>)>> {
        let mut found = BTreeMap::<String, Vec<Version>>::new();
        let mut marker = Some((None, None));
        while let Some(from) = marker {
            let (page, next) = self.version_page(prefix, from, 1000).await?;
            page.into_iter().for_each(|entry| found.entry(entry.key).or_default().push(entry.version));
            let has_enough =
                |key: &String| key.ends_with(".tflock") || found.get(key).is_some_and(|all| all.len() >= limit);
            marker = next.map(|(key, id)| if key.as_ref().is_some_and(has_enough) { (key, None) } else { (key, id) });
        }
        found.values_mut().for_each(|versions| versions.truncate(limit));
        Ok(found.into_iter().collect())
    }

    pub(super) async fn list_versions(&self, key: &str, until: &[String], limit: usize) -> Result<Vec<Version>> {
        let page_size = if until.is_empty() { limit.min(1000) } else { 50 };
        let mut versions = self.walk_versions(key, until, limit, i32::try_from(page_size).unwrap_or(1000)).await?;
        // S3 gives versions and markers in two lists, with times in whole seconds. One at a time, it gives their order.
        let tied = |pair: &[Version]| pair[0].deleted != pair[1].deleted && pair[0].modified == pair[1].modified;
        if versions.windows(2).take(EXACT_DEPTH).any(tied) || (!until.is_empty() && versions.iter().any(|v| v.deleted))
        {
            let exact = self.walk_versions(key, until, limit.min(EXACT_DEPTH), 1).await?;
            let complete = exact.len() < EXACT_DEPTH;
            versions.retain(|version| !complete && !exact.contains(version));
            versions.splice(0..0, exact);
        }
        Ok(versions)
    }

    async fn walk_versions(&self, key: &str, until: &[String], limit: usize, page_size: i32) -> Result<Vec<Version>> {
        let mut found = Vec::new();
        let mut marker = Some((None, None));
        while let Some(from) = marker {
            let (page, next) = self.version_page(key, from, page_size).await?;
            for entry in page {
                // The key itself sorts before every longer key that it is a prefix of.
                if entry.key != key {
                    return Ok(found);
                }
                let last = until.contains(&entry.version.id);
                found.push(entry.version);
                if last || found.len() >= limit {
                    return Ok(found);
                }
            }
            marker = next;
        }
        Ok(found)
    }
}
