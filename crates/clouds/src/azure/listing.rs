//! The answer to List Blobs.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use warden::ports::Version;

use crate::versions::Listed;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Page {
    #[serde(default)]
    pub blobs: Blobs,
    pub next_marker: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Blobs {
    #[serde(default, rename = "Blob")]
    pub all: Vec<Blob>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Blob {
    pub name: String,
    pub snapshot: Option<String>,
    pub version_id: Option<String>,
    is_current_version: Option<bool>,
    pub properties: Properties,
    #[serde(default)]
    pub metadata: HashMap<String, String>,
}

#[derive(Deserialize)]
pub struct Properties {
    #[serde(rename = "Last-Modified")]
    modified: String,
    #[serde(rename = "Etag")]
    etag: String,
    #[serde(rename = "Content-Length")]
    size: u64,
    #[serde(rename = "LeaseStatus")]
    pub lease: Option<String>,
}

/// Without blob versioning, the ETag names a version: a snapshot keeps the one that its blob had.
pub fn version(id: Option<&str>, etag: &str, modified: &str, size: u64) -> Version {
    let etag = etag.trim_matches('"');
    let modified = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(modified).unwrap_or(Timestamp::MAX);
    Version {
        id: id.filter(|id| !id.is_empty()).unwrap_or(etag).into(),
        etag: etag.into(),
        modified,
        size,
        deleted: false,
    }
}

impl Blob {
    pub fn version(&self) -> Version {
        version(self.version_id.as_deref(), &self.properties.etag, &self.properties.modified, self.properties.size)
    }

    pub fn listed(&self) -> Listed {
        let live = self.snapshot.as_deref().is_none_or(str::is_empty)
            && self.is_current_version.unwrap_or(self.version_id.is_none());
        Listed { key: self.name.clone(), version: self.version(), live }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Azurite has no blob versioning, so this shape is from the service's reference.
    #[test]
    fn a_versioned_blob_with_no_current_version_is_deleted() {
        let blob = |name, id: u8, current| {
            format!(
                "<Blob><Name>{name}</Name><VersionId>v{id}</VersionId>{current}<Properties><Last-Modified>Fri, 02 Jan 2026 03:04:05 GMT\
                 </Last-Modified><Etag>0x{id}</Etag><Content-Length>9</Content-Length></Properties><Metadata/></Blob>"
            )
        };
        let blobs = [
            blob("a", 1, ""),
            blob("a", 2, ""),
            blob("a", 3, "<IsCurrentVersion>true</IsCurrentVersion>"),
            blob("b", 4, ""),
        ];
        let page: Page = quick_xml::de::from_str(&format!(
            "<EnumerationResults><Blobs>{}</Blobs><NextMarker/></EnumerationResults>",
            blobs.concat()
        ))
        .unwrap();
        let ids = |key| {
            let versions = crate::versions::versions_of(page.blobs.all.iter().map(Blob::listed).collect(), key, &[], 9);
            versions.into_iter().map(|version| version.id).collect::<Vec<_>>()
        };
        assert_eq!(
            (ids("a"), ids("b")),
            (vec!["v3".into(), "v2".into(), "v1".into()], vec!["deleted-v4".into(), "v4".into()])
        );
    }
}
