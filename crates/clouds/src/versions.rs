//! Puts the listings of both stores into the shape of S3's.

use warden::ports::Version;

/// One stored version in a listing, which gives a key's versions oldest first.
pub struct Listed {
    pub key: String,
    pub version: Version,
    pub live: bool,
}

/// Each key's versions, newest first. Neither store has delete markers, so a key with no live version is given one.
fn by_key(listing: Vec<Listed>) -> Vec<(String, Vec<Version>)> {
    let mut keys = std::collections::BTreeMap::<String, Vec<Listed>>::new();
    listing.into_iter().for_each(|entry| keys.entry(entry.key.clone()).or_default().push(entry));
    let history = |(key, mut entries): (String, Vec<Listed>)| {
        entries.sort_by_key(|entry| (entry.live, entry.version.modified));
        let marker = entries.last().filter(|newest| !newest.live).map(|newest| Version {
            id: format!("deleted-{}", newest.version.id),
            modified: newest.version.modified,
            deleted: true,
            ..Version::default()
        });
        let mut versions: Vec<_> =
            marker.into_iter().chain(entries.into_iter().rev().map(|entry| entry.version)).collect();
        versions.dedup_by(|older, newer| older.id == newer.id);
        (key, versions)
    };
    keys.into_iter().map(history).collect()
}

pub fn newest(listing: Vec<Listed>) -> Vec<(String, Version)> {
    by_key(listing).into_iter().filter_map(|(key, versions)| Some((key, versions.into_iter().next()?))).collect()
}

pub fn versions_of(listing: Vec<Listed>, key: &str, until: &[String], limit: usize) -> Vec<Version> {
    let mut versions = by_key(listing).into_iter().find(|(other, _)| other == key).unwrap_or_default().1;
    versions.truncate(
        versions.iter().position(|version| until.contains(&version.id)).map_or(limit, |at| limit.min(at + 1)),
    );
    versions
}
