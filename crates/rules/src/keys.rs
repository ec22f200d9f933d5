//! How the S3 backend spells keys, and the key of the copy that a restore saves.

/// Go's `path.Clean`, without a leading slash. Every Terraform cleans a workspace's key so. Up to 1.5 it cleans any
/// object's key on the way to S3, but names the lock table's rows by the key as it was written.
pub fn cleaned(key: &str) -> String {
    let mut parts = Vec::new();
    for part in key.split('/').filter(|part| !["", "."].contains(part)) {
        match parts.last() {
            Some(last) if part == ".." && *last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub fn of_workspace(prefix: &str, workspace: &str, key: &str) -> String {
    cleaned(&format!("{prefix}/{workspace}/{key}"))
}

/// The workspace that a key names under `prefix`, and the backend's own key.
pub fn workspace_in<'a>(key: &'a str, prefix: &str) -> Option<(&'a str, &'a str)> {
    match cleaned(prefix).as_str() {
        "" => key.split_once('/'),
        prefix => key.strip_prefix(prefix)?.strip_prefix('/')?.split_once('/'),
    }
}

/// Whether the writer of a lock, by its version, cleans the object's key.
pub fn is_cleaned_by(terraform_version: &str) -> bool {
    semver::Version::parse(terraform_version).is_ok_and(|version| (version.major, version.minor) < (1, 6))
}

/// What follows the state's key and a dot, as in the backups of `terraform state` commands. `restore` takes it as a version.
pub fn copy_name(now: jiff::Timestamp) -> String {
    format!("{}.backup", now.as_millisecond())
}

pub fn is_copy_name(name: &str) -> bool {
    name.strip_suffix(".backup").is_some_and(|time| time.len() >= 10 && time.bytes().all(|byte| byte.is_ascii_digit()))
}

pub fn is_copy(key: &str) -> bool {
    key.rmatch_indices('.').nth(1).is_some_and(|(at, _)| is_copy_name(&key[at + 1..]))
}

/// A drill's objects lie in this folder of each watched prefix.
pub const DRILL_FOLDER: &str = "tfwarden-drill";
pub const DRILL_NAMES: [&str; 4] = ["bad-write.tfstate", "stale-lock.tfstate", "drift.tfstate", "message"];

/// Takes a key or a URL.
pub fn is_drill(key: &str) -> bool {
    let mut parts = key.rsplit('/');
    parts.next().is_some_and(|name| DRILL_NAMES.contains(&name)) && parts.next() == Some(DRILL_FOLDER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_cleaned_as_go_cleans_them() {
        for (written, clean) in [("./a/b", "a/b"), ("a//b/.", "a/b"), ("a/../../b", "../b"), ("/a/x/../b", "a/b")] {
            assert_eq!(cleaned(written), clean);
        }
        assert_eq!([of_workspace("", "w", "./k"), of_workspace("a//b", "w", "k")], ["w/k", "a/b/w/k"]);
        assert_eq!([workspace_in("a/b/w/x/k", "a/b"), workspace_in("ab/w/k", "a")], [Some(("w", "x/k")), None]);
        assert!(is_copy("a.tfstate.1798351692000.backup") && !is_copy("a.tfstate.backup") && !is_copy("a.2024.backup"));
    }
}
