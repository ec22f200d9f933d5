//! Where a state lives.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::keys;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scheme {
    File,
    S3,
    Azure,
    Gcs,
}

const REMOTE: [(Scheme, &str); 3] = [(Scheme::S3, "s3"), (Scheme::Azure, "az"), (Scheme::Gcs, "gs")];

/// A state, or a prefix of states. Keys are taken as typed: nothing in them is percent-decoded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Location {
    pub scheme: Scheme,
    /// Empty for files.
    pub bucket: String,
    pub key: String,
}

impl Location {
    pub fn s3(bucket: &str, key: &str) -> Self {
        Location { scheme: Scheme::S3, bucket: bucket.into(), key: key.into() }
    }

    /// The state that a remote backend with these settings keeps for a workspace.
    pub fn of_backend(kind: &str, settings: &Value, workspace: &str) -> Result<Self, String> {
        let workspace = Some(workspace.trim()).filter(|name| !["", "default"].contains(name));
        let setting = |name: &str| settings[name].as_str();
        match kind {
            "s3" => {
                let (bucket, key) = setting("bucket").zip(setting("key")).ok_or("the backend has no bucket or key")?;
                // The setting `endpoints` came with Terraform 1.6, which stopped cleaning keys.
                let cleans_keys = settings.get("endpoints").is_none();
                let key = match workspace {
                    Some(name) => keys::of_workspace(setting("workspace_key_prefix").unwrap_or("env:"), name, key),
                    None if cleans_keys => keys::cleaned(key),
                    None => key.into(),
                };
                Ok(Location::s3(bucket, &key))
            }
            "azurerm" => {
                let [container, account, key] =
                    ["container_name", "storage_account_name", "key"].map(|name| setting(name).unwrap_or_default());
                let suffix = workspace.map(|name| format!("env:{name}")).unwrap_or_default();
                format!("az://{container}@{account}/{key}{suffix}").parse()
            }
            "gcs" => {
                let folder = [setting("bucket"), setting("prefix")]
                    .map(|part| part.unwrap_or_default().trim_matches('/'))
                    .join("/");
                format!("gs://{}/{}.tfstate", folder.trim_end_matches('/'), workspace.unwrap_or("default")).parse()
            }
            other => Err(format!("the {other} backend is not supported")),
        }
    }

    pub fn is_named_as_backup(&self) -> bool {
        [".backup", ".bak", ".old", ".orig"].iter().any(|end| self.key.ends_with(end))
    }

    pub fn with_key(&self, key: &str) -> Self {
        Location { key: key.into(), ..self.clone() }
    }

    /// Whether `other` is this or lies beneath it. `prod` covers `prod/a`, and not `production/a`.
    pub fn covers(&self, other: &Location) -> bool {
        (self.scheme, &self.bucket) == (other.scheme, &other.bucket) && self.covers_key(&other.key)
    }

    pub fn covers_key(&self, key: &str) -> bool {
        key.strip_prefix(&self.key).is_some_and(|rest| self.key.is_empty() || rest.is_empty() || rest.starts_with('/'))
    }

    /// The workspace that the key names, and the key without it, by each backend's default naming.
    pub fn workspace(&self) -> Option<(&str, &str)> {
        let key = self.key.as_str();
        match self.scheme {
            Scheme::S3 => keys::workspace_in(key, "env:"),
            Scheme::Azure => key.rsplit_once("env:").map(|(key, name)| (name, key)),
            Scheme::Gcs => {
                Some((key.rsplit('/').next()?.strip_suffix(".tfstate").filter(|name| *name != "default")?, key))
            }
            Scheme::File => Some((key.rsplit_once("terraform.tfstate.d/")?.1.split_once('/')?.0, key)),
        }
    }

    /// The key if this is remote, and else the whole path.
    pub fn short(&self) -> &str {
        if self.key.is_empty() { &self.bucket } else { &self.key }
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("file", text));
        match scheme.trim_start().to_lowercase().as_str() {
            "file" if rest.is_empty() => Err("the path is empty".into()),
            "file" => {
                let key = Some(rest.trim_end_matches('/')).filter(|key| !key.is_empty()).unwrap_or("/");
                Ok(Location { scheme: Scheme::File, bucket: String::new(), key: key.into() })
            }
            other => {
                let unknown =
                    || format!("{other}:// is not supported; give a file, or a URL that starts s3://, az:// or gs://");
                let (scheme, _) = REMOTE.into_iter().find(|(_, name)| *name == other).ok_or_else(unknown)?;
                match rest.split_once('/').unwrap_or((rest, "")) {
                    ("", _) => Err(format!("{text:?} names no bucket; write {other}://BUCKET/KEY")),
                    (bucket, key) => {
                        Ok(Location { scheme, bucket: bucket.to_lowercase(), key: key.trim_end_matches('/').into() })
                    }
                }
            }
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((_, scheme)) = REMOTE.iter().find(|(scheme, _)| *scheme == self.scheme) else {
            return f.write_str(&self.key);
        };
        write!(f, "{scheme}://{}{}{}", self.bucket, if self.key.is_empty() { "" } else { "/" }, self.key)
    }
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Location> for String {
    fn from(location: Location) -> String {
        location.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_a_trailing_slash_change_nothing_but_keys_are_literal() {
        assert_eq!("S3://b/env:/A b+%20/".parse(), Ok(Location::s3("b", "env:/A b+%20")));
        assert_eq!("s3://b/".parse::<Location>().unwrap().to_string(), "s3://b");
    }

    #[test]
    fn a_prefix_ends_at_a_slash() {
        let prod = Location::s3("b", "prod");
        assert!(prod.covers_key("prod") && prod.covers_key("prod/a") && !prod.covers_key("production/a"));
    }
}
