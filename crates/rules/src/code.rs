//! What is known of the code behind a state, and where that code is kept.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tfcode::{Facts, joined};
use tfstate::Object;
use url::Url;

use crate::finding::CodePlace;

/// `record` stores it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KnownCode {
    pub facts: Facts,
    pub checkout: Checkout,
    /// The keyed hash of each block that a plan showed to be applied. `None` if no plan could show that.
    pub applied: Option<BTreeMap<String, String>>,
    /// Of the state version that the facts hold for.
    pub etag: String,
    pub serial: u64,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkout {
    /// Where commands are run.
    pub directory: String,
    /// Where the root module's files are. Under Terragrunt that is somewhere else.
    pub module_directory: String,
    pub command: Option<String>,
    pub workspace: Option<String>,
    pub var_files: Vec<String>,
    /// The names of the variables that were given with `-var`.
    pub variables: Vec<String>,
    pub repository: Option<Repository>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Repository {
    /// Its web page.
    pub url: Option<String>,
    pub commit: String,
    /// The root module's directory within it. `None` for code that Terragrunt fetched.
    pub path: Option<String>,
}

/// The web page of a git remote, without the credentials that a pipeline's remote often holds.
pub fn web_url(remote: &str) -> Option<String> {
    let as_url = if remote.contains("://") { remote.into() } else { format!("ssh://{}", remote.replacen(':', "/", 1)) };
    let remote = Url::parse(&as_url).ok().filter(|_| remote.contains(':'))?;
    let port = remote.port().filter(|_| remote.scheme() == "https").map(|port| format!(":{port}"));
    let path = remote.path().trim_matches('/').trim_end_matches(".git");
    Some(format!("https://{}{}/{path}", remote.host_str().filter(|host| !host.is_empty())?, port.unwrap_or_default()))
}

impl Repository {
    fn link(&self, file: &str, line: usize) -> Option<String> {
        let mut url = Url::parse(self.url.as_ref()?).ok()?;
        let file = joined(self.path.as_ref()?, file);
        let host = url.host_str().filter(|_| url.scheme() == "https" && !file.starts_with("../"))?.to_string();
        if host == "dev.azure.com" {
            let version = format!("GC{}", self.commit);
            let line = line.to_string();
            url.query_pairs_mut().extend_pairs([("path", &file), ("version", &version), ("line", &line)]);
            return Some(url.into());
        }
        let (view, anchor) = match host.as_str() {
            "bitbucket.org" => ("src", "lines-"),
            _ if host.contains("gitlab") => ("-/blob", "L"),
            _ => ("blob", "L"),
        };
        url.path_segments_mut().ok()?.extend(view.split('/')).push(&self.commit).extend(file.split('/'));
        url.set_fragment(Some(&format!("{anchor}{line}")));
        Some(url.into())
    }
}

impl KnownCode {
    pub fn place_of(&self, object: &Object, outdated: bool) -> Option<CodePlace> {
        let at = &self.facts.resource(object)?.at;
        let checkout = &self.checkout;
        Some(CodePlace {
            file: joined(&checkout.module_directory, &at.file),
            line: at.line,
            url: checkout.repository.as_ref().and_then(|repository| repository.link(&at.file, at.line)),
            outdated,
            ignored: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_goes_to_the_line_and_holds_no_credentials() {
        for (remote, link) in [
            ("git@github.com:o/r.git", "https://github.com/o/r/blob/c1/modules/a%20b.tf#L7"),
            (
                "https://ci:token@gitlab.example:8443/g/r.git/",
                "https://gitlab.example:8443/g/r/-/blob/c1/modules/a%20b.tf#L7",
            ),
            ("ssh://git@bitbucket.org:22/o/r", "https://bitbucket.org/o/r/src/c1/modules/a%20b.tf#lines-7"),
        ] {
            let repository = Repository { url: web_url(remote), commit: "c1".into(), path: Some("live".into()) };
            assert_eq!(repository.link("../modules/a b.tf", 7).unwrap(), link);
            assert_eq!(repository.link("../../outside.tf", 7), None);
        }
        assert_eq!(["/srv/repo.git", "file:///srv/repo.git"].map(web_url), [None, None]);
    }
}
